"""One iteration of a loop, taken apart so that it can be restated for its neighbours."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from kernelkit.ir.arithmetic import TRUE, Linear, add, simplified
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Array, Assign, Block, Expr, If, Load, Store, Var
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    defined,
    expressions,
    names_in,
    reads_memory,
    statements,
    substitute,
)
from kernelkit.passes.common.trees import own_accesses, own_loads, surely_evaluated


@dataclass(frozen=True)
class Iteration:
    """`lets`, and then `work` if the guard holds, or else `otherwise`."""

    index: Var
    lets: tuple[Assign, ...]  # the index arithmetic that it opens with
    branch: If
    changed: frozenset[str]  # the other variables that it assigns

    @staticmethod
    def of(index: Var, body: Block, live_after: frozenset[str]) -> Iteration:
        times = Counter(each.name for stmt in statements(body) for each in defined(stmt))
        carried = live_after | live_in(body)
        lets: list[Assign] = []

        def is_settled(expr: Expr) -> bool:
            unsettled = times.keys() - {let.var.name for let in lets}
            return not reads_memory(expr) and names_in(expr).isdisjoint(unsettled)

        def after_lets(block: Block) -> Block:
            while block and isinstance(let := block[0], Assign) and is_settled(let.value):
                if let.var.type != INT or times[let.var.name] > 1 or let.var.name in carried:
                    break
                lets.append(let)
                block = block[1:]
            return block

        match rest := after_lets(body):
            case (If(guard, work, otherwise) as only,) if is_settled(guard):
                branch = If(guard, after_lets(work), otherwise, span=only.span, note=only.note)
            case _:
                branch = If(TRUE, rest, span=body[0].span)
        return Iteration(index, tuple(lets), branch, frozenset(assigned((branch,))))

    def inlined(self, expr: Expr) -> Expr:
        """In terms of the index and of values from before the iteration."""
        for let in reversed(self.lets):
            expr = substitute(expr, {let.var: let.value})
        return expr

    def element(self, access: Load) -> Load:
        """One form for all the ways to spell it."""
        return Load(access.array, tuple(simplified(self.inlined(at)) for at in access.indices))

    def varies(self, expr: Expr) -> bool:
        return self.index.name in names_in(self.inlined(expr))

    def is_indirect(self, access: Load) -> bool:
        indices = access.indices
        return reads_memory(*indices) or not names_in(*indices).isdisjoint(self.changed)

    def ahead(self, expr: Expr, distance: Expr | int) -> Expr:
        """The value in a later iteration, in terms of the lets of this one."""
        moved: dict[Expr, Expr] = {self.index: add(self.index, distance)}
        for let in self.lets:
            if self.varies(let.var):
                later = simplified(substitute(self.inlined(let.var), moved))
                terms = Linear.of(self.inlined(let.var)).terms
                is_shifted = terms.pop(self.index, 0) == 1 and not any(map(self.varies, terms))
                moved[let.var] = add(let.var, distance) if is_shifted else later
        return substitute(expr, moved)


@dataclass
class Use:
    """How a block uses each element. The keys are from `Iteration.element`."""

    iteration: Iteration
    spelled: dict[Load, Load] = field(default_factory=dict)
    inputs: set[Load] = field(default_factory=set)  # may be read before they are written
    stored: set[Load] = field(default_factory=set)  # on some path
    written: set[Load] = field(default_factory=set)  # on every path
    reached: set[Load] = field(default_factory=set)  # on every path, and so in bounds

    @property
    def stored_arrays(self) -> set[Array]:
        return {element.array for element in self.stored}

    def scan(self, block: Block) -> None:
        key = self.iteration.element
        for stmt in block:
            accesses = own_accesses(stmt)
            self.spelled |= {key(access): access for access in accesses}
            self.inputs |= set(map(key, own_loads(stmt))) - self.written
            sure = surely_evaluated(*expressions(stmt))
            self.reached.update(key(part) for part in sure if isinstance(part, Load))
            if isinstance(stmt, Store):
                for found in (self.stored, self.written, self.reached):
                    found.add(key(accesses[-1]))
            elif isinstance(stmt, If):
                other = replace(self, written=set(self.written), reached=set(self.reached))
                self.scan(stmt.then)
                other.scan(stmt.otherwise)
                self.written &= other.written
                self.reached &= other.reached

    def obstacle(self, element: Load) -> str | None:
        """Why it cannot be loaded before the run and stored after it, if it cannot."""
        others = [each for each in self.spelled if each.array == element.array]
        if self.iteration.is_indirect(element):
            return "has an index that depends on data"
        if not any(map(self.iteration.varies, others)):
            return None
        if element.array in self.stored_arrays and others != [element]:
            return "is in an array that is written, and used at another index too"
        if element not in (self.written if element in self.stored else self.reached):
            return "is under a condition"
        return None


def is_straight(block: Block) -> bool:
    """Whether it only assigns, stores and branches, so that it can join a run."""
    return bool(block) and all(type(stmt) in (Assign, Store, If) for stmt in statements(block))
