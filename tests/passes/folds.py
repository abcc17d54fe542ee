"""Programs that reduce, of every shape that lower-reductions tells apart."""

import math

import numpy as np
from numba import prange

from kernelkit.arch import Arch
from tests.support import define

WORDS = [np.int32, np.int64, np.uint32, np.uint64, np.float32, np.float64]
NARROW = [np.int8, np.uint8, np.int16, np.uint16, np.bool_, np.complex64, np.complex128]
STRATEGIES = ["atomic", "tree", "shuffle"]
WIDE_WARPS = Arch("wide", (9, 0), warp_size=64)

# Each update, the row of the data that it reads, and the kinds of dtype that have it.
UPDATES = [
    ("{0} += {1}", 0, "iufcb"),
    ("{0} -= {1}", 0, "iufc"),
    ("{0} *= {1}", 1, "iufcb"),
    ("{0} = min({0}, {1})", 0, "iufb"),
    ("{0} = max({0}, {1})", 0, "iufb"),
    ("{0} = np.minimum({0}, {1})", 0, "iufb"),
    ("{0} = np.maximum({0}, {1})", 0, "iufb"),
    ("{0} &= {1}", 2, "iub"),
    ("{0} |= {1}", 1, "iub"),
    ("{0} ^= {1}", 0, "iub"),
]


def every_operator(dtypes):
    """One loop with an accumulator for each operator and dtype."""
    starts, updates, results = [], [], []
    for k, dtype in enumerate(map(np.dtype, dtypes)):
        for u, (update, row, kinds) in enumerate(UPDATES):
            if dtype.kind not in kinds:
                continue
            name = f"r{k}_{u}"
            updates.append(update.format(name, f"a{k}[{row}, i]"))
            starts.append(f"{name} = out{k}[0, {u}]")
            results.append(f"out{k}[0, {u}] = {name}")
    lines = [*starts, "for i in range(n):", *(f"    {line}" for line in updates), *results]
    parameters = ", ".join(f"a{k}, out{k}" for k in range(len(dtypes)))
    return define("\n    ".join([f"def fold(n, {parameters}):", *lines]))


def operands(dtypes, n, seed=0):
    """Data on which a wrong identity shows, and whose float sums and products are exact."""
    rng, args = np.random.default_rng(seed), [n]
    for dtype in map(np.dtype, dtypes):
        sign = rng.choice([-1, 1]) if dtype.kind in "ifc" else 1
        terms = sign * rng.integers(dtype.kind != "b", 2 if dtype.kind == "b" else 100, n + 1)
        factors = np.where(rng.random(n + 1) < 8 / (n + 8), sign * 3, 1)
        masks = ~(1 << rng.integers(0, 4, n + 1))
        a = np.array([terms, factors, masks]).astype(dtype)
        if dtype.kind in "iu":  # beyond where the signed and the narrower types agree with it
            a[0] += dtype.type(np.iinfo(dtype).max // 2) * (sign > 0)
        if dtype.kind == "c":
            a[:2] *= 1j
        args += [a, np.full((2, len(UPDATES)), sign * 53).astype(dtype)]
    return args


def total(a):
    result = 1.5
    for i in range(len(a)):
        result += a[i]
    return result


def backwards_in_a_branch(a, step):
    count, debt = 0, 100.0
    for i in range(len(a) - 1, 2, -3):
        if a[i] > 0:
            count += 1
        else:
            debt -= a[i]
    for i in range(1, len(a), step):
        debt += a[i]
    return count, debt


def fixed_counts(a):
    low, high = 0.0, 0.0
    for i in range(128):
        if i < 70:
            low += a[i]
    for i in range(2, 200, 2):
        high += a[i]
    return low, high


def with_other_work(a, b):
    error = 0.0
    for i in range(len(a)):
        change = a[i] - b[i]
        b[i] = a[i]
        error = max(error, abs(change))
    return error, change, i


def gathered(a, index):
    result = 0.0
    for i in range(len(index)):
        for k in range(2):
            result += a[index[i] + k]
    return result


def rarely_updated(a, where, out):
    for i in range(len(a)):
        if a[i] > 100:
            out[where[0]] += 1


def extremes_past_nan(a):
    skipped, kept, stuck = -math.inf, a[1], math.nan
    for i in range(len(a)):
        if a[i] > skipped:
            skipped = a[i]
        kept = np.minimum(kept, a[i])
        stuck = max(stuck, a[i])
    return skipped, kept, stuck


def first_and_last(a, b):
    least, first, partner = a[0], -1, 0.0
    most, last = a[0], -1
    for i in range(len(a) - 1, -1, -1):
        if a[i] < least:
            least, first, partner = a[i], i, b[i]
        if a[i] >= most:
            most = a[i]
            last = i
    return least, first, partner, last


def peak(a):
    best, row, column = -1, -1, -1
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            if a[i, j] > best:
                best, row, column = a[i, j], i, j
    return best, row, column


def volume(a):
    result = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            for k in range(a.shape[2]):
                for m in range(a.shape[3]):
                    result += a[i, j, k, m]
    return result


def row_sums(a, sums):
    for i in prange(a.shape[0]):
        for j in prange(a.shape[1]):
            sums[i] += a[i, j]


def column_maxima(a, most):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            most[j] = max(most[j], a[i, j])


def row_products(a, products):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            products[i] *= a[i, j]


def margins(a, rows, columns):
    whole = 0.0
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            rows[i] += a[i, j]
            columns[j] += a[i, j]
            whole += a[i, j]
    return whole


def normalise_rows(a):
    for i in range(a.shape[0]):
        squares = 0.0
        for j in range(a.shape[1]):
            squares += a[i, j] ** 2
        for j in range(a.shape[1]):
            a[i, j] /= math.sqrt(squares)


def centre_repeatedly(a, rounds):
    for i in range(a.shape[0]):
        for _ in range(rounds):
            mean = 0.0
            for j in range(a.shape[1]):
                mean += a[i, j]
            for j in range(a.shape[1]):
                a[i, j] -= 0.5 * mean / a.shape[1]


def shares_of_rows(a, sums, shares):
    for i in range(a.shape[0]):
        sums[i] = 1
        for j in range(a.shape[1]):
            sums[i] += a[i, j]
        for j in range(a.shape[1]):
            shares[i, j] = a[i, j] + sums[i]


def argmin_of_rows(a, where):
    for i in range(a.shape[0]):
        least, at = a[i, 0], 0
        for j in range(a.shape[1]):
            if a[i, j] <= least:
                least, at = a[i, j], j
        where[i] = at


def heaviest_row(a):
    most, where, whole = -1, -1, 0
    for i in range(a.shape[0]):
        weight = 0
        for j in range(a.shape[1]):
            weight += a[i, j]
        whole += weight
        if weight > most:
            most, where = weight, i
    return most, where, whole


def rows_and_whole(a, sums):
    whole = 0.0
    for i in range(a.shape[0]):
        row = 0.0
        for j in range(a.shape[1]):
            row += a[i, j]
            whole += a[i, j]
        sums[i] = row
    return whole


def odd_types_in_rows(a, z, out):
    for i in range(a.shape[0]):
        wrapped, has_seven, turn = np.int8(1), False, 1 + 0j
        for j in range(a.shape[1]):
            wrapped += a[i, j]
            has_seven |= a[i, j] == 7
            turn *= z[i, j]
        out[i] = turn * wrapped + has_seven


def histogram(values, bins):
    for i in range(len(values)):
        bins[values[i]] += 1


def grouped(labels, values, sums, least):
    for i in range(len(labels)):
        sums[labels[i], labels[i] % 2] += values[i]
        least[labels[i]] = np.minimum(least[labels[i]], values[i])


def histograms_of_rows(values, bins, copies):
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            bins[i, values[i, j]] += 1
        for k in range(bins.shape[1]):
            copies[i, k] = bins[i, k]


def relax(u, new):
    change, sweeps = 1.0, 0
    while change > 0.2:
        change = 0.0
        for i in range(1, len(u) - 1):
            new[i] = 0.5 * u[i] + 0.25 * (u[i - 1] + u[i + 1])
            change = max(change, abs(new[i] - u[i]))
        u, new = new, u
        sweeps += 1
    return sweeps


_rng = np.random.default_rng(5)


def floats(*shape):
    return _rng.integers(-64, 64, shape) / 16


def ints(high, *shape, dtype=np.int64):
    return _rng.integers(0, high, shape).astype(dtype)


def _with_nans(a):
    a[[0, 77]] = np.nan
    return a


SAMPLES = {
    "total": (total, floats(100)),
    "empty": (total, floats(0)),
    "steps": (backwards_in_a_branch, floats(150), 2),
    "fixed counts": (fixed_counts, floats(200)),
    "other work": (with_other_work, floats(100), floats(100)),
    "checked indices": (gathered, floats(9), ints(8, 100)),
    "never updated": (rarely_updated, floats(100), np.array([7]), floats(1)),
    "nan": (extremes_past_nan, _with_nans(floats(100))),
    "ties": (first_and_last, ints(9, 300), floats(300)),
    "peak": (peak, ints(30, 9, 21)),
    "peak, column-major": (peak, ints(30, 21, 9).T),
    "four loops": (volume, floats(2, 3, 4, 5)),
    "rows": (row_sums, floats(3, 150), floats(3)),
    "rows, column-major": (row_sums, floats(150, 3).T, floats(3)),
    "narrow rows": (row_sums, ints(99, 3, 150, dtype=np.int8), ints(9, 3, dtype=np.int8)),
    "complex rows": (row_sums, floats(2, 90) * (1 + 2j), floats(2) * 1j),
    "complex products": (row_products, 1j ** ints(4, 2, 90), floats(2) * 1j),
    "columns": (column_maxima, floats(90, 3), floats(3)),
    "margins": (margins, floats(5, 40), floats(5), floats(40)),
    "normalise": (normalise_rows, floats(2, 90)),
    "in a loop": (centre_repeatedly, floats(2, 90), 2),
    "element of a team": (shares_of_rows, floats(2, 90), floats(2), floats(2, 90)),
    "argmin of rows": (argmin_of_rows, ints(9, 2, 90), ints(9, 2)),
    "rows, then the grid": (heaviest_row, np.tile(ints(9, 2, 90), (2, 1))),
    "rows and the whole": (rows_and_whole, floats(2, 90), floats(2)),
    "histogram": (histogram, ints(14, 300) - 7, ints(9, 7, dtype=np.int32)),
    "narrow histogram": (histogram, ints(3, 300), ints(9, 3, dtype=np.uint8)),
    "groups": (grouped, ints(5, 90), floats(90), floats(5, 2), floats(5)),
    "bins of rows": (histograms_of_rows, ints(5, 2, 90), ints(9, 2, 5), ints(9, 2, 5)),
    "narrow bins of rows": (
        histograms_of_rows,
        ints(5, 2, 90),
        ints(9, 2, 5, dtype=np.int16),
        ints(9, 2, 5),
    ),
    "convergence": (relax, np.pad(floats(100), 1), np.zeros(102)),
}
