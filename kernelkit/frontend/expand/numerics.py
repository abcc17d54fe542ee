"""More recipes: statistics, calculus, small products and searches. Calls to them are inlined."""

from __future__ import annotations

from typing import Any

import numpy as np

from kernelkit.frontend.expand.recipes import refuse


def _is_number(x: Any) -> bool:
    # Unlike np.isscalar itself, this leaves `x` free for arithmetic in mypy's eyes.
    return np.isscalar(x)  # called directly, it would narrow `x` to a type that has no arithmetic


def _inexact(a: Any) -> Any:
    return a if a.dtype.kind in ("f", "c") else a.astype(np.float64)


# Statistics


def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    given = np.asarray(weights)
    wide = given.astype(np.result_type(_inexact(a[:0]), given))
    lined_up = wide if wide.ndim == a.ndim else np.swapaxes(wide[(None,) * (a.ndim - 1)], axis, -1)
    if axis is None and wide.shape != a.shape:
        raise TypeError("weights of another shape than the array's need `axis`")
    if lined_up.shape != a.shape if wide.ndim == a.ndim else len(wide) != np.size(a, axis):
        raise ValueError("the weights must have the array's shape, or the length of its axis")
    scale = np.sum(lined_up, axis, keepdims=keepdims)
    if np.any(scale == 0):
        raise ZeroDivisionError("the weights sum to zero")
    return np.sum(a * lined_up, axis, keepdims=keepdims) / scale


def _without_nan(a: Any, filler: Any) -> Any:
    return np.where(np.isnan(a), filler, a) if a.dtype.kind in ("f", "c") else a


def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(_without_nan(a, 0), axis, dtype, keepdims=keepdims)


def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumsum(_without_nan(a, 0), axis, dtype)


def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(_without_nan(a, 1), axis, dtype)


def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    sums = np.nansum(_inexact(a), axis, keepdims=keepdims)
    return (sums / np.sum(~np.isnan(a), axis, keepdims=keepdims)).astype(sums.dtype)


def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _nan_if_all(np.min(_without_nan(a, np.inf), axis, keepdims=keepdims), a, axis, keepdims)


def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _nan_if_all(np.max(_without_nan(a, -np.inf), axis, keepdims=keepdims), a, axis, keepdims)


def _nan_if_all(best: Any, a: Any, axis: Any, keepdims: bool) -> Any:
    if a.dtype.kind != "f":
        return best
    return np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, best)


def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    rows = _variables(m, rowvar)
    both = rows if y is None else np.concatenate([rows, _variables(np.asarray(y), rowvar)])
    wide = both.astype(np.result_type(both, np.float64))
    centred = wide - wide.mean(axis=1, keepdims=True)
    freedom = max(wide.shape[1] - (1 - bias if ddof is None else ddof), 0)
    return np.squeeze(centred @ centred.T.conj() / freedom)


def _variables(m: Any, rowvar: bool) -> Any:
    return m[None] if m.ndim == 1 else m if rowvar else m.T


def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = np.cov(x, y, rowvar)
    if _is_number(c):
        return c / c
    spread = np.sqrt(np.diagonal(c).real)
    scaled = c / spread[:, None] / spread
    return scaled if c.dtype.kind == "c" else np.clip(scaled, -1, 1)


def histogram(a: Any, bins: Any = 10, range: Any = None, *, weights: Any = None) -> Any:
    x = a.ravel()
    edges = _even_edges(x, bins, range) if _is_number(bins) else np.asarray(bins)
    if np.any(edges[1:] < edges[:-1]):
        raise ValueError("the edges of the bins must increase")
    if weights is not None and weights.shape != a.shape:
        raise ValueError("the weights must have the array's shape")
    counts = np.zeros(len(edges) - 1, np.int64 if weights is None else weights.dtype)
    _count(counts, x, edges, None if weights is None else weights.ravel())
    return counts, edges


def _even_edges(x: Any, bins: int, ends: Any) -> Any:
    low, high = _span(x) if ends is None else ends
    if bins < 1 or not (low <= high and np.isfinite(low) and np.isfinite(high)):
        raise ValueError("a histogram needs a bin at least, and a finite range that increases")
    margin = 0.5 if low == high else 0.0
    common = np.result_type(low, high, x)
    dtype = common if common.kind == "f" else np.float64
    return np.linspace(low - margin, high + margin, bins + 1, dtype=dtype)


def _span(x: Any) -> Any:
    return (x.min(), x.max()) if len(x) else (x.dtype.type(0), x.dtype.type(1))


def _count(counts: Any, x: Any, edges: Any, weights: Any) -> None:
    for at in range(len(x)):
        if edges[0] <= x[at] <= edges[-1]:  # the last bin has both its edges
            slot = min(_place(edges, x[at], after_equals=True), len(counts)) - 1
            counts[slot] += 1 if weights is None else weights[at]


# Calculus


def gradient(f: Any, h0: Any = None, h1: Any = None, h2: Any = None, *, axis: Any = None) -> Any:
    first = 1.0 if h0 is None else h0
    if axis is not None or f.ndim == 1:
        return _slope(f, first, 0 if axis is None else axis)
    if f.ndim > 3:
        refuse("np.gradient takes up to three axes at once here. Give `axis`.")
    two = _slope(f, first, 0), _slope(f, first if h1 is None else h1, 1)
    return two if f.ndim == 2 else (*two, _slope(f, first if h2 is None else h2, 2))


def _slope(f: Any, spacing: Any, axis: int) -> Any:
    if np.size(f, axis) < 2:
        raise ValueError("a gradient needs two elements along its axis")
    values = _inexact(f)
    result = np.empty(f.shape, values.dtype)
    rows, out = np.swapaxes(values, axis, -1), np.swapaxes(result, axis, -1)
    if _is_number(spacing):
        out[..., 1:-1] = (rows[..., 2:] - rows[..., :-2]) / (2.0 * spacing)
        first = last = spacing
    else:  # the slopes on the two sides, each weighted by the other's gap
        gaps = np.diff(_inexact(np.asarray(spacing)))
        if len(spacing) != np.size(f, axis):
            raise ValueError("a gradient needs a coordinate for each element along its axis")
        slopes, behind, ahead = np.diff(rows) / gaps, gaps[:-1], gaps[1:]
        out[..., 1:-1] = (slopes[..., :-1] * ahead + slopes[..., 1:] * behind) / (behind + ahead)
        first, last = gaps[0], gaps[-1]
    out[..., 0] = (rows[..., 1] - rows[..., 0]) / first
    out[..., -1] = (rows[..., -1] - rows[..., -2]) / last
    return result


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    rows, places = np.moveaxis(y, axis, -1), None if x is None else np.asarray(x)
    gaps = dx if places is None else np.diff(places, axis=-1 if places.ndim == 1 else axis)
    sides = rows[..., 1:] + rows[..., :-1]
    # A vector of places lies along the axis. Any other gaps are broadcast against `y` as it is.
    if places is not None and places.ndim == 1:
        area = np.sum(gaps * sides / 2.0, axis=-1)
    else:
        area = np.sum(gaps * np.moveaxis(sides, -1, axis) / 2.0, axis=axis)
    return area


def polyval(p: Any, x: Any) -> Any:
    if _is_number(x):
        return _horner(p, np.asarray(x))
    given = np.asarray(x)
    points = given.ravel()
    result = np.empty(given.size, np.result_type(p, given))
    for at in range(given.size):
        result[at] = _horner(p, points[at])
    return result.reshape(given.shape)


def _horner(p: Any, x: Any) -> Any:
    value = np.asarray(0, np.result_type(p, x))
    for coefficient in p:
        value = value * x + coefficient
    return value


# Products


def cross(a: Any, b: Any) -> Any:
    u, v = a, np.asarray(b)
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise ValueError("a cross product takes vectors of three elements")
    x = u[..., 1] * v[..., 2] - u[..., 2] * v[..., 1]
    y = u[..., 2] * v[..., 0] - u[..., 0] * v[..., 2]
    z = u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]
    return np.array([x, y, z]) if _is_number(x) else np.stack([x, y, z], axis=-1)


def kron(a: Any, b: Any) -> Any:
    if a.ndim == 1 and b.ndim == 1:
        return np.outer(a, b).ravel()
    if a.ndim > 2 or b.ndim > 2:
        refuse("np.kron takes vectors and matrices here. Multiply with None, and reshape.")
    (n, m), (p, q) = np.atleast_2d(a).shape, np.atleast_2d(b).shape
    products = np.atleast_2d(a)[:, None, :, None] * np.atleast_2d(b)[None, :, None, :]
    return products.reshape(n * p, m * q)


def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    other = np.asarray(v)
    return _convolved(a, other, mode, (min(len(a), len(other)) - 1) // 2)


def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    other = np.asarray(v)
    centre = (min(len(a), len(other)) - (len(a) >= len(other))) // 2
    return _convolved(a, other[::-1].conj(), mode, centre)


def _convolved(a: Any, v: Any, mode: str, centre: int) -> Any:
    n, m = len(a), len(v)
    if min(n, m) == 0 or mode not in ("full", "same", "valid"):
        raise ValueError("this needs two vectors with elements, and 'full', 'same' or 'valid'")
    skipped = 0 if mode == "full" else centre if mode == "same" else min(n, m) - 1
    length = n + m - 1 if mode == "full" else max(n, m) if mode == "same" else abs(n - m) + 1
    result = np.empty(length, np.result_type(a, v))
    for at in range(length):
        total = np.asarray(0, result.dtype)
        for k in range(max(0, at + skipped - n + 1), min(m, at + skipped + 1)):
            total += a[at + skipped - k] * v[k]
        result[at] = total
    return result


# Searches


def _place(a: Any, x: Any, after_equals: bool) -> int:
    """Where `x` belongs in a sorted vector, in which any NaN is last."""
    low, high = 0, len(a)
    while low < high:
        middle = (low + high) // 2
        is_before = _sorts_before(x, a[middle]) if after_equals else not _sorts_before(a[middle], x)
        if is_before:
            high = middle
        else:
            low = middle + 1
    return low


def _sorts_before(x: Any, y: Any) -> Any:
    return x < y or (np.isnan(y) and not np.isnan(x))


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    if side not in ("left", "right"):
        raise ValueError("side must be 'left' or 'right'")
    wanted = np.asarray(v)  # so a Python float is not rounded to the type of `a`
    if _is_number(v):
        return np.int64(_place(a, wanted, side == "right"))
    flat, places = wanted.ravel(), np.empty(wanted.size, np.int64)
    for at in range(wanted.size):
        places[at] = _place(a, flat[at], side == "right")
    return places.reshape(wanted.shape)


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    places, given = np.asarray(xp, np.float64), np.asarray(fp)
    values = np.asarray(given, np.result_type(given, np.float64))
    if len(places) != len(values) or len(places) == 0:
        raise ValueError("interp needs a point at least, and a value for each point")
    before = np.clip(np.searchsorted(places, x, "right") - 1, 0, len(places) - 1)
    after = np.minimum(before + 1, len(places) - 1)
    slope = (values[after] - values[before]) / (places[after] - places[before])
    line = slope * (x - places[before]) + values[before]
    # From an infinite value the line is NaN. NumPy then draws it from the other end.
    back = slope * (x - places[after]) + values[after]
    is_level = (values[before] == values[after]) & ~np.isnan(x)
    inside = np.where(
        (x == places[before]) | (len(places) == 1) | is_level,
        values[before],
        np.where(np.isnan(line), back, line),
    )
    above = np.where(x > places[-1], values[-1] if right is None else right, inside)
    return np.where(x < places[0], values[0] if left is None else left, above)
