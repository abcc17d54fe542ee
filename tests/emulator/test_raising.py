import numpy as np
import pytest

import kernelkit as kk

PICKY = """
    @cuda.jit
    def picky(a):
        t = cuda.threadIdx.x
        assert a[t] >= 0, "a must not be negative"
        cuda.syncthreads()
        if a[t] > 9:
            raise ValueError("too big")
        a[t] += 1
"""


@pytest.mark.parametrize("checks", [True, False])
def test_a_kernels_own_errors_point_at_their_lines(define, checks):
    picky, a = define(PICKY).picky, np.arange(4)
    assert kk.emulate(picky, 1, 4, a, checks=checks).ok
    assert a.tolist() == [1, 2, 3, 4]
    for value, kind, text, line in [
        (-1, AssertionError, "negative", 5),
        (10, ValueError, "big", 8),
    ]:
        with pytest.raises(kind, match=text) as caught:
            kk.emulate(picky, 1, 4, np.array([0, 0, value, 0]), checks=checks)
        assert caught.value.line == line
