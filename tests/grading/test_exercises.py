"""What needs no emulator: values, hints, inputs and an instructor's slips."""

import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.grading import hints
from kernelkit.grading.cases import cases_of
from kernelkit.runtime import settings
from tests.grading.doubling import DOUBLE, assert_fails, graded

TABLE = kk.Exercise("table", kind="value", reference=lambda: {"a": (1, 2), "b": 1 / 3})
EVEN = kk.Exercise("even", kind="value", check=lambda n: "That is odd." if n % 2 else None)


@pytest.fixture(autouse=True)
def _fresh_hints(monkeypatch):
    monkeypatch.setattr(hints, "_stages_seen", Counter())
    monkeypatch.setattr(settings, "_hints", True)
    monkeypatch.delenv(hints.SWITCH, raising=False)


def test_values():
    assert graded({"b": 0.3333333, "a": np.array([1, 2])}, TABLE).ok
    assert graded({"a": {"b": 0.1 + 0.2}}, TABLE, reference=lambda: {"a": {"b": 0.3}}).ok
    assert not graded({"a": [1, 2], "b": 10**400}, TABLE).ok
    assert graded(4, EVEN).ok
    assert_fails(graded({"a": [1, 2], "b": 0.3}, TABLE), "wrong-result", "Think again about 'b'.")
    assert "0.33" not in repr(graded({"a": [1, 2], "b": 0.3}, TABLE))
    assert_fails(graded({"a": (1, ...), "b": 0}, TABLE), "unfinished", "each `...`")
    assert_fails(graded({"a": (1, 2)}, TABLE), "wrong-form", "the keys 'a', 'b'")
    assert_fails(graded(3, EVEN), "check", "That is odd.")
    assert_fails(graded([3], EVEN), "wrong-form", "does not have the form")


def test_a_plain_function_is_only_called():
    blocks = kk.Exercise(
        "blocks",
        kind="function",
        sizes=[1000, 256],
        inputs=lambda rng, n: {"n": n},
        reference=lambda n: len(range(0, n, 256)),
    )
    assert graded(lambda n: (n + 255) // 256, blocks).ok
    assert_fails(graded(lambda n: n // 256 + 1, blocks), "wrong-result", "fails on n = 256")
    assert_fails(graded(lambda n: print(n), blocks), "wrong-result", "`result` is nothing")


def test_inputs_are_seeded_and_outputs_poisoned():
    first, again = (next(cases_of(DOUBLE)).arguments for _ in range(2))
    assert np.array_equal(first["x"], again["x"])
    assert np.isnan(first["out"]).all()
    counts = replace(DOUBLE, inputs=lambda rng, n: {"x": np.ones(n), "out": np.zeros(n, np.int16)})
    assert set(next(cases_of(counts)).arguments["out"]) == {111 * 257}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"kind": "kernels"}, "unknown kind 'kernels'"),
        ({"at_most": {"conflicts": 0}}, "unknown measure 'conflicts'. There are .*bank_conflicts"),
        ({"at_most": {"launches": "1"}}, "a number or a function as its limit for launches"),
        ({"forbid": "slow"}, "unknown finding 'slow'"),
        ({"sizes": []}, "needs `sizes`"),
        ({"sizes": [(1, 2)]}, r"has the size \(1, 2\)"),
        ({"reference": None}, "needs a `reference`"),
        ({"kind": "function", "at_most": {"launches": 1}}, "launches nothing to count"),
        ({"kind": "pass", "programs": [print]}, "fails by doing nothing"),
        ({"options": {"tiles": 3}}, "unknown option 'tiles'"),
        ({"outputs": "y"}, "makes no array `y`"),
        ({"inputs": lambda rng, n: [n]}, "must give a dict"),
        ({"reference": lambda y: y}, "asks for `y`, but has only n, x, out"),
        ({"reference": lambda x, out: None, "outputs": ()}, "changes nothing and returns nothing"),
        ({"reference": lambda x, out: None}, "changes nothing and returns nothing"),
        ({"reference": lambda x, out: 2 * x}, "takes `out`, but does not fill it"),
        ({"reference": lambda x: x.sum()}, r"the shape \(\), but `out` has \(300,\)"),
        ({"outputs": (), "launch": lambda n: (n, 1)}, "Name its array in `outputs`"),
        ({"launch": (2, 32)}, r"a function for `launch`, such as `lambda: \(2, 32\)`"),
        ({"kind": "function", "forbid": "float64"}, "launches nothing to count"),
        ({"outputs": ("x", "out"), "reference": lambda: 0}, "one array for each"),
        ({"reference": lambda x: None}, "must return the contents of `out`"),
    ],
)
def test_a_slip_in_an_exercise_is_an_error_even_in_practice(changes, says):
    with pytest.raises(kk.KernelKitError, match=says):
        graded(lambda x, out: None, **changes)


def test_an_unknown_name_suggests_a_known_one():
    with pytest.raises(kk.KernelKitError, match="Did you mean 'any-size'"):
        kk.hint("any_size")


def test_hints_come_in_stages(capsys):
    said = []
    for _ in range(3):
        kk.hint(DOUBLE)
        said.append(capsys.readouterr().out)
    assert said[0] == "**Hint 1 of 2.** First.\n\n*Run this again for the next.*\n"
    assert "Second." in said[1]
    assert "kk.solution" in said[1]
    assert said[2] == said[1]
    kk.solution(DOUBLE)
    assert capsys.readouterr().out == "```python\nanswer = 1\n```\n\nBecause.\n"


@pytest.mark.parametrize("switch", [None, "off", "0", "of"])
def test_hints_can_be_turned_off(switch, monkeypatch, capsys):
    assert "kk.hint" in repr(graded(None))
    if switch:
        monkeypatch.setenv(hints.SWITCH, switch)
    kk.configure(hints=bool(switch))  # which cannot undo the switch
    assert "kk.hint" not in repr(graded(None))
    capsys.readouterr()
    kk.hint(DOUBLE)
    kk.solution(DOUBLE)
    assert capsys.readouterr().out == "Hints and solutions are turned off here.\n" * 2


def test_a_script_that_grades_loads_no_jupyter():
    script = """if True:
        import sys, kernelkit as kk
        assert not {"kernelkit.exercises", "PIL.Image"} & sys.modules.keys()
        kk.grade("count-the-threads", ..., practice=True)
        kk.hint("any-size")
        assert not {"IPython", "nbformat", "graphviz"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_call_for_a_hint_names_the_instructors_variable():
    homework = kk.Exercise("four", kind="value", reference=lambda: 4, hints="Count.")
    assert "`kk.hint(homework)`" in repr(kk.grade(homework, 5, practice=True))
