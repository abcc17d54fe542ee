"""NumPy's functions that are written here in terms of its others. Calls to them are inlined."""

from __future__ import annotations

from typing import Any

import numpy as np


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    own = a.dtype if a.dtype.kind in ("f", "c") else np.float64
    wanted = np.dtype(own if dtype is None else dtype)
    sums = np.sum(a, axis, wanted, keepdims=keepdims)
    return _as(sums / np.size(a, axis), wanted)


def _as(a: Any, dtype: Any) -> Any:
    return a if a.dtype == dtype else a.astype(dtype)


def _squares(a: Any) -> Any:
    return np.abs(a) ** 2 if a.dtype.kind == "c" else a**2


def var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    deviations = a - np.mean(a, axis, keepdims=axis is not None)
    freedom = np.size(a, axis) if ddof == 0 else max(np.size(a, axis) - ddof, 0)
    return np.sum(_squares(deviations), axis, keepdims=keepdims) / freedom


def std(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


def vector_norm(x: Any, axis: Any, keepdims: bool, ord: Any) -> Any:
    if ord is None:
        norm = np.sqrt(np.sum(_squares(x), axis, keepdims=keepdims))
    elif ord == np.inf:
        norm = np.max(np.abs(x), axis, keepdims=keepdims, initial=0)
    elif ord == -np.inf:
        norm = np.min(np.abs(x), axis, keepdims=keepdims)
    elif ord == 0:
        norm = np.sum(x != 0, axis, x.real.dtype, keepdims=keepdims)
    elif ord == 1:
        norm = np.sum(np.abs(x), axis, keepdims=keepdims)
    else:
        norm = np.sum(np.abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
    return norm


def matrix_norm(x: Any, summed: int, both: Any, keepdims: bool) -> Any:
    return np.max(np.sum(np.abs(x), summed, keepdims=True), both, keepdims=keepdims)


def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(a != 0, axis, keepdims=keepdims)


def allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


def trace(a: Any, offset: int = 0) -> Any:
    return np.sum(np.diagonal(a, offset), axis=-1)


def vdot(a: Any, b: Any) -> Any:
    return np.dot(np.conj(a.ravel()) if a.dtype.kind == "c" else a.ravel(), b.ravel())


def diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 1:
        matrix = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
        for at in range(len(v)):
            matrix[at + max(-k, 0), at + max(k, 0)] = v[at]
    return matrix if v.ndim == 1 else np.diagonal(v, k)


def fill_diagonal(a: Any, val: Any) -> None:
    rows, columns = a.shape
    for at in range(min(rows, columns)):
        a[at, at] = val if np.ndim(val) == 0 else val[at % len(val)]


def diff(a: Any, *, axis: int = -1) -> Any:
    rows = np.swapaxes(a, axis, -1)
    later, earlier = np.swapaxes(rows[..., 1:], axis, -1), np.swapaxes(rows[..., :-1], axis, -1)
    return later != earlier if a.dtype.kind == "b" else later - earlier


def meshgrid(x: Any, y: Any, *, indexing: str = "xy") -> Any:
    shape = (y.size, x.size) if indexing == "xy" else (x.size, y.size)
    xs, ys = np.empty(shape, x.dtype), np.empty(shape, y.dtype)
    xs[:] = x.reshape((1, -1) if indexing == "xy" else (-1, 1))
    ys[:] = y.reshape((-1, 1) if indexing == "xy" else (1, -1))
    return xs, ys


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    if x.ndim != 1 or minlength < 0 or (weights is not None and weights.shape != x.shape):
        raise ValueError("bincount needs a vector, as many weights, and a minlength from 0")
    bins = x.astype(np.int64) if x.dtype.kind in ("b", "u") else x
    if bins.min(initial=0) < 0:
        raise ValueError("bincount cannot count a negative number")
    length = max(minlength, int(bins.max(initial=-1)) + 1)
    counts = np.zeros(length, np.int64 if weights is None else np.float64)
    np.add.at(counts, bins, 1 if weights is None else weights)
    return counts


# Python's own functions, on a vector. Its `min` and `max` pass over any NaN but a first one.


def python_min(a: Any) -> Any:
    if len(a) == 0:
        raise ValueError("an empty array has no minimum")
    least = a[0]
    for x in a:
        least = min(least, x)
    return least


def python_max(a: Any) -> Any:
    if len(a) == 0:
        raise ValueError("an empty array has no maximum")
    greatest = a[0]
    for x in a:
        greatest = max(greatest, x)
    return greatest


def python_sum(a: Any) -> Any:
    return np.sum(a, dtype=np.int64 if a.dtype.kind == "b" else a.dtype)


def python_any(a: Any) -> bool:
    return bool(np.any(a))


def python_all(a: Any) -> bool:
    return bool(np.all(a))
