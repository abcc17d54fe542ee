"""Turn a kernel into a function that runs one thread, with nothing of numba.cuda left in it.

    def add(a):                             def add(context, a):
        s = cuda.shared.array(32, int32)        s = declare_array(context, 32, int32, None)
        s[cuda.threadIdx.x] = 1         ->      s[context.threadIdx.x] = 1
        cuda.syncthreads()                      wait(0, BARRIER, None)
                                                return FINISHED

The hidden first argument is a `Thread`. Device functions get it too.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

from kernelkit.emulator.device import registers
from kernelkit.emulator.device.arithmetic import device_version
from kernelkit.emulator.device.atomics import Atomic, Fence
from kernelkit.emulator.device.copies import End, Grouping
from kernelkit.emulator.device.printing import print_line
from kernelkit.emulator.device.scalars import SCALARS, nanosleep
from kernelkit.emulator.locating import Raised
from kernelkit.emulator.native import declared_signatures
from kernelkit.emulator.rewriting.caller import Caller, Unit
from kernelkit.emulator.rewriting.calls import PARAMETERS, copy_call, cuda_call
from kernelkit.emulator.rewriting.guard import split_off_guards
from kernelkit.emulator.rewriting.members import INDICES, Cuda, as_part_of_cuda
from kernelkit.emulator.rewriting.names import UNKNOWN
from kernelkit.emulator.rewriting.polling import with_polls, with_sign_of_counter
from kernelkit.emulator.rewriting.recognition import intrinsic_name
from kernelkit.emulator.rewriting.refusals import (
    refuse_global,
    refuse_member,
    refuse_parameters,
    refuse_syntax,
)
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.signatures import apply_signatures
from kernelkit.emulator.rewriting.spins import give_turns, is_spin
from kernelkit.emulator.rewriting.syntax import contains, is_starred, own_returns
from kernelkit.emulator.thread import FINISHED, Wait, wait
from kernelkit.errors import CompileError, Span


@dataclass(frozen=True)
class Translation:
    """Compiled code knows waits, arrays and subscripts by their numbers in `sites`."""

    name: str
    function: Function
    sites: tuple[Span, ...]
    waits: dict[int, Wait]  # by site
    scheduled: bool  # whether it needs the scheduler, or can do with the loops of `blocks`
    bounded: bool  # whether a bad index raises an error
    mask_bits: int  # of the masks that ballot_sync and its like give

    @cached_property
    def copies(self) -> tuple[End | Grouping, ...]:
        return tuple(each for each in uses(self.function) if isinstance(each, End | Grouping))


def translate(kernel: FunctionType, checked: bool, bounded: bool, mask_bits: int) -> Translation:
    unit = Unit(checked, bounded and not checked, mask_bits)
    rewriter = _KernelRewriter(kernel, (), unit)
    function = rewriter.translated()
    scheduled = checked or any(kind is not Wait.BARRIER for kind in unit.waits.values())
    rewriter.finish(function, scheduled)
    name, sites = kernel.__name__, tuple(unit.sites)
    return Translation(name, function, sites, unit.waits, scheduled, unit.bounded, mask_bits)


def uses(function: Function) -> Iterator[object]:
    """Its globals, and those of all that it calls."""
    for value in function.values.values():
        yield from uses(value) if isinstance(value, Function) else [value]


def waits(function: Function) -> bool:
    return any(value is wait for value in uses(function))


class _DeviceRewriter(Caller):
    def translated(self, signatures: tuple[Any, ...] = ()) -> Function:
        refuse_parameters(self.tree, self, is_kernel=isinstance(self, _KernelRewriter))
        refuse_syntax(self.tree, self)
        function = self.rewritten(options={})
        if signatures:
            apply_signatures(function, signatures, self)
        return function

    def callee(self, dispatcher: object, function: FunctionType) -> Function:
        callees = self.unit.callees
        if dispatcher not in callees:  # only once, so that all callers see the same shared arrays
            rewriter = _DeviceRewriter(function, self.call_chain, self.unit)
            callees[dispatcher] = rewriter.translated(declared_signatures(dispatcher))
        return callees[dispatcher]

    def value_of(self, node: ast.expr) -> object:
        value = super().value_of(node)
        return as_part_of_cuda(value) or value

    def member(self, owner: object, name: str) -> object:
        if not isinstance(owner, Cuda):
            return super().member(owner, name)
        return UNKNOWN if owner.path in INDICES else owner.member(name)  # .x is read at run time

    def replace_global(self, node: ast.Name | ast.Attribute, value: object) -> ast.expr:
        match value:
            case Cuda(path) if path in INDICES:
                return self.own(path)
            case Cuda("laneid" | "warpsize" as path):
                return self.call(getattr(registers, path), self.own())
            case Cuda(path):
                refuse_member(path, self.span(node))
            case ModuleType():
                raise CompileError(
                    f"the emulator finds nothing to use in `{ast.unparse(node)}` here. "
                    "Name a member that the module has, as in math.sqrt.",
                    self.span(node),
                )
        refuse_global(value, ast.unparse(node), self.span(node))
        return super().replace_global(node, device_version(value) or value)

    def visit_Call(self, node: ast.Call) -> ast.AST:  # noqa: N802
        function = self.value_of(node.func)
        if isinstance(function, Cuda) and function.path in PARAMETERS:
            return cuda_call(function.path, node, self)
        if name := intrinsic_name(function, self.span(node)):
            return copy_call(name, node, self)
        if function is print:
            if node.keywords:
                raise CompileError("a GPU's print takes no keywords. Drop them.", self.span(node))
            return self.call(print_line, *map(self.visit, node.args))
        if isinstance(node.func, ast.Attribute) and node.func.attr == "bit_count" and not node.args:
            return self.call(SCALARS["popc"][1], self.visit(node.func.value))
        by_position = not (node.keywords or is_starred(node))
        if by_position and (replacement := device_version(function, len(node.args))):
            return self.call(replacement, *map(self.visit, node.args))
        call = super().visit_Call(node)
        self._refuse_starred_wait(call, node)
        return call

    def _refuse_starred_wait(self, call: ast.AST, written: ast.Call) -> None:
        """A function that waits must be inlined, and numba inlines no call with a `*`."""
        callee = self.value_of(call.func) if isinstance(call, ast.Call) else None
        if not (isinstance(callee, Function) and waits(callee)):
            return
        if callee.tree.args.vararg or is_starred(written):
            raise CompileError(
                f"`{callee.tree.name}` waits for other threads, so the emulator cannot call it "
                "with `*`. Name each argument, or pass one tuple.",
                self.span(written),
            )

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:  # noqa: N802
        given = self.value_of(node.msg) if node.msg else None
        text = given if isinstance(given, str) else f"assert {ast.unparse(node.test)}"
        failure = self._raising(AssertionError, text, node)
        return ast.If(ast.UnaryOp(ast.Not(), self.visit(node.test)), [failure], [])

    def visit_Raise(self, node: ast.Raise) -> ast.AST:  # noqa: N802
        call = node.exc if isinstance(node.exc, ast.Call) else None
        kind = node.exc and self.value_of(call.func if call else node.exc)
        parts = [self.value_of(part) for part in call.args] if call else []
        is_constant = all(isinstance(part, str) for part in parts)
        if isinstance(kind, type) and kind.__module__ == "builtins" and is_constant:
            return self._raising(kind, ", ".join(map(str, parts)), node)
        return self.generic_visit(node)

    def _raising(self, kind: type, text: str, at: ast.stmt) -> ast.stmt:
        """numba's own errors do not say where they are."""
        args = ast.Constant(self.new_site(at)), ast.Constant(kind.__name__), ast.Constant(text)
        return ast.Raise(self.call(Raised, *args))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:  # noqa: N802
        node.value, node.slice = self.access(node.value, node.slice, node)
        return node

    def visit_For(self, node: ast.For | ast.While) -> list[ast.stmt]:  # noqa: N802
        head = node.test if isinstance(node, ast.While) else node.iter
        self.generic_visit(node)
        if isinstance(node, ast.While) and is_spin(node, self._observes):
            site = self.new_site(head)
            give_turns(node, lambda: ast.Expr(self.wait(site, Wait.TURN, ast.Constant(None))))
        if self.unit.checked:
            return [node]
        if self._always_waits(node):  # whoever runs the thread polls between its waits
            return [with_sign_of_counter(node, self)]
        return with_polls(node, self, self.flag())

    def _always_waits(self, loop: ast.For | ast.While) -> bool:
        values = (each.value for each in loop.body if isinstance(each, ast.Expr))
        called = (self.value_of(value.func) for value in values if isinstance(value, ast.Call))
        return any(each is wait for each in called) and not contains(loop, ast.Continue)

    def _observes(self, call: ast.Call, is_used: bool) -> bool:
        """Whether a loop with this call may be waiting for what another thread writes."""
        value = self.value_of(call.func)
        return any(
            each is nanosleep or isinstance(each, Fence) or (is_used and isinstance(each, Atomic))
            for each in (uses(value) if isinstance(value, Function) else [value])
        )


class _KernelRewriter(_DeviceRewriter):
    """A kernel is a device function that also tells its block why it stopped."""

    def finish(self, function: Function, scheduled: bool) -> None:
        body = function.tree.body
        body.append(ast.copy_location(ast.Return(ast.Constant(FINISHED)), body[-1]))
        if scheduled or waits(function):
            # Never taken. Without it, numba types an endless kernel as one that answers nothing.
            finished = ast.Compare(self.own("resume"), [ast.Eq()], [ast.Constant(FINISHED)])
            body.insert(0, ast.If(finished, [ast.Return(ast.Constant(FINISHED))], []))
        else:
            body[:] = split_off_guards(function, self.context)
        ast.fix_missing_locations(function.tree)

    def visit_Return(self, node: ast.Return) -> ast.AST:  # noqa: N802
        if node not in own_returns(self.tree):
            return self.generic_visit(node)
        if node.value is not None and self.value_of(node.value) is not None:
            raise CompileError(
                "a kernel cannot return a value. Write it to an array.", self.span(node)
            )
        return ast.Return(ast.Constant(FINISHED))
