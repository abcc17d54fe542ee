"""An assignment whose every array has the same mask is one loop, and counts nothing.

z[m] = z[m] ** 2 + c[m]         ->          for i in range(n):
                                                if m[i]:
                                                    z[i] = z[i] ** 2 + c[i]
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

import numpy as np

from kernelkit.frontend.builder import changes_older_arrays
from kernelkit.frontend.expand.indexing import is_mask
from kernelkit.frontend.expand.nests import store
from kernelkit.frontend.expand.shapes import window
from kernelkit.frontend.expand.writing import apart, places, require_castable, require_fitting_mask
from kernelkit.frontend.expressions import expression
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.operators import binary
from kernelkit.frontend.values import Static, Value, is_array, scalar
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Expr


def assigned_under_mask(
    frame: Frame, target: ast.expr, operator: ast.operator | None, value: ast.expr
) -> bool:
    """Translate `target = value` or `target += value`, if it has that form."""
    builder, index = frame.builder, target.slice if isinstance(target, ast.Subscript) else None
    if not (index and _may_be_mask(index) and _selects(value, index)):
        return False
    with builder.nested() as preparation:
        mask = expression(frame, index)
        operands = _operands(frame, [target, value], index, mask) if is_mask(mask) else None
    if not operands or changes_older_arrays(tuple(preparation)):
        builder.forget_recent()
        return False
    builder.emit(*preparation)
    written = operands.pop(target)
    assert isinstance(written, Window)
    for node, each in operands.items():
        operands[node] = apart(builder, written, each) if isinstance(each, Window) else each
    with places(builder, written, window(builder, mask)) as indices:
        for node, each in operands.items():
            frame.in_advance[node] = each.at(indices) if isinstance(each, Window) else each
        new = scalar(expression(frame, value))
        if operator:
            new = scalar(binary(builder, operator, written.at(indices), new))
            require_castable(new.type.dtype, written)
        store(builder, written.at(indices), new)
    return True


def _may_be_mask(index: ast.expr) -> bool:
    """A call is not tried, since a helper's variables would be named twice."""
    has_call = any(isinstance(part, ast.Call) for part in ast.walk(index))
    is_several = isinstance(index, ast.Tuple | ast.Slice | ast.List)
    return isinstance(index, ast.Compare) or not (has_call or is_several)


def _is_selection(node: ast.AST, index: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and ast.dump(node.slice) == ast.dump(index)


def _selects(node: ast.expr, index: ast.expr) -> bool:
    return any(_is_selection(part, index) for part in ast.walk(node))


def _leaves(frame: Frame, node: ast.expr, index: ast.expr) -> Iterator[ast.expr]:
    """The parts of an expression that are left when its work on each element is taken away."""
    parts: list[ast.expr] = []
    match node:
        case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
            parts = [left, right]
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            parts = [left, right]
        case ast.UnaryOp(ast.USub() | ast.Invert(), part) | ast.Attribute(part, "real" | "imag"):
            parts = [part]
        case ast.Call(function, args, []) if _takes_elements(frame, function, len(args)):
            parts = args
    if parts and _selects(node, index):
        yield from (leaf for part in parts for leaf in _leaves(frame, part, index))
    else:
        yield node


def _takes_elements(frame: Frame, function: ast.expr, count: int) -> bool:
    match callee := expression(frame, function):
        case Static(np.ufunc() as ufunc):
            return ufunc.signature is None and (ufunc.nin, ufunc.nout) == (count, 1)
    return (callee, count) in ((Static(abs), 1), (Static(np.where), 3), (Static(np.clip), 3))


def _operands(
    frame: Frame, sides: list[ast.expr], index: ast.expr, mask: Value
) -> dict[ast.expr, Expr | Window] | None:
    """A number or a whole array for each leaf. None unless the arrays all have one shape."""
    builder, found = frame.builder, dict[ast.expr, Expr | Window]()
    for node in (leaf for side in sides for leaf in _leaves(frame, side, index)):
        if isinstance(node, ast.Subscript) and _is_selection(node, index):
            if not is_array(owner := expression(frame, node.value)):
                return None
            found[node] = view = window(builder, owner)
            require_fitting_mask(builder, view, window(builder, mask))
        elif not isinstance(node, ast.Starred) and isinstance(x := expression(frame, node), Expr):
            found[node] = builder.shared(x)
        else:
            return None
    first, *rest = (each.shape for each in found.values() if isinstance(each, Window))
    are_equal = builder.sizes.are_equal
    is_alike = all(len(s) == len(first) and all(map(are_equal, s, first)) for s in rest)
    return found if rest and is_alike else None
