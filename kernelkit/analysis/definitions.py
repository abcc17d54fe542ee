"""What the variables of a loop's body stand for, as far as straight-line code tells.

    t = s + x                   t stands for s + x, until s or x changes
    s = t

With these, an update is seen whole however many temporaries and helpers it went through.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from kernelkit.ir.aliases import Pairs, partners
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.nodes import Expr, If, Load, Select, Stmt, Store, Var
from kernelkit.ir.walk import assigned, names_in, size_of, statements, subexpressions, substitute

LARGEST_VALUE = 200  # nodes: `x = x * x`, over and over, would double in size each time


@dataclass(frozen=True)
class Definitions:
    aliases: Pairs
    values: Mapping[Expr, Expr] = field(default_factory=dict)
    mentioned: frozenset[str] = frozenset()  # by any of them, which most assignments are not

    def setting(self, var: Var, value: Expr) -> Definitions:
        """Note an assignment that `after` has already seen."""
        if var.name in (names := names_in(value)) or size_of(value) > LARGEST_VALUE:
            return self
        mentioned = self.mentioned | names | {var.name}
        return Definitions(self.aliases, {**self.values, var: value}, mentioned)

    def after(self, stmt: Stmt) -> Definitions:
        """Those that still hold once the statement has run."""
        stores = [each for each in statements((stmt,)) if isinstance(each, Store)]
        changed = assigned((stmt,)).keys()
        arrays = (name for store in stores for name in partners(store.array.name, self.aliases))
        if self.mentioned.isdisjoint([*changed, *arrays]):
            return self

        def holds(var: Expr, value: Expr) -> bool:
            loads = (part for part in subexpressions(value) if isinstance(part, Load))
            return names_in(var, value).isdisjoint(changed) and not any(
                self._may_change(store, load) for load in loads for store in stores
            )

        values = {var: value for var, value in self.values.items() if holds(var, value)}
        return Definitions(self.aliases, values, names_in(*values, *values.values()))

    def _may_change(self, store: Store, load: Load) -> bool:
        is_same_array = load.array.name in partners(store.array.name, self.aliases)
        return is_same_array and not are_apart(store.indices, load.indices)

    def merged(self, branch: If, then: Definitions, otherwise: Definitions) -> Definitions:
        """After a branch, a variable that both sides define stands for a choice between them."""
        merged, changed = self.after(branch), assigned((branch,))
        if any(isinstance(each, Store) for each in statements((branch,))):
            return merged
        for var in changed.values():
            if isinstance(var, Var) and var in then.values and var in otherwise.values:
                one, other = (side.expanded(var, changed) for side in (then, otherwise))
                choice = Select(branch.condition, one, other, var.type)
                if names_in(choice).isdisjoint(changed):
                    merged = merged.setting(var, choice)
        return merged

    def inlined(self, expr: Expr, is_wanted: Callable[[Expr], bool]) -> Expr:
        """Put values in place of their variables, where the value is wanted."""
        found = (part for part in subexpressions(expr) if isinstance(part, Var))
        values: dict[Expr, Expr] = {var: self.values[var] for var in found if var in self.values}
        wanted = {var: value for var, value in values.items() if is_wanted(value)}
        return substitute(expr, wanted) if wanted else expr

    def expanded(self, expr: Expr, only: Collection[str] | None = None) -> Expr:
        """Write the variables out, and then theirs in turn."""
        values = self.values
        if only is not None:
            values = {var: value for var, value in values.items() if names_in(var) & set(only)}
        while size_of(expr) <= LARGEST_VALUE and (fuller := substitute(expr, values)) != expr:
            expr = fuller
        return expr


def are_apart(one: tuple[Expr, ...], other: tuple[Expr, ...]) -> bool:
    """Whether constants tell two elements apart. `a[-1]` and `a[2]` may well be one."""
    pairs = zip(map(constant, one), map(constant, other), strict=True)
    return any(a is not None and b is not None and a != b and (a < 0) == (b < 0) for a, b in pairs)
