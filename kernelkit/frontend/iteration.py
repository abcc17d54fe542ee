"""What a `for` statement can loop over. Each becomes a range, and a way to get its items."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numba
import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.arrays import picked, shape, subscripted
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expressions import condition, expression, expressions
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.promotion import INT64, cast
from kernelkit.frontend.values import Static, Value, as_size, describe, scalar
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import (
    FALSE,
    TRUE,
    add,
    any_of,
    compare,
    integer,
    larger,
    negated,
    nth,
    smaller,
    sub,
    trip_count,
    upto,
)
from kernelkit.ir.nodes import Dim, Expr, Range, View
from kernelkit.ir.ops import Op


@dataclass(frozen=True)
class Iteration:
    range: Range
    item: Callable[[Expr], Value]  # from the loop's index
    promised: bool = False


def iteration(frame: Frame, node: ast.expr) -> Iteration:
    builder = frame.builder
    if isinstance(node, ast.Call) and isinstance(callee := expression(frame, node.func), Static):
        function, named = callee.value, {keyword.arg: keyword.value for keyword in node.keywords}
        if function in (range, numba.prange, np.arange) and not named:
            bounds = _bounds(builder, expressions(frame, node.args))
            item = partial(cast, type=INT64) if function is np.arange else lambda index: index
            return Iteration(bounds, item, promised=function is numba.prange)
        match [*node.args], named:
            case ([items], {"start": start}) | ([items, start], _) if function is enumerate:
                return _enumerated(frame, items, start)
            case [items], _ if function is enumerate:
                return _enumerated(frame, items, start=None)
            case [items], _ if function is reversed:
                inner = _counted(frame, items)
                backwards = Range(sub(inner.range.stop, 1), integer(-1), integer(-1))
                return replace(inner, range=backwards)
            case [_, *_] as several, _ if function is zip:
                return _zipped(frame, several, named.get("strict"))
        if way_out := _way_round(function):
            reason = f"cannot loop over `{ast.unparse(node.func)}(...)`. {way_out}"
            raise CompileError(reason, frame.span(node))
    match value := builder.held(expression(frame, node), "items"):
        case View() | Window():
            return Iteration(upto(shape(value)[0]), partial(subscripted, builder, value))
        case tuple():
            return Iteration(upto(len(value)), partial(picked, value or (integer(0),)))
    raise CompileError(
        f"cannot loop over {describe(value)}. Loop over a range, an array or a tuple.",
        frame.span(node),
    )


def _way_round(function: object) -> str | None:
    """What to write in place of the wrappers that loops often have."""
    if str(getattr(function, "__module__", "")).partition(".")[0] == "tqdm":
        return "Compiled code has no progress bar: loop over the range or the array itself."
    if function in (itertools.product, np.ndindex, np.ndenumerate, np.nditer):
        return "Write one `for` inside another, each over a range."
    if function in (list, iter):
        return "Loop over the range or the array itself."
    return None


def _bounds(builder: Builder, values: list[Value]) -> Range:
    match [as_size(value) for value in values]:
        case [stop]:
            return upto(stop)
        case [start, stop]:
            return Range(start, stop, integer(1))
        case [start, stop, step]:
            builder.require(compare(step, Op.NE, 0), ValueError, "range() arg 3 must not be zero")
            return Range(start, stop, step)
    raise CompileError("`range` takes one to three integers. Write range(start, stop, step).")


def _counted(frame: Frame, node: ast.expr) -> Iteration:
    """The same items, with an index that counts from 0."""
    builder, inner = frame.builder, iteration(frame, node)
    if inner.range == upto(inner.range.stop):
        return inner
    # Items are now computed inside the loop, which may change what the bounds were made from.
    start, step = builder.held_scalar(inner.range.start), builder.held_scalar(inner.range.step)
    bounds = Range(start, inner.range.stop, step)
    return Iteration(
        upto(trip_count(bounds)), lambda at: inner.item(nth(bounds, at)), inner.promised
    )


def _enumerated(frame: Frame, items: ast.expr, start: ast.expr | None) -> Iteration:
    builder, inner = frame.builder, _counted(frame, items)
    length, first = builder.in_order(
        [lambda: inner.range.stop, lambda: expression(frame, start) if start else integer(0)]
    )
    offset = builder.held_scalar(as_size(first))
    return Iteration(
        upto(scalar(length)), lambda at: (add(at, offset), inner.item(at)), inner.promised
    )


def _zipped(frame: Frame, several: list[ast.expr], strict: ast.expr | None) -> Iteration:
    builder, parts = frame.builder, list[Iteration]()

    def length_of(node: ast.expr) -> Expr:
        parts.append(_counted(frame, node))
        return parts[-1].range.stop

    lengths = list(map(scalar, builder.in_order(partial(length_of, each) for each in several)))
    is_strict = condition(frame, strict) if strict else FALSE
    first, *others = (n if isinstance(n, Dim) else larger(n, 0) for n in lengths)
    for other in others:
        fits = any_of([negated(is_strict), compare(other, Op.EQ, first)])
        builder.require(fits, ValueError, "zip() arguments differ in length")
    shortest = lengths[0] if is_strict == TRUE else reduce(smaller, dict.fromkeys(lengths))
    promised = any(part.promised for part in parts)
    return Iteration(upto(shortest), lambda at: tuple(part.item(at) for part in parts), promised)
