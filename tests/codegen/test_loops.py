"""Loops that stay on the host, and the values and jumps that cross into them and out."""

import numpy as np
import pytest

from tests.codegen.running import assert_like_python, emulated, module_of, sequential


def body_of(module):
    return module.source.split("\n\n\n", 1)[1].partition("\n\n\ndef assume(")[0]


def find(a, limit):
    total = 0.0
    for i in range(len(a)):
        if a[i] < 0:
            return i, total
        if a[i] > limit:
            total += limit
        elif a[i] > 0:
            total += 0.5 * a[i]
    return -1, total


def test_the_text_of_a_loop_that_returns():
    assert body_of(sequential(find, np.ones(3, np.float32), np.float32(2))) == (
        """@njit(boundscheck=True, error_model="numpy")
def find_loop(a, limit, total):
    i = 0
    for i in range(a.shape[0]):
        if a[i] < float32(0.0):
            return 1, i, total
        if a[i] > limit:
            total += limit
        elif a[i] > float32(0.0):
            total += float32(0.5) * a[i]
    return 0, i, total


def find(a, limit):
    assume_arrays(np.float32, 1, a=a)
    limit = assume_number(np.float32, "limit", limit)

    total = np.float32(0.0)
    outcome, i, total = find_loop(a, limit, total)
    total = np.float32(total)
    if outcome == 1:
        return i, total
    return -1, total"""
    )


def test_a_return_from_a_loop_has_pythons_values_and_types():
    limit = np.float32(2)
    host = emulated(sequential(find, np.ones(3, np.float32), limit))
    for values in ([1, 5, -1, 9], [1, 5, 2]):
        assert_like_python(host, find, np.array(values, np.float32), limit)


def test_neighbouring_loops_share_one_function():
    def digest(data):
        h = np.uint64(14695981039346656037)
        for byte in data:
            h = (h ^ byte) * np.uint64(1099511628211)
        small, is_odd = np.uint8(0), False
        while h > 0:
            small += np.uint8(h % 100)
            is_odd = not is_odd
            h //= 100
        return h, small, is_odd

    data = np.arange(200, 250, dtype=np.uint8)
    module = sequential(digest, data)
    assert module.host_loops == ("digest_loop",)
    assert module.cuda is None
    assert_like_python(emulated(module), digest, data)


def test_a_signed_hash_wraps_even_where_its_operands_are_positive():
    def scramble(keys):
        for i in range(len(keys)):
            keys[i] = ((keys[i] & 0xFFFF) * 6364136223846793005 >> 33) % 1000

    keys = np.arange(50)
    assert_like_python(emulated(sequential(scramble, keys)), scramble, keys)
    assert_like_python(emulated(module_of(scramble, keys)), scramble, keys)


def test_arrays_are_made_swapped_and_returned():
    def rotate(u, steps):
        v = u.copy()
        for _ in range(steps):
            row = u[0].copy()
            v = np.full(u.shape, 2.5, u.dtype, order="F")
            v[1, 1] = row[1] + u[1, 1]
            u, v = v, u
        return u, v[1]

    u = np.arange(6, dtype=np.float32).reshape(2, 3)
    host = emulated(sequential(rotate, u, 3))
    assert_like_python(host, rotate, u, 3)
    assert host(u, 0)[0] is u


def test_a_loop_between_launches_sees_their_results():
    def relax(a, steps):
        for _ in range(steps):
            for i in range(len(a)):
                a[i] = a[i] * 0.5
            k = 0
            while k < len(a) - 1 and a[k] < 1:
                k += 1
            if a[k] < 1:
                break
            for j in range(1, len(a)):
                a[j] += a[j - 1] / 64
                if a[j] > 1e6:
                    return -1
        return 0

    a = np.arange(9.0)
    module = module_of(relax, a, 9)
    assert module.kernels
    assert module.host_loops
    host = emulated(module)
    assert_like_python(host, relax, a, 9)
    assert_like_python(host, relax, a * 1e6, 9)


def test_errors_leave_a_loop_as_they_do_in_python():
    def follow(links, at):
        while at != 0:
            assert links[at] != at, "a {ring}"
            at = links[at]

    host = emulated(sequential(follow, np.zeros(1, np.int64), 1))
    with pytest.raises(IndexError):
        host(np.array([0, 5]), 1)
    with pytest.raises(AssertionError, match=r"a \{ring\}"):
        host(np.array([0, 1]), 1)


def test_arguments_of_sequential_code_may_overlap():
    def shift(source, target):
        for i in range(len(target)):
            target[i] = source[i] + 1

    a = np.zeros(5)
    emulated(sequential(shift, a[:-1], a[1:]))(a[:-1], a[1:])
    assert a.tolist() == [0, 1, 2, 3, 4]
