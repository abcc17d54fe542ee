"""Which elements one iteration of a loop reads and writes, and under what conditions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernelkit.ir.arithmetic import Linear
from kernelkit.ir.nodes import Array, Block, Expr, For, Load, Map, Range, Var
from kernelkit.ir.printing import as_written
from kernelkit.ir.walk import operands, statements, subexpressions, touched, whole_arrays


@dataclass(frozen=True)
class Access:
    spelled: Load = field(compare=False)  # as the program has it
    array: Array
    indices: tuple[Expr, ...]
    conditions: tuple[Expr, ...]  # it happens only if these hold
    surely: tuple[Expr, ...]  # and it does happen if these hold too
    is_write: bool
    is_update: bool = False  # one half of reading an element and then writing it: `a[k] += 1`
    origin: int | None = None  # of its statement, where that was asked for

    def __str__(self) -> str:
        return as_written(self.spelled)


@dataclass(frozen=True)
class Accesses:
    """In terms of the loop's index, the variables below, and values from before the loop."""

    loop: For | Map
    found: tuple[Access, ...]
    inner: Mapping[Var, Range]  # the indices of inner loops
    unknowns: Mapping[Var, str]  # each in a learner's words: "the contents of a"
    # The reads of the body's own arrays, which `found` leaves out, each with its array's shape.
    local_reads: tuple[tuple[Access, tuple[Expr, ...]], ...] = ()

    @property
    def private(self) -> tuple[Var, ...]:
        """The variables of which each iteration has its own."""
        return (self.loop.index, *self.inner, *self.unknowns)

    def mysteries(self, *exprs: Expr) -> list[str]:
        """What these values depend on, other than indices and variables from before the loop."""
        found = []
        for part in subexpressions(*exprs):
            if isinstance(part, Load):
                found.append(contents_of(part.array))
            elif isinstance(part, Var) and part in self.unknowns:
                found.append(self.unknowns[part])
        return list(dict.fromkeys(found))

    def accumulates(self, access: Access) -> bool:
        """Whether this may be a sum that many iterations add to, like `bins[v[i]] += 1`.

        `for k in range(starts[row], starts[row + 1]): a[k] *= 2` is none: it walks along a.
        """
        if not access.is_update:
            return False
        updates = (each for each in self.found if each.is_update and each.array == access.array)
        is_alone = all(each.indices == access.indices for each in updates)
        return not (is_alone and any(map(self._walks, access.indices)))

    def is_common(self, access: Access) -> bool:
        """Whether any iteration may come to this element: `out[0]`, or `bins[v[i]] += 1`."""

        def follows_index(expr: Expr) -> bool:
            if isinstance(expr, Var) and expr in self.inner:
                bounds = self.inner[expr]
                return self.loop.index in subexpressions(bounds.start, bounds.stop)
            if isinstance(expr, Load):
                return False
            return expr == self.loop.index or any(map(follows_index, operands(expr)))

        if any(map(follows_index, (*access.indices, *access.conditions))):
            return False
        return self.accumulates(access) or not self.mysteries(*access.indices)

    def _walks(self, index: Expr) -> bool:
        """Whether it is the loop's index or a segment's, scaled and shifted by a fixed amount."""
        terms = Linear.of(index).terms
        match [term for term in terms if not set(self.private).isdisjoint(subexpressions(term))]:
            case [Var() as var] if var in self.inner:
                return bool(self.mysteries(self.inner[var].start))
            case moving:
                return moving == [self.loop.index]


def arrays_used(block: Block) -> frozenset[str]:
    """Those whose elements are loaded or stored, and those that are copied or passed on whole."""
    whole = (array.name for stmt in statements(block) for array in whole_arrays(stmt))
    return frozenset([*touched(block), *whole])


def contents_of(array: Array) -> str:
    return f"the contents of {array.name}"
