"""Expressions that Numba compiles, for the device or for a loop on the host.

Numba computes every integer in 64 bits, and takes a bare `0.5` for a float64. Device code must also
be right as plain Python on NumPy's scalars, because Numba's simulator runs it that way. So a cast
is left out only where neither needs it.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

import numpy as np

from kernelkit.codegen.arithmetic import arithmetic_helper
from kernelkit.codegen.dialect import Dialect, Fit, Spelled, conjugated
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.nodes import Apply, Cast, Const, Expr, Load, Pick, Var
from kernelkit.ir.ops import COMPARISONS, ROUNDINGS, Op
from kernelkit.ir.syntax import BINARY, UNARY, call, operation, subscript
from kernelkit.ir.types import INT, Scalar

_INT64, _UINT64 = Scalar(np.dtype("int64")), Scalar(np.dtype("uint64"))
_EXTREMES = {
    Op.MIN: "python_min",
    Op.MAX: "python_max",
    Op.MINIMUM: "minimum",
    Op.MAXIMUM: "maximum",
}
_LOWER = (Op.MIN, Op.MINIMUM)
# The low bits of the result depend only on the low bits of the operands.
_WRAPPING = (Op.ADD, Op.SUB, Op.NEG, Op.INVERT)
_BITWISE = (Op.BITAND, Op.BITOR, Op.BITXOR)


@dataclass(frozen=True)
class NumbaDialect(Dialect):
    on_device: bool
    unsigned: tuple[str, ...] = ()  # arrays whose indices need no test for counting from the end

    def type_name(self, type: Scalar) -> str:
        return self.scope["boolean" if type.kind == "b" else type.dtype.name]

    def literal_fit(self, type: Scalar) -> Fit:
        if type.dtype in ("bool", "int64", "float64", "complex128"):
            return Fit.EXACT
        return Fit.VALUE if _is_narrow(type) else Fit.STORABLE

    def may_imply(self, cast: Cast) -> bool:
        return True

    def plainly(self, expr: Expr) -> Spelled:
        if isinstance(expr, Pick) and self.on_device and expr.type.dtype == INT.dtype:
            # A tuple must hold one type, and what comes from a thread's index may be an int32.
            trees = [
                self.tree(each)
                if isinstance(each, Const | Load)
                else self.converted(self.tree(each), INT)
                for each in expr.choices
            ]
            return Spelled(ast.Subscript(ast.Tuple(trees), self.index(expr.position)))
        if isinstance(expr, Load) and expr.array.name in self.unsigned:
            indices = map(self._unsigned_index, expr.indices)
            return Spelled(subscript(ast.Name(self.name(expr.array)), indices))
        return super().plainly(expr)

    def _unsigned_index(self, index: Expr) -> ast.expr:
        tree = self.index(index)
        return tree if isinstance(index, Const) else self.converted(tree, _UINT64)

    def index(self, index: Expr) -> ast.expr:
        if isinstance(index, Cast) and _is_narrow(index.value.type):
            return self.tree(index.value, Fit.VALUE)
        return self.tree(index)

    def stored(self, value: Expr) -> ast.expr:
        if isinstance(value, Cast):
            source, target = value.value.type, value.type
            is_safe = source == INT or np.can_cast(source.dtype, target.dtype)
            if target.kind == "f" or (target.is_integer and is_safe):
                return self.tree(value.value, Fit.VALUE)
        return super().stored(value)

    def cast(self, expr: Cast) -> Spelled:
        value, source, target = expr.value, expr.value.type, expr.type
        if source.dtype == target.dtype:
            return self.plainly(value)
        if source.kind == "f" and target.dtype == INT.dtype:
            return Spelled(self._to_integer(value))
        is_cut = target.is_integer and target.dtype.itemsize <= source.dtype.itemsize
        return Spelled(
            self.converted(self.tree(value, Fit.LOW_BITS if is_cut else Fit.VALUE), target)
        )

    def _to_integer(self, value: Expr) -> ast.expr:
        match value:
            case Apply(Op.TRUNC, (x,)):
                return call(self.scope["int"], self.tree(x))
            case Apply(Op.RINT, (x,)) if x.type.dtype == "float64":
                return call(self.scope["round"], self.tree(x))
        return call(self.scope["int"], self.tree(value, Fit.VALUE))

    def apply(self, expr: Apply) -> Spelled:
        if expr.op in COMPARISONS or expr.op in (Op.AND, Op.OR, Op.NOT):
            return Spelled(operation(expr.op, self.operands(expr, Fit.VALUE)))
        match expr.args[0].type.kind:
            case "b":
                return Spelled(self._of_bools(expr))
            case "f":
                # On the simulator, math.floor and its like give Python's integers.
                is_rounding = self.on_device and expr.op in ROUNDINGS - {Op.RINT}
                return Spelled(self._of_floats(expr), Fit.VALUE if is_rounding else Fit.EXACT)
            case "c":
                return Spelled(self._of_complex(expr))
        return self._of_integers(expr)

    def _helper(self, name: str, expr: Apply) -> ast.expr:
        helper = arithmetic_helper(name, expr.args[0].type, self.on_device)
        return call(self.scope.helper(helper), *map(self.tree, expr.args))

    def _builtin(self, name: str, expr: Apply) -> ast.expr:
        return call(self.scope[name], *map(self.tree, expr.args))

    def _of_bools(self, expr: Apply) -> ast.expr:
        op = expr.op
        if op in _EXTREMES:
            op = Op.BITAND if op in _LOWER else Op.BITOR
        return operation(op, self.operands(expr, Fit.EXACT))

    def _of_integers(self, expr: Apply) -> Spelled:
        op, type, right = expr.op, expr.type, constant(expr.args[-1])

        def operator(need: Fit, narrow_fit: Fit) -> Spelled:
            tree = operation(op, self.operands(expr, need))
            return Spelled(tree, narrow_fit if _is_narrow(type) else Fit.EXACT)

        # LLVM may assume that an int64 never overflows, so a product that could is kept unsigned.
        if op is Op.MUL and type == _INT64 and any(map(_is_huge, expr.args)):
            unsigned = tuple(map(_as_unsigned, expr.args))
            return self.plainly(Cast(Apply(op, unsigned, _UINT64), type))
        if op is Op.MUL:
            return operator(Fit.EXACT if type.dtype == "uint32" else Fit.VALUE, Fit.LOW_BITS)
        if op in _WRAPPING:
            return operator(Fit.LOW_BITS, Fit.LOW_BITS)
        if op in _BITWISE or op is Op.MOD:
            return operator(Fit.VALUE, Fit.VALUE)
        if op in _EXTREMES:
            return Spelled(self._builtin("min" if op in _LOWER else "max", expr))
        match op:
            case Op.FLOORDIV:  # only -128 // -1 and its like leave the type's range
                is_safe = type.kind == "u" or right not in (None, -1)
                return operator(Fit.VALUE, Fit.VALUE if is_safe else Fit.LOW_BITS)
            case Op.LSHIFT if right in range(8 * type.dtype.itemsize):
                return operator(Fit.VALUE, Fit.LOW_BITS)
            case Op.RSHIFT if right in range(8 * type.dtype.itemsize):
                return operator(Fit.VALUE, Fit.VALUE)
            case Op.LSHIFT | Op.RSHIFT:
                return Spelled(
                    self._helper("shift_left" if op is Op.LSHIFT else "shift_right", expr)
                )
            case Op.POW if right in range(64) and type.dtype != "uint64":
                return operator(Fit.VALUE, Fit.LOW_BITS)
            case Op.POW:
                return Spelled(self._helper("power", expr))
        return Spelled(self._builtin("abs", expr))

    def _of_floats(self, expr: Apply) -> ast.expr:
        op = expr.op
        if op in _EXTREMES:
            return self._helper(_EXTREMES[op], expr)
        is_single_trunc = op is Op.TRUNC and expr.type.dtype == "float32"
        if self.on_device and (op in (Op.MOD, Op.FLOORDIV, Op.RINT) or is_single_trunc):
            return self._helper(op.value.__name__, expr)
        if op in (Op.ABS, Op.COMPLEX):
            return self._builtin(op.name.lower(), expr)
        args = self.operands(expr, Fit.EXACT)
        if op in BINARY or op in UNARY:
            return operation(op, args)
        # Under njit math.floor gives an integer, and math.fmod is missing.
        if not self.on_device and (op in ROUNDINGS or op is Op.FMOD):
            return self.called("np", op.value.__name__, args)
        return self.called("math", op.name.lower(), args)

    def _of_complex(self, expr: Apply) -> ast.expr:
        match expr.op, expr.args:
            case Op.DIV, _:
                return self._helper("python_divide" if expr.type.weak else "divide", expr)
            case Op.POW, (Var() as z, Const(2)):
                return operation(Op.MUL, [self.tree(z), self.tree(z)])
            case Op.POW, (_, exponent):
                return self._helper("power" if exponent.type == INT else "complex_power", expr)
            case Op.ABS, _:
                return self._builtin("abs", expr)
            case Op.CONJUGATE, (z,):
                return conjugated(self.tree(z))
            case ((Op.ADD | Op.SUB | Op.MUL | Op.NEG | Op.REAL | Op.IMAG), _):
                return operation(expr.op, self.operands(expr, Fit.EXACT))
        tree = self.called("cmath", expr.op.name.lower(), self.operands(expr, Fit.EXACT))
        return self.converted(tree, expr.type) if expr.type.dtype == "complex64" else tree


def _is_huge(factor: Expr) -> bool:
    """As the constants of hashes and random generators are, which mean to overflow."""
    return abs(constant(factor) or 0) >= 2**31


def _as_unsigned(factor: Expr) -> Expr:
    known = constant(factor)
    return Cast(factor, _UINT64) if known is None else Const(known % 2**64, _UINT64)


def _is_narrow(type: Scalar) -> bool:
    return type.is_integer and type.dtype.itemsize < 8
