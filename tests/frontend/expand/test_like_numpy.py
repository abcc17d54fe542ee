"""Each kind of whole-array statement gives what NumPy gives, or raises what it raises."""

import re
from pathlib import Path

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import CompileError
from kernelkit.frontend.expand.table import TABLE
from tests.frontend.expand.support import assert_close, assert_like_numpy, function_of, interpreted

_rng = np.random.default_rng(0)
DATA = {
    "x": _rng.standard_normal(6),
    "y": _rng.standard_normal(6, dtype=np.float32),
    "long": _rng.integers(-9, 9, 700),
    "A": _rng.standard_normal((4, 6)),
    "S": _rng.standard_normal((4, 4)),
    "F": np.asfortranarray(_rng.standard_normal((4, 6))),
    "T": _rng.standard_normal((2, 4, 3), dtype=np.float32),
    "z": _rng.standard_normal(6) + 1j * _rng.standard_normal(6),
    "u8": _rng.integers(100, 256, 6).astype(np.uint8),
    "idx": np.array([3, -1, 0, 3, 2]),
    "gaps": np.array([1.0, np.nan, -2.0, np.nan, -2.0]),
    "single": np.ones((4, 1)),
    "none": np.zeros((0, 3)),
    "n": 2,
    "inside": np.s_[1:-1, ::2],
}


def given(code):
    names = [name for name in DATA if re.search(rf"(?<![\w.'>-]){name}\b|-{name}\b", code)]
    return function_of(code, names), *(DATA[name] for name in names)


ELEMENTWISE = [
    "A * x + y, -A, +x, ~u8, abs(z), 2.0**y, y**2, u8 * 2, u8 // 3, A > x, (x > 0) & (y < 0)",
    "np.isclose(u8, u8 + 1, atol=2), np.round(idx + 2**60, 1), np.round(idx + 2**60, n)",
    "A + single, single * x, x + [1, 2, 3, 4, 5, 6]",
    "np.where(x > 0, y, 0), np.clip(A, -1, x), y.clip(min=0), np.sign(y), np.round(x, 2)",
    "y.astype(int), np.float32(A), z.real + z.imag, z.conj(), x.imag, np.add(u8, u8, dtype=int)",
    "np.add(x, y, out=x); np.exp(y, y); np.multiply(x, 2, out=A)",
    "np.matmul(S, S, out=S); np.sum(A, axis=0, out=x)",
    "A + S",
    "u8 += 0.5",
    "np.sqrt(x, out=u8)",
    "x += A",
    "single += A",
    "y += x; u8 -= 200; A /= x",
]
VIEWS = [
    "x[1:], x[:-1], x[::2], x[::-1], x[4:1:-2], x[9:], x[-9:9], x[3:1], x[n:], x[:-n], x[::n]",
    "A[1], A[:, 2], A[..., -1], A[None, :, None, 1:], A.T[1:, ::-1][2], A[1:][-1, 2], T[..., 1, :]",
    "k = idx[1]; x[k:], x[:k], x[::k], x[k : k + 3 : -k], A[1:][k]",
    "k = idx[2]; x[::k]",
    "x[1:3][2]",
    "A[inside] += 1; x[inside[0]]",
    "A[1, 2, :]",
    "T.transpose(1, 0, 2), np.transpose(T), np.swapaxes(T, 0, -1), np.moveaxis(T, 0, 2)",
    "A.reshape(3, -1), A.reshape((2, 2, 6)), A.T.ravel(), F.reshape(-1)",
    "x.reshape(-1, 1).squeeze(), np.expand_dims(A, 1), np.split(A, 3, 1)",
    "A.reshape(5, -1)",
    "A.reshape(n, 7)",
    "np.flip(A), np.flip(T, 1), np.fliplr(A)",
    "np.roll(x, n), np.roll(A, (1, -2), (0, 1)), np.roll(A, 5)",
    "np.roll(x, (1, n)), np.roll(A, (1, n), 0), np.roll(A, (1, n), (1, 1))",
    "np.diagonal(A, 1), np.diag(A, -1), np.diag(x, -1), np.broadcast_to(x, (2, 6)), A.flatten()",
    "v = A[1:, ::2].T; v[0] = 7; v *= 2; A[1, 2] = 5; v.sum()",
    "v = A.reshape(2, 12)[1, ::5]; v -= 1; w = A[1:3].ravel(); w[7] = 0",
    "v = np.diagonal(S); v[0] = 1",
    "for column in A.T: column -= column[0]",
    "first, second = T[:, 1:]; first + second",
    "z.real[0] = 1; z.imag[2] += 3; z.imag *= 2; z.real = x; z.imag[1:] = z.real[:-1]",
    "v = z.imag; z[0] = 5j; v[::2] = y[:3] * 2; z.real[x > 0] = 0; np.exp(v, out=z.real); v[0]",
    "c = z.astype(np.complex64); c.real += x; np.add.at(c.imag, idx, 1); c, c.real.sum()",
    "v = z.real; for _ in range(2):\n    v = v[1:]\n    v *= 2",
    "x.imag[0] = 1",
]
WRITES = [
    "x[1:] = x[:-1]; y[:-1] += y[1:]; S += S.T; A[:] = A[::-1] * 2",
    "x -= x[0]; A /= A[1]; S[:, 1] = S[2]; y[:3] = y[3:] + 1; A[-1] = A[3] + A[0, ::-1]",
    "x[:] = 1; A[1] = y; S[...] = single; y[:2] = (1, 2); T.fill(3); np.fill_diagonal(A, 9)",
    "x[:] = A[:1]",
    "x[:] = A",
    "x[:2] = y[:3]",
    "S[:] = S @ S; x[:4] = S @ x[:4]; S @= S",
    "b = x; x = x + 1; x += 1; b += 5; x",
    "A[0], A[1] = A[1], A[0]",
    "A[[0, 2]] = A[[2, 0]]; rows = [1, 3]; A[rows]",
    "v = x.astype(float, copy=1); v[0] = 5; w = np.asarray(x); w[1] = 6",
]
GATHERS = [
    "x[idx], A[idx], A[:, idx], A[idx, idx], A[idx[:, None], idx], x[1:][idx], T[1, :, [0, 2]]",
    "T[:, idx, 1], T[[0, 1], :, [2, 0]], T[None, ..., [1]], T[:, None, [0], [1, 2]]",
    "x[idx] = np.arange(5); y[idx] += 1; A[idx, 1:] *= 2; idx[idx] = idx",
    "x[1:3][idx]",
    "x[idx + 3]",
    "x[y]",
    "x[x > 0] = 0; A[A < 0] *= -2; S[S[:, 0] > 0] = 1; y[y > 0] = y[y > 0] ** 2",
    "x[y > 0], A[A > 0], A[:, x > 0], A[A[:, 0] > 0].mean(axis=0), np.where(A > 0), x[x > 9]",
    "A[:, x > 0] += 1; S[S[0] > 0] = x[:4]; m = x > 0; m[m] = False; m",
    "m = x > 0; z[m] = z[m] ** 2 + abs(x[m]) * n; y[~m] -= np.exp(x[~m]); x[m] = x[::-1][m]",
    "m = S[0] > 0; A[m] += A[::-1][m]; A[m] *= single[m]; S[m] = S[m] - S[m].mean(); m[m] = ~m[m]",
    "m = x > 0; u8[m] += x[m]",
    "m = x > 0; x[m] = gaps[m]",
    "x[long % 6] = long; A[long % 4 - 4, 1:] = long[:, None]; S[long % 4, long // 3] += long",
    "A.reshape(2, 12)[:, long] = long; T[:, long.reshape(7, 100) // 3] = 1; long[long] = long",
    "x[long] = 1",
    "x[S[0] > 0] = 0",
    "x[S[0] > 0]",
    "u8[x > 0] += 0.5",
    "np.add.at(x, idx, 1); np.maximum.at(A, (idx, idx), y[:5]); np.add.at(S, idx, S[0])",
    "np.bincount(u8), np.bincount(abs(idx), y[:5], 7)",
    "np.bincount(idx)",
]
REDUCTIONS = [
    "u8.sum(), u8.prod(), (x > 0).sum(), A.sum(1), np.sum(T, (0, 2), keepdims=True), T.sum(axis=n)",
    "A.min(), u8.max(), T.max(axis=-1), gaps.max(), (A > 0).any(0), np.all(A), np.ptp(A, 0)",
    "A.argmin(), T.argmax(1), gaps.argmin(), gaps[::2].argmin(), np.argmax(A, 0, keepdims=True)",
    "u8.mean(), T.mean(1), A.var(), y.std(ddof=1), z.var(), np.std(T, (0, 1), keepdims=True)",
    "np.linalg.norm(A), np.linalg.norm(T, axis=1), np.linalg.norm(z, 1), np.linalg.norm(u8, 3)",
    "np.linalg.norm(A, 1), np.linalg.norm(A, np.inf), np.linalg.norm(x, np.inf), np.trace(A)",
    "none.sum(0), none.max(1), none.mean(), none.max(initial=2), np.add.reduce(A)",
    "none.max(0)",
    "none.argmin()",
    "A.sum(2)",
    "max(gaps), min(x[1:]), sum(u8), sum(x > 0), any(x > 0), all(u8)",
    "np.count_nonzero(idx), np.allclose(x, x + 1e-9)",
    "np.cumsum(u8), A.cumsum(), np.cumprod(T, 1), np.maximum.accumulate(gaps), np.diff(A, axis=0)",
    "long.cumsum(), np.minimum.accumulate(long), long.reshape(-1, 2).cumsum(0)",
]
PRODUCTS = [
    "A @ x, x @ A.T, x @ y, S @ A, T @ A[:3], S @ T, u8 @ u8, (A > 0) @ (x > 0), A.dot(x)",
    "np.dot(T.T, T[:, 0]), np.dot(2, y), np.inner(A, A), np.vdot(z, z), np.outer(A, y)",
    "np.tensordot(T, T, ([0, 1], [0, 1])), np.tensordot(S, A, 1), np.subtract.outer(x, y)",
    "np.einsum('ij,j', A, x), np.einsum('ii', S), np.einsum('...ij,ki->...jk', T, S)",
    "np.einsum('i,ij,j->', x[:4], A, y), np.einsum('ij,ij->i', A, single), np.einsum('ji', A)",
    "A @ S",
    "single @ A",
    "np.einsum('ij,jk', A, S)",
    "np.einsum('i->j', x)",
]
NEW_ARRAYS = [
    "np.arange(n), np.arange(9, 2, -3), np.arange(0, 1, 0.3), np.arange(4, dtype=np.float32)",
    "np.linspace(0, 1, 7), np.linspace(y[0], 2, n, endpoint=False), np.linspace(0, 1, 1)",
    "np.eye(3), np.eye(n, 4, 1, dtype=int), np.triu(A, 1), np.tril(T), np.tril(x, -1)",
    "np.array([[1, 2], [3, x[0]]]), np.array([x, y]), np.full((2, 6), x), np.zeros_like(A.T)",
    "np.concatenate([x, y[:2]]), np.stack([x, y], 1), np.vstack([A, x]), np.hstack([A, S])",
    "np.repeat(A, 2, 1), np.tile(x, (2, n)), np.meshgrid(x, y[:3]), np.column_stack([x, y])",
    "np.concatenate([A, S])",
    "np.zeros_like(idx, x.dtype), np.full(n, 0, x.dtype), np.arange(n, dtype=x.dtype)",
    "y.sum(dtype=x.dtype), np.array(u8, x.dtype), np.linalg.norm(x, 0), x.dtype is None",
    "np.pad(x, 2), np.pad(A, ((0, 1), (n, 1)), 'edge'), np.pad(y, (1, 8), 'wrap')",
]
LISTS_AND_GRIDS = [
    "sum([x, y]), sum(A), np.sum([x, y], 0), np.maximum.reduce([x, -x]), np.sqrt([1, n])",
    "rows = [0, 1] if x[0] > 0 else [1, 2]; S[rows], S[[0] + [1]], (1, 2) == [1, 2]",
    "for rows in ([0, 1], [1, 2]): S[rows] += 1",
    "np.mean([n, 1.0]), np.array([x[:2], [1, 2]]), np.hstack([n, x]), np.append(y, 1.0)",
    "np.sum([x, gaps], 0)",
    "np.r_[0, y, 1:3], np.r_[0.5, y], np.mgrid[:n, 0:1:3j], np.mgrid[1:4], np.ogrid[:3, 0:1:0.5]",
    "np.meshgrid(x, y[:2], idx), np.meshgrid(x, idx, indexing='ij', sparse=True)",
    "np.indices((2, n)), np.unravel_index(u8, (20, 20))",
    "A[np.ix_(idx, x > 0)], A[np.triu_indices(4, 1, 6)], S[np.tril_indices(4)], x[np.s_[1:]]",
    "S[np.diag_indices(4)] += 1; np.argwhere(A > 0), np.flatnonzero(idx), np.tri(3, 4, 1)",
    "A.take(idx), np.take(A, [1, 0], 1), np.take_along_axis(A, A.argmax(1)[:, None], 1)",
    "v = A.take(1, 0); v += 1; np.unravel_index(A.argmax(), A.shape)",
    "np.unravel_index(idx, (2, 2))",
    "A.reshape(3, 8, order='F'), A.ravel('F'), T.mT, np.moveaxis(T, (0, 1), (2, 0))",
    "np.rot90(A), np.rot90(T, 2), np.rot90(A, -1), np.trace(T, 0, 1, 2), A[:1, :1].item()",
    "np.lib.stride_tricks.sliding_window_view(A, (n, 3)), np.ascontiguousarray(A.T), pow(x, 2)",
    "np.pad(x, 9, 'reflect'), np.pad(single, (5, 2), 'reflect'), np.pad(A, (7, 1), 'symmetric')",
    "np.divide(y, x, out=x, where=y > 0); np.copyto(A, y, where=x > 0); np.clip(y, 0, 1, y)",
    "np.linspace(0, 1, 5, retstep=True), np.logspace(0, 2, 3), np.zeros(n, np.result_type(y, 1.0))",
    "with np.errstate(divide='ignore'): x[:5] = 1 / idx",
]
NUMERICS = [
    "np.diff(x, n), np.diff(A, 2, 0), np.diff(u8, 0), np.diff(y, prepend=0, append=x[:2])",
    "np.cumulative_sum(u8), np.cumulative_prod(A, axis=1, include_initial=True)",
    "np.nansum(gaps), np.nanmean(gaps), np.nanmin(gaps), np.nanmax(gaps[1::2]), np.nanmax(u8)",
    "np.nancumsum(gaps), np.nancumprod(gaps), np.nan_to_num(gaps), np.nan_to_num(y / 0, posinf=2)",
    "np.average(A, 1, u8), np.average(u8, weights=u8), np.average(A, 0, [1, 2, 3, 4])",
    "np.average(x, weights=gaps)",
    "np.cov(A), np.cov(y, u8), np.cov(x), np.cov(A, rowvar=False, ddof=0), np.corrcoef(A)",
    "np.histogram(long), np.histogram(y, 3, (-1, 1), weights=x), np.histogram(x, [-1, 0, 0.5])",
    "np.histogram(single, n), np.histogram(none, 2), np.histogram(u8, 4, (0, 256))",
    "np.histogram(gaps)",
    "np.gradient(u8), np.gradient(A, 0.5, n), np.gradient(T, axis=1), np.gradient(y, u8.cumsum())",
    "np.gradient(single)",
    "np.trapezoid(y), np.trapezoid(A, x), np.trapezoid(T, dx=0.5, axis=0), np.vecdot(A, x)",
    "np.polyval(x, T), np.polyval([1, 0, 2], y), np.polyval(y, 0.5), np.vecdot(z, z)",
    "np.cross(T, x[:3]), np.cross(x[:3], [0, 0, 1]), np.kron(S, A), np.kron(x, u8), np.kron(x, S)",
    "for m in ('full', 'same', 'valid'): x[:3] += np.convolve(y, A[0, :4], m)[:3]",
    "np.convolve(y[:4], x, 'same'), np.correlate(z, z[:4], 'same'), np.correlate(z[:4], z, 'same')",
    "np.correlate(y[:3], x, 'full'), np.correlate(idx, u8), np.convolve(u8, u8)",
    "np.searchsorted(u8.cumsum(), long * 99), np.searchsorted([0, 1, 1, np.nan], gaps, 'right')",
    "np.interp(A, [-1, 0, 1], y[:3]), np.interp(0.5, [0, 1], z[:2]), np.interp(gaps, [0], [2], 5)",
    "np.searchsorted(np.full(1, 0.1, np.float32), 0.1, 'right')",
    "np.array_equal(x, x), np.array_equal(x, gaps), np.array_equal(x, A), np.array_equal(x, [1])",
]
ODD_TYPES = [
    "np.clip(u8, -n, n * 150), np.clip(u8, -1, 300), np.clip(u8[0], -n, None), u8.clip(max=n**9)",
    "np.less(x, y, dtype=bool), np.isnan(gaps, dtype=bool), np.abs(z, dtype=float)",
    "np.einsum('i,j', u8[:4], u8, out=A); np.tile(u8, (9, 1)).prod(0, out=x)",
    "(x > 0) ** 2, +(n > 0), (5, 7)[n > 1], ((idx[0],) == (3,)) + ((idx[1],) == (-1,))",
    "round(2**62 + 55 * n, -n), round(25, -1) * y, round(-35, -1), round(n + 1, 1)",
    "np.isclose(0.1, np.float32(0.1), 0, 0), np.std(y, ddof=idx[2])",
    "np.arange(np.float32(0.1), 0.4, 0.1), np.arange(0, np.float32(0.3), 0.1), np.arange(u8.sum())",
    "np.trapezoid(T, T[:, :, 0].T, axis=1)",
    "np.trapezoid(T[:, :3], S[:2, :3], axis=1), np.trapezoid(S, dx=x[:3, None], axis=0)",
    "np.interp(x, [-1, 0, 1, 2], [-np.inf, -np.inf, 1, 2]), np.interp(gaps, [-3, 3], [1, 1])",
    "np.histogram(y, 3, (x[0] - 5, x[0] + 5)), np.take_along_axis(A, idx, None)",
    "np.polyval(x, [1, 2]), np.gradient(x[:3], [0, 1, 3]), np.cov(x[:2], [1, 2])",
    "np.fill_diagonal(S, [1, 2]); np.bincount([0, 2], [1, 2]), np.trapezoid(x[:2], [0, 3])",
    "np.diag(T)",
    "max(u8.sum(), -n), min(u8.sum(), n * 999)",
    "scale = None; scale or n, scale and scale[0], () or x.shape, x.shape and n",
]
IN_LOOPS = [
    "for _ in range(n):\n    for axis in range(A.ndim): A += np.roll(A, 1, axis)",
    "v = x[:4]; for at, W in enumerate([S, A.T, A]): v = W @ v + at; v, at",
    "for v, by in zip((x, A), (2, 0.5)): v *= by",
    "for i in range(9): x[:i] += y[:i].sum() + x[i - 3 :].sum()",
    "for i in range(4): A[i, i:] -= A[i, i] * x[i:]",
    "for i in range(0, 6, 4): x[i : i + 4] *= y[i : i + 4]",
    "for i in range(1, 4): x[:3] += y[:i]",
    "for i in (1, 3): x[:3] += y[:i]",
    "for _ in range(3): x = x + x[::-1]; x",
    "while len(x) > 1: x = x[1:] - x[:-1]; x",
    "for _ in range(3):\n    x = x[1:]\n    x += 1; x",
    "for _ in range(2): single = single + A; single",
    "v = A[:, 0]; for _ in range(3): v = S @ v; v",
    "b = x.copy(); for _ in range(3):\n    b[1:] = x[:-1] + 1\n    x, b = b, x; x",
    "b = x; for _ in range(3):\n    b[1:] = x[:-1] + 1\n    b = b.copy(); b",
    "v = A[:, 1] if x[0] > 0 else A[:, 2]; v += 1",
    "total = 0; for row in A: total += row; total",
    "total = 0; for row in A: total += row; np.sum(total + 1), total.copy()",
    "v = 0; for row in A:\n    v *= 0.5\n    n += sum(row - abs(v))\n    v = v + row; v.sum(), n",
    "old = v = 0; while n > 0: old, v, n = v, v + x, n - 1; y[:] = old; np.dot(v - old, v)",
    "total = 0.0; for row in T: total = total + row; total",
    "if x[0] > 9:\n    n = 5\n    x[:n] = 0\nelse:\n    x[:n] = 1",
    "k = 1; v = x[k:]; k = 3; v[:] = k; x[k:] = 0",
    "k = 4; while k > 0:\n    x[k:] += y[k:]\n    k -= 2",
]
GENERATORS = [
    "sum(x[i] * y[i] for i in range(6)), sum(v for v in u8), sum((v for v in y), 0.5)",
    "sum(v for row in A for v in row if v > 0 if v < 1), math.prod([k + 1 for k in range(n)])",
    "sum(row * 2 for row in A), sum((row for row in A), x), sum(sum(v for v in r) for r in A)",
    "min(v for v in gaps), max(v for v in gaps[1:]), min(v for v in u8), max(-k for k in (1, 2))",
    "min(v for v in x if v > 9)",
    "any(x[i] > 0 for i in range(99)), all(a < b for a, b in zip(x, y)), all([v < 9 for v in x])",
    "any([x[i] > 0 for i in range(99)])",
    "total = 2; for i in range(6): x[i] = sum(y[i] * total for i in range(i)) + i; i, total",
    "sum(n for n in range(3)) + n, sum(np.sum(A, axis).max() for axis in range(2))",
]
_CLEAR = "def clear(v):\n    v[0] = 0\n    return 2; "
IN_PYTHONS_ORDER = [
    _CLEAR + "x[[0, 1]] += clear(x); y[y != 9] += clear(y)",
    _CLEAR + "A[idx[0]].clip(clear(idx))",
    _CLEAR + "for i, j in zip(range(idx[0]), range(clear(idx))): x[i] = j",
    _CLEAR + "for i, j in enumerate(range(idx[0]), clear(idx)): x[i] = j",
    "for i, j in zip(x, gaps, strict=n > 0): pass",
    "for i, j in zip(range(5, n), range(0), strict=True): pass",
    "k = n; k, tail = 0, slice(k, None); get = x[k].item; k = 1; x[tail], get(), k != None",
    "def times(k): return lambda v: v * k; double = times(n); n = 7; double(1)",
    "def head(v): return lambda: v[0]; get = head(x); for _ in range(2): x = x + 1; get()",
]


BASICS = ELEMENTWISE + VIEWS + WRITES + GATHERS + REDUCTIONS + PRODUCTS + NEW_ARRAYS


@pytest.mark.parametrize(
    "code",
    BASICS + LISTS_AND_GRIDS + NUMERICS + ODD_TYPES + IN_LOOPS + GENERATORS + IN_PYTHONS_ORDER,
)
def test_a_statement(code):
    assert_like_numpy(*given(code))


@pytest.mark.parametrize(
    "code",
    [
        "A[1:, ::-2], A.T, A[:, n], A[1][n:], A[None, ..., 1], A[idx[2] :][-1], A[9:]",
        "T.transpose(1, 0, 2), np.swapaxes(T, 0, 1)[1], np.flip(T, 1), np.diagonal(T, 1)",
        "A.reshape(3, -1).T, A[1:3].ravel(), np.expand_dims(A, 1), A[:1].squeeze()",
        "(*np.split(A, 3, 1), *np.split(A, [1, 3]))",
        "z.real, z[::2].imag, z.reshape(2, 3).imag.T",
        "k = 1; v = x[k:]; k = 3; v, x[k:]",
    ],
)
def test_a_returned_view_is_the_one_that_numpy_gives(code):
    function, *args = given(code)
    results = kk.kernel(function)(*args), interpreted(function, args), function(*args)
    for views in zip(*results, strict=True):
        layouts = [each.__array_interface__ for each in views]
        assert layouts[0] == layouts[1] == layouts[2]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("np.median(x)", "`np.median` is not supported"),
        ("x.argsort()", "`.argsort`"),
        ("np.linalg.norm(A, 2)", "ord=2"),
        ("A.sum(axis=idx[2])", "`axis` must be known"),
        ("np.add(x, 1, where=x > 0)", "`where=`"),
        *(
            (f"v = 0; for row in A:\n    {each}\n    v += row", "still be the number")
            for each in ("np.sum(v + 1)", "w = np.exp(v)\n    np.size(w)", "w = v")
        ),
        ("v = 0; if x[0] > 0: v = idx; x[v]", "still be the number"),
        ("def g(c):\n    if c: return 0\n    return x; np.cumsum(g(n > 0))", "still be the number"),
        ("idx.std(dtype=int)", "float `dtype`"),
        ("np.round(x > 0)", "float16"),
        ("np.add(x, y, dtype=int)", "with dtype=int64"),
        ("np.nan_to_num(z)", "real numbers"),
        ("for k in range(2):\n    x[0] = A.sum(axis=k)[0]\n    break", "`axis` must be known"),
        ("1 if x > 0 else 0", "`.any()`"),
        ("math.sqrt(x)", "np.sqrt"),
        ("v = F.reshape(-1); v[0] = 1", "strides"),
        *(
            (f"new = {each}; new.ravel()[1] = 9", "strides")
            for each in ("A[:, idx]", "np.copy(F)", "F.cumsum(0)", "np.vstack([F, F])")
        ),
        ("np.array(x, copy=x[0] > 0)", "`copy` must be known"),
        ("np.round(x, digits=1)", "cannot call `round`"),
        ("x.reshape()", "cannot call `reshape`"),
        ("rows = [1]; same = rows; same += [2]", "cannot be changed"),
        ("rows = [0, 1] if x[0] > 0 else (1, 2); S[rows]", "a list of 2 and a tuple of 2"),
        ("for k in range(2):\n    if k == 0: g = lambda v=k: v\n    g()", "Define it once"),
        ("def f(k): return lambda: k; g = f(1) if x[0] > 0 else f(2)", "by turns"),
        ("v = A[:, 0]; for _ in range(2):\n    v += 1\n    v = S @ v", "two names"),
    ],
)
def test_a_refusal(code, words):
    function, *args = given(code)
    with pytest.raises(CompileError) as caught:
        interpreted(function, args)
    assert words in caught.value.reason
    assert caught.value.line >= 2


@pytest.mark.parametrize("starts", [[0], [0.0, 2.0]])
def test_a_total_that_comes_in_as_zero_and_becomes_an_array(starts):
    function = function_of("for i in range(len(A)): total += A[i]; total", ["total", "A"])
    kernel = kk.kernel(function)
    for first in starts:  # a second call reuses the code
        assert_close(kernel(first, DATA["A"]), function(first, DATA["A"]))


def test_the_manual_lists_the_table():
    manual = (Path(__file__).parents[3] / "docs/arrays.md").read_text(encoding="utf-8")
    for kind, names in TABLE.items():
        shown = (name for name in names if name[0] != "." or name[1:] not in names)
        assert f"| {kind} | {', '.join(f'`{name}`' for name in shown)} |" in manual
