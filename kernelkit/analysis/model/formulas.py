"""Operations, bytes and their ratio as formulas in the sizes.

Each statement stands at a place: the loops and guards around it. `algebra` counts the iterations
at each place. Only kernels count, unless the program has none.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from kernelkit.analysis import algebra
from kernelkit.analysis.algebra import Counting, Guards, Term, Unbounded
from kernelkit.analysis.model.evaluating import flops_of
from kernelkit.analysis.model.variables import key, new_shapes
from kernelkit.ir.jumps import falls_through, jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Bind,
    Block,
    Cast,
    Const,
    Continue,
    Copy,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Level,
    Load,
    Map,
    Return,
    Select,
    Space,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.printing import text
from kernelkit.ir.program import Program
from kernelkit.ir.walk import all_subexpressions, assigned, contains, defined, expressions, operands

PROVISO = "for sizes that are large, and that the tiles divide"
_LETTERS = "mnkpqrstuvw"
_MOST_CASES = _MOST_TURNS = 16


@dataclass(frozen=True)
class Formula:
    text: str = "unknown"
    latex: str = r"\text{unknown}"
    value: float | None = None  # at this call's sizes
    is_bound: bool = False  # it is at most this, since a guard could not be counted

    def __str__(self) -> str:
        return f"{'at most ' * self.is_bound}{self.text}"


@dataclass(frozen=True, repr=False)
class Formulas:
    operations: Formula
    bytes: Formula  # that threads load from global memory or store there
    intensity: Formula
    symbols: Mapping[str, str]  # what each letter stands for

    @property
    def rows(self) -> dict[str, Formula]:
        names = "operations", "bytes asked for", "operations a byte"
        return dict(zip(names, (self.operations, self.bytes, self.intensity), strict=True))

    @property
    def legend(self) -> str:
        letters = ", ".join(f"{letter} = {size}" for letter, size in self.symbols.items())
        return f"with {letters}, {PROVISO}" if letters else PROVISO

    def __repr__(self) -> str:
        return "\n".join([*(f"{name}: {each}" for name, each in self.rows.items()), self.legend])

    def _repr_latex_(self) -> str:
        signs = {True: r"\le", False: "="}
        rows = (
            rf"\text{{{name}}} &{signs[each.is_bound]} {each.latex}"
            for name, each in self.rows.items()
        )
        lines = r" \\ ".join(rows)
        return rf"$$\begin{{aligned}} {lines} \end{{aligned}}$$ {self.legend}"


@dataclass(frozen=True)
class _Place:
    loops: tuple[tuple[Term, Term | None], ...] = ()
    cases: tuple[Guards, ...] = ((),)  # no iteration passes the guards of two
    threads: frozenset[Term] = frozenset()  # the indices among the loops that count threads
    is_counted: bool = False
    is_bound: bool = False
    is_unknown: bool = False


def formulas_of(program: Program) -> Formulas:
    sizes = {name: at for name, at in program.sizes.items() if isinstance(name, Var | Dim)}
    counting = Counting({algebra.size(text(name)): at for name, at in sizes.items()})
    walk = _Walk(counting, {key(name): algebra.size(text(name)) for name in sizes})
    walk.block(program.body, _Place(is_counted=not contains(program.body, Launch)))
    (operations, may_do_less), (moved, may_move_less) = map(walk.total, (walk.flops, walk.bytes))
    ratio = None
    if operations is not None and moved and not (may_do_less or may_move_less):
        ratio = operations / moved
    used = algebra.sizes_in(*(each for each in (operations, moved) if each is not None))
    letters = _letters([name for name in sizes if text(name) in used], program)

    def formula(term: Term | None, is_bound: bool) -> Formula:
        if term is None:
            return Formula()
        short = algebra.tidied(algebra.renamed(term, letters))
        value = counting.value(term)
        number = float(value) if value.is_finite else None
        return Formula(algebra.text(short), algebra.latex(short), number, is_bound)

    return Formulas(
        formula(operations, may_do_less),
        formula(moved, may_move_less),
        formula(ratio, False),
        {letter: size for size, letter in letters.items()},
    )


def _letters(sizes: list[Var | Dim], program: Program) -> dict[str, str]:
    """For each shape, the user's own name for it or else a free letter."""
    named = {each.value: each.var.name for each in program.body if isinstance(each, Assign)}
    taken = {*(named[each] for each in sizes if each in named), *map(text, sizes)}
    # In the order of the loops, so that a product of matrices is m by n by k.
    order = dict.fromkeys(
        text(each) for each in all_subexpressions(program.body) if isinstance(each, Dim)
    )
    sizes = sorted(sizes, key=lambda each: [*order, text(each)].index(text(each)))
    candidates = itertools.chain(
        _LETTERS if sizes[1:] else "n", (f"n{count}" for count in itertools.count(1))
    )
    free = (letter for letter in candidates if letter not in taken)
    return {text(each): named.get(each) or next(free) for each in sizes if isinstance(each, Dim)}


@dataclass
class _Walk:
    counting: Counting
    terms: dict[str, Term | None]
    flops: Counter[_Place] = field(default_factory=Counter)
    bytes: Counter[_Place] = field(default_factory=Counter)
    is_lost: bool = False  # an array changes its shape from one iteration to the next

    def total(self, amounts: Counter[_Place]) -> tuple[Term | None, bool]:
        """The sum over all places, and whether it is only a bound."""
        places = [each for each, amount in amounts.items() if amount and each.is_counted]
        places = [each for each in places if each.cases]
        if self.is_lost or any(place.is_unknown for place in places):
            return None, False
        counting, total = replace(self.counting), algebra.number(0)
        try:
            for place in places:
                for case in place.cases:
                    total += amounts[place] * counting.count(dict(place.loops), case)
        except Unbounded:
            return None, False
        return total, counting.has_dropped or any(place.is_bound for place in places)

    def block(self, block: Block, place: _Place) -> None:
        for stmt in block:
            if not place.cases:
                return
            place = self._statement(stmt, place)

    def _statement(self, stmt: Stmt, place: _Place) -> _Place:
        """Gives the place of the next statement."""
        match stmt:
            case If():
                return self._branch(stmt, place)
            case While() if self._unrolled(stmt, place):
                pass
            case For() | Map() | While():
                self._loop(stmt, place)
            case Launch():
                self.block(stmt.body, replace(place, is_counted=True))
            case Copy(array, _, Load(source), count):
                self._touch(array, count, place)
                self._touch(source, count, place)
            case _:
                for expr in expressions(stmt):
                    self._work(expr, place)
                if isinstance(stmt, Store):
                    self._touch(stmt.array, 1, place)
                elif isinstance(stmt, Alloc | Bind):
                    self.terms |= {name: self._term(x) for name, x in new_shapes(stmt).items()}
                else:
                    term = self._term(stmt.value) if isinstance(stmt, Assign) else None
                    self.terms |= {target.name: term for target in defined(stmt)}
        return place

    def _branch(self, branch: If, place: _Place) -> _Place:
        self._work(branch.condition, place)
        if place.is_counted and branch.then and isinstance(branch.then[-1], Return) and place.loops:
            return place  # a check, which every thread passes
        then, otherwise = (self._where(branch.condition, way, place) for way in (True, False))
        before = dict(self.terms)
        self.block(branch.then, then)
        after, self.terms = self.terms, before
        self.block(branch.otherwise, otherwise)
        for name, term in after.items() if then.cases else ():
            is_agreed = not otherwise.cases or self.terms.get(name, term) == term
            self.terms[name] = term if is_agreed else None
        if not falls_through(branch.then) or not falls_through(branch.otherwise):
            return then if falls_through(branch.then) else otherwise
        return replace(place, is_bound=True) if any(jumps_out((branch,))) else place

    def _unrolled(self, loop: While, place: _Place) -> bool:
        """Follow a loop that counts through constants, as a tree does. Say whether it ended."""
        for _ in range(0 if any(jumps_out(loop.body)) else _MOST_TURNS):
            match loop.condition:
                case Apply(op, (left, right)) if op in COMPARISONS:
                    x, y = self._term(left), self._term(right)
                case _:
                    break
            if x is None or y is None or not (x - y).is_number:
                break
            if not op.value(int(x - y), 0):
                return True
            self.block(loop.body, place)
        return False

    def _loop(self, loop: For | Map | While, place: _Place) -> None:
        changed = [name for name, each in assigned(loop.body).items() if isinstance(each, Var)]
        inside = replace(place, is_unknown=True)
        if not isinstance(loop, While):
            inside = self._entered(loop, place)
        self.terms |= dict.fromkeys(changed)
        shapes = {name: term for name, term in self.terms.items() if "." in name}
        if isinstance(loop, While):
            self._work(loop.condition, inside)
        leaves = (jump for jump in jumps_out(loop.body) if not isinstance(jump, Continue))
        if any(not isinstance(jump, Return) or not place.is_counted for jump in leaves):
            inside = replace(inside, is_bound=True)
        self.block(loop.body, inside)
        self.terms |= dict.fromkeys(changed)
        for name, term in shapes.items():
            now = self.terms[name]
            self.is_lost |= now != term and (
                None in (now, term) or self.counting.value(now) != self.counting.value(term)
            )

    def _entered(self, loop: For | Map, place: _Place) -> _Place:
        for expr in expressions(loop):
            self._work(expr, place)
        start, stop, step = map(self._term, expressions(loop))
        self.terms[loop.index.name] = None
        if start is None or stop is None or step is None or algebra.varies(step):
            return replace(place, is_unknown=True)
        index, level = algebra.index(), loop.level if isinstance(loop, Map) else None
        self.terms[loop.index.name] = start + step * index
        if level is Level.TEAM:  # the threads share these iterations, and do not each run them all
            loops = tuple(each for each in place.loops if each[0] not in place.threads)
            place = replace(place, loops=loops)
        elif level is Level.BLOCK:
            place = replace(place, threads=place.threads | {index})
        sign = 1 if self.counting.value(step) > 0 else -1
        span, stride = sign * (stop - start), sign * step
        count = algebra.quotient(span - 1, stride) + 1
        if not algebra.varies(count):
            inside = replace(place, loops=(*place.loops, (index, count)))
            return self._narrowed(inside, [(count - 1,)])
        inside = replace(place, loops=(*place.loops, (index, None)))
        return self._narrowed(inside, [(span - stride * index - 1,)])

    def _work(self, expr: Expr, place: _Place) -> None:
        match expr:
            case Select(condition, then, otherwise):
                self._work(condition, place)
                self._work(then, self._where(condition, True, place))
                self._work(otherwise, self._where(condition, False, place))
                return
            case Apply(Op.AND | Op.OR as op, (left, right)):
                self._work(left, place)
                self._work(right, self._where(left, op is Op.AND, place))
                return
            case Apply():
                self.flops[place] += flops_of(expr)
            case Load(array):
                self._touch(array, 1, place)
        for operand in operands(expr):
            self._work(operand, place)

    def _touch(self, array: Array, count: int, place: _Place) -> None:
        if array.space in (Space.GLOBAL, Space.HOST):
            self.bytes[place] += count * array.dtype.itemsize

    def _where(self, condition: Expr, truth: bool, place: _Place) -> _Place:
        """The part of a place where a condition has this truth."""
        match condition:
            case Const(value):
                return place if bool(value) == truth else replace(place, cases=())
            case Apply(Op.NOT, (operand,)):
                return self._where(operand, not truth, place)
            case Apply(Op.AND | Op.OR as op, (left, right)):
                is_and = op is Op.AND
                second = self._where(right, truth, self._where(left, is_and, place))
                if truth == is_and:
                    return second
                first = self._where(left, truth, place)
                if first.is_bound > place.is_bound or second.is_bound > place.is_bound:
                    return replace(place, is_bound=True)
                return self._narrowed(replace(place, cases=first.cases + second.cases), [()])
            case Apply(op, (left, right)) if op in COMPARISONS:
                x, y = self._term(left), self._term(right)
                if x is not None and y is not None:
                    return self._compared(op, x - y, truth, place)
        return replace(place, is_bound=True)

    def _compared(self, op: Op, difference: Term, truth: bool, place: _Place) -> _Place:
        if not algebra.varies(difference) and (op in (Op.EQ, Op.NE) or not place.threads):
            holds = bool(op.value(float(self.counting.value(difference)), 0))
            return place if holds == truth else replace(place, cases=())
        below, equal, above = (op.value(sign, 0) == truth for sign in (-1, 0, 1))
        cases = [(-difference - int(not equal),)] * int(below)
        cases += [(difference - int(not equal),)] * int(above)
        return self._narrowed(place, cases or [(difference, -difference)])

    def _narrowed(self, place: _Place, cases: list[Guards]) -> _Place:
        loops = dict(place.loops)
        added = (self.counting.needed(loops, case) for case in cases)
        both = tuple(old + new for new in added if new is not None for old in place.cases)
        return (
            replace(place, is_unknown=True)
            if len(both) > _MOST_CASES
            else replace(place, cases=both)
        )

    def _term(self, expr: Expr) -> Term | None:
        """An integer as a term, by our own walk: sympy never parses a user's text."""
        if not expr.type.is_integer:
            return None
        match expr:
            case Var() | Dim():
                return self.terms.get(key(expr))
            case Const(int(value)):
                return algebra.number(value)
            case Cast(value) if expr.type.dtype.itemsize >= 4:
                return self._term(value)
            case Select(condition, then, otherwise):
                ways = [self._where(condition, truth, _Place()).cases for truth in (True, False)]
                if not all(ways):
                    return self._term(then if ways[0] else otherwise)
            case Apply(op, args) if None not in (terms := [self._term(arg) for arg in args]):
                return self._applied(op, terms[0], terms[-1])
        return None

    def _applied(self, op: Op, x: Term, y: Term) -> Term | None:
        match op:
            case Op.ADD | Op.SUB:
                return x + y if op is Op.ADD else x - y
            case Op.MUL:
                return x * y
            case Op.NEG:
                return -x
            case Op.FLOORDIV | Op.MOD if self.counting.value(y) != 0:
                return (algebra.quotient if op is Op.FLOORDIV else algebra.remainder)(x, y)
            case Op.MIN | Op.MINIMUM:
                return self.counting.least(x, y)
            case Op.MAX | Op.MAXIMUM:
                return -self.counting.least(-x, -y)
        return None
