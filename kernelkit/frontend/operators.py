"""Operators, on every kind of value that has them."""

from __future__ import annotations

import ast
from functools import partial

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.indexing import is_mask
from kernelkit.frontend.expand.making import astype
from kernelkit.frontend.expand.nests import elementwise
from kernelkit.frontend.expand.products import matmul
from kernelkit.frontend.expand.shapes import fixed_integer
from kernelkit.frontend.promotion import cast, python_operator
from kernelkit.frontend.values import (
    ELEMENTWISE,
    NONE,
    Static,
    Value,
    is_array,
    is_tuple,
    plain_kind,
    scalar,
)
from kernelkit.ir.arithmetic import FALSE, all_of, any_of, integer, negated, zero
from kernelkit.ir.nodes import Const, Expr
from kernelkit.ir.ops import Op
from kernelkit.ir.syntax import BINARY, COMPARE
from kernelkit.ir.types import BOOL

_OPS: dict[type[ast.AST], Op] = {
    **{node: op for op, node in BINARY.items()},
    **{node: op for op, node in COMPARE.items()},
}


def operate(builder: Builder, op: Op, left: Expr, right: Expr) -> Expr:
    result = python_operator(op, left, right)
    if op is Op.POW and result.type.is_integer and right.type.kind == "i":
        # Python would give a float here, and NumPy raises this too.
        message = "an integer cannot be raised to a negative power. Make the base a float"
        builder.require(python_operator(Op.GE, right, zero(right.type)), ValueError, message)
    return result


def binary(builder: Builder, operator: ast.operator, left: Value, right: Value) -> Value:
    if isinstance(operator, ast.MatMult):
        return matmul(builder, left, right)
    if isinstance(operator, ast.Pow) and is_mask(left) and right == integer(2):
        # NumPy takes a short cut for a square, whose type for booleans is not that of a power.
        return astype(builder, left, Static((np.ones(1, bool) ** 2).dtype))
    if is_array(left) or is_array(right):
        return elementwise(builder, partial(binary, builder, operator), left, right)
    if isinstance(operator, ast.Add) and isinstance(left, tuple) and isinstance(right, tuple):
        return plain_kind(left)(left + right)
    if isinstance(operator, ast.Mult) and is_tuple(left) and isinstance(right, Const):
        return left * fixed_integer(builder, right, "the count")
    if isinstance(left, tuple) or isinstance(right, tuple):
        raise CompileError(
            "arithmetic on a list or a tuple is not supported. Use np.zeros or np.full."
        )
    return operate(builder, _OPS[type(operator)], scalar(left), scalar(right))


def comparison(builder: Builder, operator: ast.cmpop, left: Value, right: Value) -> Value:
    if type(operator) in _OPS and (is_array(left) or is_array(right)):
        return elementwise(builder, partial(comparison, builder, operator), left, right)
    match operator:
        case ast.Eq():
            return _equal(builder, left, right)
        case ast.NotEq() if not (isinstance(left, Expr) and isinstance(right, Expr)):
            return negated(_equal(builder, left, right))
        case ast.Is() | ast.IsNot():
            if NONE not in (left, right):
                raise CompileError("`is` works only with None here. Compare with `==`.")
            return Const((left == right) == isinstance(operator, ast.Is), BOOL)
        case ast.In() | ast.NotIn():
            if not isinstance(right, tuple):
                raise CompileError(f"`in` works only with a tuple here. {ELEMENTWISE}")
            wanted = builder.shared(left) if isinstance(left, Expr) else left
            found = any_of(_equal(builder, wanted, each) for each in right)
            return found if isinstance(operator, ast.In) else negated(found)
    return python_operator(_OPS[type(operator)], scalar(left), scalar(right))


def _equal(builder: Builder, left: Value, right: Value) -> Expr:
    if isinstance(left, tuple) and isinstance(right, tuple):
        is_alike = plain_kind(left) is plain_kind(right) and len(left) == len(right)
        pairs = map(partial(_equal, builder), left, right)
        return cast(all_of(pairs), BOOL) if is_alike else FALSE
    if isinstance(left, Static) and isinstance(right, Static):
        return Const(builder.outside.decided(lambda: left.value == right.value), BOOL)
    if NONE in (left, right):
        return FALSE
    return python_operator(Op.EQ, scalar(left), scalar(right))
