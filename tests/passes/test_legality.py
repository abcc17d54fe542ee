"""Programs that tempt a rewrite to forget something, each held to Python after every pass."""

import pytest

from tests.fuzz.test_found import assert_right

MATRIX = "data((n, m), 'float64', 1)"


@pytest.mark.parametrize("update", ["total += i", "total ^= i % 3"])
def test_an_update_between_two_maps_happens_once(update):
    body = f"""
        total = 0
        for i in range(n):
            {update}
            for j in range(4):
                a[i, j] += 1
        return total
    """
    assert "map-to-grid" in assert_right(body, sizes=(5, 4, 0), a=MATRIX).applied


def test_an_argmax_that_rounds_what_it_keeps():
    body = """
        best, at = np.float32(0), -1
        for i in range(n):
            if x[i] > best:
                best, at = np.float32(x[i]), i
        return at
    """
    assert_right(body, x="np.full(n, 0.7)")


@pytest.mark.parametrize(("other", "is_spread"), [("x[i + 1]", False), ("y[i]", True)])
def test_an_argmax_reads_no_element_that_python_would_pass_over(other, is_spread):
    body = f"""
        best = kept = 0.0
        for i in range(n):
            if x[i] > best:
                best, kept = x[i], {other}
        return kept
    """
    verdict = assert_right(body, x="np.array([9.0, 1, 2, 3, 4])", y="float64")
    assert ("map-to-grid" in verdict.applied) == is_spread


@pytest.mark.parametrize(("start", "is_spread"), [("n", False), ("0", True)])
def test_an_argmin_whose_first_element_may_never_be_read(start, is_spread):
    body = f"""
        at = {start}
        for i in range(n):
            if a[i] > 100 and x[i] < x[at]:
                at = i
        return at
    """
    assert ("map-to-grid" in assert_right(body, a="int64", x="float64").applied) == is_spread


def test_a_lazy_term_that_reads_an_array_of_the_iteration():
    body = """
        ok = True
        for i in range(n):
            own = np.ones(3)
            ok = ok and own[i] < x[0]
        return ok
    """
    assert_right(body, x="np.zeros(1)")


def test_an_inner_loop_leaves_the_updates_of_an_outer_reduction_alone():
    body = """
        for i in range(n):
            k, smooth = label[i], 0.0
            for j in range(m):
                smooth = 0.5 * smooth + a[i, j]
                if a[i, j] > 0:
                    out[k, 0] += smooth
                    out[k, 1] += 1
    """
    label, out = "data(n, 'int64', 1, 0, 2)", "np.zeros((2, 2))"
    assert "map-to-grid" in assert_right(body, a=MATRIX, label=label, out=out).applied


def test_a_maximum_is_not_run_again_on_terms_that_an_alias_has_overwritten():
    body = """
        target = x if m > 2 else y
        best = 0.0
        for i in range(n):
            best = max(x[i], best)
            target[i] = 0
        return best
    """
    assert_right(body, x="np.array([9, np.nan, 2, 3, 1])", y="float64")


def test_the_host_keeps_a_variable_that_the_last_iteration_needs():
    body = """
        t, last = 1, 0
        for i in range(n):
            if m > 9:
                t = 2 * n
            last = t + i
            a[i] = 0
        return last
    """
    assert "map-to-grid" in assert_right(body, a="int64").applied


@pytest.mark.parametrize("block", [(2, 2), (4, 4)])
def test_a_tile_keeps_the_value_of_a_variable_that_no_output_sets(block):
    body = """
        scale = 3.0
        for i in range(n):
            for j in range(n):
                if p > 9:
                    scale = x[i]
                total = 0.0
                for k in range(m):
                    total += a[i, k] * a[j, k]
                c[i, j] = total * scale
    """
    inputs = {"a": MATRIX, "c": "np.zeros((n, n))", "x": "float64"}
    options = {"tile": 4, "block": block}
    assert "stage-shared" in assert_right(body, options=options, **inputs).applied


def test_the_last_value_of_a_deep_loop_that_changes_its_own_bound():
    body = """
        last = 0
        for i in range(n):
            x[i] += 1
            for j in range(m):
                count = 3
                for k in range(count):
                    count = 7
                    last = k + count
                a[i, j] = 1
        return last
    """
    assert "flatten-nested" in assert_right(body, a=MATRIX, x="float64").applied


def test_loops_are_not_joined_through_an_alias_that_is_rebound_between_them():
    body = """
        u = a
        v = u if m > 2 else b
        for _ in range(1):
            for i in range(n):
                c[i] = u[n - 1 - i]
            u = np.zeros(n, np.int64)
            for i in range(n):
                v[i] = c[i] + 1
        return u
    """
    assert_right(body, a="int64", b="int64", c="int64")


def test_an_accumulator_whose_alias_is_copied():
    body = """
        other = a if m > 2 else b
        for i in range(n):
            a[0, 0] += 1
            row = other[0].copy()
            x[i] = row[0]
    """
    assert_right(body, a=MATRIX, b=MATRIX, x="float64")


def test_a_patch_keeps_a_variable_that_a_continue_skips():
    body = """
        for i in range(n):
            for j in range(n):
                weight, total = 5.0, 0.0
                for k in range(m):
                    if a[i, k] > 0:
                        if a[j, k] > 0:
                            continue
                        weight = 1.0
                    else:
                        weight = 2.0
                    total += weight * a[i, k] * a[j, k]
                c[i, j] = total + weight
    """
    options = {"tile": 4, "block": (2, 2)}
    verdict = assert_right(body, options=options, a=MATRIX, c="np.zeros((n, n))")
    assert "register-tile" in verdict.applied


@pytest.mark.parametrize(
    "update", ["s = int(s) + x[i]", "s = max(float(int(s)), x[i])", "s += x[i]; s = float(int(s))"]
)
def test_an_accumulator_that_is_cut_at_each_step(update):
    body = f"""
        s = x[0]
        for i in range(n):
            {update}
        return float(s)
    """
    assert_right(body, x="np.array([0.5, 2.75, 1.5, 0.75, 0.25])")


def test_a_copy_of_the_running_value_that_outlives_a_continue():
    body = """
        s, old = 0, -1
        for i in range(n):
            old = s
            s += int(a[i])
            if a[i] > 0:
                continue
            old = 0
        return old
    """
    assert_right(body, a="np.arange(n)")


def test_elements_whose_updates_a_continue_parts():
    body = """
        for i in range(n):
            if a[i] > out[2]:
                out[0] += 1
                if a[i] > 0:
                    continue
                out[1] += 1
    """
    assert_right(body, a="np.arange(n)", out="np.zeros(3, 'int64')")


def test_a_count_that_a_helper_is_lent_beside_a_maximum():
    body = """
        def with_records(count, row):
            best = -99.0
            for j in range(m):
                if row[j] > best:
                    best = row[j]
                    count += 1
            return count

        total = 0
        for i in range(n):
            total = with_records(total, a[i])
        return total
    """
    assert_right(body, a=MATRIX)


def test_the_length_of_an_iterations_own_array_outlives_a_team():
    body = """
        count = 0
        for i in range(n):
            row = np.zeros(m)
            count = len(row)
            for j in range(m):
                row[j] += a[i, j]
            for j in range(m):
                a[i, j] = row[m - 1 - j]
        return count
    """
    assert "flatten-nested" in assert_right(body, sizes=(3, 12, 0), a=MATRIX).applied


def test_an_integer_too_large_for_a_kernel_stays_under_its_test():
    body = """
        for i in range(n):
            if m < 63:
                mask = (1 << m) - 1
                a[i] &= mask
            if limit < 1e9:
                a[i] = int(limit)
    """
    verdict = assert_right(body, "emulator", (5, 70, 0), a="int64", limit="(1e300)")
    assert "map-to-grid" in verdict.applied
