"""Spell expressions so that they have the IR's value, whoever decides their types.

The same text `a + b` is a uint8 to NumPy and a uint64 to Numba. So a dialect says how well each
plain spelling fits, its user says how well it must, and a cast appears only where the two differ.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from kernelkit.codegen.literals import number_text
from kernelkit.codegen.scope import Scope
from kernelkit.ir.nodes import Apply, Array, Cast, Const, Expr, Load, Select
from kernelkit.ir.ops import MATH_FUNCTIONS, Op
from kernelkit.ir.syntax import call, parsed, subscript, syntax
from kernelkit.ir.types import Scalar


class Fit(IntEnum):
    STORABLE = 0  # right once an array of the IR's type holds it
    LOW_BITS = 1  # an integer that is still to be wrapped around
    VALUE = 2  # the right value, perhaps in another type
    EXACT = 3  # the right value and type


@dataclass(frozen=True)
class Spelled:
    tree: ast.expr
    fit: Fit = Fit.EXACT


@dataclass(frozen=True)
class Dialect(ABC):
    scope: Scope

    def tree(self, expr: Expr, need: Fit = Fit.EXACT) -> ast.expr:
        spelled = self.plainly(expr)
        return spelled.tree if spelled.fit >= need else self.converted(spelled.tree, expr.type)

    def text(self, expr: Expr, need: Fit = Fit.EXACT) -> str:
        return ast.unparse(self.tree(expr, need))

    def plainly(self, expr: Expr) -> Spelled:
        """With no cast around it, and how well that fits."""
        match expr:
            case Const(value, type):
                return Spelled(parsed(number_text(value, type, self.scope)), self.literal_fit(type))
            case Load(array, indices):
                return Spelled(subscript(ast.Name(self.name(array)), map(self.index, indices)))
            case Cast():
                return self.cast(expr)
            case Select(condition, then, otherwise):
                test = self.tree(condition, Fit.STORABLE)
                return Spelled(ast.IfExp(test, self.tree(then), self.tree(otherwise)))
            case Apply():
                spelled = self.apply(expr)
                return Spelled(_without_needless_parentheses(spelled.tree), spelled.fit)
        return Spelled(syntax(expr, self.tree, self.name))

    def converted(self, tree: ast.expr, type: Scalar) -> ast.expr:
        return call(self.type_name(type), tree)

    def name(self, array: Array) -> str:
        return array.name

    def index(self, index: Expr) -> ast.expr:
        return self.tree(index)

    def stored(self, value: Expr) -> ast.expr:
        """The right side of a store."""
        return self.tree(value, Fit.STORABLE)

    def operands(self, expr: Apply, need: Fit) -> list[ast.expr]:
        """The operands, less the casts from integer to float64 that the operation makes itself."""
        args = expr.args
        if all(isinstance(arg, Const) for arg in args):  # no operand has a type to lend
            need = Fit.EXACT
        integers = [self._widened_integer(arg) for arg in args]
        are_int64 = all(each and each.type.dtype == "int64" for each in integers)
        always_gives_float = expr.op is Op.DIV or (expr.op in MATH_FUNCTIONS and len(args) == 1)
        if not (are_int64 and always_gives_float):
            if expr.op not in (Op.ADD, Op.SUB, Op.MUL, Op.DIV):
                integers = [None] * len(args)
            elif all(integers):  # one float must stay, to widen the other operand
                integers[0] = None
        return [
            self.tree(integer, max(need, Fit.VALUE)) if integer else self.operand(arg, need)
            for arg, integer in zip(args, integers, strict=True)
        ]

    def operand(self, arg: Expr, need: Fit) -> ast.expr:
        return self.tree(arg, need)

    def _widened_integer(self, arg: Expr) -> Expr | None:
        """The integer in a cast to float64, where that cast may be left unsaid."""
        if not isinstance(arg, Cast) or isinstance(arg.value, Const):
            return None
        is_widening = arg.value.type.is_integer and arg.type.dtype == "float64"
        return arg.value if is_widening and self.may_imply(arg) else None

    def called(self, module: str, function: str, args: Sequence[ast.expr]) -> ast.expr:
        return call(f"{self.scope[module]}.{function}", *args)

    @abstractmethod
    def type_name(self, type: Scalar) -> str:
        """The function that converts to a type."""

    @abstractmethod
    def literal_fit(self, type: Scalar) -> Fit:
        """How well a bare Python number stands for a constant of this type."""

    @abstractmethod
    def may_imply(self, cast: Cast) -> bool:
        """Whether a float64 next to this cast's integer gives the type that the IR wants."""

    @abstractmethod
    def cast(self, expr: Cast) -> Spelled: ...

    @abstractmethod
    def apply(self, expr: Apply) -> Spelled: ...


def _without_needless_parentheses(tree: ast.expr) -> ast.expr:
    """`ast.unparse` writes `a < b and c < d and (e < f)`. It leaves a name's text alone."""
    if not isinstance(tree, ast.BoolOp):
        return tree
    values = [
        ast.Name(ast.unparse(value)) if isinstance(value, ast.Compare | ast.UnaryOp) else value
        for value in tree.values
    ]
    return ast.BoolOp(tree.op, values)


def conjugated(z: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(z, "conjugate"), [], [])
