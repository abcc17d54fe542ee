"""Compile a thread's function so that it can stop at a barrier and go on from there later.

                                    switch context.resume: 0 -> after0, otherwise -> start
    total = a[i]            start:  total = a[i]
    wait(0)           ->            saved.total = total
    b[i] = total                    return 0
                           after0:  total = saved.total
                                    b[i] = total

Python has no jump into the middle of a loop, but LLVM has. So the cut is made in numba's last step,
as it emits LLVM. By then the kernel has been typed whole, just as it is for a GPU.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numba
from numba import types
from numba.core import cgutils, compiler, compiler_machinery, ir, lowering, typed_passes

from kernelkit.emulator.compiling.liveness import Flow, holds_record
from kernelkit.emulator.compiling.packing import add_packed_entry
from kernelkit.emulator.compiling.type_refusals import InferAndRefuse, refuse_to_keep
from kernelkit.emulator.compiling.uniformity import uniform_variables
from kernelkit.emulator.device.arithmetic import device_operator
from kernelkit.emulator.device.atomics import Atomic, Fence, atomic_function, fence_function
from kernelkit.emulator.device.copies import End, Grouping, end_function, grouping_function
from kernelkit.emulator.device.memory import Allocator, Declaration, Layout, Space, array_maker
from kernelkit.emulator.emitting import WORD_BYTES
from kernelkit.emulator.native import DEVICE_OPTIONS
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.translate import Translation, waits
from kernelkit.emulator.thread import (
    COMMON_BYTES,
    THREAD_TYPE,
    common_pointer,
    saved_pointer,
    thread_field,
    wait,
)

_PACKED = ".packed"


@dataclass(frozen=True)
class ResumePoints:
    """Filled in as a kernel is lowered. A device function's wait is one point for each call."""

    saved: Allocator
    # For the variables that are the same in all threads, if it may have one.
    common: Allocator | None
    found: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True)
class ThreadCode:
    """`step(thread, *args)` runs one thread until it waits or finishes, and says which."""

    step: Any
    entry: int  # for the scheduler, the address of its form that takes packed arguments
    layout: Layout
    points: tuple[tuple[int, int], ...]  # each resume point's site and Wait
    waits: bool  # it may have no points all the same, if constants switch its waits off


@dataclass(frozen=True)
class Instrumentation:
    """How the monitor takes part: a mixin for the lowering, and attributes for each function."""

    mixin: type
    attributes: Mapping[str, object]


def compile_thread(
    kernel: Translation, argument_types: Sequence[Any], checks: Instrumentation | None = None
) -> ThreadCode:
    layout = Layout()  # the functions that `link` makes fill it in, as numba emits them

    @cache
    def jit(function: Function) -> Any:
        def link(value: object) -> object:
            """What numba is to see in place of one of the function's globals."""
            match value:
                case Function():
                    return jit(value)
                case Atomic():
                    return atomic_function(value)
                case Fence():
                    return fence_function(value)
                case End():
                    return end_function(value, kernel.bounded)
                case Grouping():
                    return grouping_function(value)
                case Declaration(shared, site):
                    local = Space.FRAME if checks or waits(function) else Space.STACK
                    space = Space.SHARED if shared else local
                    return array_maker(space, site, layout, kernel.sites[site])
            return value

        is_kernel, defined = function is kernel.function, function.define(link)
        vars(defined).update(checks.attributes if checks else {})
        return numba.njit(
            defined,
            pipeline_class=_compiler(checks and checks.mixin),
            no_cpython_wrapper=True,
            boundscheck=kernel.bounded,  # for the subscripts that `bounds` does not locate
            forceinline=is_kernel,  # into the loop over threads, so that LLVM can vectorise it
            inline="always" if waits(function) and not is_kernel else "never",  # into the kernel
            **DEVICE_OPTIONS,
        )

    step = jit(kernel.function)
    points = ResumePoints(layout.saved, None if kernel.scheduled else layout.common)
    # numba hands the lowering nothing of ours but the Python function.
    step.py_func.resume_points = points if waits(kernel.function) else None
    step.py_func.is_scheduled = kernel.scheduled
    step.compile(types.int64(THREAD_TYPE, *argument_types))
    step.disable_compile()
    (compiled,) = step.overloads.values()
    entry = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name + _PACKED)
    return ThreadCode(step, entry, layout, tuple(points.found), waits(kernel.function))


class _DeviceLowering(lowering.Lower):  # type: ignore[misc]
    """numba's own lowering, but for barriers and the device's float `%` and `//`."""

    @cached_property
    def _points(self) -> ResumePoints | None:
        return getattr(self.func_ir.func_id.func, "resume_points", None)

    @cached_property
    def _flow(self) -> Flow:
        return Flow.of(self.blocks, self.fndesc.typemap)

    @cached_property
    def _uniform(self) -> set[str]:
        return uniform_variables(self.blocks, self._flow)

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

    def post_lower(self) -> None:
        super().post_lower()
        if getattr(self.func_ir.func_id.func, "is_scheduled", False):
            name, arguments = self.fndesc.llvm_func_name + _PACKED, self.fndesc.argtypes[1:]
            add_packed_entry(self.context, self.function, name, arguments)
            self.function.linkage = "internal"  # or LLVM would make machine code of it twice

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
        builder, context, number = self.builder, self.context, len(points.found)
        site, kind = (self.typeof(arg.name).literal_value for arg in statement.value.args[:2])
        points.found.append((site, kind))
        live = self._flow.live_after(statement, self._block)
        recipes = {name: self._flow.recipe(name) for name in live if name != statement.target.name}
        kept = [name for name, recipe in recipes.items() if recipe is None]
        refuse_to_keep(kept, self._flow, statement)
        for name in kept:
            self._save(name, points)
        self.call_conv.return_value(builder, context.get_constant(types.int64, number))

        after = builder.append_basic_block(f"after{number}")
        self._switch.add_case(number, after)
        builder.position_at_end(after)
        for name in kept:
            self._restore(name, points)
        steps = {id(step): step for recipe in recipes.values() for step in recipe or ()}
        for step in steps.values():
            super().lower_inst(step)

    def _save(self, name: str, points: ResumePoints) -> None:
        type_, value = self.typeof(name), self.loadvar(name)
        if not holds_record(type_):
            value = self.context.get_value_as_data(self.builder, type_, value)
        self.builder.store(value, self._slot(name, points, is_new=True))

    def _restore(self, name: str, points: ResumePoints) -> None:
        type_ = self.typeof(name)
        value = self.builder.load(self._slot(name, points, is_new=False))
        if not holds_record(type_):
            # Through a copy, since an iterator goes on changing where it was unpacked from.
            copy = cgutils.alloca_once_value(self.builder, value)
            value = self.context.unpack_value(self.builder, type_, copy)
        self.storevar(value, name)

    def _slot(self, name: str, points: ResumePoints, is_new: bool) -> Any:
        """Where a variable is kept, which is the same at every wait."""
        context, type_, common = self.context, self.typeof(name), points.common
        # A record stands for its place in an array. As data, numba would make a copy of it.
        stored = (context.get_value_type if holds_record(type_) else context.get_data_type)(type_)
        size, alignment = context.get_abi_sizeof(stored), context.get_abi_alignment(stored)
        if common and common.size + size + WORD_BYTES <= COMMON_BYTES and name in self._uniform:
            common.place(name, size, alignment)
        if common and (name, size) in common.offsets:
            offset = common.offsets[name, size]
            return common_pointer(self.builder, self.fnargs[0], offset, stored, is_new)
        offset = points.saved.place(name, size, alignment)
        return saved_pointer(self.builder, self.fnargs[0], offset, stored)


@cache
def _compiler(mixin: type | None) -> type:
    """numba's pipeline, with our refusals after its typing and our lowering in place of its own."""

    @compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
    class DeviceLoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
        _name = f"kernelkit_lowering_{mixin.__name__ if mixin else 'plain'}"
        lowering_class = type("Probed", (_DeviceLowering, mixin), {}) if mixin else _DeviceLowering

    class DeviceCompiler(compiler.CompilerBase):  # type: ignore[misc]
        def define_pipelines(self) -> list[Any]:
            pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
            ours = {
                typed_passes.NopythonTypeInference: InferAndRefuse,
                typed_passes.NativeLowering: DeviceLoweringPass,
            }
            pipeline.passes = [
                (ours.get(step, step), description)
                for step, description in pipeline.passes
                # That one refuses `a[i].view(np.int32)`, which a GPU compiles.
                if step is not typed_passes.NoPythonSupportedFeatureValidation
            ]
            pipeline.finalize()
            return [pipeline]

    return DeviceCompiler
