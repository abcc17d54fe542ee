"""Translate `for` and `while`."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from contextlib import contextmanager

from kernelkit.frontend.assignments import assign
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expressions import condition
from kernelkit.frontend.frame import Frame, LoopExits
from kernelkit.frontend.iteration import Iteration, iteration
from kernelkit.frontend.source import own_nodes
from kernelkit.frontend.values import NeedsConstant, Value
from kernelkit.frontend.webs import merged
from kernelkit.frontend.zeros import once_run
from kernelkit.ir.arithmetic import TRUE, integer, negated, nth, trip_count
from kernelkit.ir.nodes import (
    Break,
    Expr,
    For,
    If,
    Range,
    Var,
    While,
)
from kernelkit.ir.types import BOOL, INT

MOST_UNROLLED = 16


def condition_or_unknown(frame: Frame, node: ast.expr) -> Expr:
    """Even if the condition cannot be translated yet, the body may teach us what it needs."""
    with frame.builder.recovering(frame.builder.span):
        return condition(frame, node)
    return Var("unknown", BOOL)


@contextmanager
def _looping(frame: Frame, node: ast.For | ast.While) -> Iterator[LoopExits]:
    webs, exits = frame.builder.webs, LoopExits()
    frame.reaching = merged(frame.reaching, webs.back_edges.get((frame.path, node)))
    frame.loops.append(exits)
    frame.builder.open_loops += 1
    try:
        yield exits
    finally:
        frame.loops.pop()
        frame.builder.open_loops -= 1
        end = merged(frame.reaching, *exits.continues)
        webs.loop_back(frame.path, node, end)
        frame.reaching = once_run(merged(exits.top, *exits.breaks), merged(end, *exits.breaks))


def while_loop(frame: Frame, node: ast.While) -> None:
    builder = frame.builder
    with _looping(frame, node) as exits:
        with builder.nested() as prelude:
            test = condition_or_unknown(frame, node.test)
        if test != TRUE:
            exits.top = frame.reaching
        with builder.nested() as body:
            frame.translate(frame, node.body)
    if prelude:  # the test needs statements, which must run before every iteration
        stop = If(negated(test), (Break(span=builder.span),), span=builder.span)
        test, body = TRUE, [*prelude, stop, *body]
    builder.emit(While(test, tuple(body)))


def for_loop(frame: Frame, node: ast.For) -> None:
    """A short loop is written out in the next round, if its body needs a constant for its item.

    That is so where it goes over a tuple of arrays, or where its variable is an `axis`.
    """
    builder, key = frame.builder, (frame.path, node)
    items, errors = iteration(frame, node.iter), len(builder.errors)
    if key in builder.webs.unrolled:
        _count(builder, items)  # for the assumption that it makes
        for at, own in enumerate(builder.webs.unrolled[key]):
            assign(frame, own.target, items.item(nth(items.range, integer(at))))
            frame.translate(frame, own.body)
        return
    unrolled = len(builder.webs.unrolled)
    with builder.recovering(builder.span):
        _rolled(frame, node, items)
    is_stuck = any(isinstance(error, NeedsConstant) for error in builder.errors[errors:])
    is_innermost = len(builder.webs.unrolled) == unrolled
    if (
        is_stuck
        and is_innermost
        and not any(isinstance(each, ast.Break | ast.Continue) for each in own_nodes(node.body))
        and 0 < (count := _count(builder, items)) <= MOST_UNROLLED
    ):
        builder.webs.unrolled[key] = [copy.deepcopy(node) for _ in range(count)]


def _count(builder: Builder, items: Iteration) -> int:
    """How many items there are, which the program then assumes. 0 if that is not known."""
    exact = builder.exact(trip_count(items.range))
    return (builder.sizes.pinned(exact) if exact else None) or 0


def _rolled(frame: Frame, node: ast.For, items: Iteration) -> None:
    builder = frame.builder
    counter = _counter(frame, node.target, items)
    ends = [builder.exact(each) for each in (items.range.start, items.range.stop, items.range.step)]
    bounds = Range(*filter(None, ends)) if all(ends) else None
    hint = counter.id if counter else _index_hint(node.target)
    name = frame.ir_name(hint, ("index", frame.open_indices.count(hint)))
    index = Var(name, INT)
    builder.forget_recent()
    with (
        _looping(frame, node) as exits,
        builder.nested() as body,
        builder.sizes.looping(index, bounds),
    ):
        exits.top = frame.reaching
        with builder.recovering(builder.span):
            _assign_item(frame, node.target, items.item(index), counter)
        frame.open_indices.append(hint)
        frame.translate(frame, node.body)
        frame.open_indices.pop()
        # The next round would learn this anyway, but a nest would take a round for each level.
        exits.breaks.append(frame.reaching)
    builder.emit(For(index, items.range, tuple(body), items.promised))


def _index_hint(target: ast.expr) -> str:
    return f"{target.id}_index" if isinstance(target, ast.Name) else "position"


def _counter(frame: Frame, target: ast.expr, items: Iteration) -> ast.Name | None:
    """The name that can be the loop's index itself: one that is neither changed nor kept."""
    probe = Var("", INT)
    with frame.builder.nested():  # an item may take statements, and these are not the loop's yet
        probed = items.item(probe)
    frame.builder.forget_recent()
    match target, probed:
        case (ast.Name() as name, item) | (ast.Tuple([ast.Name() as name, _]), (item, _)):
            if item == probe and not frame.is_variable(name.id, name):
                return name
    return None


def _assign_item(frame: Frame, target: ast.expr, item: Value, counter: ast.Name | None) -> None:
    match target, item:
        case ast.Name(name), _ if target is counter:
            frame.assign(name, item, target, borrow=True)
        case ast.Tuple([first, second]), (position, rest) if first is counter:
            _assign_item(frame, first, position, counter)
            assign(frame, second, rest)
        case _:
            assign(frame, target, item)
