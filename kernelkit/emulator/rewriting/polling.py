"""Make every loop that may run for long poll the stop flag.

A poll costs only a load and a branch, but LLVM will not vectorise or unroll a loop that holds one.
So short loops get none, and a plain innermost loop polls between pieces of its range:

    for k in range(n):              whole = range(n)
        total += a[k]       ->      for first in piece_starts(whole):
                                        poll(flag)
                                        for k in piece(whole, first):
                                            assume_within(whole, k)
                                            total += a[k]
"""

from __future__ import annotations

import ast
import cmath
import math
from copy import deepcopy
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.device import arithmetic, copies, memory, registers, scalars
from kernelkit.emulator.emitting import Typed, intrinsic
from kernelkit.emulator.rewriting import bounds
from kernelkit.emulator.rewriting.names import Names
from kernelkit.emulator.rewriting.syntax import contains, is_starred
from kernelkit.emulator.stopping import poll

PIECE = 4096
"""The most iterations of a plain loop that run between two polls."""

_SHORT = 256
_QUICK_MODULES = {
    module.__name__
    for module in (math, cmath, arithmetic, bounds, copies, memory, registers, scalars)
}
_QUICK_BUILTINS = (abs, bool, complex, float, int, len, max, min, range, round)


def with_polls(loop: ast.For | ast.While, names: Names, flag: ast.expr) -> list[ast.stmt]:
    """The statements that replace `loop`. Its inner loops have been through here already."""
    polls, is_quick = ast.Expr(names.call(poll, flag)), _is_quick(loop, names)
    if is_quick and _most_iterations(loop, names) <= _SHORT:
        return [loop]
    if is_quick and _is_plain(loop):
        match loop:
            case ast.For(ast.Name(variable)) if len(_range_arguments(loop, names)) in (1, 2):
                return _in_pieces(loop, variable, polls, names)
            case ast.While() if _counts_up(loop):
                loop.body = [_several_turns(loop, names)]
    loop.body.insert(0, polls)
    return [loop]


def with_sign_of_counter(loop: ast.For | ast.While, names: Names) -> ast.stmt:
    """A wait hides from LLVM that a counter is never negative, and so that `a[k]` cannot wrap."""
    match loop:
        case ast.For(ast.Name(counter)) if _is_never_negative(_range_arguments(loop, names)):
            same = names.call(not_negative, ast.Name(counter, ast.Load()))
            loop.body.insert(0, ast.Assign([ast.Name(counter, ast.Store())], same))
    return loop


def _range_arguments(loop: ast.For, names: Names) -> list[object]:
    """What each stands for. There are none if the loop is not plainly over a range."""
    match loop.iter:
        case ast.Call(function, args) as call if names.value_of(function) is range:
            return [] if is_starred(call) else [names.value_of(arg) for arg in args]
    return []


def _is_never_negative(range_arguments: list[object]) -> bool:
    match range_arguments:
        case [_]:
            return True
        case [int(start), _]:
            return start >= 0
        case [int(start), _, int(step)]:
            return start >= 0 and step >= 0
    return False


def _most_iterations(node: ast.AST, names: Names) -> float:
    """How often the innermost statement under `node` can run. Infinite if constants do not say."""
    inner = max((_most_iterations(child, names) for child in ast.iter_child_nodes(node)), default=1)
    match node:
        case ast.For(iter=ast.Tuple(items)):
            return max(1, len(items)) * inner
        case ast.For():
            match _range_arguments(node, names):
                case [int(stop)]:
                    return max(1, stop) * inner
                case [int(start), int(stop), *_]:
                    return max(1, abs(stop - start)) * inner
    return math.inf if isinstance(node, ast.For | ast.While) else inner


def _is_quick(loop: ast.For | ast.While, names: Names) -> bool:
    """Whether the body keeps to scalars: one slice or one call may take milliseconds."""

    def is_quick_function(function: object) -> bool:
        return (
            isinstance(function, types.Type | type)  # a cast
            or getattr(function, "__module__", None) in _QUICK_MODULES
            or getattr(function, "nout", None) == 1  # a NumPy ufunc
            or any(function is builtin for builtin in _QUICK_BUILTINS)
        )

    return not any(
        isinstance(node, ast.Slice)
        or (isinstance(node, ast.Call) and not is_quick_function(names.value_of(node.func)))
        for node in ast.walk(loop)
    )


def _is_plain(loop: ast.For | ast.While) -> bool:
    """Whether it is innermost, and has no `break` and no `else`."""
    return not loop.orelse and not any(
        contains(statement, ast.For, ast.While, ast.Break) for statement in loop.body
    )


def _counts_up(loop: ast.While) -> bool:
    """Whether it is like `while i < n: ...; i += 1`, with a test that can safely be made twice."""
    match loop:
        case ast.While(ast.Compare(ast.Name(), [ast.Lt()]), [*_, ast.AugAssign()]):
            return not contains(loop, ast.Continue) and not contains(loop.test, ast.NamedExpr)
    return False


def _several_turns(loop: ast.While, names: Names) -> ast.For:
    """Up to a piece of the iterations of a `while` that counts, with no poll among them."""
    leave = ast.If(ast.UnaryOp(ast.Not(), deepcopy(loop.test)), [ast.Break()], [])
    turns = names.call(range, ast.Constant(PIECE))
    return ast.For(ast.Name(names.fresh("turn"), ast.Store()), turns, [*loop.body, leave], [])


def _in_pieces(loop: ast.For, variable: str, polls: ast.stmt, names: Names) -> list[ast.stmt]:
    whole, first = names.fresh("whole"), names.fresh("first")
    assignment = ast.Assign([ast.Name(whole, ast.Store())], loop.iter)
    loop.iter = names.call(piece, ast.Name(whole, ast.Load()), ast.Name(first, ast.Load()))
    counter = ast.Name(variable, ast.Load())
    loop.body.insert(0, ast.Expr(names.call(assume_within, ast.Name(whole, ast.Load()), counter)))
    starts = names.call(piece_starts, ast.Name(whole, ast.Load()))
    return [assignment, ast.For(ast.Name(first, ast.Store()), starts, [polls, loop], [])]


@intrinsic
def piece_starts(typing: Any, whole: Any) -> Typed:
    """range(whole.start, whole.stop, PIECE), with the integer type of `whole`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _start, _stop, step = cgutils.unpack_tuple(builder, args[0], 3)
        return builder.insert_value(args[0], ir.Constant(step.type, PIECE), 2)

    return whole(whole), emit


@intrinsic
def piece(typing: Any, whole: Any, first: Any) -> Typed:
    """range(first, min(first + PIECE, whole.stop)), with the integer type of `whole`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (_start, stop, step), start = cgutils.unpack_tuple(builder, args[0], 3), args[1]
        left, most = builder.sub(stop, start), ir.Constant(stop.type, PIECE)
        length = builder.select(builder.icmp_unsigned("<", left, most), left, most)
        return cgutils.make_anonymous_struct(builder, [start, builder.add(start, length), step])

    return whole(whole, whole.dtype), emit


@intrinsic
def assume_within(typing: Any, whole: Any, counter: Any) -> Typed:
    """Tell LLVM what the pieces hide from it, so that it can still drop checks of indices."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start, stop, _step = cgutils.unpack_tuple(builder, args[0], 3)
        builder.assume(builder.icmp_signed(">=", args[1], start))
        builder.assume(builder.icmp_signed("<", args[1], stop))

    return types.none(whole, whole.dtype), emit


@intrinsic
def not_negative(typing: Any, counter: Any) -> Typed:
    """Clears a sign bit that is clear already. An `assume` would not last until it is needed."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.and_(args[0], args[0].type(counter.maxval))

    return counter(counter), emit
