"""A short run of the generator. docs/fuzzing.md has the command for a long one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelkit.ir.nodes import Map, Store
from kernelkit.ir.walk import blocks
from kernelkit.passes.pipeline import PIPELINE
from tests.fuzz import nests, reductions, stages, whole_arrays
from tests.fuzz.__main__ import main
from tests.fuzz.oracle import judge
from tests.fuzz.programs import attempt, numbered
from tests.support import steps_of


@settings(max_examples=5)
@given(st.randoms(use_true_random=False).map(attempt).filter(bool))
def test_a_program_means_what_it_does_in_python(case):
    verdict = judge(case)
    assert not verdict.fault, f"{verdict.fault}\n{verdict.details}"


def test_a_run_exercises_every_pass_and_can_be_taken_up_again(tmp_path, capsys):
    log = tmp_path / "log"
    words = ["--seed=122", "--programs=24", "--emulated=3", "--cubins=1", f"--log={log}"]
    assert main(words) == 0
    printed, records = capsys.readouterr().out, list(map(json.loads, log.read_text().splitlines()))
    assert len({each["source"] for each in records}) == 24
    assert {name for each in records for name in each["applied"]} == {"expand-arrays", *PIPELINE}
    assert sum(bool(each["refusal"]) for each in records) <= 2
    assert sum(each["launches"] > 0 for each in records) >= 2
    assert main(words) == 0
    assert capsys.readouterr().out == printed


@pytest.mark.parametrize(
    ("last", "kinds", "count"),
    [
        ("fuse", [whole_arrays.statement, whole_arrays.statement, stages.chain], 40),
        ("find-reductions", [reductions.reduction], 20),
        ("flatten-nested", [nests.nest, stages.rows, stages.rows], 10),
    ],
)
def test_an_early_pass_on_more_programs(last, kinds, count):
    """These are cheap, since most of a lowering's time goes to the proofs of later passes."""
    applied = 0
    for number in range(count):
        verdict = judge(case := numbered(last, number, kinds).until(last))
        assert not verdict.fault, f"{verdict.fault}\n{case}\n{verdict.details}"
        applied += last in verdict.applied
    assert applied >= count / 4


def parallel_stores(block, is_parallel=False):
    for stmt in block:
        if isinstance(stmt, Store):
            yield stmt.span.line, is_parallel
        for inner in blocks(stmt):
            yield from parallel_stores(inner, is_parallel or isinstance(stmt, Map))


@pytest.mark.parametrize("number", range(6))
def test_what_was_parallel_stays_so_when_it_is_fused(number):
    case = numbered("parallel", number, [stages.chain]).until("parallelize")
    function, arguments = case.call((100, 100, 100))
    later = set(case.options["skip"]) - {"fuse", "find-reductions", "parallelize"}

    def stores(skip):
        steps = steps_of(function, *arguments.values(), skip=skip)
        return dict(parallel_stores(steps["parallelize"].after.body))

    before = stores(later | {"fuse"})
    assert all(is_parallel >= before[line] for line, is_parallel in stores(later).items())
