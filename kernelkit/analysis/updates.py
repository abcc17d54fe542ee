"""Rewrite every update of one accumulator in the one form that later passes know.

    t = x + s                           t = x + s
    s = t + y                   ->      s += x
                                        s += y
    if best < x:
        best = x                ->      best = max(best, x)

Run in order, the block means what it did. An argmin stays a branch, `if x < least`.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from kernelkit.analysis.definitions import Definitions
from kernelkit.analysis.folds import Accumulator, NoReduction, Term, bare, converted, is_lossless
from kernelkit.analysis.knowledge import conjuncts
from kernelkit.ir.arithmetic import all_of, negated
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Assign,
    Block,
    Cast,
    Const,
    Continue,
    Expr,
    If,
    Load,
    Loop,
    Select,
    Stmt,
    Store,
    Var,
    new_origin,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import assigned, statements, subexpressions, substitute, with_expressions

_MIRRORED = {Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE}
_OPPOSITE = {Op.LT: Op.GE, Op.LE: Op.GT, Op.GT: Op.LE, Op.GE: Op.LT}


@dataclass(frozen=True)
class Update:
    stmt: Stmt
    held: Expr
    term: Term
    along: frozenset[Var] = frozenset()
    comparison: Op | None = None  # of an argmin, which decides its ties


@dataclass
class Updates:
    """Gathers the updates as it rewrites them."""

    target: Var | Array
    live_after: Collection[str]
    found: list[Update] = field(default_factory=list)
    overwrites: list[Stmt] = field(default_factory=list)  # set it, whatever it held
    hastened: list[Expr] = field(default_factory=list)  # now evaluated where Python may skip them
    improved: set[Var] = field(default_factory=set)  # set only when the target improves

    def is_read_in(self, expr: Expr) -> bool:
        parts = subexpressions(expr)
        return any((p.array if isinstance(p, Load) else p) == self.target for p in parts)

    def is_written_by(self, stmt: Stmt) -> bool:
        match stmt:
            case Assign(written) | Store(written):
                return written == self.target
        return False

    def body(self, body: Block, known: Definitions) -> Block:
        """`if x >= best: continue` makes a branch of all that follows."""
        for at, stmt in enumerate(body):
            match stmt:
                case If(condition, (Continue(),), ()) if self.is_read_in(condition):
                    body = (*body[:at], replace(stmt, then=(), otherwise=body[at + 1 :]))
                    break
        return self._block(body, known)[0]

    def _block(self, block: Block, known: Definitions) -> tuple[Block, Definitions]:
        new: list[Stmt] = []
        while block:
            first, block = self._joined(block, known)
            made, known = self._statement(first, known)
            new += made
        return tuple(new), known

    def _joined(self, block: Block, known: Definitions) -> tuple[Stmt, Block]:
        """The first statement and the rest, with `s, at = (x, i) if x < s else (s, at)` as one."""
        branch, rest = block[0], block[1:]
        if not isinstance(branch, If) or not self.is_read_in(known.expanded(branch.condition)):
            return branch, rest
        inside = assigned((branch,))
        copies = tuple(itertools.takewhile(partial(_is_copy_of, inside), rest))
        if len(copies) < 2 or not any(map(self.is_written_by, copies)):
            return branch, rest
        is_plain = all(isinstance(stmt, Assign) for stmt in branch.then + branch.otherwise)
        if not is_plain or inside.keys() & {*self.live_after, *assigned(copies)}:
            return branch, rest
        for keeping, changed in (
            (branch.otherwise, replace(branch, then=branch.then + copies, otherwise=())),
            (branch.then, replace(branch, then=(), otherwise=branch.otherwise + copies)),
        ):
            sets = (s for s in self._flattened(keeping + copies, known) if isinstance(s, Assign))
            if all(s.var.name in inside or known.expanded(s.value, inside) == s.var for s in sets):
                self.improved |= {var for var in inside.values() if isinstance(var, Var)}
                return changed, rest[len(copies) :]
        return branch, rest

    def _statement(self, stmt: Stmt, known: Definitions) -> tuple[Block, Definitions]:
        after = known.after(stmt)
        if isinstance(stmt, Loop):
            return (replace(stmt, body=self.body(stmt.body, after)),), after
        stmt = with_expressions(stmt, lambda expr: known.inlined(expr, self.is_read_in))
        match stmt:
            case Assign() | Store() if self.is_written_by(stmt):
                return self._write(stmt, known), after
            case Assign(var, value):
                return (stmt,), after.setting(var, value)
            case If() if improvement := self._improvement(stmt, known):
                return improvement, after
            case If():
                then, one = self._block(stmt.then, known)
                otherwise, other = self._block(stmt.otherwise, known)
                branch = replace(stmt, then=then, otherwise=otherwise)
                return (branch,), known.merged(branch, one, other)
        return (stmt,), after

    def _accumulator(self, write: Assign | Store, known: Definitions) -> Accumulator:
        def are_same(one: Expr, other: Expr) -> bool:
            return one == other or bare(known.expanded(one)) == bare(known.expanded(other))

        held = write.var if isinstance(write, Assign) else Load(write.array, write.indices)
        if isinstance(write, Store) and any(map(self.is_read_in, write.indices)):
            raise NoReduction(f"its running value is read, as an index of `{as_written(held)}`")
        return Accumulator(held, self.is_read_in, are_same)

    def _write(self, write: Assign | Store, known: Definitions) -> Block:
        accumulator = self._accumulator(write, known)
        match write.value:
            case Const(bool(value), type) if type.kind == "b":
                return self._folding(write, accumulator, [Term(_deciding(value), write.value)])
            case value if not self.is_read_in(value):
                self.overwrites.append(write)
                return (write,)
            case Select() as choice:
                return self._choosing(write, choice, known)
            case Cast(Select() as choice):
                return self._choosing(write, choice, known)
        return self._folding(write, accumulator, accumulator.terms(write.value))

    def _choosing(self, write: Assign | Store, choice: Select, known: Definitions) -> Block:
        """`s = s + x if c else s` is `if c: s = s + x`."""
        accumulator = self._accumulator(write, known)

        def side(value: Expr) -> Block:
            if accumulator.is_itself(value):
                return ()
            value = value if value.type == write.value.type else Cast(value, write.value.type)
            return (replace(write, value=value, origin=new_origin()),)

        sides = side(choice.then), side(choice.otherwise)
        branch = If(choice.condition, *sides, span=write.span, origin=write.origin)
        return self._statement(branch, known)[0]

    def _folding(self, write: Assign | Store, into: Accumulator, terms: list[Term]) -> Block:
        made: list[Stmt] = []
        for term in terms:
            origin = new_origin() if made else write.origin
            made.append(replace(write, value=term.folded_into(into.held), origin=origin))
            self.found.append(Update(made[-1], into.held, term))
            self.hastened += [term.value] * term.is_lazy
        return tuple(made)

    def _improvement(self, branch: If, known: Definitions) -> Block | None:
        """A branch that compares a candidate with the accumulator, and takes it if it is better."""
        if not self.is_read_in(branch.condition) or bool(branch.then) == bool(branch.otherwise):
            return None
        tests = list(conjuncts(branch.condition if branch.then else negated(branch.condition)))
        taken = branch.then or branch.otherwise
        while len(taken) == 1 and isinstance(inner := taken[0], If) and not inner.otherwise:
            tests, taken = [*tests, *conjuncts(inner.condition)], inner.then
        writes = [stmt for stmt in statements(taken) if self.is_written_by(stmt)]
        reading = [at for at, test in enumerate(tests) if self.is_read_in(test)]
        if len(reading) != 1 or len(writes) != 1:
            return None
        if not all(isinstance(stmt, Assign) or stmt in writes for stmt in taken):
            return None
        sets = self._flattened(taken, known)
        write = next(stmt for stmt in sets if self.is_written_by(stmt))
        others = [stmt for stmt in sets if stmt is not write and isinstance(stmt, Assign)]
        if any(self.is_read_in(stmt.value) for stmt in sets):
            return None
        accumulator = self._accumulator(write, known)
        if not (compared := _compared(tests[reading[0]], write.value, accumulator)):
            return None
        along = tuple(stmt for stmt in others if stmt.var.name in self.live_after)
        self.improved |= {stmt.var for stmt in others}
        if later := tests[reading[0] + 1 :]:
            # They now come first, and so could also hide the IndexError of a bad candidate.
            self.hastened += [*later, write.value]
        # A thread sees only its own share, so it takes values that Python would pass over.
        tested = set(subexpressions(write.value))
        parts = subexpressions(*(stmt.value for stmt in along))
        self.hastened += (part for part in parts if isinstance(part, Load) and part not in tested)
        made = self._taking(write, along, accumulator, *compared)
        guards = [test for test in tests if not self.is_read_in(test)]
        if not guards:
            return made
        return (replace(branch, condition=all_of(guards), then=made, otherwise=()),)

    def _flattened(self, taken: Block, known: Definitions) -> list[Assign | Store]:
        """The last assignment to each name, in terms of the values from before the block."""
        values: dict[Expr, Expr] = {}
        last: dict[Var | Array, Assign | Store] = {}
        for stmt in taken:
            before = {**{k: v for k, v in known.values.items() if self.is_read_in(v)}, **values}
            stmt = with_expressions(stmt, partial(substitute, values=before))
            if isinstance(stmt, Assign):
                values[stmt.var], last[stmt.var] = stmt.value, stmt
            elif isinstance(stmt, Store):
                last[stmt.array] = stmt
        return list(last.values())

    def _taking(
        self,
        write: Assign | Store,
        along: tuple[Assign, ...],
        into: Accumulator,
        term: Term,
        comparison: Op,
    ) -> Block:
        """A minimum or a maximum. If variables are set along with it, it stays a branch."""
        if not along:
            return self._folding(write, into, [term])
        if term.restarts:
            raise NoReduction("its test lets a NaN in. Ask whether the new value is better")
        if term.is_rounded:
            raise NoReduction(f"it is rounded after its test. Give {into} and its terms one type")
        if isinstance(write, Store):
            raise NoReduction(f"{along[0].var.name} is set along with one of its elements")
        test = Apply(comparison, (term.value, into.held), BOOL)
        branch = If(test, (write, *along), span=write.span)
        companions = frozenset(stmt.var for stmt in along)
        self.found.append(Update(branch, into.held, term, companions, comparison))
        return (branch,)


def _is_copy_of(sources: Collection[str], stmt: Stmt) -> bool:
    return isinstance(stmt, Assign) and isinstance(stmt.value, Var) and stmt.value.name in sources


def _deciding(value: bool) -> Op:
    """`found = True` is `found |= True`, and `ok = False` is `ok &= False`."""
    return Op.BITOR if value else Op.BITAND


def _compared(test: Expr, taken: Expr, accumulator: Accumulator) -> tuple[Term, Op] | None:
    """The term that a test offers, and the comparison as `term op accumulator`."""
    test, is_negated = bare(test), False
    if isinstance(test, Apply) and test.op is Op.NOT:
        test, is_negated = bare(test.args[0]), True
    match test:
        case Apply(op, (candidate, held)) if op in _MIRRORED and accumulator.is_itself(held):
            pass
        case Apply(op, (held, candidate)) if op in _MIRRORED and accumulator.is_itself(held):
            op = _MIRRORED[op]
        case _:
            return None
    op, type = _OPPOSITE[op] if is_negated else op, accumulator.held.type
    if accumulator.is_read_in(candidate) or type.kind == "b":
        return None
    is_rounded = not is_lossless(bare(candidate).type, type)
    fits = not is_rounded or candidate.type.kind == type.kind == "f"
    if not fits or not accumulator.are_same(converted(candidate, type), taken):
        return None
    extreme = Op.MIN if op in (Op.LT, Op.LE) else Op.MAX
    restarts = is_negated and type.is_inexact
    return Term(extreme, converted(candidate, type), restarts, is_rounded=is_rounded), op
