"""When a pipeline goes wrong, the report names the first pass that broke it, and no other."""

from dataclasses import replace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import ir
from kernelkit.ir.nodes import Transfer
from kernelkit.passes import pipeline
from kernelkit.passes.step import Rewrite
from kernelkit.runtime.checking import blame


def shift(x, y):
    for i in range(len(y)):
        y[i] = x[i] + 1


def running(x, y):
    for i in range(1, len(y)):
        y[i] = y[i - 1] + x[i]


def scatter(x, y):
    for i in kk.prange(len(y)):
        y[x[i] % 2] = i


def arrays():
    return np.arange(40), np.zeros(40, int)


def storing(change):
    def rule(node):
        return change(node) if isinstance(node, ir.Store) else None

    return lambda program: ir.rewrite(program, rule)


def too_much(program):
    return storing(lambda store: replace(store, value=store.value + 1))(program)


def too_little(program):
    return storing(lambda store: replace(store, value=store.value - 1))(program)


def one_further(program):
    return storing(lambda store: replace(store, indices=[store.indices[0] + 1]))(program)


def commented(program):
    return storing(lambda store: replace(store, note="still right"))(program)


def all_parallel(program):
    def rule(node):
        if isinstance(node, ir.For):
            return ir.Map(node.index, node.range, node.body)
        return None

    return ir.rewrite(program, rule)


def culprits(report):
    return {finding.culprit for finding in report.findings if finding.severity == "error"}


@pytest.mark.parametrize(
    "passes",
    [
        too_much,
        [commented, too_much, ...],
        [commented, ..., too_much],
        [too_much, ..., commented],
        [too_much, too_little, too_much, ...],  # the first, though the second mends it
        kk.pipeline(too_much, after="parallelize"),
    ],
)
def test_a_wrong_result_names_the_pass(passes):
    report = kk.kernel(shift, passes=passes).check(*arrays())
    assert culprits(report) == {"too_much"}
    assert repr(report).count("The first pass to break it is `too_much`") == 1
    with pytest.raises(kk.CheckFailed, match="`too_much`"):
        report.raise_if_failed()


def test_a_loop_that_is_not_parallel_is_blamed_on_its_maker_and_not_on_map_to_grid():
    report = kk.kernel(running, passes=all_parallel).check(*arrays())
    assert "race" in {finding.kind for finding in report.findings}
    assert culprits(report) == {"all_parallel"}
    assert "prange" not in repr(report) + report.findings[0].message


@pytest.mark.parametrize("passes", [one_further, [..., one_further]])
def test_a_bad_index_names_the_pass_whether_the_host_or_a_thread_finds_it(passes):
    kernel = kk.kernel(shift, passes=passes)
    report = kernel.check(*arrays())
    assert (report.findings[0].kind, report.findings[0].culprit) == ("out-of-bounds", "one_further")
    with pytest.raises(IndexError):  # and an unchecked call writes to no stray memory
        kernel(*arrays())


def test_a_host_function_that_a_pass_broke_is_reported():
    def no_copies(program):
        return ir.rewrite(program, lambda node: [] if isinstance(node, Transfer) else None)

    report = kk.kernel(shift, passes=[..., no_copies]).check(*arrays())
    assert culprits(report) == {"no_copies"}
    assert "the run was cut short" in repr(report)


def test_a_kernel_that_a_pass_made_endless_is_stopped():
    def endless(program):
        return storing(lambda store: ir.While(True, [replace(store, value=1)]))(program)

    report = kk.kernel(shift, passes=[..., endless], step_limit=10**5).check(*arrays())
    assert (report.findings[0].kind, report.findings[0].culprit) == ("hang", "endless")


def test_the_users_own_faults_are_blamed_on_no_pass():
    with pytest.raises(IndexError):
        kk.kernel(shift, passes=commented).check(np.arange(39), np.zeros(40, int))
    for passes in (None, commented):
        report = kk.kernel(scatter, passes=passes).check(*arrays())
        assert culprits(report) == {None}
        assert "`prange` promises" in repr(report)
    report = kk.kernel(shift, passes=commented).check(*arrays(), reference=running)
    assert culprits(report) == {None}
    assert "No pass broke it" in repr(report)


def sabotage(monkeypatch, name, change):
    honest = pipeline.PIPELINE[name]

    def faulty(program, options):
        return Rewrite(change(honest(program, options).program), "a fault")

    monkeypatch.setitem(pipeline.PIPELINE, name, faulty)


@pytest.mark.parametrize("name", ["parallelize", "map-to-grid", "place-transfers"])
def test_a_built_in_pass_is_named_too(name, monkeypatch):
    sabotage(monkeypatch, name, too_much)
    assert culprits(kk.kernel(shift, passes=commented).check(*arrays())) == {name}


def test_a_built_in_pass_that_is_too_bold_is_told_from_map_to_grid_where_that_can_be(monkeypatch):
    monkeypatch.setitem(pipeline.PIPELINE, "parallelize", lambda p, _: Rewrite(all_parallel(p), ""))
    assert culprits(kk.kernel(running).check(*arrays())) == {"parallelize"}
    monkeypatch.setattr(blame, "MOST_INTERPRETED", 10)
    report = kk.kernel(running).check(*arrays())
    assert culprits(report) == {None}
    assert "`parallelize` or `map-to-grid`" in repr(report)


def test_the_search_stops_when_its_work_is_spent_and_names_nobody(monkeypatch):
    monkeypatch.setattr(blame, "MOST_ITERATIONS", 2 * 40)
    report = kk.kernel(shift, passes=[..., too_much]).check(*arrays())
    assert culprits(report) == {None}
    assert "No fault showed up to `parallelize`. This input is too large" in repr(report)
