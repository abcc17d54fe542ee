"""Every NumPy function that compiled code may call on whole arrays. The manual's list is this one.

To add a function, write it in `recipes` in terms of the others and enter it with `recipe`. If it
needs loops of its own, write a rule that takes a Builder and enter it with `rule`. A function that
NumPy also has as a method works as one. `out=` works for all, and is no part of any rule.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.calling import Calling, Rule
from kernelkit.frontend.expand import (
    folds,
    grids,
    indexing,
    joining,
    layout,
    making,
    numerics,
    products,
    recipes,
    rules,
)
from kernelkit.frontend.expand.rules import recipe, rule
from kernelkit.frontend.expand.shapes import ONE, ZERO
from kernelkit.frontend.functions import SCALAR_FUNCTIONS
from kernelkit.frontend.values import NONE, Value, is_array
from kernelkit.ir.arithmetic import TRUE
from kernelkit.ir.ops import Op

_UFUNCS = (Op.ADD, Op.MUL, Op.MINIMUM, Op.MAXIMUM, Op.AND, Op.OR, Op.BITAND, Op.BITOR, Op.BITXOR)
_OUTER = (np.add, np.subtract, np.multiply, np.divide, np.minimum, np.maximum, np.equal)
_ON_ELEMENTS = sorted(
    name
    for name, function in vars(np).items()
    if callable(function) and function in SCALAR_FUNCTIONS and getattr(function, "nout", 1) == 1
)

# A name that starts with a dot is a method, where it differs from the function or there is none.
TABLE: dict[str, dict[str, Rule]] = {
    "On each element": {
        **{name: partial(rules.each, getattr(np, name)) for name in _ON_ELEMENTS},
        "where": rules.where,
        "real": partial(rules.complex_part, Op.REAL),
        "imag": partial(rules.complex_part, Op.IMAG),
        **dict.fromkeys((".conj", ".conjugate"), rules.conjugate),
        "astype": rule(making.astype),
        "positive": rule(making.array),
        "fix": partial(rules.each, np.trunc),
        "nan_to_num": recipe(recipes.nan_to_num),
    },
    "Views and shapes": {
        "transpose": rule(layout.transpose),
        ".transpose": rules.gathering(layout.transpose),
        "swapaxes": rule(layout.swapaxes),
        "moveaxis": rule(layout.moveaxis),
        "reshape": rule(layout.reshape),
        ".reshape": rules.gathering(layout.reshape),
        "ravel": rule(layout.ravel),
        ".flatten": rule(layout.flatten),
        "flip": rule(layout.flip),
        "flipud": lambda calling, m: layout.flip(calling.builder, m, ZERO),
        "fliplr": lambda calling, m: layout.flip(calling.builder, m, ONE),
        "split": rule(layout.split),
        "expand_dims": rule(layout.expand_dims),
        "squeeze": rule(layout.squeeze),
        "broadcast_to": rule(layout.broadcast_to),
        "diagonal": rule(layout.diagonal),
        "atleast_2d": recipe(recipes.atleast_2d),
        "rot90": recipe(recipes.rot90),
        "lib.stride_tricks.sliding_window_view": rule(layout.sliding_windows),
        ".item": rules.item,
        "size": rule(folds.count_along),
    },
    "Reductions": {
        "sum": rule(folds.reduction, Op.ADD),
        "prod": rule(folds.reduction, Op.MUL),
        **dict.fromkeys(("min", "amin"), rule(folds.reduction, Op.MINIMUM)),
        **dict.fromkeys(("max", "amax"), rule(folds.reduction, Op.MAXIMUM)),
        "any": rule(folds.reduction, Op.OR),
        "all": rule(folds.reduction, Op.AND),
        "argmin": rule(folds.position_of, Op.MINIMUM),
        "argmax": rule(folds.position_of, Op.MAXIMUM),
        "mean": recipe(recipes.mean),
        "var": recipe(recipes.var),
        "std": recipe(recipes.std),
        "ptp": recipe(recipes.ptp),
        "count_nonzero": recipe(recipes.count_nonzero),
        "allclose": recipe(recipes.allclose),
        "array_equal": recipe(recipes.array_equal),
        "average": recipe(numerics.average),
        "nansum": recipe(numerics.nansum),
        "nanmean": recipe(numerics.nanmean),
        "nanmin": recipe(numerics.nanmin),
        "nanmax": recipe(numerics.nanmax),
        "trace": recipe(recipes.trace),
        "linalg.norm": rules.norm,
        **{f"{op.value.__name__}.reduce": rule(folds.reduction, op, axis=ZERO) for op in _UFUNCS},
    },
    "Scans": {
        "cumsum": rule(folds.scan, Op.ADD),
        "cumprod": rule(folds.scan, Op.MUL),
        "cumulative_sum": recipe(recipes.cumulative_sum),
        "cumulative_prod": recipe(recipes.cumulative_prod),
        "nancumsum": recipe(numerics.nancumsum),
        "nancumprod": recipe(numerics.nancumprod),
        "diff": recipe(recipes.diff),
        **{f"{op.value.__name__}.accumulate": rule(folds.scan, op, axis=ZERO) for op in _UFUNCS},
    },
    "Products": {
        "matmul": rule(products.matmul),
        "dot": lambda calling, a, b: products.dot(calling.builder, a, b),
        "inner": lambda calling, a, b: products.dot(calling.builder, a, b, axis_of_b=-1),
        "vdot": recipe(recipes.vdot),
        "vecdot": recipe(recipes.vecdot),
        "cross": recipe(numerics.cross),
        "kron": recipe(numerics.kron),
        "outer": rule(products.outer),
        "tensordot": rule(products.tensordot),
        "einsum": rule(products.einsum),
        **{f"{f.__name__}.outer": partial(rules.outer, f) for f in _OUTER},
    },
    "Numerical methods": {
        name: recipe(getattr(numerics, name))
        for name in (
            *("gradient", "trapezoid", "convolve", "correlate", "cov", "corrcoef", "polyval"),
            *("searchsorted", "interp", "histogram"),
        )
    },
    "New arrays": {
        "array": rule(making.array),
        "asarray": lambda calling, a, dtype=NONE: making.array(
            calling.builder, a, dtype, copy=NONE
        ),
        "ascontiguousarray": rule(making.contiguous),
        "arange": rule(making.arange),
        "linspace": rule(making.linspace),
        "logspace": recipe(recipes.logspace),
        "eye": rule(making.eye),
        "identity": lambda calling, n, dtype=NONE: making.eye(calling.builder, n, dtype=dtype),
        "tri": recipe(recipes.tri),
        "triu": rule(making.triangle, Op.GE),
        "tril": rule(making.triangle, Op.LE),
        "diag": recipe(recipes.diag),
        "meshgrid": rule(grids.meshgrid),
        "indices": rule(grids.indices),
        "pad": rule(making.pad),
        "roll": rule(layout.roll),
        "repeat": rule(making.repeat),
        "tile": rule(making.tile),
        "concatenate": rule(joining.concatenate),
        "concat": rule(joining.concatenate),
        "append": recipe(recipes.append),
        "stack": rule(joining.stack),
        "hstack": rule(joining.hstack),
        "vstack": rule(joining.stack_vectors, ZERO),
        "column_stack": rule(joining.stack_vectors, ONE),
    },
    "Indices": {
        "nonzero": rule(indexing.nonzero),
        "flatnonzero": recipe(recipes.flatnonzero),
        "argwhere": recipe(recipes.argwhere),
        "ix_": rule(grids.open_mesh),
        "diag_indices": recipe(recipes.diag_indices),
        "triu_indices": recipe(recipes.triu_indices),
        "tril_indices": recipe(recipes.tril_indices),
        "unravel_index": rule(grids.unravel_index),
        "take": rule(grids.take),
        "take_along_axis": rule(grids.take_along_axis),
    },
    "Counting and updating": {
        "copyto": rules.copy_to,
        "bincount": recipe(recipes.bincount),
        ".fill": rules.fill,
        "fill_diagonal": recipe(recipes.fill_diagonal),
        **{
            f"{function.__name__}.at": partial(rules.at, function)
            for function in (np.add, np.subtract, np.multiply, np.minimum, np.maximum)
        },
    },
}

_BEFORE_OUT = {np.clip: 3, np.dot: 2, np.outer: 2}  # arguments, if `out` comes by position
_TOTALS = (  # these work in the dtype of `out`, where that is wider
    *(np.sum, np.prod, np.cumsum, np.cumprod, np.cumulative_sum, np.cumulative_prod, np.trace),
    *(np.nansum, np.nancumsum, np.nancumprod, np.einsum),
    *(np.add.reduce, np.multiply.reduce, np.add.accumulate, np.multiply.accumulate),
)
_BY_NAME = {name: each for group in TABLE.values() for name, each in group.items()}
FUNCTIONS: dict[Any, Rule] = {
    abs: _BY_NAME["absolute"],
    pow: _BY_NAME["power"],
    **{f: partial(rules.on_a_vector, f.__name__) for f in (min, max, sum, any, all)},
    **{operator.attrgetter(name)(np): each for name, each in _BY_NAME.items() if name[0] != "."},
}
METHODS: dict[str, Rule] = {
    **{name: each for name, each in _BY_NAME.items() if callable(getattr(np.ndarray, name, None))},
    **{name[1:]: each for name, each in _BY_NAME.items() if name[0] == "."},
}


def called(
    calling: Calling, function: Any, expand: Rule, args: Sequence[Value], named: Mapping[str, Value]
) -> Value:
    """Apply a rule, and then see to `out=`. A ufunc takes that by position too, and `where=`."""
    rest, is_ufunc = dict(named), isinstance(function, np.ufunc)
    out, where = rest.pop("out", NONE), rest.pop("where", TRUE) if is_ufunc else TRUE
    if len(args) - 1 == (function.nin if is_ufunc else _BEFORE_OUT.get(function)):
        *args, out = args
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if where != TRUE and out == NONE:
        raise CompileError("`where=` alone leaves the other elements unset. Give `out=` too.")
    if function in _TOTALS and is_array(out) and "dtype" not in rest:
        args = [making.widened(calling.builder, each, out.dtype) for each in args]
    result = expand(calling, *args, **rest)
    if out == NONE:
        return result
    rules.deliver(calling.builder, out, result, where)
    return out
