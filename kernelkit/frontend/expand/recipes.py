"""NumPy's functions that are written here in terms of its others. Calls to them are inlined."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkit.errors import CompileError


def refuse(reason: str) -> None:
    """For what NumPy does and a recipe does not. The front end raises this as it meets it."""
    raise CompileError(reason)


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    own = a.dtype if a.dtype.kind in ("f", "c") else np.float64
    wanted = np.dtype(own if dtype is None else dtype)
    sums = np.sum(a, axis, wanted, keepdims=keepdims)
    return _as(sums / np.size(a, axis), wanted)


def _as(a: Any, dtype: Any) -> Any:
    return a if a.dtype == dtype else a.astype(dtype)


def _squares(a: Any) -> Any:
    return np.abs(a) ** 2 if a.dtype.kind == "c" else a**2


def var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    if dtype is not None and np.dtype(dtype).kind not in ("f", "c"):
        refuse("a variance needs a float `dtype` here. Convert the result instead.")
    deviations = a - np.mean(a, axis, dtype, keepdims=axis is not None)
    # As a Python number, `ddof` leaves the dtype alone.
    freedom = np.size(a, axis) if ddof == 0 else max(np.size(a, axis) - np.array(ddof).item(), 0)
    return np.sum(_squares(deviations), axis, dtype, keepdims=keepdims) / freedom


def std(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(np.var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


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
    return np.max(np.sum(np.abs(x), summed, keepdims=True), both, keepdims=keepdims, initial=0)


def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(a != 0, axis, keepdims=keepdims)


def allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


def array_equal(a1: Any, a2: Any) -> bool:
    other = np.asarray(a2)
    return a1.shape == other.shape and bool(np.all(a1 == other))


def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.sum(np.diagonal(a, offset, axis1, axis2), axis=-1)


def vecdot(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    rows, columns = np.moveaxis(x1.conj(), axis, -1), np.moveaxis(x2, axis, -1)
    return (rows[..., None, :] @ columns[..., None])[..., 0, 0]


def vdot(a: Any, b: Any) -> Any:
    return np.dot(np.conj(a.ravel()) if a.dtype.kind == "c" else a.ravel(), b.ravel())


def diag(v: Any, k: int = 0) -> Any:
    if v.ndim > 2:
        raise ValueError("np.diag takes a vector or a matrix")
    if v.ndim == 1:
        matrix = np.zeros((len(v) + abs(k), len(v) + abs(k)), v.dtype)
        for at in range(len(v)):
            matrix[at + max(-k, 0), at + max(k, 0)] = v[at]
    return matrix if v.ndim == 1 else np.diagonal(v, k)


def fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2:
        refuse("np.fill_diagonal takes a matrix here. Write a loop over the diagonal.")
    rows, columns = a.shape
    values: Any = None if np.isscalar(val) else np.ravel(val)
    for at in range(min(rows, columns)):
        a[at, at] = val if values is None else values[at % len(values)]


def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 0:
        raise ValueError("the order of a difference cannot be negative")
    rows = np.swapaxes(a, axis, -1)
    longer = rows if prepend is None else np.concatenate([_ends(prepend, rows, axis), rows], -1)
    whole = longer if append is None else np.concatenate([longer, _ends(append, rows, axis)], -1)
    if n == 1:
        return _difference(np.swapaxes(whole, axis, -1), axis)
    for _ in range(n):
        whole = _difference(whole, -1)
    return np.swapaxes(whole, axis, -1) if n else a


def _ends(given: Any, rows: Any, axis: int) -> Any:
    if np.isscalar(given):
        return np.full((*rows.shape[:-1], 1), given)
    return np.swapaxes(given, axis, -1)


def _difference(a: Any, axis: int) -> Any:
    rows = np.swapaxes(a, axis, -1)
    later, earlier = np.swapaxes(rows[..., 1:], axis, -1), np.swapaxes(rows[..., :-1], axis, -1)
    return later != earlier if a.dtype.kind == "b" else later - earlier


def cumulative_sum(
    x: Any, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    return _after(0, np.cumsum(x, axis, dtype), x, axis, include_initial)


def cumulative_prod(
    x: Any, *, axis: Any = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    return _after(1, np.cumprod(x, axis, dtype), x, axis, include_initial)


def _after(initial: int, scanned: Any, x: Any, axis: Any, is_included: bool) -> Any:
    if axis is None and x.ndim > 1:
        raise ValueError("an array with several axes needs `axis`")
    along = 0 if axis is None else axis
    if not is_included:
        return scanned
    rows = np.swapaxes(scanned, along, -1)
    first = np.full((*rows.shape[:-1], 1), initial, scanned.dtype)
    return np.concatenate([np.swapaxes(first, along, -1), scanned], along)


def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind == "c":
        refuse("np.nan_to_num takes real numbers here. Give it each part by itself.")
    if x.dtype.kind != "f":
        return np.array(x)
    high = np.finfo(x.dtype).max if posinf is None else posinf
    low = np.finfo(x.dtype).min if neginf is None else neginf
    finite = np.where(x == np.inf, high, np.where(x == -np.inf, low, x))
    return _as(np.where(np.isnan(x), nan, finite), x.dtype)


def atleast_2d(a: Any) -> Any:
    return a[None] if a.ndim == 1 else a


def rot90(m: Any, k: int = 1) -> Any:
    if k % 2 == 0:
        return m[:: 1 - k % 4, :: 1 - k % 4]
    return np.swapaxes(m[:: 2 - k % 4, :: k % 4 - 2], 0, 1)


def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    return base ** np.linspace(start, stop, num, endpoint)


def tri(N: int, M: Any = None, k: int = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] + k >= np.arange(N if M is None else M)).astype(dtype)


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate([arr, [values] if np.isscalar(values) else values], axis)


def flatnonzero(a: Any) -> Any:
    return np.nonzero(a.ravel())[0]


def argwhere(a: Any) -> Any:
    return np.stack(np.nonzero(a), axis=1)


def diag_indices(n: int) -> Any:
    return (np.arange(n),) * 2


def triu_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(~np.tri(n, m, k - 1, bool))


def tril_indices(n: int, k: int = 0, m: Any = None) -> Any:
    return np.nonzero(np.tri(n, m, k, bool))


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    weights = None if weights is None else np.asarray(weights)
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
    return np.sum(a, 0, dtype=np.int64 if a.dtype.kind == "b" else a.dtype)


def python_any(a: Any) -> bool:
    return bool(np.any(a))


def python_all(a: Any) -> bool:
    return bool(np.all(a))
