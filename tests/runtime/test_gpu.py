"""These need a card."""

import warnings

import numpy as np
import pytest

import kernelkit as kk

pytestmark = pytest.mark.gpu


def matmul(A, B, C):
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            for k in range(A.shape[1]):
                C[i, j] += A[i, k] * B[k, j]


def gather(table, index, out):
    for i in range(len(index)):
        out[i] = table[index[i]]


def test_a_matmul_is_checked_and_timed():
    A, B, C = np.random.default_rng(0).standard_normal((3, 50, 50), np.float32)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = kk.kernel(matmul, target="gpu", arch=None).check(A, B.T, C)
    assert (report.ok, report.target, len(report.launches)) == (True, "gpu", 1)
    assert min(report.timing.compile, report.timing.copy, report.timing.kernel) > 0
    assert report.device in str(report)
    assert not [each for each in caught if "Grid size" in str(each.message)]


def test_a_bad_index_leaves_the_card_usable():
    kernel, out = kk.kernel(gather, target="gpu", arch=None), np.zeros(4)
    with pytest.raises(IndexError):
        kernel(np.arange(3.0), np.array([0, 10**9]), out[::2])
    kernel(np.arange(3.0), np.array([1, -1]), out[::2])
    assert out.tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize(("library", "where"), [("cupy", {}), ("torch", {"device": "cuda"})])
def test_another_librarys_arrays_are_used_in_place(library, where):
    xp = pytest.importorskip(library)
    table, index = xp.arange(3.0, **where), xp.asarray([1, -1], **where)
    out, kernel = xp.zeros(4, **where), kk.kernel(gather, target="gpu", arch=None)
    kernel(table, index, out[:2])
    kernel(table, index, out[1::2])
    assert out.tolist() == [1, 1, 0, 2]
