"""Past a limit there is a located refusal, just below it things work, and the manual has them."""

import re
from pathlib import Path

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda, limits
from kernelkit.analysis import solver
from kernelkit.emulator.checks.monitor.state import SITES
from kernelkit.emulator.checks.results import STEP_LIMIT
from kernelkit.errors import CompileError
from kernelkit.notebook import widget
from kernelkit.notebook.graph import flow
from kernelkit.runtime.checking import check
from kernelkit.runtime.running import keeping, supervisor
from tests.support import assert_same_result, define

X = np.arange(4, dtype=np.float32)


def nested(head, count):
    return [*(" " * at + head.format(at) for at in range(count)), " " * count + "y[i] += 1"]


def branches(count):
    return [f"{'el' * (at > 0)}if x[i] < {at}: y[i] = {at}" for at in range(count)]


def summed(count):
    return "y[i] += " + " + ".join(["x[i]"] * count)


def helpers(count, calls, above=""):
    """The last is `h0`, and each calls the next so many times."""
    lines = [f"{above}def h{count - 1}(v):\n    return v + 1"]
    for at in reversed(range(count - 1)):
        lines.append(f"{above}def h{at}(v):\n    return " + " + ".join([f"h{at + 1}(v)"] * calls))
    return "\n".join(lines) + "\n"


def loop(body):
    return "\n    ".join(["for i in range(len(x)):", *body])


def function(body, above=""):
    return define(f"{above}def f(x, y):\n    " + loop(body).replace("\n", "\n    "), cuda=cuda)


CALL = ["y[i] = h0(x[i])"]
TOO_LARGE = {  # the limit, the body of a loop, and the number of helpers and of their calls
    "50,000 lines": (limits.LINES, ["y[i] += 1"] * 50_000, None),
    "statements": (limits.STATEMENTS, ["y[i] += 1"] * 1_000, None),
    "wide lines": (limits.TERMS, [summed(100)] * 60, None),
    "a long sum": (limits.EXPRESSIONS, [summed(900)], None),
    "a long `or`": (limits.EXPRESSIONS, ["y[i] = " + " or ".join(["x[i]"] * 2_000)], None),
    "a long `elif`": (limits.BLOCKS, branches(300), None),
    "loops": (limits.LOOPS, nested("for j{} in range(1):", 16), None),
    "doubling helpers": (limits.STATEMENTS, CALL, (25, 2)),
    "a chain of helpers": (limits.CALLS, CALL, (33, 1)),
}


def assert_refused(error, limit):
    assert isinstance(error, CompileError)
    assert error.reason == limit.passed(None).reason
    assert error.span.code
    assert len(str(error)) < 600


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_kernel_past_a_limit_is_refused(case):
    limit, body, calls = TOO_LARGE[case]
    with pytest.raises(CompileError) as caught:
        kk.kernel(function(body, helpers(*calls) if calls else ""))(X, X.copy())
    assert_refused(caught.value, limit)


@pytest.mark.parametrize("case", TOO_LARGE)
def test_a_hand_written_kernel_past_a_limit_is_refused(case):
    limit, body, calls = TOO_LARGE[case]
    above = helpers(*calls, "@cuda.jit(device=True)\n") if calls else ""
    with pytest.raises(CompileError) as caught:
        kk.emulate(cuda.jit(function(body, above)), 1, 1, X, X.copy())
    assert_refused(caught.value, limit)


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        (limits.OPERATIONS, ["y[i] = sum((" + "x[i], " * 400 + "))"]),
        (limits.STATEMENTS, [f"for a in ({'x, ' * 16}):", *["    y[i] += a[i]"] * 70]),
    ],
)
def test_what_grows_as_it_is_compiled_is_refused(limit, body):
    with pytest.raises(CompileError) as caught:
        kk.kernel(function(body)).lower(X, X.copy())
    assert_refused(caught.value, limit)


def test_code_that_the_passes_make_too_deep_for_python_is_refused():
    with pytest.raises(CompileError, match="Join their tests") as caught:
        kk.kernel(function(["if x[i] < 0: continue", "y[i] += 1"] * 100)).lower(X, X.copy())
    assert caught.value.line


@pytest.mark.parametrize(
    ("body", "above"),
    [
        (["y[i] = 1", *["# a comment"] * (limits.LINES.most - 4), "y[i] += 1"], ""),
        ([summed(limits.EXPRESSIONS.most - 1)], ""),
        (branches(limits.BLOCKS.most - 1), ""),
        (nested("for j{} in range(1):", limits.LOOPS.most - 1), ""),
        (CALL, helpers(limits.CALLS.most, 1)),
    ],
    ids=["lines", "expressions", "blocks", "loops", "calls"],
)
def test_code_at_a_limit_compiles_and_is_right(body, above):
    f = function(body, above)
    lowering = kk.kernel(f).lower(X, X.copy())
    compile(lowering.source, "<generated>", "exec")
    assert_same_result(lowering.program, f, X, X.copy())


@cuda.jit
def increment(a):
    a[cuda.grid(1)] += 1


def test_a_hand_written_launch_with_too_much_work_is_checked_in_part_and_run_once(monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_WORK_BY_HAND", 100)
    a = np.zeros(64 * 256, np.float32)
    report = kk.emulate(increment, 64, 256, a)
    assert (a == 1).all()
    assert re.search(r"Checked for faults: the first \d+ of 64 blocks", str(report))


def test_a_hand_written_launch_on_too_much_data_runs_and_says_so(monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_ELEMENTS_BY_HAND", 100)
    a = np.zeros(256, np.float32)
    assert "Not checked for faults" in str(kk.emulate(increment, 1, 256, a))
    assert (a == 1).all()
    with pytest.raises(IndexError):
        kk.emulate(increment, 2, 256, a)


def test_the_manual_gives_the_numbers_of_the_code():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text(encoding="utf-8")
    stated = [int(each.replace(",", "")) for each in re.findall(r"\*\*([\d,]+)\*\*", page)]
    of_code = [each.most for each in vars(limits).values() if isinstance(each, limits.Limit)]
    assert stated == [
        *of_code,
        SITES,
        limits.STACK_FRAMES,
        solver.EFFORT,
        solver.EFFORT_PER_LINE,
        check.MOST_PYTHON_ITERATIONS,
        supervisor.MOST_WORK,
        supervisor.MOST_WORK_BY_HAND,
        supervisor.MOST_ELEMENTS,
        supervisor.MOST_ELEMENTS_BY_HAND,
        STEP_LIMIT,
        keeping.MOST_BYTES_EACH // keeping.MEGABYTE,
        keeping.MOST_BYTES // keeping.MEGABYTE,
        flow.OUTLINE_FROM,
        flow.MOST_PARTS,
        widget.MOST_IN_A_CELL,
        widget.MOST_CELLS,
    ]
