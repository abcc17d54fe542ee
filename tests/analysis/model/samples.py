"""Kernels whose addresses and guards depend on indices and sizes alone, and a few that do not."""

import numpy as np

import kernelkit as kk


def arrays(*shapes, dtype=np.float32, order="C"):
    """Zeros, for which the system gives no pages until they are touched."""
    return [np.zeros(shape, dtype, order) for shape in shapes]


def lowered(function, *args, **options):
    return kk.kernel(function, **{"target": "emulator", "arch": "sm_90"} | options).lower(*args)


def costs(function, *args, **options):
    return {step.name: step.cost for step in lowered(function, *args, **options).steps}


def matmul(A, B, C):
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            total = 0.0
            for k in range(A.shape[1]):
                total += A[i, k] * B[k, j]
            C[i, j] = total


def operands(m, n, k):
    return arrays((m, k), (k, n), (m, n))


def transpose(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


def smooth(u, v, sweeps):
    for _ in range(sweeps):
        for i in range(1, u.shape[0] - 1):
            for j in range(1, u.shape[1] - 1):
                v[i, j] = (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]) / 4
        u, v = v, u


def lower_times_vector(L, x, y):
    for i in range(len(x)):
        total = 0.0
        for j in range(i + 1):
            total += L[i, j] * x[j]
        y[i] = total


def eliminate(a):
    n = len(a)
    for k in range(n):
        for i in range(k + 1, n):
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


def doubling_scan(a, b):
    gap = 1
    while gap < len(a):
        for i in range(len(a)):
            b[i] = a[i] + a[i - gap] if i >= gap else a[i]
        a, b, gap = b, a, 2 * gap


def ring(a, out):
    for i in range(len(a)):
        if i % 3 == 1:
            continue
        out[i] = a[i - 1] - a[(i + 5) % len(a)] + a[i // 2]


def dot(x, y):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def product(x):
    total = 1.0
    for i in range(len(x)):
        total *= x[i]
    return total


def look_up(table, keys, out):
    for i in range(len(keys)):
        out[i] = table[keys[i]]


def clip(x, out):
    for i in range(len(x)):
        if x[i] > 0:
            out[i] = 2 * x[i]


def halve_until_small(x, out):
    for i in range(len(x)):
        value = x[i]
        while value > 1:
            value /= 2
        out[i] = value
