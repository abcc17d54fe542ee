"""Which array names may stand for the same memory, once names have been swapped or rebound."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

from kernelkit.ir.nodes import Alloc, Array, Bind, Block, Break, Continue, If, Loop, Stmt, Store
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks, statements

Pairs = frozenset[frozenset[str]]


def partners(name: str, pairs: Pairs) -> frozenset[str]:
    """A name, and those that may be the same array."""
    return frozenset([name]).union(*(pair for pair in pairs if name in pair))


@dataclass
class Aliases:
    """The pairs of names that may be one array, just before each statement.

    Tracking pairs, not arrays, keeps `u` and `new` apart however often they are swapped.
    """

    before: dict[int, Pairs] = field(default_factory=dict)  # by origin

    @staticmethod
    def of(block: Block) -> Aliases:
        aliases = Aliases()
        aliases._block(block, frozenset(), [])
        return aliases

    def _block(self, block: Block, pairs: Pairs, jumped: list[Pairs]) -> Pairs:
        for stmt in block:
            self.before[stmt.origin] = pairs
            pairs = self._after(stmt, pairs, jumped)
        return pairs

    def _after(self, stmt: Stmt, pairs: Pairs, jumped: list[Pairs]) -> Pairs:
        match stmt:
            case Alloc(array):
                return frozenset(pair for pair in pairs if array.name not in pair)
            case Bind(targets, sources):
                return _rebound(
                    pairs, {t.name: s.name for t, s in zip(targets, sources, strict=True)}
                )
            case Break() | Continue():
                jumped.append(pairs)
            case If(_, then, otherwise):
                return self._block(then, pairs, jumped) | self._block(otherwise, pairs, jumped)
        for body in blocks(stmt):
            while True:
                ends: list[Pairs] = []
                grown = pairs.union(self._block(body, pairs, ends), *ends)
                if grown == pairs:
                    break
                pairs = grown
        if isinstance(stmt, Loop):
            self.before[stmt.origin] = pairs  # what holds at the top of every iteration
        return pairs


def _rebound(pairs: Pairs, source_of: dict[str, str]) -> Pairs:
    names = {*source_of, *source_of.values()}.union(*pairs)
    return frozenset(
        frozenset((one, other))
        for one, other in itertools.combinations(names, 2)
        if source_of.get(other, other) in partners(source_of.get(one, one), pairs)
    )


def family(names: Collection[str], block: Block) -> frozenset[str]:
    """These names, and all that are ever bound to or from one of them."""
    links = [
        {target.name, source.name}
        for stmt in statements(block)
        if isinstance(stmt, Bind)
        for target, source in zip(stmt.targets, stmt.sources, strict=True)
    ]
    found = frozenset(names)
    while (grown := found.union(*(link for link in links if link & found))) != found:
        found = grown
    return found


def written_inputs(program: Program) -> dict[str, Store]:
    """The input arrays that the program may write, each with a store that does."""
    # Give each input a second name that is never rebound, and see what that may stand for.
    given = {f"given {array.name}": array for array in program.input_arrays}
    names = tuple(Array(name, array.dtype, array.ndim) for name, array in given.items())
    aliases = Aliases.of((Bind(names, tuple(given.values())), *program.body))
    written: dict[str, Store] = {}
    for stmt in statements(program.body):
        if isinstance(stmt, Store):
            for name in partners(stmt.array.name, aliases.before[stmt.origin]) & given.keys():
                written.setdefault(given[name].name, stmt)
    return written
