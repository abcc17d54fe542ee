"""Compile a thread's function so that it can stop at a barrier and go on from there later.

                                    switch context.resume: 0 -> after0, otherwise -> start
    total = a[i]            start:  total = a[i]
    wait(0)           ->            frame.total = total
    b[i] = total                    return 0
                           after0:  total = frame.total
                                    b[i] = total

Python has no jump into the middle of a loop, but LLVM has. So the cut is made in numba's last step,
as it emits LLVM. By then the kernel has been typed whole, just as it is for a GPU.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numba
from numba import types
from numba.core import compiler, compiler_machinery, ir, lowering, typed_passes

from kernelkit.emulator.arithmetic import device_operator
from kernelkit.emulator.liveness import Flow
from kernelkit.emulator.memory import (
    Declaration,
    Layout,
    Region,
    Space,
    array_maker,
    pointer_into,
    thread_field,
)
from kernelkit.emulator.native import DEVICE_OPTIONS
from kernelkit.emulator.rewrite import Function
from kernelkit.emulator.thread import THREAD_TYPE, wait
from kernelkit.emulator.translate import Translation, waits


@dataclass(frozen=True)
class ResumePoints:
    """Filled in as a kernel is lowered. A device function's barrier is one point for each call."""

    frame: Region
    sites: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class ThreadCode:
    """`step(thread, *args)` runs one thread until it waits or finishes, and says which."""

    step: Any
    layout: Layout
    waits: bool
    barrier_sites: tuple[int, ...]  # by resume point


def compile_thread(kernel: Translation, argument_types: Sequence[Any]) -> ThreadCode:
    layout = Layout()

    @cache
    def jit(function: Function) -> Any:
        def link(value: object) -> object:
            match value:
                case Function():
                    return jit(value)
                case Declaration(shared, site):
                    local = Space.FRAME if waits(function) else Space.STACK
                    space = Space.SHARED if shared else local
                    return array_maker(space, site, layout, kernel.sites[site])
            return value

        is_kernel = function is kernel.function
        return numba.njit(
            function.define(link),
            pipeline_class=_DeviceCompiler,
            no_cpython_wrapper=True,
            forceinline=is_kernel,  # into the loop over threads, so that LLVM can vectorise it
            inline="always" if waits(function) and not is_kernel else "never",  # into the kernel
            **DEVICE_OPTIONS,
        )

    step, points = jit(kernel.function), ResumePoints(layout.frame)
    if waits(kernel.function):
        step.py_func.resume_points = points  # numba hands the lowering nothing of ours but this
    step.compile(types.int64(THREAD_TYPE, *argument_types))
    step.disable_compile()
    return ThreadCode(step, layout, waits(kernel.function), tuple(points.sites))


class _DeviceLowering(lowering.Lower):  # type: ignore[misc]
    """numba's own lowering, but for barriers and the device's float `%` and `//`."""

    @cached_property
    def _points(self) -> ResumePoints | None:
        return getattr(self.func_ir.func_id.func, "resume_points", None)

    @cached_property
    def _flow(self) -> Flow:
        return Flow.of(self.blocks, self.fndesc.typemap)

    @property
    def _disable_sroa_like_opt(self) -> bool:
        """Makes numba give every variable a slot, which a resume point can fill."""
        return self._points is not None

    def pre_lower(self) -> None:
        super().pre_lower()
        if self._points:
            start = self.builder.append_basic_block("start")
            resume = thread_field(self.builder, self.fnargs[0], "resume")
            self._switch = self.builder.switch(resume, start)
            self.builder.position_at_end(start)

    def lower_binop(self, result: Any, expression: Any, operator: Any) -> Any:
        if not (emit := device_operator(operator, result)):
            return super().lower_binop(result, expression, operator)
        left, right = (
            self.context.cast(self.builder, self.loadvar(v.name), self.typeof(v.name), result)
            for v in (expression.lhs, expression.rhs)
        )
        return emit(self.builder, left, right)

    def lower_block(self, block: Any) -> None:
        self._block = block
        super().lower_block(block)

    def lower_inst(self, statement: Any) -> None:
        is_assignment = isinstance(statement, ir.Assign)
        if self._points and is_assignment and self._flow.callee(statement.value) is wait:
            self._resume_point(statement, self._points)
        super().lower_inst(statement)

    def _resume_point(self, statement: Any, points: ResumePoints) -> None:
        builder, context, number = self.builder, self.context, len(points.sites)
        points.sites.append(self.typeof(statement.value.args[0].name).literal_value)
        live = self._flow.live_after(statement, self._block)
        recipes = {name: self._flow.recipe(name) for name in live if name != statement.target.name}
        kept = [name for name, recipe in recipes.items() if recipe is None]

        def slot(name: str) -> Any:
            """A variable has the same slot in the frame at every barrier."""
            stored = context.get_data_type(self.typeof(name))
            size, alignment = context.get_abi_sizeof(stored), context.get_abi_alignment(stored)
            offset = points.frame.place(name, size, alignment)
            return pointer_into(builder, self.fnargs[0], Space.FRAME, offset, stored)

        for name in kept:
            context.pack_value(builder, self.typeof(name), self.loadvar(name), slot(name))
        self.call_conv.return_value(builder, context.get_constant(types.int64, number))

        after = builder.append_basic_block(f"after{number}")
        self._switch.add_case(number, after)
        builder.position_at_end(after)
        for name in kept:
            self.storevar(context.unpack_value(builder, self.typeof(name), slot(name)), name)
        steps = {id(step): step for recipe in recipes.values() for step in recipe or ()}
        for step in steps.values():
            super().lower_inst(step)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _DeviceLoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "kernelkit_device_lowering"
    lowering_class = _DeviceLowering


class _DeviceCompiler(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_DeviceLoweringPass if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
