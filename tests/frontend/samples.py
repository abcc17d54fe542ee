"""Python as people write it in numeric loops. Each function comes with arguments to try it on."""

import cmath
import math
from math import sqrt as root

import numba
import numpy as np

SAMPLES = []
GAIN = 1.5
OFFSETS = ((-1, 0), (1, 0), (0, -1), (0, 1))
WEIGHTS = np.array([0.25, 0.5, 0.25])


def sample(*makers):
    """Each maker is an argument, or a function from a random generator to one."""

    def register(function):
        def arguments():
            rng = np.random.default_rng(0)
            return tuple(make(rng) if isinstance(make, Random) else make for make in makers)

        SAMPLES.append((function, arguments))
        return function

    return register


class Random:
    def __init__(self, dtype, *shape, low=-9, high=9):
        self.dtype, self.shape, self.low, self.high = np.dtype(dtype), shape, low, high

    def __call__(self, rng):
        real, imag = (rng.uniform(self.low, self.high, self.shape) for _ in range(2))
        if self.dtype.kind == "b":
            return real > 0
        return (real + 1j * imag if self.dtype.kind == "c" else real).astype(self.dtype)


F32, F64, I64 = Random("f4", 37), Random("f8", 37), Random("i8", 37)
GRID = Random("f8", 6, 9)
BYTES = Random("u1", 37, low=0, high=256)


@sample(F64, F64, -3)
def a_step_known_only_at_run_time(a, out, step):
    for i in range(len(a) - 2, 3, step):
        out[i] = a[i]


@sample(GRID, GRID)
def rows_by_enumerate(a, out):
    for i, row in enumerate(a):
        for j, value in enumerate(row):
            out[i][j] = value * j


@sample(F32, Random("f4", 30), F32)
def zip_stops_at_the_shortest(a, b, out):
    for i, (x, y) in enumerate(zip(a, b, strict=False), start=2):
        out[i] = 0.1 * x - y / 3


@sample(F64)
def reversed_and_while(a):
    count = 0
    for value in reversed(a):
        while value > 1:
            value /= 2
            count += 1
            if count % 7 == 0:
                break
    return count


@sample(GRID, GRID)
def neighbours_from_a_constant_tuple(a, out):
    rows, cols = a.shape
    for i in range(rows):
        for j in range(cols):
            total = 0.0
            for di, dj in OFFSETS:
                if not (0 <= i + di < rows and 0 <= j + dj < cols):
                    continue
                total += a[i + di, j + dj]
            out[i, j] = total


@sample(F64, F64)
def globals_and_a_global_array(a, out):
    for i in range(1, len(a) - 1):
        out[i] = 0
        for k in range(3):
            out[i] += GAIN * WEIGHTS[k] * a[i + k - 1]


@sample(I64, I64)
def tuple_and_chained_assignment(a: np.ndarray, b: np.ndarray) -> int:
    """Docstrings and annotations mean nothing here."""
    x: int
    x = y = 1
    for i in range(len(a)):
        a[i], b[i] = b[i], a[i] + b[i]
    for _ in range(20):
        x, y = y, x + y
    return x


def smooth(t, *, power=2):
    if t <= 0:
        return 0.0
    elif t >= 1:  # noqa: RET505
        return 1.0
    return t**power * (3 - 2 * t)


@numba.njit
def both(x, y):
    return x + y, x - y


@sample(F32, F32)
def helpers_with_keywords_and_tuples(a, out, scale=0.2):
    for i in range(a.size):
        high, low = both(a[i], a[i - 1])
        out[i] = smooth(high * scale, power=3) + smooth(t=low)


def first_negative(row):
    for j in range(len(row)):
        if row[j] < 0:
            return j
    return -1


@sample(GRID)
def a_helper_that_returns_from_a_loop(a):
    found = np.full(len(a), 99, dtype=np.int16)
    for i in range(len(a)):
        found[i] = first_negative(a[i])
    return found


def scaler(factor):
    def a_closure(a):
        for i in range(len(a)):
            a[i] *= factor

    return a_closure


sample(F32)(scaler(0.3))


@sample(F64, F64)
def inner_functions(a, out):
    def shifted(x, by=1):
        return x + by + a[0]

    for i in range(len(a)):
        out[i] = shifted(a[i]) * (lambda x: x * x)(a[i])


@sample(F32)
def new_arrays(a):
    ones, like = np.ones((2, len(a)), np.int8), np.full_like(a, 2.5)
    blank, kept = np.empty(a.shape, dtype=a.dtype), a.copy()
    for i in range(len(a)):
        blank[i] = like[i] * ones[1, i] + kept[i]
        kept[i] = 0
    return blank, kept, np.zeros_like(ones, dtype=bool)


@sample(GRID, Random("f8", 6))
def a_scratch_array_in_each_iteration(a, out):
    for i in range(len(a)):
        sums = np.zeros(3)
        for j in range(a.shape[1]):
            sums[j % 3] += a[i, j]
        out[i] = max(sums[0], sums[1], sums[2])


@sample(F64, 5)
def a_time_loop_with_copies_and_edges(u, steps):
    for step in range(steps):
        old = u.copy()
        for i in range(1, len(u) - 1):
            u[i] = old[i] + 0.1 * (old[i - 1] - 2 * old[i] + old[i + 1])
        u[0] = step
        u[-1] = u[-2]


@sample(F64)
def repeats_until_it_converges(u):
    new, change, sweeps = u.copy(), 1.0, 0
    while change > 0.05:
        for i in range(1, len(u) - 1):
            new[i] = (u[i - 1] + u[i] + u[i + 1]) / 3
        change = 0.0
        for i in range(len(u)):
            change = max(change, abs(new[i] - u[i]))
        u, new = new, u
        sweeps += 1
    return u, sweeps


@sample(BYTES, BYTES, I64)
def narrow_integers_wrap(a, b, out):
    for i in range(len(a)):
        mixed = (a[i] * b[i] - 3) >> 1
        out[i] = mixed + np.int8(a[i]) * 2 + (~b[i] & 7) - int(a[i]) * 100


@sample(Random("u8", 37, low=0, high=1e18))
def hashes_in_uint64(a):
    for i in range(len(a)):
        x = a[i] * np.uint64(0x9E3779B97F4A7C15)
        a[i] = (x ^ (x >> 29)) + 1


@sample(I64, Random("i4", 37), Random("i2", 37))
def floor_division_and_bits(a, b, out):
    for i in range(len(a)):
        q, r = divmod(a[i], -4)
        out[i] = q * r + b[i] % 3 + (b[i] << 2) + abs(b[i]) ** 2 + math.gcd(a[i], 12)


@sample(F64, Random("?", 37), Random("?", 37))
def booleans(a, mask, out):
    for i in range(len(a)):
        out[i] = (mask[i] and a[i] > 0) or not (-2 < a[i] <= 5) or i in (3, 4)
        a[i] = (a[i] or 1.0) * mask[i] + (mask[i] + mask[i - 1])


@sample(Random("c8", 37), Random("c16", 37))
def complex_numbers(z, w):
    for i in range(len(z)):
        z[i] = z[i] * 1j + z[i].conjugate() / 2 + abs(z[i])
        w[i] = cmath.exp(w[i] / 9) * complex(w[i].imag, i) + np.sqrt(w[i]) ** 2


@sample(F64, F64)
def math_functions(a, out):
    for i in range(len(a)):
        x = a[i]
        out[i] = root(abs(x)) + math.atan2(x, 2) + math.log(x * x + 1, 3) + math.floor(x) % 3
        out[i] += round(x) + math.hypot(x, 1) + x % 2.5 + x // 0.7 + math.copysign(math.e, x)


@sample(F32, F32)
def numpy_functions(a, out):
    for i in range(len(a)):
        x = a[i]
        out[i] = np.exp(-np.abs(x)) + np.clip(x, -1, 1) + np.sign(x) + np.maximum(x, 0)
        out[i] += np.where(x > 0, np.sqrt(np.abs(x)), 1) + np.floor(x) + np.float32(i) / 4


@sample(F32)
def an_accumulator_takes_the_arrays_type(a):
    total = 0.0
    for value in a:
        total += value
    return total


@sample(F64, None)
def none_as_a_default(a, out=None):
    if out is None:
        out = np.zeros(len(a))
    for i in range(len(a)):
        out[i] = -a[i]
    return out


@sample(F64, 8.0)
def returns_from_a_loop(a, limit):
    for i in range(len(a)):
        if a[i] > limit:
            return i
    return -1


@sample(GRID, GRID)
def a_triangle_and_its_leftovers(a, out):
    for i in range(len(a)):
        for j in range(i + 1):
            value = a[i, j] * 2
            out[i, j] = value
    return i, j, value


@sample(Random("f8", 7, 7, low=1, high=2))
def eliminates_in_place(a):
    n = len(a)
    for k in range(n):
        a[k, k] += n
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
        for i in range(k + 1, n):
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


@sample(Random("i8", 9, low=0, high=4), F64, F64)
def sparse_rows(counts, values, out):
    starts = np.zeros(len(counts) + 1, np.int64)
    for i in range(len(counts)):
        starts[i + 1] = starts[i] + counts[i]
    for i in range(len(counts)):
        for at in range(starts[i], starts[i + 1]):
            out[i] += values[at]


@sample(F32, 0.0)
def a_division_that_is_never_reached(a, dt):
    for i in range(len(a)):
        if a[i] > 100:
            a[i] *= 1 / dt + math.log(dt) + int(1 / dt)


@sample(F64)
def a_minus_sign_makes_a_power_a_float(out):
    for i in range(len(out)):
        out[i] = 2**-i


@sample(F64, 5)
def indices_that_are_kept_changed_or_given(a, given):
    i = 7
    for _ in range(2):
        a[0] += i
        for i in range(1, len(a)):
            a[i] += i
    for given in range(len(a)):
        a[given] += 1
    for k in range(len(a)):
        k += 1
        a[k - 1] += k
    return i, given, k
