"""Merge loop nests, so that a value stays in a register instead of travelling through memory.

    t = empty(n)
    for i in range(n):
        t[i] = a[i] * a[i]                  total = 0.0
    total = 0.0                     ->      for i in range(n):
    for i in range(n):                          a_i = a[i]
        total += t[i]                           total += a_i * a_i

There are two rewrites, and each says when it is legal. `fusing.inlining` computes a temporary
where it is read, and `fusing.joining` makes one nest of two. Those that cost nothing go first.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kernelkit.errors import Refusal
from kernelkit.ir.nodes import Alloc, Array, Block, For, Stmt
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks, statements, touched, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.trees import nested
from kernelkit.passes.fusing.effects import EffectsOf
from kernelkit.passes.fusing.explaining import Explanation
from kernelkit.passes.fusing.forwarding import forwarded, without_relays
from kernelkit.passes.fusing.inlining import Producer, inlined
from kernelkit.passes.fusing.joining import joined
from kernelkit.passes.fusing.state import State
from kernelkit.passes.fusing.survey import Survey
from kernelkit.passes.fusing.sweeps import Sweep
from kernelkit.passes.fusing.temporaries import temporaries, without_array, without_unread
from kernelkit.passes.fusing.traffic import is_launch, traffic
from kernelkit.passes.step import Rewrite

NEIGHBOURS = 6  # how many nests back a nest looks for a partner


def fuse(program: Program, options: Options) -> Rewrite:
    if not _has_neighbours(program.body):
        raise Refusal("no two loops stand side by side")
    survey, explanation = Survey(program, options), Explanation()
    fuser = _Fuser(State(survey, EffectsOf(survey)), explanation)
    body, removed = fuser.block(program.body, is_host=True), fuser.state.removed
    if not explanation.has_changes:
        summary = "no two loops can be merged with gain"
        raise Refusal("\n".join([summary, *explanation.obstacles(removed)]))
    before, after = (traffic(each, fuser.launches, survey.sizes) for each in (program.body, body))
    fused = replace(program, body=body).assuming(*fuser.state.assumed)
    return Rewrite(fused, explanation.reason(before, after, removed))


def _has_neighbours(block: Block) -> bool:
    inner = (each for stmt in statements(block) for each in blocks(stmt))
    return _has_two_loops(block) or any(map(_has_two_loops, inner))


def _has_two_loops(block: Block) -> bool:
    return sum(isinstance(stmt, For) for stmt in block) > 1


@dataclass
class _Fuser:
    state: State
    explanation: Explanation
    launches: set[int] = field(default_factory=set)  # the origins of the nests that would be one
    # What the latest round could not join, and why. An earlier round's obstacles may have gone.
    apart: list[tuple[Array, Stmt, str]] = field(default_factory=list)

    def block(self, block: Block, is_host: bool) -> Block:
        block = tuple(self._inside(stmt, is_host) for stmt in block)
        if not _has_two_loops(block):
            return block
        # First the inlining that repeats no work. The other kind is tried twice, since a join may
        # leave a temporary with fewer readers.
        for may_repeat in (False, True, True):
            block = self._inlining(block, is_host, may_repeat)
            block = self._joining(block, is_host, must_be_linked=True)
        # What is left must be stored. Nests that meet in the first turn may join more in the next.
        for _ in range(2 if is_host else 0):
            block = self._joining(block, is_host, must_be_linked=False)
        for obstacle in self.apart:
            self.explanation.not_joined(*obstacle)
        return tuple(map(self._tidied, block))

    def _inside(self, stmt: Stmt, is_host: bool) -> Stmt:
        """Inner blocks are fused first. Those of a launch are a thread's, and not the host's."""
        if is_host and is_launch(stmt, self.state.survey):
            self.launches.add(stmt.origin)
            is_host = False
        return with_blocks(stmt, lambda inner: self.block(inner, is_host))

    def _candidates(self, block: Block, is_host: bool) -> Iterator[Alloc]:
        """The temporaries that may go.

        Inside a parallel loop, an array that the user allocates is meant for shared memory, which
        flatten-nested sees to. One that its own line fills comes from a whole-array expression.
        """
        for alloc in temporaries(block, self.state):
            users = self._users(block, alloc)
            if users and (is_host or block[users[0]].span == alloc.span):
                yield alloc

    def _users(self, block: Block, alloc: Alloc) -> list[int]:
        name, effects = alloc.array.name, self.state.effects
        return [at for at, stmt in enumerate(block) if name in effects(stmt).touches]

    def _inlining(self, block: Block, is_host: bool, may_repeat: bool) -> Block:
        state = self.state
        for alloc in list(self._candidates(block, is_host)):
            first, *readers = self._users(block, alloc) or [0]
            if not readers or not (producer := Producer.of(alloc, block[first], state)):
                continue
            end, nest = readers[-1] + 1, block[first]
            try:
                rest = inlined(producer, block[first + 1 : end], state, may_repeat)
            except Refusal as refusal:
                self.explanation.not_inlined(alloc.array, nest, refusal.reason)
            else:
                self.explanation.inlined(alloc.array, nest)
                block = without_array((*block[:first], *rest, *block[end:]), alloc.origin, state)
        return block

    def _joining(self, block: Block, is_host: bool, must_be_linked: bool) -> Block:
        self.apart.clear()
        links = None if is_host else {a.array.name for a in self._candidates(block, False)}
        return without_unread(self._neighbours_joined(block, must_be_linked, links), self.state)

    def _neighbours_joined(
        self, block: Block, must_be_linked: bool, links: set[str] | None = None
    ) -> Block:
        """Two nests are linked if one uses what the other writes: one of `links`, if given."""
        done: Block = ()
        for stmt in block:
            done = self._appended(done, stmt, must_be_linked, links)
        return done

    def _appended(
        self, done: Block, stmt: Stmt, must_be_linked: bool, links: set[str] | None
    ) -> Block:
        """With the statement at the end, or joined to the nearest nest that will have it."""
        state = self.state
        nests = [at for at, each in enumerate(done) if isinstance(each, For)]
        for at in reversed(nests[-NEIGHBOURS:]) if isinstance(stmt, For) else ():
            passed = state.effects(done[at]).writes & state.effects(stmt).touches
            if must_be_linked and not (passed if links is None else passed & links):
                continue
            if not (second := state.sweep(stmt)) or not (first := state.sweep(done[at])):
                continue
            try:
                may_split = bool(passed) and not must_be_linked
                before, nest, after = self._joined(first, done[at + 1 :], second, may_split)
            except Refusal as refusal:
                for name, array in touched(first.body).items():
                    if name in passed:
                        self.apart.append((array, stmt, refusal.reason))
            else:
                state.merge(nest, first.outer, second.outer)
                return (*done[:at], *before, self._forwarded(nest), *after)
        return (*done, stmt)

    def _joined(
        self, first: Sweep, between: Block, second: Sweep, may_split: bool
    ) -> tuple[Block, Stmt, Block]:
        """`may_split` lets the first nest's outer loops join, and then its inner ones."""
        depth = len(second.loops)
        feeds_rows = may_split and second.has_inner_loops and not second.has_reuse
        if not feeds_rows or first.has_inner_loops or len(first.loops) <= depth:
            result = joined(first, between, second, self.state)
            self.explanation.joined(first.outer, second.outer)
            return result
        # Elementwise work goes into the reduction of each row, if the inner loops join too.
        rows = replace(first, loops=first.loops[:depth])
        before, nest, after = joined(rows, between, second, self.state)
        sweep = self.state.sweep(nest)
        body = self._neighbours_joined(sweep.body, must_be_linked=True) if sweep else ()
        if not sweep or len(body) == len(sweep.body):
            raise Refusal("their inner loops do not match")
        return before, nested(sweep.loops, body)[0], after

    def _forwarded(self, nest: Stmt) -> Stmt:
        """An accumulator is left alone, since `find-reductions` must know its updates again."""
        state = self.state
        arrays = touched((nest,)).keys() - state.survey.accumulators((nest,))
        return with_blocks(nest, lambda body: forwarded(body, arrays, state))

    def _tidied(self, stmt: Stmt) -> Stmt:
        if stmt.origin not in self.state.parts:
            return stmt
        return with_blocks(self._forwarded(stmt), lambda body: without_relays(body, self.state))
