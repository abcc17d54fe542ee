"""Gather arithmetic and global accesses by their place: the loops and guards around them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace

from kernelkit.analysis import algebra
from kernelkit.analysis.algebra import Counting, Guards, Term, Unbounded
from kernelkit.analysis.model.evaluating import flops_of
from kernelkit.analysis.model.variables import is_shape_key, key, new_shapes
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
from kernelkit.ir.walk import assigned, defined, expressions, operands

_MOST_CASES = 16  # of the guards around one place
_MOST_TURNS = 16  # of a `while` loop that is followed


@dataclass(frozen=True)
class Place:
    loops: tuple[tuple[Term, Term | None], ...] = ()  # each index, with its count if that is fixed
    cases: tuple[Guards, ...] = ((),)  # no iteration passes the guards of two
    threads: frozenset[Term] = frozenset()  # the indices among the loops that count threads
    is_counted: bool = False  # it is in a kernel, or the program has none
    is_bound: bool = False  # a guard was left out, so it may be reached less often
    is_unknown: bool = False  # data decides how often


@dataclass
class Walk:
    counting: Counting
    terms: dict[str, Term | None]
    flops: Counter[Place] = field(default_factory=Counter)
    bytes: Counter[Place] = field(default_factory=Counter)
    is_lost: bool = False  # an array changes its shape from one iteration to the next

    def total(self, amounts: Counter[Place]) -> tuple[Term | None, bool]:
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

    def block(self, block: Block, place: Place) -> None:
        for stmt in block:
            if not place.cases:
                return
            place = self._statement(stmt, place)

    def _statement(self, stmt: Stmt, place: Place) -> Place:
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

    def _branch(self, branch: If, place: Place) -> Place:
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

    def _unrolled(self, loop: While, place: Place) -> bool:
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

    def _loop(self, loop: For | Map | While, place: Place) -> None:
        changed = [name for name, each in assigned(loop.body).items() if isinstance(each, Var)]
        inside = replace(place, is_unknown=True)
        if not isinstance(loop, While):
            inside = self._entered(loop, place)
        self.terms |= dict.fromkeys(changed)
        shapes = {name: term for name, term in self.terms.items() if is_shape_key(name)}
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

    def _entered(self, loop: For | Map, place: Place) -> Place:
        for expr in expressions(loop):
            self._work(expr, place)
        start, stop, step = map(self._term, expressions(loop))
        self.terms[loop.index.name] = None
        if start is None or stop is None or step is None or algebra.varies(step):
            return replace(place, is_unknown=True)
        if self.counting.value(step) == 0:  # a call that reaches this loop raises ValueError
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

    def _work(self, expr: Expr, place: Place) -> None:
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

    def _touch(self, array: Array, count: int, place: Place) -> None:
        if array.space in (Space.GLOBAL, Space.HOST):
            self.bytes[place] += count * array.dtype.itemsize

    def _where(self, condition: Expr, truth: bool, place: Place) -> Place:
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

    def _compared(self, op: Op, difference: Term, truth: bool, place: Place) -> Place:
        if not algebra.varies(difference) and (op in (Op.EQ, Op.NE) or not place.threads):
            holds = bool(op.value(float(self.counting.value(difference)), 0))
            return place if holds == truth else replace(place, cases=())
        below, equal, above = (op.value(sign, 0) == truth for sign in (-1, 0, 1))
        cases = [(-difference - int(not equal),)] * int(below)
        cases += [(difference - int(not equal),)] * int(above)
        return self._narrowed(place, cases or [(difference, -difference)])

    def _narrowed(self, place: Place, cases: list[Guards]) -> Place:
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
                ways = [self._where(condition, truth, Place()).cases for truth in (True, False)]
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
