"""Programs that have reuse, each with a maker of arguments from three sizes."""

import math

import numpy as np

from kernelkit.options import Options
from kernelkit.passes.pipeline import PIPELINE
from tests.support import steps_of

PROGRAMS = {}


def tiling_steps(function, *args, last="stage-shared", **options):
    """The passes after `last` are skipped, to save time, bar one that shapes the tiles."""
    later = list(PIPELINE)[list(PIPELINE).index(last) + 1 :]
    skip = Options().updated(skip=options.pop("skip", ())).skip | set(later) - {"register-tile"}
    return steps_of(function, *args, skip=skip, **options)


def taking(make):
    """`make` gets a source of random arrays, and the sizes n, m and p."""

    def register(function):
        PROGRAMS[function] = make
        return function

    return register


def arguments(function, n, m, p, dtype=np.float32):
    random = np.random.default_rng([n, m, p])

    def array(*shape, dtype=dtype, order="C"):
        # Small whole numbers add up exactly, in any order and any precision.
        return np.asarray(random.integers(1, 9, shape), dtype, order)

    return PROGRAMS[function](array, n, m, p)


def blank_arguments(function, n, m, p, dtype=np.float32):
    """For a lowering that is never run."""

    def array(*shape, dtype=dtype, order="C"):
        return np.zeros(shape, dtype, order)

    return PROGRAMS[function](array, n, m, p)


def product(a, n, m, p):
    return a(n, p), a(p, m), a(n, m)


@taking(product)
def matmul(A, B, C):
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            total = 0.0
            for k in range(A.shape[1]):
                total += A[i, k] * B[k, j]
            C[i, j] = total


@taking(product)
def k_in_the_middle(A, B, C):
    for i in range(A.shape[0]):
        for k in range(A.shape[1]):
            for j in range(B.shape[1]):
                C[i, j] += A[i, k] * B[k, j]


@taking(product)
def k_outermost(A, B, C):
    for k in range(A.shape[1]):
        for j in range(B.shape[1]):
            for i in range(A.shape[0]):
                C[i, j] += A[i, k] * B[k, j]


@taking(lambda a, n, m, p: (a(p, n), a(m, p), a(n, m)))
def transposed_operands(A, B, C):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            C[i, j] = 0
            for k in range(A.shape[0]):
                C[i, j] += A[k, i] * B[j, k]


@taking(lambda a, n, m, p: (a(n, p, order="F"), a(p, m), a(n, m, order="F")))
def fortran_ordered(A, B, C):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            for k in range(A.shape[1]):
                C[i, j] += A[i, k] * B[k, j]


@taking(lambda a, n, m, p: (a(2, n, p), a(2, p, m), a(2, n, m)))
def batched(A, B, C):
    for b in range(C.shape[0]):
        for i in range(C.shape[1]):
            for j in range(C.shape[2]):
                for k in range(A.shape[2]):
                    C[b, i, j] += A[b, i, k] * B[b, k, j]


@taking(lambda a, n, m, p: (*product(a, n, m, p), a(m), 0.5, -2.0))
def dense_layer(A, B, C, bias, alpha, beta):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            total = bias[j]
            for k in range(A.shape[1]):
                total += A[i, k] * B[k, j]
            C[i, j] = max(alpha * total + beta * C[i, j], 0.0)


@taking(lambda a, n, m, p: (a(n, n, dtype=np.int32), np.full((n, n), 99, np.int32)))
def min_plus(D, out):
    n = len(D)
    for i in range(n):
        for j in range(n):
            for k in range(n):
                out[i, j] = min(out[i, j], D[i, k] + D[k, j])


@taking(lambda a, n, m, p: (*product(a, n, m, p), a(n, m, dtype=np.int64)))
def best_stopover(A, B, cost, via):
    for i in range(cost.shape[0]):
        for j in range(cost.shape[1]):
            best, where = math.inf, -1
            for k in range(A.shape[1]):
                length = A[i, k] + B[k, j]
                if length < best:
                    best, where = length, k
            cost[i, j] = best
            via[i, j] = where


@taking(lambda a, n, m, p: (a(n, p), a(m, p), a(n, m)))
def distances(X, Y, out):
    for i in range(len(X)):
        for j in range(len(Y)):
            total = 0.0
            for d in range(X.shape[1]):
                gap = X[i, d] - Y[j, d]
                total += gap * gap
            out[i, j] = math.sqrt(total)


@taking(lambda a, n, m, p: (a(n, p), a(m, p), a(n, m)))
def cosines(X, Y, out):
    for i in range(len(X)):
        for j in range(len(Y)):
            dot = xx = yy = 1.0
            for d in range(X.shape[1]):
                x = X[i, d]
                xx += x * x
                y = Y[j, d]
                dot += x * y
                yy += y * y
            out[i, j] = dot / math.sqrt(xx * yy)


@taking(product)
def skipping_some(A, B, C):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            for k in range(A.shape[1]):
                if A[i, k] < 3:
                    continue
                C[i, j] += A[i, k] / B[k, j]


@taking(
    lambda a, n, m, p: (a(n, p, dtype=np.int64), a(p, m, dtype=np.int64), a(n, m, dtype=np.int64))
)
def with_a_while(A, B, C):
    for i in range(C.shape[0]):
        for j in range(C.shape[1]):
            steps = 0
            for k in range(A.shape[1]):
                x = A[i, k] * B[k, j]
                while x != 1:  # this would never end on a filler of 0
                    x //= 2
                    steps += 1
            C[i, j] = steps


@taking(product)
def starts_and_steps(A, B, C):
    for i in range(1, C.shape[0], 2):
        for j in range(C.shape[1] - 1, 0, -1):
            for k in range(A.shape[1] - 1, 1, -2):
                C[i, j] += A[i, k] * B[k, j]


@taking(lambda a, n, m, p: (a(12, 20), a(20, 16), a(12, 16)))
def constant_sizes(A, B, C):
    for i in range(12):
        for j in range(16):
            for k in range(20):
                C[i, j] += A[i, k] * B[k, j]


@taking(lambda a, n, m, p: (a(n, p), a(p, m), a(m, p), a(n, p)))
def two_products(A, B, C, out):
    between = np.empty((A.shape[0], B.shape[1]), A.dtype)
    for i in range(between.shape[0]):
        for j in range(between.shape[1]):
            between[i, j] = 0
            for k in range(A.shape[1]):
                between[i, j] += A[i, k] * B[k, j]
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            for k in range(between.shape[1]):
                out[i, j] += between[i, k] * C[k, j]


@taking(lambda a, n, m, p: (a(n * m, p), a(p), a(n * m)))
def matvec(A, x, y):
    for i in range(len(y)):
        running = 0.0
        for k in range(len(x)):
            running = running / 2 + A[i, k] * x[k]
        y[i] = running


@taking(lambda a, n, m, p: (a(n * m + p), a(p), a(n * m)))
def fir_filter(signal, taps, out):
    for i in range(len(out)):
        for k in range(len(taps)):
            out[i] += taps[k] * signal[i + len(taps) - k]


@taking(lambda a, n, m, p: (a(n + 4, m + 4), a(5, 5), a(n, m)))
def convolve(image, weights, out):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            total = 0.0
            for dy in range(5):
                for dx in range(5):
                    total += weights[dy, dx] * image[y + dy, x + dx]
            out[y, x] = total


@taking(lambda a, n, m, p: (a(n, m), a(3, 3), a(n, m)))
def zero_padded(image, weights, out):
    height, width = image.shape
    r = len(weights) // 2
    for y in range(height):
        for x in range(width):
            out[y, x] = 0
            for dy in range(-r, r + 1):
                for dx in range(-r, r + 1):
                    row, column = y + dy, x + dx
                    if 0 <= row < height and 0 <= column < width:
                        out[y, x] += weights[dy + r, dx + r] * image[row, column]


@taking(lambda a, n, m, p: (a(p, 2 * n + 1, 2 * m + 1), a(p, 3, 3), a(n, m)))
def strided_channels(image, weights, out):
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            for c in range(len(weights)):
                for dy in range(3):
                    for dx in range(3):
                        out[y, x] += weights[c, dy, dx] * image[c, 2 * y + dy, 2 * x + dx]


@taking(lambda a, n, m, p: (a(n + 2, m + 2), a(n + 2, m + 2)))
def largest_neighbour(a, out):
    for i in range(1, a.shape[0] - 1):
        for j in range(1, a.shape[1] - 1):
            most = a[i, j]
            for y in range(i - 1, i + 2):
                for x in range(j - 1, j + 2):
                    most = max(most, a[y, x])
            out[i, j] = most


@taking(lambda a, n, m, p: (a(n + 2, m + 2), a(n + 2, m + 2)))
def heat(u, new):
    for _ in range(2):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                new[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4 * u[i, j]
        u, new = new, u


@taking(lambda a, n, m, p: (a(n * m + 2), a(n * m + 2)))
def wrapping_round(u, out):
    for i in range(len(u)):
        out[i] = u[i - 2] - 2 * u[i - 1] + u[i]


@taking(lambda a, n, m, p: (a(n + m, 3), a(n + m), a(n + m, 3)))
def n_body(position, mass, force):
    for i in range(len(position)):
        for j in range(len(position)):
            if j != i:
                dx = position[j, 0] - position[i, 0]
                dy = position[j, 1] - position[i, 1]
                dz = position[j, 2] - position[i, 2]
                pull = mass[j] / (dx * dx + dy * dy + dz * dz + 1)
                force[i, 0] += pull * abs(dx)
                force[i, 1] += pull * abs(dy)
                force[i, 2] += pull * abs(dz)


@taking(lambda a, n, m, p: (a(n * m, 3), a(p, 3), a(n * m, dtype=np.int64)))
def nearest_centre(points, centres, label):
    for i in range(len(points)):
        best = math.inf
        for c in range(len(centres)):
            gaps = np.zeros(2)
            for d in range(points.shape[1]):
                gaps[d % 2] += abs(points[i, d] - centres[c, d])
            if gaps[0] * gaps[1] < best:
                best = gaps[0] * gaps[1]
                label[i] = c


@taking(lambda a, n, m, p: (a(n, m), a(m, n)))
def transpose(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


@taking(lambda a, n, m, p: (a(n, m), a(n, m), a(m, n)))
def transposed_sum(a, b, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j] + b[i, j]


@taking(lambda a, n, m, p: (a(n, m), a(n, m)))
def clamped_blur(image, out):
    height, width = image.shape
    for y in range(height):
        for x in range(width):
            total = 0.0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += image[min(max(y + dy, 0), height - 1), min(max(x + dx, 0), width - 1)]
            out[y, x] = total / 9


@taking(lambda a, n, m, p: (a(n, m), a(n, m)))
def periodic(u, out):
    n, m = u.shape
    for i in range(n):
        for j in range(m):
            around = u[(i - 1) % n, j] + u[(i + 1) % n, j] + u[i, (j - 1) % m] + u[i, (j + 1) % m]
            out[i, j] = around - 4 * u[i, j]


@taking(lambda a, n, m, p: (a(n * p), a(p * m), a(n * m), n, m, p))
def flat_matmul(A, B, C, n, m, p):
    for i in range(n):
        for j in range(m):
            for k in range(p):
                C[i * m + j] += A[i * p + k] * B[k * m + j]


@taking(lambda a, n, m, p: (a(4, n + 2, m + 2), a(4, n + 2, m + 2)))
def seven_points(u, out):
    for z in range(1, u.shape[0] - 1):
        for y in range(1, u.shape[1] - 1):
            for x in range(1, u.shape[2] - 1):
                level = u[z, y - 1, x] + u[z, y + 1, x] + u[z, y, x - 1] + u[z, y, x + 1]
                out[z, y, x] = level + u[z - 1, y, x] + u[z + 1, y, x] - 6 * u[z, y, x]
