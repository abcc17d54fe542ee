"""Some reductions are written with no accumulator to fold into. Give each a variable of its own.

                                            if n > 0:
                                                best = a[where]
    for i in range(n):                          for i in range(n):
        if a[i] < a[where]:         ->              if a[i] < best:
            where = i                                   best = a[i]
                                                        where = i

Each `for_` method offers such a rewrite, which means the same as the loop. find-reductions takes
it only if the new variables then turn out to be reductions.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kernelkit.analysis.definitions import are_apart
from kernelkit.analysis.knowledge import conjuncts
from kernelkit.ir.aliases import Pairs, partners
from kernelkit.ir.arithmetic import (
    FALSE,
    TRUE,
    all_of,
    any_of,
    is_entered,
    negated,
    shape_of,
    within,
    zero,
)
from kernelkit.ir.inlining import set_in
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Block,
    Break,
    Const,
    Continue,
    Expr,
    For,
    If,
    Load,
    Select,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    blocks,
    contains,
    names_in,
    reads_memory,
    rewrite,
    rewrite_expressions,
    statements,
    stored,
    subexpressions,
    substitute,
)
from kernelkit.passes.common.trees import as_loaded, element_of, every, replaced, surely_evaluated
from kernelkit.passes.merging.operators import identity

_ORDERINGS = (Op.LT, Op.LE, Op.GT, Op.GE)


@dataclass(frozen=True)
class Offer:
    before: Block  # sets the new variables
    loop: For
    after: Block
    guard: Expr = TRUE  # unless this holds, the loop does nothing
    # `before` may read elements that the loop would never reach. This says that they exist.
    needs: Expr = TRUE

    @property
    def variables(self) -> list[Var]:
        return [stmt.var for stmt in self.before if isinstance(stmt, Assign)]

    def around(self, loop: Block) -> Block:
        block = (*self.before, *loop, *self.after)
        return block if self.guard == TRUE else (If(self.guard, block, span=self.loop.span),)


def offers(loop: For, aliases: Pairs, names: Names) -> Iterator[Offer]:
    changing = set_in((loop,))
    changing |= {alias for name in stored(loop.body) for alias in partners(name, aliases)}
    maker = _Maker(loop, frozenset(changing), aliases, names)
    for stmt in statements(loop.body):
        if isinstance(stmt, If):
            yield from maker.for_key(stmt)
            yield from maker.for_elements(stmt)
            yield from maker.for_marks(stmt)
        elif isinstance(stmt, Assign | Store):
            yield from maker.for_fmax(stmt)


@dataclass(frozen=True)
class _Maker:
    loop: For
    changing: frozenset[str]
    aliases: Pairs
    names: Names

    def for_key(self, branch: If) -> Iterator[Offer]:
        """`if a[i] < a[where]: where = i` keeps the position of its least value, and no more."""
        sets: dict[Expr, Expr] = {s.var: s.value for s in branch.then if isinstance(s, Assign)}
        positions = names_in(*sets)
        for test in conjuncts(branch.condition) if len(sets) == len(branch.then) else ():
            if not (isinstance(test, Apply) and test.op in _ORDERINGS):
                continue
            for old, new in (test.args, test.args[::-1]):
                is_key = not isinstance(old, Var) and positions.isdisjoint(names_in(new))
                if is_key and self._is_key(old, sets) and substitute(old, sets) == new != old:
                    best = self._fresh("best", old)
                    keyed = replace(
                        branch,
                        condition=replaced(branch.condition, {old: best}),
                        then=(Assign(best, new, span=branch.span), *branch.then),
                    )
                    loop = self._with({branch.origin: (keyed,)})
                    yield self._offer({best: old}, loop, (), branch)

    def _is_key(self, expr: Expr, sets: Mapping[Expr, Expr]) -> bool:
        is_set_once = all(len(self._writes(var)) == 1 for var in sets)
        return is_set_once and self.changing.isdisjoint(names_in(expr) - names_in(*sets))

    def for_elements(self, branch: If) -> Iterator[Offer]:
        """`if x < least[0]: least[0] = x; where[0] = i` is an argmin that is kept in arrays."""
        stores = [stmt for stmt in branch.then if isinstance(stmt, Store)]
        elements = [element_of(store) for store in stores]
        if not stores or len(branch.then) < 2 or not all(map(self._is_alone, elements)):
            return
        read = set(all_subexpressions(self.loop.body))
        tests_a_variable = names_in(branch.condition) & assigned(branch.then).keys()
        if read.isdisjoint(elements) and not tests_a_variable:
            return
        if any(jumps_out(branch.then)) or any(len(self._writes(each)) > 1 for each in elements):
            return
        variables: dict[Expr, Var] = {
            _written(s): self._fresh(f"new_{s.array.name}", _written(s)) for s in stores
        }
        improved = self._fresh("improved", FALSE)
        # An element that is only written may hold nothing yet, so it must not be read.
        starts = {var: held if held in read else zero(var.type) for held, var in variables.items()}
        changes: dict[int, Block] = {
            s.origin: (Assign(variables[_written(s)], as_loaded(s), span=s.span),) for s in stores
        }
        changes[stores[-1].origin] += (self._setting(improved),)
        loop = self._with(changes)
        body = rewrite_expressions(loop.body, lambda expr: replaced(expr, variables))
        back = tuple(replace(store, value=variables[_written(store)]) for store in stores)
        after = (If(improved, back, span=branch.span),)
        yield self._offer(starts | {improved: FALSE}, replace(loop, body=body), after, branch)

    def for_marks(self, branch: If) -> Iterator[Offer]:
        """`if x < 0: found = 1` only asks whether that ever happens."""
        for write in branch.then if names_in(branch.condition) & self.changing else ():
            match write:
                case Assign(value=Const(type=type)) | Store(value=Const(type=type)) if (
                    type.kind != "b" and self._is_write_only(_written(write))
                ):
                    writes = self._writes(_written(write))
                    if all(each == write for each in writes):
                        seen = self._fresh("seen", FALSE)
                        loop = self._with({each.origin: (self._setting(seen),) for each in writes})
                        after = If(seen, (write,), span=write.span)
                        yield Offer((self._setting(seen, FALSE),), loop, (after,))

    def for_fmax(self, write: Assign | Store) -> Iterator[Offer]:
        """`np.fmax` and `np.fmin` pass over a NaN on either side, even the first value."""
        match write.value:
            case Select(Apply(Op.OR, (Apply(Op.GT | Op.LT as op, (b, a)), is_nan)), one, other):
                if (one, other) != (b, a) or is_nan != Apply(Op.NE, (a, a), is_nan.type):
                    return
            case _:
                return
        held = _written(write)
        term = b if a == held else a
        reads = sum(part == held for part in all_subexpressions(self.loop.body))
        is_only_use = reads == sum(part == held for part in subexpressions(write.value))
        is_own = self._writes(held) == [write] and (isinstance(held, Var) or self._is_alone(held))
        if held in (a, b) and held not in subexpressions(term) and is_only_use and is_own:
            extreme, seen = self._fresh("extreme", held), self._fresh("seen", FALSE)
            fold = Op.MAX if op is Op.GT else Op.MIN
            update = self._setting(extreme, Apply(fold, (extreme, term), held.type))
            is_number = Apply(Op.EQ, (term, term), BOOL)
            branch = If(is_number, (update, self._setting(seen)), span=write.span)
            final = replace(write, value=replaced(write.value, {term: extreme}))
            yield Offer(
                (self._setting(extreme, identity(fold, held.type)), self._setting(seen, FALSE)),
                self._with({write.origin: (branch,)}),
                (If(seen, (final,), span=write.span),),
            )

    def _is_write_only(self, held: Var | Load) -> bool:
        is_read = held in all_subexpressions(self.loop.body)
        return not is_read and (isinstance(held, Var) or self._is_alone(held))

    def _is_alone(self, element: Load) -> bool:
        """Whether it is one element throughout, which the loop reaches by this spelling only."""
        body, name = self.loop.body, element.array.name
        if not self.changing.isdisjoint(names_in(*element.indices)) or contains(body, Alloc):
            return False
        writes = (_written(stmt) for stmt in every(Store, body))
        return all(
            each == element
            or (each.array.name == name and are_apart(each.indices, element.indices))
            for each in (*all_subexpressions(body), *writes)
            if isinstance(each, Load) and each.array.name in partners(name, self.aliases)
        )

    def _writes(self, held: Expr) -> list[Assign | Store]:
        writes = (s for s in statements(self.loop.body) if isinstance(s, Assign | Store))
        return [write for write in writes if _written(write) == held]

    def _offer(self, starts: Mapping[Var, Expr], loop: For, after: Block, at: If) -> Offer:
        """The new variables start from elements, which need not exist if `at` is never reached."""
        varying = self.changing - stored(self.loop.body)  # a store changes no shape
        guards: list[Expr] = []
        tests: list[Expr] = []
        unknown: list[Expr] = []
        for gate, is_all in _gates((self.loop,), at):
            is_known = varying.isdisjoint(names_in(gate)) and not reads_memory(gate)
            (unknown if not is_known else guards if is_all else tests).append(gate)
        is_direct = not contains(self.loop.body, While, Break, Continue)
        reached = set(surely_evaluated(*unknown[:1])) if is_direct else set()
        loads = (part for part in subexpressions(*starts.values()) if isinstance(part, Load))
        exist = all_of(
            inside
            for load in loads
            if load not in reached
            for inside in map(within, load.indices, shape_of(load.array))
        )

        def start(value: Expr) -> Expr:
            if all_of(tests) == TRUE or not reads_memory(value):
                return value
            return Select(all_of(tests), value, zero(value.type), value.type)

        before = tuple(self._setting(var, start(value)) for var, value in starts.items())
        needs = any_of([negated(all_of([*guards, *tests])), exist])
        return Offer(before, loop, after, all_of(guards), needs)

    def _fresh(self, hint: str, like: Expr) -> Var:
        return Var(self.names.fresh(hint), like.type)

    def _setting(self, var: Var, value: Expr = TRUE) -> Assign:
        return Assign(var, value, span=self.loop.span)

    def _with(self, changes: Mapping[int, Block]) -> For:
        body = rewrite(self.loop.body, lambda stmt: changes.get(stmt.origin, (stmt,)))
        return replace(self.loop, body=body)


def _gates(block: Block, target: If, is_all: bool = True) -> Iterator[tuple[Expr, bool]]:
    """What must hold for a branch to be taken, outermost first.

    Each comes with whether it is a loop's, and the block does nothing at all unless it holds.
    """
    [stmt] = (each for each in block if any(part is target for part in statements((each,))))
    is_all &= len(block) == 1 and isinstance(stmt, For)
    if stmt is target:
        yield from ((test, False) for test in itertools.islice(conjuncts(target.condition), 1))
        return
    [inner] = (each for each in blocks(stmt) if any(part is target for part in statements(each)))
    if isinstance(stmt, For):
        yield is_entered(stmt.range), is_all
    elif isinstance(stmt, If):
        yield stmt.condition if inner is stmt.then else negated(stmt.condition), False
    yield from _gates(inner, target, is_all)


def _written(write: Assign | Store) -> Var | Load:
    return write.var if isinstance(write, Assign) else element_of(write)
