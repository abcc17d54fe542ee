"""Leave a row of threads at the first one that fails the kernel's guard.

    i = cuda.grid(1)                i = cuda.grid(1)
    if i < n:               ->      if i < n:
        c[i] = a[i] + b[i]              c[i] = a[i] + b[i]
                                    else:
                                        return REST_OF_ROW_IDLE

The loop along x then has two bounds in place of a test inside it, and LLVM vectorises it without
masks. Legal when a thread that fails the guard does nothing else, and every later thread of its row
must fail too.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from enum import Enum, auto

from kernelkit.emulator.rewrite import Function


class Trend(Enum):
    """How a value that reads no memory changes as threadIdx.x grows."""

    SAME = auto()
    RISES = auto()  # never falls
    UNKNOWN = auto()


Trends = Mapping[str, Trend]


def leave_idle_rows(kernel: Function, leave: Callable[[], ast.stmt]) -> None:
    """Edits the kernel's body, which ends in a `return`, if it has such a guard."""
    trends = dict.fromkeys([*kernel.parameters, *kernel.values], Trend.SAME)
    body = kernel.tree.body
    for statement in body:
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Assign([target], value) if assigned := _assigned(target, value, trends):
                trends |= assigned
            case ast.If(test, [ast.Return()], []) if _stays(True, test, trends):
                statement.body = [leave()]
            case ast.If(test, _, []) if statement is body[-2] and _stays(False, test, trends):
                statement.orelse = [leave()]
            case _:
                return


def _assigned(target: ast.expr, value: ast.expr, trends: Trends) -> dict[str, Trend] | None:
    """The trends of the variables that an assignment sets, or None if it may do anything more."""
    match target, value:
        case ast.Name(name), _ if (trend := _trend(value, trends)) is not Trend.UNKNOWN:
            return {name: trend}
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            parts = [_assigned(t, v, trends) for t, v in zip(targets, values, strict=True)]
            if all(parts):
                return {name: trend for part in parts if part for name, trend in part.items()}
        case ast.Tuple(targets), _ if _trend(value, trends) is Trend.SAME and _is_shape(value):
            return _assigned(target, ast.Tuple([value] * len(targets)), trends)
    return None


def _stays(outcome: bool, test: ast.expr, trends: Trends) -> bool:
    """Whether a test that has this outcome in one thread has it in the rest of the row."""
    match test:
        case ast.BoolOp(_, parts):
            return all(_stays(outcome, part, trends) for part in parts)
        case ast.UnaryOp(ast.Not(), operand):
            return _stays(not outcome, operand, trends)
        case ast.Compare(left, [operator], [right]):
            below, above = (
                isinstance(operator, ast.Lt | ast.LtE),
                isinstance(operator, ast.Gt | ast.GtE),
            )
            match _trend(left, trends), _trend(right, trends):
                case Trend.SAME, Trend.SAME:
                    return below or above
                case Trend.RISES, Trend.SAME:
                    return above if outcome else below
                case Trend.SAME, Trend.RISES:
                    return below if outcome else above
    return False


def _trend(node: ast.expr, trends: Trends) -> Trend:
    match node:
        case ast.Constant():
            return Trend.SAME
        case ast.Name(name):
            return trends.get(name, Trend.UNKNOWN)
        case ast.Attribute(ast.Attribute(ast.Name(name), index), axis) if name not in trends:
            return Trend.RISES if (index, axis) == ("threadIdx", "x") else Trend.SAME  # the context
        case ast.Attribute(array, "shape" | "size") if _trend(array, trends) is Trend.SAME:
            return Trend.SAME
        case ast.Subscript(shape, ast.Constant()) if _is_shape(shape):
            return _trend(shape, trends)
        case ast.BinOp(left, operator, right):
            match _trend(left, trends), operator, _trend(right, trends):
                case Trend.SAME, _, Trend.SAME:
                    return Trend.SAME
                case (Trend.RISES, ast.Add() | ast.Sub(), Trend.SAME) | (
                    Trend.SAME,
                    ast.Add(),
                    Trend.RISES,
                ):
                    return Trend.RISES
                case (Trend.RISES, ast.Mult(), _) if _is_small_and_positive(right):
                    return Trend.RISES
                case (_, ast.Mult(), Trend.RISES) if _is_small_and_positive(left):
                    return Trend.RISES
    return Trend.UNKNOWN


def _is_small_and_positive(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int(value)):
            return 0 < value < 2**31
    return False


def _is_shape(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "shape"
