"""The small case of each fault that random programs have shown."""

import textwrap

import pytest

from tests.fuzz.case import Case
from tests.fuzz.oracle import judge


def assert_right(body, level="interpreter", sizes=(5, 3, 4), options=None, **inputs):
    """Each input is a dtype for a vector of n, or else the text of its value."""
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    values = {k: v if "(" in v else f"data(n, {v!r}, {ord(k[0])})" for k, v in inputs.items()}
    setup = "\n".join(f"{name} = {value}" for name, value in values.items())
    source = f"def f({', '.join(inputs)}, n, m, p):\n{body}"
    verdict = judge(Case(source, setup, (sizes,), options or {}), level)
    assert not verdict.fault, f"{verdict.fault}\n{verdict.details}"
    assert not verdict.refusal
    return verdict


@pytest.mark.parametrize("dtype", ["int32", "uint8", "bool"])
@pytest.mark.parametrize("function", ["fmin", "fmax"])
def test_fmin_and_fmax_of_types_with_no_infinity(function, dtype):
    body = f"""
        s = a[0]
        for i in range(n):
            s = np.{function}(s, a[i])
        return s
    """
    assert "parallelize" in assert_right(body, a=f"data(n, {dtype!r}, 1, 2, 9)").applied


def test_fmax_whose_term_reads_the_accumulator():
    body = """
        s = a[0]
        for i in range(n):
            s = np.fmax(s, s + a[i])
        return s
    """
    assert_right(body, a="data(n, 'float64', 1, 1, 9)")


def test_an_element_whose_index_goes_into_a_register_first():
    body = """
        for i in range(n):
            for k in range(p):
                out[i, at[i] % 3] += x[k]
    """
    assert_right(body, options={"tile": 2}, out="data((n, 3), 'int64', 1)", at="int64", x="int64")


def test_a_row_whose_pieces_need_barriers_and_a_variable_that_one_loop_sets():
    body = """
        for i in range(m):
            x = i
            for k in range(n):
                for j in range(k, n):
                    hits[i, k, j] += 1
                x = a[i, k - 1]
            row[i] = a[i, 3] ^ 5
            for k in range(m):
                a[i, k] = a[i, k] ^ 5
                hits[i, k, 0] += 1
    """
    shapes = {"a": "(m, n)", "hits": "(m, n, n)", "row": "m"}
    inputs = {name: f"data({shape}, 'int64', 1)" for name, shape in shapes.items()}
    assert "flatten-nested" in assert_right(body, "emulator", (9, 5, 0), **inputs).applied


def test_a_team_with_a_temporary_and_no_rows():
    body = """
        for i in range(m):
            spare = np.zeros(14, np.int64)
            for k in range(-2, 10, 2):
                a[i, k] = a[i, k - 1] ^ 5
            for j in range(-2, 6, 2):
                a[i, j] = j ^ 5
            for j in range(n - 1, -1, -1):
                spare[j] = a[i, n - 1 - j]
    """
    verdict = assert_right(body, "emulator", (0, 0, 0), a="data((6, 14), 'int64', 1)")
    assert "flatten-nested" in verdict.applied


def test_whole_arrays_and_a_store_between_swaps_in_a_host_loop():
    body = """
        s, u, v = a[0], np.ones(n, np.int64), np.zeros((n, n), np.int64)
        t = np.zeros(n, np.int64)
        for _ in range(2):
            t[:] = (v - u).sum(1)
            a[0] = s
            a, b = b, a
            s = s + (a * b).sum()
            for i in range(n):
                q = a[i]
                a[i] = q * q - s
        return s
    """
    assert_right(body, a="int64", b="int64")


@pytest.mark.parametrize(
    "lines",
    [
        "x[i] = table[p] * 0.5 if p < 3 else x[i]",
        "if p < 3:\n  t = table[p]\n  x[i] = t",
        "if m > 3:\n  t = 2 ** (m - 4)\n  x[i] = t",
        "if m > 3:\n  for j in range(2 ** (m - 4)):\n   x[i] += j",
        "for k in range(n):\n  if m > 3:\n   x[i] += a[k + 2 ** (m - 4) - 1]",
    ],
)
def test_what_would_raise_is_not_worked_out_ahead_of_its_test(lines):
    inputs = {"x": "float32", "a": "float32", "table": "(2, -1, 3)"}
    options = {"tile": 2, "skip": "find-reductions"}
    verdict = assert_right(f"for i in range(n):\n {lines}", options=options, **inputs)
    assert "map-to-grid" in verdict.applied


def test_the_cost_model_meets_an_edge_beyond_the_end_of_a_loop():
    body = """
        for i in range(n):
            for j in range(p):
                for k in range(m):
                    spare = np.zeros(n + 1, np.uint16)
                    for t in range(n):
                        spare[t] += np.uint16(i)
                    one = a[i, j, order[k]]
                    for t in range(p - 1, 0, -3):
                        other = b[j, k, t]
                        if k % 2:
                            continue
                        c[i, j, k, t] = b[t, k, (j + 1) % p] + spare[-2]
        return one, other
    """
    shapes = {"a": "(n, p, m)", "b": "(p, m, p)", "c": "(n, p, m, p)"}
    inputs = {name: f"data({shape}, 'uint16', 1)" for name, shape in shapes.items()}
    body = "one = other = np.uint16(1)" + textwrap.dedent(body)
    order = "data(m, 'int64', 1, 0, m)"
    assert_right(body, sizes=(1, 2, 17), options={"arch": "basic"}, order=order, **inputs)


def test_a_kernel_that_is_left_with_only_the_length_of_an_array():
    body = """
        for i, x in enumerate(a):
            for j in range(m):
                for k in range(2):
                    b[i, j] += u[j]
        for i in range(n):
            w[i] = a[i]
    """
    inputs = {"a": "int32", "b": "data((n, m), 'int32', 1)", "u": "int32", "w": "int32"}
    assert "tile" in assert_right(body, options={"tile": 2}, **inputs).applied


@pytest.mark.parametrize("turns", [0, 2])
def test_a_register_is_not_stored_back_by_threads_that_would_not_have_stored(turns):
    body = """
        for i in range(n):
            for k in range(p):
                y[max(i - 1, 0) if p == 0 else i] += x[k]
    """
    assert "register-tile" in assert_right(body, sizes=(5, 3, turns), x="int32", y="int32").applied


@pytest.mark.parametrize(("at", "raises"), [("i + 1", True), ("i", False)])
def test_a_later_test_does_not_hide_the_bad_index_of_a_minimum(at, raises):
    body = f"""
        least = np.int64(9)
        for i in range(n):
            if a[{at}] < least and i != 4:
                least = a[{at}]
        return least
    """
    verdict = assert_right(body, a="int64")
    assert verdict.raises == raises
    assert ("find-reductions" in verdict.applied) != raises


def test_a_comparison_with_a_uint64_reads_both_sides():
    body = """
        for i in range(n):
            out[i] = a[i] == u[i + 1]
    """
    assert assert_right(body, a="np.full(n, -1, np.int8)", u="uint64", out="bool").raises


def test_a_negative_integer_against_a_uint64_on_the_host_and_in_a_kernel():
    body = """
        for i in range(n):
            out[i] = (a[i] < u[i]) + 2 * (u[i] == -i)
        return a[0] < u[0], -m == u[1], u[1] > -m
    """
    assert_right(body, "emulator", a="np.full(n, -1, np.int8)", u="uint64", out="int64")


@pytest.mark.parametrize("where", ["..., None", "None", "None, ..., None"])
def test_a_numpy_number_gets_new_axes(where):
    assert_right(f"e = a.sum(-1)[{where}]\nreturn e, a - a[0][{where}]", a="float32")
