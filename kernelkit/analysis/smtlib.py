"""Write integer and boolean expressions in SMT-LIB, the language that z3 reads.

What has no exact translation (floats, loads, most bit operations) becomes an *atom*: any value of
its type. So whatever is proved holds for the real expressions, but an example may not be real.

NumPy's integers wrap around. Python's are taken not to overflow.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from kernelkit.ir.evaluate import convert, value_at
from kernelkit.ir.nodes import Apply, Cast, Const, Dim, Expr, Load, Pick, Select, Space, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import with_operands

LONGEST_AXIS = 2**60
HASH_FACTOR = 2**31  # a product with a constant this large may well be meant to overflow

ON_BOOLS = {
    Op.AND: "(and {0} {1})",
    Op.BITAND: "(and {0} {1})",
    Op.OR: "(or {0} {1})",
    Op.BITOR: "(or {0} {1})",
    Op.BITXOR: "(xor {0} {1})",
    Op.NE: "(xor {0} {1})",
    Op.EQ: "(= {0} {1})",
    Op.NOT: "(not {0})",
}
COMPARING = {
    Op.LT: "(< {0} {1})",
    Op.LE: "(<= {0} {1})",
    Op.GT: "(> {0} {1})",
    Op.GE: "(>= {0} {1})",
    Op.EQ: "(= {0} {1})",
    Op.NE: "(distinct {0} {1})",
}
CHOOSING = {
    Op.MIN: "(ite (< {0} {1}) {0} {1})",
    Op.MINIMUM: "(ite (< {0} {1}) {0} {1})",
    Op.MAX: "(ite (> {0} {1}) {0} {1})",
    Op.MAXIMUM: "(ite (> {0} {1}) {0} {1})",
}
OVERFLOWING = {
    Op.ADD: "(+ {0} {1})",
    Op.SUB: "(- {0} {1})",
    Op.MUL: "(* {0} {1})",
    Op.NEG: "(- {0})",
    Op.ABS: "(abs {0})",
    Op.INVERT: "(- (- {0}) 1)",
}


def numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _between(term: str, low: int, high: int) -> str:
    return f"(<= {numeral(low)} {term} {numeral(high)})"


def _wherever(expr: Expr) -> Expr:
    """An array and its twin on the device count as one."""
    match expr := with_operands(expr, _wherever):
        case Dim(array, axis):
            return Dim(array.at(Space.HOST), axis)
        case Load(array, indices):
            return Load(array.at(Space.HOST), indices)
    return expr


@dataclass
class Script:
    """Names are numbered as they come, so the user's own never enter the text."""

    lines: list[str] = field(default_factory=lambda: ["(declare-fun flip (Int Int) Int)"])
    atoms: dict[Expr, str] = field(default_factory=dict)
    # Products of two unknowns. The lines only declare them: see `products.py`.
    products: dict[tuple[str, str], str] = field(default_factory=dict)
    _terms: dict[Expr, str] = field(default_factory=dict)
    _pinned: dict[Expr, Any] = field(default_factory=dict)
    _divisions: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)

    def assume(self, condition: Expr) -> None:
        """After `n == 17`, n is written as 17, and `i * n` is no longer a product of unknowns."""
        self.require(self.term(condition))
        match condition:
            case Apply(Op.EQ, (Var() | Dim() as name, value)) if name.type.is_integer:
                if (number := self._constant(value)) is not None:
                    self._pinned[name] = convert(number, name.type)
                    self._terms[name] = numeral(number)

    def require(self, formula: str) -> None:
        self.lines.append(f"(assert {formula})")

    def declare(self, sort: str = "Int") -> str:
        name = f"x{len(self.lines)}"
        self.lines.append(f"(declare-const {name} {sort})")
        return name

    def term(self, expr: Expr) -> str:
        """A name or a literal for an integer or boolean expression."""
        if (known := self._terms.get(expr)) is None:
            formula = self._formula(expr) or self._atom(expr)
            known = self._terms[expr] = self._named(formula, _sort(expr.type))
        return known

    def _named(self, formula: str, sort: str = "Int") -> str:
        if not formula.startswith("("):
            return formula
        name = f"x{len(self.lines)}"
        self.lines.append(f"(define-fun {name} () {sort} {formula})")
        return name

    def _atom(self, expr: Expr) -> str:
        if (expr := _wherever(expr)) not in self.atoms:
            name = self.atoms[expr] = self.declare(_sort(expr.type))
            if isinstance(expr, Dim):
                self.require(_between(name, 0, LONGEST_AXIS))
            elif expr.type.is_integer and expr.type != INT:
                self.require(_between(name, expr.type.limits[0], expr.type.limits[-1]))
        return self.atoms[expr]

    def _constant(self, expr: Expr) -> int | None:
        try:
            value = value_at(expr, self._pinned)
        except OverflowError:
            return None
        return None if value is None else int(value)

    def _formula(self, expr: Expr) -> str | None:
        if isinstance(expr, Const) and expr.type == INT:
            return numeral(int(expr.value.real))
        if (value := self._constant(expr)) is not None:
            return str(bool(value)).lower() if expr.type.kind == "b" else numeral(value)
        match expr:
            case Select(condition, then, otherwise):
                return f"(ite {self.term(condition)} {self.term(then)} {self.term(otherwise)})"
            case Pick(choices, position):
                at, formula = f"(mod {self.term(position)} {len(choices)})", self.term(choices[0])
                for number, choice in enumerate(choices[1:], start=1):
                    formula = f"(ite (= {at} {number}) {self.term(choice)} {formula})"
                return formula
            case Apply(Op.ADD, (Apply(Op.MUL, (a, unit)), Apply(Op.MUL, (b, same))), type) if (
                unit == same and {a.type, b.type, unit.type, type} == {INT}
            ):  # `i * ny * nz + j * nz` is one multiple of nz, which can be ordered among others
                return self.term(Apply(Op.MUL, (Apply(Op.ADD, (a, b), INT), unit), INT))
            case Cast(operand, type) if not operand.type.is_inexact:
                return self._cast(self.term(operand), operand.type, type)
            case Apply(op, args, type) if {arg.type.kind for arg in args} == {type.kind} == {"b"}:
                return ON_BOOLS[op].format(*map(self.term, args)) if op in ON_BOOLS else None
            case Apply(op, args) if op in COMPARING and all(arg.type.is_integer for arg in args):
                return COMPARING[op].format(*map(self.term, args))
            case Apply(_, args, type) if type.is_integer and args[0].type.dtype == type.dtype:
                return self._arithmetic(expr) if args[-1].type.is_integer else None
        return None

    def _cast(self, term: str, source: Scalar, target: Scalar) -> str:
        if source.kind == "b":
            return term if target.kind == "b" else f"(ite {term} 1 0)"
        if target.kind == "b":
            return f"(distinct {term} 0)"
        fits = source.limits[0] in target.limits and source.limits[-1] in target.limits
        return term if fits and (source != INT or target == INT) else self._wrapped(term, target)

    def _wrapped(self, formula: str, type: Scalar) -> str:
        term, low, high = self._named(formula), type.limits[0], type.limits[-1]
        around = f"(+ (mod (- {term} {numeral(low)}) {high - low + 1}) {numeral(low)})"
        return f"(ite {_between(term, low, high)} {term} {around})"

    def _arithmetic(self, expr: Apply) -> str | None:
        op, args, type = expr.op, expr.args, expr.type
        terms, constants = list(map(self.term, args)), list(map(self._constant, args))
        match op, constants:
            case Op.MUL, _ if type == INT and any(abs(c or 0) >= HASH_FACTOR for c in constants):
                return None
            case _ if op in CHOOSING:
                return CHOOSING[op].format(*terms)
            case Op.MUL, [None, None]:
                exact = self._product(*terms)
            case _ if op in OVERFLOWING:
                exact = OVERFLOWING[op].format(*terms)
            case Op.FLOORDIV, [_, divisor]:
                exact = self._divided(terms[0], terms[1], divisor)[0]
            case Op.MOD, [_, divisor]:
                return self._divided(terms[0], terms[1], divisor)[1]
            case Op.POW, [_, 2 | 3 as exponent]:
                exact = f"(* {' '.join([terms[0]] * exponent)})"
            case Op.LSHIFT, [_, int(bits)] if 0 <= bits < 31:
                exact = f"(* {terms[0]} {2**bits})"
            case Op.RSHIFT, [_, int(bits)] if 0 <= bits < 64:
                return f"(div {terms[0]} {2**bits})"
            case Op.BITAND, [_, int(mask)] if mask >= 0 and mask & (mask + 1) == 0:
                return f"(mod {terms[0]} {mask + 1})"
            case (Op.LSHIFT, [1, _]) | (Op.POW, [2, _]) if type == INT:
                return self._power_of_two(expr, terms[1])
            case Op.BITAND, _:  # only clears bits
                atom = self._atom(expr)
                for term in terms:
                    self.require(f"(=> (>= {term} 0) (<= 0 {atom} {term}))")
                return atom
            case Op.BITXOR, _:
                return self._xor(expr, *terms)
            case _:
                return None
        return exact if type == INT else self._wrapped(exact, type)

    def _product(self, a: str, b: str) -> str:
        factors = (min(a, b), max(a, b))
        if factors not in self.products:
            self.products[factors] = self.declare()
        return self.products[factors]

    def _power_of_two(self, expr: Expr, exponent: str) -> str:
        atom = self._atom(expr)
        self.require(f"(=> (<= 0 {exponent} 62) (< {exponent} {atom}))")
        for bits in range(32):
            self.require(f"(=> (= {exponent} {bits}) (= {atom} {2**bits}))")
        return atom

    def _xor(self, expr: Expr, a: str, b: str) -> str:
        """All that z3 learns is that `^` undoes itself, which is what pairs `i` with `i ^ bit`."""
        atom = self._atom(expr)
        self.require(f"(= {atom} (flip {a} {b}) (flip {b} {a}))")
        self.require(f"(and (= (flip {atom} {b}) {a}) (= (flip {atom} {a}) {b}))")
        self.require(f"(= (< {atom} 0) (xor (< {a} 0) (< {b} 0)))")
        return atom

    def _divided(self, a: str, b: str, divisor: int | None) -> tuple[str, str]:
        """Python's `divmod`, whose remainder has the divisor's sign. SMT-LIB's is never negative.

        Dividing by zero gives zero, as in NumPy.
        """
        if divisor is not None and divisor > 0:
            return f"(div {a} {b})", f"(mod {a} {b})"
        if divisor is not None and divisor < 0:
            return f"(div (- {a}) {-divisor})", f"(- (mod (- {a}) {-divisor}))"
        if (a, b) not in self._divisions:
            q, r = self._divisions[a, b] = self.declare(), self.declare()
            self.require(f"(ite (= {b} 0) (= {q} {r} 0) (= {a} (+ {self._product(q, b)} {r})))")
            self.require(f"(=> (> {b} 0) (and (<= 0 {r}) (< {r} {b})))")
            self.require(f"(=> (< {b} 0) (and (< {b} {r}) (<= {r} 0)))")
            self.require(f"(=> (> {b} 0) (= (< {a} 0) (< {q} 0)))")
            # These follow, but they settle `(i + 1) % n` with no reasoning about products.
            for times in map(numeral, (-1, 0, 1)):
                rest = f"(- {a} (* {times} {b}))"
                is_near = f"(and (<= 0 {rest}) (< {rest} {b}))"
                self.require(f"(=> {is_near} (and (= {q} {times}) (= {r} {rest})))")
        return self._divisions[a, b]


def _sort(type: Scalar) -> str:
    return "Bool" if type.kind == "b" else "Int"
