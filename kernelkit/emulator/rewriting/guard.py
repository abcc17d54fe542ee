"""Take the guard out of the loop over threads, so that LLVM can vectorise that loop.

    i = cuda.grid(1)                i = cuda.grid(1)
    if i < n:               ->      if context.resume == ASK:
        c[i] = a[i] + b[i]              if not i < n: return IDLE
                                    if context.resume == ASK: return FINISHED
                                    c[i] = a[i] + b[i]

A block first asks the threads of a row, from its far end, whether they are idle. Then it runs the
others, with no test. Legal when a thread that fails the guard does nothing else, and every thread
after it in its row must fail too. Any other guard stays as it is written.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from numba import types

from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.thread import ASK, FINISHED, IDLE


class Trend(Enum):
    """How a value that reads no memory changes as threadIdx.x grows."""

    SAME = auto()
    RISES = auto()  # never falls
    UNKNOWN = auto()
    CONTEXT = auto()  # the hidden argument, which holds the indices


Trends = Mapping[str, Trend]


def split_off_guards(kernel: Function, context: str) -> list[ast.stmt]:
    """A new body for the kernel, whose present one ends in a `return`."""

    def when_asked(statement: ast.stmt) -> ast.stmt:
        resume = ast.Attribute(ast.Name(context, ast.Load()), "resume", ast.Load())
        return ast.If(ast.Compare(resume, [ast.Eq()], [ast.Constant(ASK)]), [statement], [])

    def idle_if(test: ast.expr) -> ast.stmt:
        return when_asked(ast.If(test, [ast.Return(ast.Constant(IDLE))], []))

    def split(body: list[ast.stmt], trends: Trends) -> list[ast.stmt]:
        match body:
            case [ast.Expr(ast.Constant()), *rest]:
                return split(rest, trends)
            case [ast.Assign([target], value), *rest] if new := _assigned(target, value, trends):
                return [body[0], *split(rest, {**trends, **new})]
            case [ast.If(test, [ast.Return()], []), *rest] if _stays(True, test, trends):
                return [idle_if(test), *split(rest, trends)]
            case [ast.If(test, guarded, []), ast.Return() as end] if _stays(False, test, trends):
                return [idle_if(ast.UnaryOp(ast.Not(), test)), *split([*guarded, end], trends)]
        return [when_asked(ast.Return(ast.Constant(FINISHED))), *body]

    # A global function has a trend only if calls of it read no memory.
    constants = (name for name, value in kernel.values.items() if _is_harmless(value))
    known = dict.fromkeys([*kernel.parameters, *constants], Trend.SAME)
    return split(kernel.tree.body, {**known, context: Trend.CONTEXT})


def _is_harmless(value: object) -> bool:
    return value is len or isinstance(value, int | float | np.number | types.Number)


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
            below = isinstance(operator, ast.Lt | ast.LtE)
            above = isinstance(operator, ast.Gt | ast.GtE)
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
        case ast.Attribute(ast.Attribute(owner, index), axis) if (
            _trend(owner, trends) is Trend.CONTEXT
        ):
            return Trend.RISES if (index, axis) == ("threadIdx", "x") else Trend.SAME
        case ast.Attribute(array, "shape" | "size") if _trend(array, trends) is Trend.SAME:
            return Trend.SAME
        case ast.Subscript(shape, ast.Constant()) if _is_shape(shape):
            return _trend(shape, trends)
        case ast.Call(function, [argument], []):
            if _trend(function, trends) is _trend(argument, trends) is Trend.SAME:
                return Trend.SAME
        case ast.BinOp(left, operator, right):
            match _trend(left, trends), operator, _trend(right, trends):
                case Trend.SAME, _, Trend.SAME:
                    return Trend.SAME
                case Trend.RISES, ast.Add() | ast.Sub(), Trend.SAME:
                    return Trend.RISES
                case Trend.SAME, ast.Add(), Trend.RISES:
                    return Trend.RISES
                case Trend.RISES, ast.Mult(), _ if _is_small_and_positive(right):
                    return Trend.RISES
                case _, ast.Mult(), Trend.RISES if _is_small_and_positive(left):
                    return Trend.RISES
    return Trend.UNKNOWN


def _is_small_and_positive(node: ast.expr) -> bool:
    match node:
        case ast.Constant(int(value)):
            return 0 < value < 2**31
    return False


def _is_shape(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr == "shape"
