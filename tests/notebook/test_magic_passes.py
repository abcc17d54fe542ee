"""`--passes`, and how a user's pass shows in a cell's output."""

import numpy as np
import pytest
from IPython.core.completer import provisionalcompleter

from kernelkit.notebook import view
from kernelkit.notebook.inspector import answerer, controls

PASSES = """
import kernelkit as kk
from dataclasses import replace
from kernelkit import ir

def adding(program, amount):
    def rule(node):
        if isinstance(node, ir.Store):
            return replace(node, value=node.value + amount)
    return ir.rewrite(program, rule)

def harmless(program):
    "Add nothing."
    return adding(program, 0)

def harmful(program):
    return adding(program, 1)

def crashing(program):
    return program.body[0].no_such_field

late = kk.pipeline(harmless, after="map-to-grid")
"""
LOOP = "for i in range(len(x)):\n    y[i] = 2 * x[i]"


@pytest.fixture
def notebook(notebook):
    notebook.run(PASSES)
    notebook.define(x=np.arange(40), y=np.zeros(40, int))
    return notebook


def steps_of(notebook, flags):
    notebook.magic(LOOP, f"--target emulator --report report {flags}")
    return [step.name for step in notebook["report"].lowering.steps]


def test_the_flag_takes_functions_lists_and_built_in_names(notebook):
    assert steps_of(notebook, "--passes harmless")[:2] == ["harmless", "fuse"]
    assert steps_of(notebook, "--passes late")[6:8] == ["map-to-grid", "harmless"]
    assert steps_of(notebook, "--passes ...,harmless")[-1] == "harmless"
    given = ["parallelize", "harmless", "map-to-grid"]
    assert steps_of(notebook, f"--passes {','.join(given)}") == given
    np.testing.assert_array_equal(notebook["y"], 2 * notebook["x"])


@pytest.mark.parametrize(
    ("flag", "words"),
    [("harmles", "Did you mean harmless?"), ("x", "x is of type ndarray"), ("fuse", "is both")],
)
def test_a_bad_name(notebook, flag, words):
    notebook.run("def fuse(program): return program")
    assert words in notebook.fail(LOOP, f"--passes {flag}").printed


def test_the_explorer_switches_a_pass_of_the_users(notebook):
    steps_of(notebook, "--passes harmless")
    report = notebook["report"]
    assert controls.summary(report)["lowerings"][0]["passes"].startswith("harmless fuse")
    answer = answerer(report)({"ask": "settings", "trial": {"skip": "harmless"}})
    assert answer["steps"][0]["applied"] == [True, False]
    assert "--skip harmless --passes harmless,..." in answer["flags"]
    [shown] = view.saved(report)["lowerings"]
    assert len(shown["steps"][shown["opened"]]["graphs"]) == 2
    assert shown["steps"][shown["opened"]]["summary"] == "Add nothing."


@pytest.mark.parametrize(
    ("body", "flags"),
    [
        (LOOP, ""),
        ("y[:] = 2 * x", ""),
        (LOOP, '--reference "y = 2 * x"'),
        (f"def f(x, y):\n  {LOOP.replace('    ', '     ')}\nf(x, y)", '--reference "y = 2 * x"'),
    ],
)
def test_the_breaking_pass_is_named_and_marked(notebook, body, flags):
    output = notebook.fail(body, f"--report report --passes harmless,...,harmful {flags}")
    assert "The first pass to break it is `harmful`" in output.report_text
    [shown] = view.saved(notebook["report"])["lowerings"]
    assert [step["name"] for step in shown["steps"] if step.get("blamed")] == ["harmful"]
    assert shown["steps"][shown["opened"]]["summary"].startswith("✗ the first to break it")
    assert not notebook["y"].any()


def test_a_wrong_reference_is_no_fault_of_a_pass(notebook):
    output = notebook.fail(LOOP, '--passes harmless --reference "y = 3 * x"')
    assert "harmless" not in output.report_text


@pytest.mark.parametrize("body", [LOOP, "y[:] = 2 * x"])
def test_an_exception_shows_only_the_users_frames(notebook, body):
    printed = notebook.fail(body, "--passes crashing").printed
    assert "return program.body[0].no_such_field" in printed
    assert "Raised in your pass `crashing`" in printed
    assert "kernelkit/passes" not in printed


def test_a_list_that_holds_an_earlier_definition_says_so(notebook):
    notebook.run("def harmless(program): return program")
    steps_of(notebook, "--passes late")
    assert "(an earlier definition) Add nothing." in repr(notebook["report"])
    steps_of(notebook, "--passes harmless")
    assert not notebook["report"].lowering.steps[0].applied


@pytest.mark.parametrize(
    ("typed", "words"),
    [("--passes harml", ["harmless"]), ("--passes fuse,la", ["late"]), ("--skip cr", ["crashing"])],
)
def test_tab_completes_the_notebooks_passes(notebook, typed, words):
    line = f"%%kernelkit {typed}"
    with provisionalcompleter():
        assert [
            each.text for each in notebook.shell.Completer.completions(line, len(line))
        ] == words
