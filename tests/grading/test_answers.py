import sys
from contextlib import suppress

import numpy as np
import pytest
from numba import cuda
from numba.cuda import device_array_like

import kernelkit as kk
from kernelkit import ir
from kernelkit.grading import launching, watchdog
from kernelkit.runtime import settings
from kernelkit.runtime.running import supervisor
from tests.grading.doubling import DOUBLE, assert_fails, graded, scale, scaled

ONE_BLOCK_EACH = {"launch": lambda n: (n, 1)}


@pytest.fixture(autouse=True)
def _short_patience(monkeypatch):
    monkeypatch.setattr(watchdog, "MOST_LINES", 50_000)
    monkeypatch.setattr(launching, "MOST_LAUNCHES", 20)


def test_a_right_answer_passes_and_prints_the_same_each_time(capsys):
    assert kk.grade(DOUBLE, scaled).ok
    assert capsys.readouterr().out == (
        "✓ double: right on all 3 inputs.\n  CPU emulator, as sm_90\n\n"
        "  input\n  ✓ n = 300\n  ✓ n = 1\n  ✓ n = 129\n"
    )
    wrong = [repr(graded(lambda x, out: scaled(x, out, 3))) for _ in range(2)]
    assert wrong[0] == wrong[1]


def test_a_wrong_answer_raises_unless_it_is_practice():
    with pytest.raises(kk.CheckFailed, match=r"double: fails on n = 300\. `out` is wrong in 300"):
        kk.grade(DOUBLE, lambda x, out: scaled(x, out, 3))
    assert_fails(graded(lambda x, out: scaled(x, out, 3)), "wrong-result", "2 more", "out[i] =")


def test_what_is_configured_has_no_effect_and_is_kept(monkeypatch):
    configured = settings.resolved(target="gpu", arch="sm_75", block=7, step_limit=1)
    monkeypatch.setattr(settings, "_defaults", configured)
    assert "as sm_90" in repr(kk.grade(DOUBLE, scaled))
    assert graded(double_loop, kind="loops").report.launches[0].block == (256, 1, 1)
    assert settings.defaults() is configured


def test_nothing_reaches_stderr_where_nbgrader_would_fail_it(capsys):
    def noisy(x, out):
        print("slow machine", file=sys.stderr)
        scaled(x, out)

    assert graded(noisy).ok
    assert not capsys.readouterr().err


# Hand-written answers


def with_numpy(x, out):
    out[:] = 2 * x.copy_to_host()
    scaled(x[:1], out[:1])


def through_a_copy(x, out):
    copy = np.zeros(len(x), np.float32)
    scaled(x, copy, 1)
    scaled(2 * copy, out, 1)


def filled_by_the_host(x, out):
    scaled(x, out, 1)
    out[:] = x[::-1]


def by_the_library(x, out):
    scaled(x.reshape(1, -1).T.ravel(), out)


def one_block(x, out):
    scale[1, 128](x, out, 2)


def spoils_its_input(x, out):
    scaled(x, out)
    scaled(x, x)


def swallows_a_fault(x, out):
    with suppress(Exception):
        scaled(x, out[1:])
    scaled(x, out)


def too_many_threads(x, out):
    scale[len(x) * 128, 1024](x, out, 2)


def never_ends(x, out):
    blocks = 0
    while blocks < len(x):
        blocks *= 2


def launches_for_ever(x, out):
    while True:
        scaled(x, out)


def misspelt(x, out):
    scaled(x, out, len(x.shap))


def half_a_block(x, out):
    scale[len(x) / 128, 128](x, out, 2)


def left_blank(x, out):
    blocks = ...
    scale[blocks, 128](x, out, 2)


def given_up(x, out):
    """As nbgrader leaves it."""
    raise NotImplementedError()


def swapped(out, x):
    scaled(x, out)


@pytest.mark.parametrize(
    ("answer", "kind", "says", "on"),
    [
        (with_numpy, "host-work", "The host reads `x`", "x.copy_to_host()"),
        (lambda x, out: 2 * x[::-1], "host-work", "cannot compute with it", "2 * x"),
        (lambda x, out: x.argsort(), "host-work", "cannot compute with it", "argsort"),
        (lambda x, out: x.copy(), "error", "cuda.device_array_like", "x.copy()"),
        (lambda x, out: None, "host-work", "No kernel was launched", None),
        (through_a_copy, "host-work", "as much as the whole input", None),
        (filled_by_the_host, "host-work", "The host fills `out`", "def filled_by"),
        (by_the_library, "host-work", "The library transposes", ".T"),
        (one_block, "wrong-result", "nan beforehand, and that is still in 172", "out[i] ="),
        (spoils_its_input, "wrong-result", "`x` is an input, and must not change", None),
        (swallows_a_fault, "out-of-bounds", "`out[299]`", "out[i] ="),
        (too_many_threads, "budget", "39,321,600 threads", "1024"),
        (never_ends, "hang", "ran 50,000 lines", "blocks"),
        (launches_for_ever, "hang", "20 kernels were launched", None),
        (misspelt, "error", "AttributeError: a device array has no attribute", "x.shap"),
        (half_a_block, "error", "Divide with //", "len(x) / 128"),
        (left_blank, "unfinished", "double: not finished", "blocks = ..."),
        (given_up, "unfinished", "still to be written", "raise"),
        (None, "unfinished", "no answer yet", None),
        (swapped, "wrong-form", "takes (out, x), but it is called with (x, out)", "def swapped"),
        (lambda x: x, "wrong-form", "takes (x)", None),
        (scale, "wrong-form", "must be a function that launches your kernels", "def scale"),
        (np.zeros(3), "wrong-form", "of type ndarray", None),
    ],
)
def test_a_host_function_fails_for_its_reason(answer, kind, says, on):
    tracer = sys.gettrace()
    assert_fails(graded(answer), kind, says, on)
    assert sys.gettrace() is tracer


def test_the_host_may_clear_allocate_and_copy_on_the_device():
    def roundabout(x, out):
        out[:] = 0
        first, second = device_array_like(x), cuda.device_array(len(x) + 5, np.float32)
        scaled(x, first, 1)
        scaled(first, second)
        out.copy_to_device(second[: len(x)])

    assert graded(roundabout).ok
    assert device_array_like is cuda.device_array_like  # numba's own again


def test_the_host_may_fetch_what_it_returns():
    def returning(x):
        out = cuda.device_array_like(x)
        scaled(x, out)
        return out.copy_to_host()

    only_x = {"inputs": lambda rng, n: {"x": rng.random(n, np.float32)}, "outputs": ()}
    assert graded(returning, **only_x).ok
    assert_fails(graded(lambda x: returning(x) + 1, **only_x), "wrong-result", "`result` is wrong")


def test_an_output_that_the_exercise_forgot_to_name_is_not_blamed_on_the_answer():
    with pytest.raises(kk.KernelKitError, match="the exercise must name `out` in `outputs`"):
        graded(scaled, outputs=())


def test_a_bare_kernel_is_launched_by_the_exercise():
    @cuda.jit
    def spins(x, out):
        while x[0] < 2:
            out[cuda.grid(1)] = 1

    @cuda.jit
    def mistyped(x, out):
        out[0] = x[0, 1]

    patient = {**ONE_BLOCK_EACH, "options": {"step_limit": 10_000}}
    assert_fails(graded(spins, **patient), "hang", "fails on n = 300", "while")
    assert_fails(graded(mistyped, **ONE_BLOCK_EACH), "error", "fails on n = 300", "x[0, 1]")
    assert_fails(graded(scaled, **ONE_BLOCK_EACH), "wrong-form", "@cuda.jit above its `def`")


# Budgets


def test_a_budget_names_the_line_that_spends_it():
    grade = graded(scaled, at_most={"sectors": lambda n: None if n == 300 else 2})
    says = "Sectors: 34, where the exercise asks for at most 2."
    assert_fails(grade, "budget", says, "out[i] = factor")
    assert "right on all 3 inputs, but not yet good enough on n = 129" in grade.verdict
    assert grade.report.launches[0].grid == (2, 1, 1)


def test_floors_forbidden_advice_and_checks():
    assert graded(scaled, at_least={"active_threads": lambda x: len(x)}).ok
    assert_fails(graded(scaled, at_least={"launches": 2}), "budget", "at least 2")
    assert_fails(graded(scaled, forbid="float64"), "float64", "not yet good enough", "factor")
    assert_fails(graded(scaled, check=lambda n, out: f"{len(out) - n} off"), "check", "0 off")
    with pytest.raises(TypeError, match="a complaint or None"):
        graded(scaled, check=lambda: False)


def test_a_wrong_result_on_a_later_input_comes_before_any_budget():
    grade = graded(lambda x, out: scaled(x, out, 2 + (len(x) == 1)), at_most={"launches": 0})
    assert_fails(grade, "wrong-result", "fails on n = 1.")


# Loops


def double_loop(x, out):
    for i in range(len(x)):
        out[i] = 2 * x[i]


def in_order(x, out):
    out[0] = 2 * x[0]
    for i in range(1, len(x)):
        out[i] = 2 * x[i] + 0 * out[i - 1]


def stuck(x, out):
    i = 0
    while i < len(x):
        out[i] = 2 * x[i]


def not_compiled(x, out):
    for i in range(len(x)):
        out[i] = {0: x[i]}[0]


@pytest.mark.parametrize(
    ("answer", "kind", "says", "on"),
    [
        (in_order, "host-work", "iteration i=2 reads out[1]", "def in_order"),
        (stuck, "hang", "ever end?", "i"),
        (not_compiled, "error", "fails on n = 300", "{0: x[i]}"),
    ],
)
def test_loops_fail_for_their_reason(answer, kind, says, on):
    assert_fails(graded(answer, kind="loops"), kind, says, on)


def test_a_kernel_keeps_its_options_unless_the_exercise_fixes_them():
    answer = kk.kernel(double_loop, block=64, target="gpu")
    assert graded(answer, kind="loops").report.launches[0].block[0] == 64
    assert graded(answer, kind="loops", options={"block": 256}).report.launches[0].block[0] == 256


def test_an_answer_that_is_only_partly_checked_does_not_pass(monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_ELEMENTS", 10)
    assert_fails(graded(double_loop, kind="loops"), "unchecked", "too much work")


# Passes


def did_something(report):
    return None if report.lowering.steps[0].applied else "The pass changed nothing."


def stores_twice(program):
    return ir.rewrite(program, lambda s: [s, s] if isinstance(s, ir.Store) else s)


def drops_stores(program):
    return ir.rewrite(program, lambda s: [] if isinstance(s, ir.Store) else s)


def raises(program):
    return program.no_such_part


def spins(program):
    while program:
        pass


@pytest.mark.parametrize(
    ("answer", "kind", "says", "on"),
    [
        (stores_twice, None, "", None),
        (drops_stores, "wrong-result", "1 | def double_loop(x, out):", None),
        (lambda program: program, "check", "The pass changed nothing.", None),
        (lambda program: None, "error", "A pass returns a program", None),
        (raises, "error", "AttributeError", "no_such_part"),
        (spins, "hang", "ever end?", None),
        (double_loop, "wrong-form", "called with (program)", "def double_loop"),
    ],
)
def test_passes(answer, kind, says, on):
    grade = graded(answer, kind="pass", programs=[double_loop], check=did_something)
    if kind:
        assert_fails(grade, kind, says, on)
    else:
        assert grade.ok, repr(grade)


def test_a_list_in_place_of_an_array_is_named():
    changes = {"kind": "function", "inputs": lambda rng, n: {"x": rng.random(n)}, "outputs": ()}
    grade = graded(lambda x: list(2 * x), reference=lambda x: 2 * x, **changes)
    assert_fails(grade, "wrong-result", "`result` is a list or a tuple, but the reference gives an")
    assert graded(lambda x: 2 * x, reference=lambda x: list(2 * x), **changes).ok
