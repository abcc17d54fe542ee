"""Expressions in the host function, which Python runs on its own numbers and on NumPy's."""

from __future__ import annotations

import ast

from kernelkit.codegen.arithmetic import DIVIDE, GAMMA, LGAMMA
from kernelkit.codegen.dialect import Dialect, Fit, Spelled, conjugated
from kernelkit.codegen.literals import type_text
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.nodes import Apply, Array, Cast, Const, Expr, Space
from kernelkit.ir.ops import Op
from kernelkit.ir.syntax import BINARY, BOOLEAN, COMPARE, UNARY, call, operation, parsed
from kernelkit.ir.types import COMPLEX, INT, Scalar

_OPERATORS = frozenset({*BINARY, *COMPARE, *UNARY, *BOOLEAN, Op.REAL, Op.IMAG})
_BUILTINS = frozenset({Op.ABS, Op.MIN, Op.MAX, Op.COMPLEX})
_FROM_MATH = frozenset({Op["ERF"], Op["ERFC"]})  # NumPy lacks them


class PythonDialect(Dialect):
    def name(self, array: Array) -> str:
        return self.scope.twin(array.name) if array.space is Space.GLOBAL else array.name

    def type_name(self, type: Scalar) -> str:
        return type_text(type, self.scope)

    def literal_fit(self, type: Scalar) -> Fit:
        # Beside a NumPy value, a Python number takes its type.
        return Fit.EXACT if type.weak else Fit.LOW_BITS

    def may_imply(self, cast: Cast) -> bool:
        return cast.value.type.weak and cast.type.weak

    def operand(self, arg: Expr, need: Fit) -> ast.expr:
        is_free = isinstance(arg, Const) or (arg.type.kind == "b" and not arg.type.weak)
        return self.tree(arg, need if is_free else Fit.EXACT)

    def cast(self, expr: Cast) -> Spelled:
        source, target = expr.value.type, expr.type
        value = self.tree(expr.value, Fit.VALUE)
        # NumPy wraps its own integers around, but refuses one of Python's that does not fit.
        if source == INT and target.kind == "u":
            value = operation(Op.MOD, [value, parsed(f"2**{8 * target.dtype.itemsize}")])
        elif source == INT and target.kind == "i" and target.dtype != INT.dtype:
            value = self.converted(value, Scalar(INT.dtype))
        return Spelled(self.converted(value, target))

    def apply(self, expr: Apply) -> Spelled:
        op, weak = expr.op, [arg.type.weak for arg in expr.args]
        # A Python number lends no type to a constant.
        has_lender = any(not arg.type.weak and not isinstance(arg, Const) for arg in expr.args)
        is_free = op not in (Op.MIN, Op.MAX) and (has_lender or all(weak))
        args = self.operands(expr, Fit.STORABLE if is_free else Fit.EXACT)
        gives_python = all(weak)
        if op in _OPERATORS and not (all(weak) and _may_raise(expr)):
            tree = operation(op, args)
            gives_python |= op is Op.NOT
        elif op is Op.DIV and expr.type == COMPLEX:  # NumPy's would round differently
            tree = call(self.scope.helper(DIVIDE), *args)
        elif op in _BUILTINS:
            tree = call(self.scope[op.name.lower()], *args)
            gives_python |= op is Op.COMPLEX
        elif op is Op.CONJUGATE:
            tree = conjugated(args[0])
        elif op in _FROM_MATH:
            tree, gives_python = self.called("math", op.name.lower(), args), True
        elif op in (Op.GAMMA, Op.LGAMMA):
            helper = self.scope.helper(GAMMA if op is Op.GAMMA else LGAMMA)
            tree, gives_python = call(helper, *args), True
        else:
            tree, gives_python = self.called("np", op.value.__name__, args), False
        is_exact = gives_python == expr.type.weak
        if expr.args[0].type.kind == "b" and not gives_python:
            is_exact = False  # either kind of bool may have gone in
        if not is_exact and not expr.type.weak and expr.type.kind != "b":
            return Spelled(self.converted(tree, expr.type))
        return Spelled(tree, Fit.EXACT if is_exact else Fit.VALUE)


def _may_raise(expr: Apply) -> bool:
    """Whether Python's operator could raise an error, or change type, where NumPy's does not."""
    right = expr.args[-1]
    match expr.op:
        case Op.DIV | Op.FLOORDIV | Op.MOD:
            return not isinstance(right, Const) or right.value == 0
        case Op.POW | Op.LSHIFT | Op.RSHIFT:
            return constant(right) not in range(64)
    return False
