"""Read a kernel back as the nest of loops that it came from."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelkit.analysis.knowledge import conjuncts
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import TRUE, all_of
from kernelkit.ir.inlining import is_index_arithmetic
from kernelkit.ir.nodes import (
    Assign,
    Atomic,
    Axis,
    Barrier,
    Block,
    Expr,
    If,
    Launch,
    Level,
    Map,
    Return,
    Shuffle,
    Stmt,
    Var,
)
from kernelkit.ir.teams import hardware_maps, has_team, thread_body
from kernelkit.ir.walk import assigned, contains, expressions, names_in
from kernelkit.passes.common.launches import EDGE_NOTE, maps_by_axis
from kernelkit.passes.common.trees import every, nested


@dataclass(frozen=True)
class Frame:
    """A thread's body, in its parts."""

    launch: Launch
    head: Block  # what is the same for all of a thread's outputs
    patch: tuple[Map, ...]  # the loops over them
    located: Block  # the loop indices of one output
    guard: Expr  # whether there is such an output
    work: Block

    @staticmethod
    def of(launch: Launch) -> Frame:
        body = thread_body(launch)
        if not launch.counts or has_team(body) or contains(body, Barrier, Shuffle, Atomic):
            raise Refusal(
                "its threads do not each own an output\n"
                "They merge results, work as a team, or are only one. No reuse is sought there."
            )
        head = head_of(launch)
        body, patch = body[len(head) :], list[Map]()
        while len(body) == 1 and isinstance(loop := body[0], Map):
            patch.append(loop)
            body = loop.body
        if body and isinstance(last := body[-1], If) and last.is_edge:
            return Frame(launch, head, tuple(patch), body[:-1], last.condition, last.then)
        # With no guard to end them, the indices end where the user's own arithmetic begins.
        own = {loop.index.name for loop in (*_thread_maps(launch), *patch)}
        located = _leading(body, lambda stmt: True)
        while located and own.isdisjoint(names_in(*expressions(located[-1]))):
            located = located[:-1]
        return Frame(launch, head, tuple(patch), located, TRUE, body[len(located) :])

    def thread_body(self) -> Block:
        """The parts, put together again."""
        body = self.work
        if self.guard != TRUE:
            body = (If(self.guard, body, is_edge=True, span=self.launch.span, note=EDGE_NOTE),)
        return (*self.head, *nested(self.patch, (*self.located, *body)))

    @cached_property
    def threads(self) -> list[Var]:
        """Their indices, x first."""
        return [loop.index for loop in _thread_maps(self.launch)]

    @property
    def may_end_early(self) -> bool:
        return contains(self.work, Return)

    def axes_of(self, expr: Expr) -> frozenset[Axis]:
        """The axes along which the block's outputs may differ in this value."""
        return frozenset().union(*(self.axes.get(name, ()) for name in names_in(expr)))

    @cached_property
    def axes(self) -> dict[str, frozenset[Axis]]:
        """For the names that locate an output."""
        loops = (*_thread_maps(self.launch), *self.patch)
        axes = {loop.index.name: frozenset([Axis(loop.axis or 0)]) for loop in loops}
        for stmt in self.located:
            assert isinstance(stmt, Assign)
            sources = (axes.get(name, ()) for name in names_in(stmt.value))
            axes[stmt.var.name] = frozenset().union(*sources)
        return axes

    @cached_property
    def indices(self) -> set[str]:
        """The variables that tell this output from all others, less those that only feed them."""
        moving = {loop.index.name for loop in (*hardware_maps(self.launch), *self.patch)}
        found: set[str] = set()
        for stmt in (*self.head, *self.located):
            if sources := names_in(*expressions(stmt)) & moving:
                moving |= assigned((stmt,)).keys()
                found |= assigned((stmt,)).keys()
                found -= sources
        return found

    def guard_along(self, axes: frozenset[Axis]) -> Expr:
        return all_of(each for each in conjuncts(self.guard) if self.axes_of(each) <= axes)

    def index_along(self, axis: Axis) -> str:
        """The name of the user's loop, for hints and reasons."""
        found = (name for name in assigned(self.located) if self.axes[name] == {axis})
        return next(found, axis.name.lower())


def head_of(launch: Launch) -> Block:
    """The first assignments of a thread, as long as they are the same for the whole block."""
    threads = {loop.index.name for loop in _thread_maps(launch)}
    return _leading(thread_body(launch), lambda stmt: threads.isdisjoint(names_in(stmt.value)))


def _leading(body: Block, is_wanted: Callable[[Assign], bool]) -> Block:
    """The index arithmetic with which a block opens, up to a variable that changes later."""
    targets = [stmt.var for stmt in every(Assign, body)]

    def belongs(stmt: Stmt) -> bool:
        is_once = isinstance(stmt, Assign) and targets.count(stmt.var) == 1 and is_wanted(stmt)
        return is_once and is_index_arithmetic(stmt)

    return tuple(itertools.takewhile(belongs, body))


def thread_spans(launch: Launch, counts: Sequence[int]) -> dict[Expr, range]:
    """The values of the threads' indices, if a block had so many threads along each axis."""
    pairs = zip(_thread_maps(launch), counts, strict=False)
    return {loop.index: range(count) for loop, count in pairs}


def _thread_maps(launch: Launch) -> Iterable[Map]:
    return maps_by_axis(launch, Level.BLOCK).values()
