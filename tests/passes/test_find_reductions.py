import textwrap
from random import Random

import numpy as np
import pytest

from kernelkit.errors import CompileError, Refusal
from kernelkit.options import Options
from kernelkit.passes.find_reductions import find_reductions
from tests.passes.reducing import after_both, arguments, checked, function_with, maps_of
from tests.support import assert_same_result, program_of


def loop(update, start="0.0", over="range(len(x))"):
    body = textwrap.indent(update, " ")
    return f"s = {start}\nw = v = -1\nfor i in {over}:\n{body}\nreturn s, w, v"


def test_updates_get_one_spelling_and_the_loop_stays_in_order():
    function = function_with(
        """
        total, best = 0.0, x[0]
        for i in range(len(x)):
            t = x[i] + total
            total = t - m[i, 0]
            if best < x[i]:
                best = x[i]
        return total, best
        """
    )
    rewrite = find_reductions(program_of(function, *arguments()), Options())
    assert str(rewrite.program).splitlines()[2:-1] == [
        "for i in range(x.shape[0], sum=total, max=best):",
        "    total += x[i]",
        "    total -= m[i, 0]",
        "    best = max(best, x[i])",
    ]
    assert rewrite.reason.splitlines()[0] == "total is a sum and best is a maximum"
    assert "rounds floats differently" in rewrite.reason
    assert_same_result(rewrite.program, function, *arguments())


@pytest.mark.parametrize(
    "update",
    [
        "x[i] += 1",
        "m[i, 0] *= 2",
        "x[len(x) - 1 - i] += 1",
        "out[0] = x[i]",
        "if i == 2:\n out[0] = 1",
        "if i == 2:\n out[0] += 1",
    ],
)
def test_a_loop_whose_iterations_fold_into_nothing_common_has_no_reduction(update):
    program = program_of(function_with(loop(update)), *arguments())
    with pytest.raises(Refusal, match="no loop folds many values into few"):
        find_reductions(program, Options())


SPELLINGS = [
    ("s += x[i]", "1.5", "sum=s"),
    ("s = x[i] + s", "1.5", "sum=s"),
    ("s -= x[i]", "1.5", "sum=s"),
    ("s = x[i] + s - k[i] + 2", "1.5", "sum=s"),
    ("t = s\nt += x[i]\nt = t + 1\ns = t", "1.5", "sum=s"),
    ("s = plus(x[i], plus(s, 1))", "1.5", "sum=s"),
    ("s = plus_row(s, m, i)", "1.5", "sum=s"),
    ("s = s + x[i] if k[i] > 0 else s", "1.5", "sum=s"),
    ("if k[i] > 0:\n t = s + 1\nelse:\n t = s - x[i]\ns = t", "1.5", "sum=s"),
    ("if k[i] == 0:\n continue\ns += 1", "3", "sum=s"),
    ("s += x[i] > 0", "3", "sum=s"),
    ("s, w = s + x[i], w + k[i]", "1.5", "sum=s, sum=w"),
    ("s, w = (s + x[i], w + 1) if k[i] > 0 else (s, w)", "1.5", "sum=s, sum=w"),
    ("s = (k[i] | 1) * s", "3", "product=s"),
    ("s = min(s, x[i], m[i, 0])", "9.0", "min=s"),
    ("s = max(k[i], s)", "-9", "max=s"),
    ("s = np.minimum(x[i], s)", "9.0", "minimum=s"),
    ("s = np.maximum(s, k[i])", "-9", "max=s"),
    ("s = np.fmax(s, x[i])", "math.nan", "max=extreme, any=seen"),
    ("s = np.fmin(s, x[i])", "9.0", "min=extreme, any=seen"),
    ("s = x[i] if x[i] > s else s", "-9.0", "max=s"),
    ("s = s if s < k[i] else k[i]", "9", "min=s"),
    ("if s >= x[i]:\n s = x[i]", "9.0", "min=s"),
    ("if k[i] > 0 and abs(x[i]) > s:\n s = abs(x[i])", "0.0", "max=s"),
    ("if x[i] > s and k[i] > 0:\n s = x[i]", "-9.0", "max=s"),
    ("if x[i] > s:\n if k[i] > 0:\n  s = x[i]", "-9.0", "max=s"),
    ("if k[i] <= s:\n continue\ns = k[i]", "-9", "max=s"),
    ("better = x[i] < s\nif better:\n s = x[i]", "9.0", "min=s"),
    ("s = larger(s, x[i])", "-9.0", "max=s"),
    ("s = raised(s, x[i])", "-9.0", "max=s"),
    ("if distance(x, i) > s:\n s = distance(x, i)", "0.0", "max=s"),
    ("s = max(x[i], s)", "-9.0", "maximum=s"),
    ("s = s if s < x[i] else x[i]", "9.0", "minimum=s"),
    ("s = larger(x[i], s)", "-9.0", "maximum=s"),
    ("s = s or x[i] > 1", "False", "any=s"),
    ("s = x[i] > -1 and s", "True", "all=s"),
    ("s = s and (i == 0 or x[i - 1] <= x[i] + 9)", "True", "all=s"),
    ("s &= k[i] < 9", "True", "all=s"),
    ("if x[i] > 1:\n s = True", "False", "any=s"),
    ("if x[i] > 1:\n s = False", "True", "all=s"),
    ("if x[i] > 1:\n s = 7", "0", "any=seen"),
    ("s = s != (k[i] > 0)", "False", "bit_xor=s"),
    ("s |= 1 << (k[i] + 3)", "256", "bit_or=s"),
    ("s = k[i] ^ s", "5", "bit_xor=s"),
    ("if x[i] < s:\n s = x[i]\n w = i", "9.0", "argmin=(s, w)"),
    ("if x[i] <= s:\n w = i\n s = x[i]", "9.0", "argmin=(s, w)"),
    ("if s < k[i]:\n s, w, v = k[i], i, 2 * i", "-9", "argmax=(s, w, v)"),
    ("d = distance(x, i)\nif d >= s:\n s = d\n w = i", "0.0", "argmax=(s, w)"),
    ("if k[i] < s:\n continue\ns = k[i]\nw = i", "0", "argmax=(s, w)"),
    ("for j in range(5):\n if m[i, j] < s:\n  s, w, v = m[i, j], i, j", "9.0", "argmin=(s, w, v)"),
    ("s, w = (x[i], i) if x[i] < s else (s, w)", "9.0", "argmin=(s, w)"),
    ("s, w = (s, w) if s > k[i] else (k[i], i)", "0", "argmax=(s, w)"),
    ("s, w = lesser(s, w, x[i], i)", "9.0", "argmin=(s, w)"),
    ("if x[i] < x[w]:\n w = i", "0.0", "argmin=(best, w)"),
    ("if abs(k[w]) <= abs(k[i]):\n w = i", "0.0", "argmax=(best, w)"),
    ("for j in range(5):\n if m[i, j] > m[w, v]:\n  w, v = i, j", "0.0", "argmax=(best, w, v)"),
    ("out[0] += x[i]", "0.0", "sum=out"),
    ("out[-1] = min(out[-1], x[i])", "0.0", "min=out"),
    ("out[0], out[1] = out[0] + x[i], out[1] * 2", "0.0", "sum=out, product=out"),
    ("out[0] = max(x[i], out[0])\nout[1] += 1", "0.0", "maximum=out, sum=out"),
    ("if x[i] > out[2]:\n out[2] = x[i]", "0.0", "max=out"),
    ("if x[i] > 1:\n bins[0] = 1", "0.0", "any=seen"),
    (
        "if x[i] < out[4]:\n out[4] = x[i]\n bins[1] = i",
        "0.0",
        "argmin=(new_out, new_bins, improved)",
    ),
    ("if x[i] > s:\n s = x[i]\n bins[1] = i", "0.0", "argmax=(s, new_bins, improved)"),
    ("bins[0] += k[i]", "0.0", "sum=bins"),
    ("bins[k[i]] += 1", "0.0", "sum=bins"),
    ("at = i % 4\nold = bins[at]\nbins[at] = 1 + old", "0.0", "sum=bins"),
    ("bins[plus(i, 1) % 4] = bins[plus(i, 1) % 4] + 1", "0.0", "sum=bins"),
    ("out[k[i]] = min(out[k[i]], x[i])", "0.0", "min=out"),
    ("if out[k[i]] < x[i]:\n out[k[i]] = x[i]", "0.0", "max=out"),
    ("out[k[i]] += 1\nout[i % 3] -= k[i]", "0.0", "sum=out"),
]


@pytest.mark.parametrize(("update", "start", "words"), SPELLINGS)
def test_each_spelling_is_spread_and_gives_pythons_answer(update, start, words):
    assert maps_of(checked(loop(update, start)))[0].endswith(f", {words})")
    for args in (arguments(seed=1, nans=[4]), arguments(seed=2, nans=[0, 13])):
        checked(loop(update, start, "prange(len(x) - 1, -1, -1)"), args)


@pytest.mark.parametrize("update", ["s = max(x[i], s)", "s = max(s, x[i])", "s = np.fmax(s, x[i])"])
@pytest.mark.parametrize("nans", [(), (0,), (6,), (12, 13), range(14)])
@pytest.mark.parametrize("start", ["math.nan", "99.0"])
def test_nan_does_what_the_spelling_does_in_python(update, nans, start):
    assert maps_of(checked(loop(update, start), arguments(nans=nans)))


@pytest.mark.parametrize(
    "update", ["if x[i] < x[w]:\n w = i", "x[0] = max(m[i, 0], x[0])", "if k[i] > 0:\n x[0] = 1"]
)
def test_an_empty_loop_touches_no_element(update):
    assert maps_of(checked(loop(update), arguments(n=0)))


@pytest.mark.parametrize(
    "update", ["if x[j] < x[w]:\n  w = j", "if x[j] < out[1]:\n  out[1] = x[j]\n  bins[1] = j"]
)
def test_an_empty_inner_loop_skips_nothing_beside_it(update):
    body = loop(f"s += 1\nfor j in range(len(x)):\n {update}", over="range(3)")
    assert "argmin" in str(checked(body, arguments(n=0)).program)


@pytest.mark.parametrize(
    "update",
    [
        "if len(out) > 9:\n if x[i] < out[9]:\n  out[9] = x[i]\n  bins[1] = i",
        "if len(out) > 9 and x[i] < out[9]:\n out[9] = x[i]\n bins[1] = i",
        "if k[i] > 50:\n out[9] = np.fmax(out[9], x[i])",
    ],
)
def test_a_start_is_not_read_ahead_of_the_condition_that_shields_it(update):
    assert maps_of(checked(loop(update)))


def test_a_second_run_for_nan_needs_the_terms_to_be_unchanged():
    rewrite = checked(loop("s = max(x[i], s)\nx[i] = 0"), arguments(nans=[3]))
    assert not maps_of(rewrite)
    assert "s starts afresh at each NaN" in rewrite.reason


@pytest.mark.parametrize(
    ("update", "is_spread"),
    [
        ("m[i, 0] = 2 * x[i]\ns = max(m[i, 0], s)", True),
        ("for j in range(5):\n m[i, j] = j * x[i]\n s = max(m[i, j], s)", True),
        ("for j in range(5):\n m[i, 0] = x[i] - j\n s = max(m[i, 0], s)", False),
    ],
)
def test_a_second_run_may_read_what_the_loop_has_just_stored_for_good(update, is_spread):
    rewrite = checked(loop(update), arguments(nans=[3]))
    assert bool(maps_of(rewrite)) == is_spread


def test_float64_terms_may_go_into_a_float32_maximum_but_not_into_its_sum():
    x, k, m, out, bins = arguments()
    args = (x / 3, k, m, out.astype(np.float32), bins)
    assert maps_of(checked(loop("out[0] = max(out[0], x[i])"), args))
    assert maps_of(checked(loop("out[0] += np.float32(x[i])"), args))
    rewrite = checked(loop("out[0] += x[i]", over="prange(len(x))"), args)
    assert "each step narrows the value from float64 to float32" in rewrite.reason


def test_a_term_that_python_may_never_read_must_be_in_bounds():
    body = loop("s = s and out[i] < 99", "len(out) >= len(x)")
    rewrite = checked(body)
    assert "s is a reduction only if every iteration may read out[i]" in rewrite.reason
    rewrite = checked(body, arguments(n=5))
    assert maps_of(rewrite)
    assert rewrite.program.assumptions


BROKEN = [
    ("s += x[i]\nm[i, 0] = s", "s is no reduction: `m[i, 0] = s` reads its running value"),
    ("s = max(s, x[i])\nm[i, 0] = s", "`m[i, 0] = s` reads its running value"),
    ("if s < 2:\n s += x[i]", "`if s < 2.0` reads its running value"),
    ("if k[i] > 0:\n w += 1\n x[w] = 0", "w is no reduction: `x[w] = 0.0` reads its running value"),
    ("s += x[i]\ns *= 0.5", "s is no reduction: it mixes the operators of a sum and a product"),
    ("s = 2 * s + x[i]", "mixes the operators of a product and a sum"),
    ("w = (31 * w + k[i]) % 101", "mixes the operators of a product and a sum"),
    ("s = max(s + x[i], 0)", "mixes the operators of a sum and a maximum"),
    ("out[0] += x[i]\nout[0] *= 0.5", "out is no reduction: it mixes the operators"),
    ("s = x[i] - s", "not associative"),
    ("w = w // 2 + k[i]", "not associative"),
    ("out[0] = out[1] + x[i]\nout[1] += 1", "the indices are inconsistent"),
    ("bins[0] += x[i]", "bins is no reduction: each step narrows the value from float64 to int16"),
    ("w = int(w + x[i])", "each step narrows the value from float64 to int64"),
    ("s += s * x[i]", "the accumulator is also an input"),
    ("x[3] += x[i]", "x[i] is read, so the accumulator is also an input"),
]


@pytest.mark.parametrize(("update", "why"), BROKEN)
def test_what_is_no_reduction_stays_in_order_or_breaks_the_promise(update, why):
    rewrite = checked(loop(update, "1.0"))
    assert not maps_of(rewrite)
    assert why in rewrite.reason
    for skip in ((), "find-reductions"):
        with pytest.raises(CompileError) as caught:
            checked(loop(update, "1.0", "prange(len(x))"), skip=skip)
        assert why in caught.value.reason
        assert "prange" in caught.value.span.code


@pytest.mark.parametrize(
    "update",
    [
        "s /= k[i] + 4",
        "w = (w + k[i]) % 5",
        "s = math.hypot(s, x[i])",
        "if w < 0 or x[i] < s:\n s, w = x[i], i",
        "if x[i] > s:\n s = x[i]\n w += 1",
        "if x[i] > s:\n s = x[i]\nelif x[i] < out[0]:\n out[0] = x[i]",
        "if x[i] < s:\n s, w = x[i], i\nif m[i, 0] <= s:\n s, w = m[i, 0], -i",
        "if x[i] > 0:\n s = x[i]",
        "s = max(s, x[i])\ns = np.maximum(s, m[i, 0])",
        "out[0] += x[i]\nout[-1] *= 2",
        "out[k[i]] = max(x[i], out[k[i]])",
        "out[k[i]] = 2 * out[k[i]] + 1",
    ],
)
def test_a_promise_that_is_not_provably_false_runs_in_order(update):
    assert not maps_of(checked(loop(update, "1.0", "prange(len(x))"), arguments(nans=[9])))


def test_an_accumulator_that_is_also_passed_as_the_input_stays_in_order():
    x, k, m, _, bins = arguments()
    assert not maps_of(checked(loop("out[5] += x[i]"), (x, k, m, x, bins)))


@pytest.mark.parametrize("skip", ["find-reductions", "lower-reductions"])
@pytest.mark.parametrize("update", ["s += x[i]", "bins[k[i]] += 1", "out[0] = max(x[i], out[0])"])
def test_without_either_pass_a_promised_reduction_runs_in_order(skip, update):
    rewrite = checked(loop(update, over="prange(len(x))"), skip=skip)
    assert not maps_of(rewrite)
    assert skip in rewrite.reason


HELD = ["s", "s", "w", "out[0]", "out[1]", "out[k[i]]", "bins[i % 3]"]
TERMS = ["x[i]", "k[i]", "1", "t", "m[i, 1]", "i"]
UPDATES = [
    *["{h} += {x}", "{h} = {x} + {h} - {y}", "{h} *= {x}", "{h} = {x} - {h}", "{h} = {x}"],
    *["{h} = max({h}, {x})", "{h} = min({x}, {h})", "{h} = {h} if {h} > {x} else {x}"],
    *["u = {h} + {x}\n{h} = u", "t = {h} + {x}", "{h} = t", "t = {x}", "{h} = larger({h}, {x})"],
    *["if {x} < {h}:\n {h} = {x}", "if {h} <= {x}:\n {h} = {x}\n v = i", "m[i, 0] = {x}"],
    *["if {x} > {h}:\n {h} = {y}", "if x[i] < x[v]:\n v = i", "if {x} > 0:\n {h} = 2"],
    *["if {x} > {h}:\n {h} = {x}\n bins[3] = i", "if {x} < {h}:\n continue", "x[i] = {h}"],
]


def random_body(random, depth=0):
    lines = []
    for _ in range(random.randint(1, 3 - depth)):
        if depth < 2 and random.random() < 0.25:
            head = random.choice(["if k[i] > 0:", f"for j{depth} in range(2):"])
            lines += [head, textwrap.indent(random_body(random, depth + 1), " ")]
        else:
            held, x, y = random.choice(HELD), random.choice(TERMS), random.choice(TERMS)
            lines.append(random.choice(UPDATES).format(h=held, x=x, y=y))
    return "\n".join(lines)


def test_random_loops_give_pythons_answer_in_any_order():
    spread = 0
    for seed in range(120):
        random = Random(seed)
        over = random.choice(["range(len(x))", "range(len(x) - 1, 0, -2)"])
        body = loop("t = m[i, 2]\n" + random_body(random), "0.5", over)
        nans = [random.randrange(8)] * ("bins" not in body and seed % 2)
        function, args = function_with(body), arguments(8, seed, nans)
        rewrite = after_both(function, *args, reduce="tree")
        try:
            assert_same_result(rewrite.program, function, *args)
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{body}\n\n{rewrite.program}")
            raise
        spread += any("=" in each for each in maps_of(rewrite))
    assert spread > 25


@pytest.mark.parametrize(
    "update", ["-(-s + k[i])", "-(k[i] - s)", "2 - (k[i] - s)", "-(-s - k[i])", "-(s * (k[i] | 1))"]
)
def test_signs_that_cancel_leave_a_reduction(update):
    assert maps_of(checked(f"s = 1\nfor i in prange(len(k)):\n    s = {update}\nreturn s"))


def test_a_second_run_reads_no_element_that_the_loop_never_reached():
    body = "for i in range(len(x)):\n    if k[i] > 50:\n        out[99] = max(x[i], out[99])"
    assert maps_of(checked(body))
