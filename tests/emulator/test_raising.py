import numpy as np
import pytest

import kernelkit as kk

PICKY = """
    @cuda.jit
    def picky(a):
        t = cuda.threadIdx.x
        assert a[t] >= 0, "a must not be negative"
        cuda.syncthreads()
        if a[t] == 10:
            raise ValueError("too big")
        if a[t] == 11:
            a[t] = a.shape[t]
        if a[t] == 12:
            a[t] = max(a[t:t])
        for _ in range(0, 1, 13 - a[t]):
            a[t] += 1
"""


@pytest.mark.parametrize("checks", [True, False])
def test_what_a_kernel_raises_points_at_its_line_or_else_at_the_launch(define, checks):
    picky, a = define(PICKY).picky, np.arange(4)
    assert kk.emulate(picky, 1, 4, a, checks=checks).ok
    assert a.tolist() == [1, 2, 3, 4]
    for value, kind, text, code in [
        (-1, AssertionError, "negative", "assert"),
        (10, ValueError, "big", "raise"),
        (11, IndexError, "picky failed: tuple index", "kk.emulate"),
        (12, ValueError, "picky failed: an array has too few", "kk.emulate"),
        (13, ValueError, "picky failed: .*must not be zero", "kk.emulate"),
    ]:
        with pytest.raises(kind, match=text) as caught:
            kk.emulate(picky, 1, 4, np.array([0, 0, value, 0]), checks=checks)
        assert caught.value.span.code.startswith(code)
