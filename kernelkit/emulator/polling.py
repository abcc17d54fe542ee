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
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator import stopping
from kernelkit.emulator.native import Typed, intrinsic

PIECE = 4096
"""The most iterations of a plain loop that run between two polls."""

_SHORT = 256
_OWN_MODULES = ("arithmetic", "bounds", "copies", "memory", "registers", "scalars")
_QUICK_MODULES = ("math", "cmath", *(f"{__package__}.{name}" for name in _OWN_MODULES))
_QUICK_BUILTINS = (abs, bool, complex, float, int, len, max, min, range, round)


class Namespace(Protocol):
    """What this file needs from the function that it rewrites."""

    def value_of(self, node: ast.expr) -> object: ...
    def fresh(self, hint: str) -> str: ...
    def call(self, function: object, *args: ast.expr) -> ast.Call: ...


def with_polls(
    loop: ast.For | ast.While, names: Namespace, flag: Callable[[], ast.expr]
) -> list[ast.stmt]:
    """The statements that replace `loop`. Its inner loops have been through here already."""
    polls = ast.Expr(names.call(poll, flag()))
    match loop:
        case ast.For() if _most_iterations(loop, names) <= _SHORT and _is_quick(loop, names):
            return [loop]
        case ast.For(ast.Name(variable), ast.Call(function, [_] | [_, _]), orelse=[]) if (
            names.value_of(function) is range and _is_quick(loop, names) and _is_plain(loop)
        ):
            return _in_pieces(loop, variable, polls, names)
        case ast.While(ast.Compare(ast.Name(), [ast.Lt()]), [*_, ast.AugAssign()], orelse=[]) if (
            _is_quick(loop, names) and _is_plain(loop) and not _continues(loop)
        ):
            loop.body = [_several_turns(loop, names)]
    loop.body.insert(0, polls)
    return [loop]


def with_sign_of_counter(loop: ast.For | ast.While, names: Namespace) -> ast.stmt:
    """A wait hides from LLVM that a counter is never negative, and so that `a[k]` cannot wrap."""
    match loop:
        case ast.For(ast.Name(counter), ast.Call(function, bounds)) if names.value_of(
            function
        ) is range and not any(isinstance(b, ast.Starred) for b in bounds):
            start, _, step = [*(bounds if bounds[1:] else [ast.Constant(0)] * 2), ast.Constant(1)][
                :3
            ]
            if all(isinstance(v := names.value_of(n), int) and v >= 0 for n in (start, step)):
                same = names.call(not_negative, ast.Name(counter, ast.Load()))
                loop.body.insert(0, ast.Assign([ast.Name(counter, ast.Store())], same))
    return loop


def _most_iterations(node: ast.AST, names: Namespace) -> float:
    """How often the innermost statement under `node` can run. Infinite if constants do not say."""
    inner = max((_most_iterations(child, names) for child in ast.iter_child_nodes(node)), default=1)
    match node:
        case ast.For(iter=ast.Call(function, arguments)) if names.value_of(function) is range:
            match [names.value_of(argument) for argument in arguments]:
                case [int(stop)]:
                    return max(1, stop) * inner
                case [int(start), int(stop)] | [int(start), int(stop), _]:
                    return max(1, abs(stop - start)) * inner
        case ast.For(iter=ast.Tuple(items)):
            return max(1, len(items)) * inner
    return float("inf") if isinstance(node, ast.For | ast.While) else inner


def _is_quick(loop: ast.For | ast.While, names: Namespace) -> bool:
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
    """Whether it is innermost, has no `break`, and hides no step in `range(*bounds)`."""
    head = loop.iter if isinstance(loop, ast.For) else loop.test
    inside = (node for part in (head, *loop.body) for node in ast.walk(part))
    return not any(isinstance(n, ast.For | ast.While | ast.Break | ast.Starred) for n in inside)


def _continues(loop: ast.While) -> bool:
    return any(isinstance(node, ast.Continue) for node in ast.walk(loop))


def _several_turns(loop: ast.While, names: Namespace) -> ast.For:
    """Up to a piece of the iterations of a `while` that counts, with no poll among them."""
    leave = ast.If(ast.UnaryOp(ast.Not(), deepcopy(loop.test)), [ast.Break()], [])
    turns = names.call(range, ast.Constant(PIECE))
    return ast.For(ast.Name(names.fresh("turn"), ast.Store()), turns, [*loop.body, leave], [])


def _in_pieces(loop: ast.For, variable: str, polls: ast.stmt, names: Namespace) -> list[ast.stmt]:
    whole, first = names.fresh("whole"), names.fresh("first")
    assignment = ast.Assign([ast.Name(whole, ast.Store())], loop.iter)
    loop.iter = names.call(piece, ast.Name(whole, ast.Load()), ast.Name(first, ast.Load()))
    counter = ast.Name(variable, ast.Load())
    loop.body.insert(0, ast.Expr(names.call(assume_within, ast.Name(whole, ast.Load()), counter)))
    starts = names.call(piece_starts, ast.Name(whole, ast.Load()))
    return [assignment, ast.For(ast.Name(first, ast.Store()), starts, [polls, loop], [])]


@intrinsic
def poll(typing: Any, address: Any) -> Typed:
    """If the byte at `address` is not zero, call `stopping.attend`, and pass on what it raises."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_poll(context, builder, args[0])

    return types.none(types.int64), emit


def emit_poll(context: Any, builder: Any, address: Any) -> None:
    # The load is atomic so that LLVM cannot move it out of the loop.
    flag = builder.load_atomic(builder.inttoptr(address, cgutils.voidptr_t), "monotonic", 1)
    with builder.if_then(cgutils.is_not_null(builder, flag), likely=False):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        attend = context.add_dynamic_addr(builder, id(stopping.attend), "attend")
        argument = python.long_from_longlong(address)
        result = python.call_function_objargs(builder.bitcast(attend, python.pyobj), [argument])
        python.decref(argument)
        python.decref(result)
        python.gil_release(gil)
        with builder.if_then(cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)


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
