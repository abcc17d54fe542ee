import dataclasses
import itertools
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from kernelkit.ir.nodes import Alloc, Assign, Const, Transfer, Var
from kernelkit.ir.types import INT
from kernelkit.notebook.graph import flow, layout, subsets
from kernelkit.notebook.graph.changes import Change, changes
from kernelkit.notebook.graph.documents import document
from kernelkit.options import Options
from kernelkit.passes.pipeline import run_passes
from tests.ir.test_teams import arguments, as_team
from tests.support import program_of

SVG = "{http://www.w3.org/2000/svg}"


def matmul(A, B, C, n):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                C[i, j] += A[i, k] * B[k, j]


def jacobi(u, new, n):
    for _ in range(3):
        for i in range(1, n - 1):
            new[i] = (u[i - 1] + u[i] + u[i + 1]) / 3
        u, new = new, u
    return u


def two_loops(x, y, n):
    scratch = np.empty(n)
    for i in range(n):
        scratch[i] = 2 * x[i]
    for i in range(n):
        if scratch[i] > 0:
            y[i] = scratch[i]
        else:
            y[i] = x[i]


def matmul_program():
    return program_of(matmul, *np.ones((3, 4, 4)), 4)


def steps_of(program):
    return {step.name: step for step in run_passes(program, Options())}


def groups(svg, kind):
    root = ElementTree.fromstring(svg) if isinstance(svg, str) else svg
    return [group for group in root.iter() if kind in group.get("class", "").split()]


def words(element):
    root = ElementTree.fromstring(element) if isinstance(element, str) else element
    return [text.text for text in root.iter(SVG + "text")]


def test_arrays_are_ovals_and_loops_are_nested_scopes():
    svg = matmul_program().svg()
    assert sorted(words(oval)[0] for oval in groups(svg, "array")) == ["A", "B", "C", "C"]
    assert all(oval.find(SVG + "ellipse") is not None for oval in groups(svg, "array"))
    outer, middle, inner = groups(svg, "sequential")
    assert middle in outer.iter()
    assert inner in middle.iter()
    assert "for k in range(n)" in words(inner)
    assert [words(each) for each in groups(inner, "statement")] == [
        ["C[i, j] += A[i, k] * B[k, j]"]
    ]


def test_the_last_graph_shows_the_kernel_the_copies_and_the_same_subsets():
    svg = steps_of(matmul_program())["place-transfers"].after.svg()
    (kernel,) = groups(svg, "kernel")
    assert len(groups(kernel, "parallel")) == 4
    assert len(groups(kernel, "sequential")) == 1
    assert [words(each) for each in groups(svg, "transfer")] == [["to device"]] * 3 + [["to host"]]
    assert len(groups(svg, "host")) == len(groups(svg, "global")) == 4
    assert {"A[0:n, 0:n]", "A[i, k]"} <= {*words(svg)}


def sweep(a, b, order, n):
    for i in range(1, n):
        b[i] = a[i - 1] + a[i] + a[i + 1]
    for i in range(0, n, 2):
        b[i] = a[2 * i + 1]
    for i in range(n):
        b[order[i]] = a[i - 1]
    for i in range(n - 1, 2, -1):
        b[n - i] = a[i]
    for i in range(len(a)):
        for j in range(i):
            b[j] += a[i]
    k = 0
    for i in range(n):
        b[i] = a[k]
        k = i


@pytest.mark.parametrize(
    ("position", "read", "written"),
    [
        (0, "a[0:n+1]", "b[1:n]"),
        (1, "a[1:n*2:4]", "b[0:n:2]"),
        (2, "a[:]", "b[:]"),  # a[-1] wraps round, and b's index is data
        (3, "a[3:n]", "b[1:n-2]"),
        (4, "a[:]", "b[0:a.shape[0]-1]"),
        (6, "a[:]", "b[0:n]"),
    ],
)
def test_a_scope_is_labelled_with_all_that_it_may_touch(position, read, written):
    stmt = program_of(sweep, np.ones(40), np.ones(40), np.arange(8), 8).body[position]

    def label(name, writes):
        found = subsets.accesses(stmt)
        found = [each for each in found if (each.array.name, each.writes) == (name, writes)]
        return subsets.label(found[0].array, [each.region for each in found])

    assert (label("a", False), label("b", True)) == ((read,), (written,))


def test_a_loop_that_swaps_two_arrays_writes_both():
    svg = program_of(jacobi, np.ones(8), np.ones(8), 8).svg()
    assert {"u[1:n-1]", "new[1:n-1]", "u[i-1:i+2]"} <= {*words(svg)}


@pytest.mark.parametrize("function", [jacobi, two_loops])
def test_statements_read_from_top_to_bottom_and_never_overlap(function):
    for step in steps_of(program_of(function, np.ones(8), np.ones(8), 8)).values():
        figure = flow.figure_of(step.after)
        for spot in figure.spots:
            assert -1 <= spot.x <= figure.width - spot.width + 1
            assert -1 <= spot.y <= figure.height - spot.height + 1
        for a, b in itertools.combinations(figure.spots, 2):
            beside = a.x + a.width <= b.x or b.x + b.width <= a.x
            assert a.y + a.height <= b.y or beside


def softmax(X):
    e = np.exp(X - X.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def test_a_chain_of_nests_is_one_column_joined_by_its_temporaries():
    program = program_of(softmax, np.ones((4, 6)))
    figure = flow.figure_of(program)
    assert figure.width < 1.5 * max(spot.width for spot in figure.spots)
    svg = program.svg()
    made = [stmt for stmt in program.body if isinstance(stmt, Alloc)]
    new = [words(oval)[0] for oval in groups(svg, "array") if "new, host" in words(oval)]
    assert new == [stmt.array.name for stmt in made]
    assert {stmt.origin for stmt in made} <= {spot.origin for spot in figure.spots}
    assert "e[:, :]" in words(svg)
    assert not any("empty" in text for text in words(svg))


def test_changes_follow_statements_and_are_marked_with_a_sign():
    steps = steps_of(matmul_program())
    step = steps["parallelize"]
    i = step.before.body[0]
    assert changes(step.before, step.after) == dict.fromkeys(
        [i.origin, i.body[0].origin], Change.CHANGED
    )
    step = steps["place-transfers"]
    added = document(flow.figure_of(step.after), changes(step.before, step.after))
    assert [words(mark) for mark in groups(added, "added")] == [["+"]] * 4
    removed = document(flow.figure_of(step.after), changes(step.after, step.before))
    assert [words(mark) for mark in groups(removed, "removed")] == [["−"]] * 4


def test_only_the_copies_that_really_go_are_marked():
    def twice(a):
        for i in range(8):
            a[i] += 1
        for i in range(4):
            a[2 * i] += 1

    step = steps_of(program_of(twice, np.ones(8)))["place-transfers"]
    copies = [stmt.origin for stmt in step.before.body if isinstance(stmt, Transfer)]
    assert len(copies) == 4
    assert changes(step.before, step.after) == dict.fromkeys(copies[1:3], Change.REMOVED)


def test_two_loops_that_trade_places_have_changed():
    before = matmul_program()
    (i,) = before.body
    (j,) = i.body
    swapped = dataclasses.replace(j, body=(dataclasses.replace(i, body=j.body),))
    after = dataclasses.replace(before, body=(swapped,))
    assert changes(before, after) == {i.origin: Change.CHANGED, j.origin: Change.CHANGED}


@pytest.mark.parametrize("name", ["<b>&lt;</b>", 'a"\\N\\', "温度", "]]><script>"])
def test_names_stay_text(name):
    body = (Assign(Var(name, INT), Const(1, INT)),)
    assert words(dataclasses.replace(matmul_program(), body=body).svg()) == [f"{name} = 1"]


def test_an_empty_program_and_a_control_character_still_give_valid_svg():
    assert words(dataclasses.replace(matmul_program(), body=()).svg()) == ["pass"]
    body = (Assign(Var("a\x00", INT), Const(1, INT)),)
    assert words(dataclasses.replace(matmul_program(), body=body).svg()) == ["a� = 1"]


def test_a_program_drawn_again_needs_no_layout():
    first = matmul_program().svg()
    misses = layout._placed.cache_info().misses
    assert matmul_program().svg() == first
    assert layout._placed.cache_info().misses == misses


def test_a_huge_program_is_cut_short():
    program = program_of(two_loops, np.ones(8), np.ones(8), 8)
    svg = dataclasses.replace(program, body=program.body * 200).svg()
    drawn = len(groups(svg, "statement")) + len(groups(svg, "cluster"))
    assert drawn < flow.MOST_PARTS
    assert any(text.endswith("more, not drawn") for text in words(svg))


def test_drawing_needs_no_dot_and_says_nothing(tmp_path):
    script = tmp_path / "draw.py"
    script.write_text(
        "import numpy as np, kernelkit as kk\n"
        "def clear(a):\n"
        "    for i in range(len(a)):\n"
        "        a[i] = 0\n"
        "print(kk.kernel(clear).lower(np.ones(4)).program.svg())\n"
    )
    environment = {**os.environ, "PATH": "", "FONTCONFIG_FILE": str(tmp_path / "none.conf")}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True)
    assert done.stderr == b""
    assert groups(done.stdout.decode(), "kernel")


def test_a_kernel_marks_what_varies_by_thread_and_is_cut_by_its_barriers():
    svg = as_team(arguments(), 8).svg()
    assert svg.count("class='node barrier'") == str(as_team(arguments(), 8)).count("barrier()")
    assert "node array shared" in svg
    assert svg.count("<title>varies by thread</title>") == 5 + 1  # the stores, and the key
