"""`python -m benchmarks.gpu`, as far as it goes quickly with no card. `--rehearse` tries it all."""

import dataclasses
import math
import os
import subprocess
import sys

import pytest

from benchmarks.gpu import __main__ as command
from benchmarks.gpu import counters, findings, ladders, reductions, subjects, suites
from benchmarks.gpu.card import Card
from benchmarks.gpu.jobs import ROOT, Job, run_all
from benchmarks.gpu.subjects import FINISHED, Unavailable
from benchmarks.gpu.table import Row, goal, table
from kernelkit.runtime import settings

ABSENT = ["IPython", "ipykernel", "ipywidgets", "anywidget", "nbformat", "pygraphviz", "playwright"]


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setattr(settings, "_defaults", settings._defaults)
    return Card.open("emulator")


def rows_of(part, card, job):
    rows = []
    part.run(card, job, rows.append)
    return rows


def test_a_part_is_rehearsed_alone_and_without_jupyter(tmp_path):
    for name in ABSENT:
        (tmp_path / f"{name}.py").write_text("raise ImportError('not on a bare host')")
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.gpu", "fusion", "--rehearse", "--out", tmp_path],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    written = (tmp_path / "table.txt").read_text(encoding="utf-8")
    assert done.stdout.startswith(written)
    assert "Nothing ran on a GPU" in written
    rows = [line.split() for line in written.splitlines() if "fused" in line]
    assert rows == [["chain,", "fused", "ok"], ["softmax,", "fused", "ok"]]  # and no figure


def test_a_wrong_rung_fails_and_the_next_still_runs(card, monkeypatch):
    wrong = dataclasses.replace(ladders.JOBS["transpose"], reference=lambda a: a)
    monkeypatch.setitem(ladders.JOBS, "transpose", wrong)
    monkeypatch.setattr(ladders, "RUNGS", ((), sum(ladders.RUNGS, ())))
    _, naive, best, verdict = rows_of(ladders, card, "transpose")
    assert [naive.verdict, best.verdict, verdict.verdict] == ["FAILED", "FAILED", "skipped"]
    assert "of 16,384 values are not NumPy's" in best.note


def test_a_reduction_is_rehearsed_with_no_time(card, monkeypatch):
    monkeypatch.setattr(reductions, "STRATEGIES", ["auto"])
    rows = rows_of(reductions, card, "max")
    assert [row.verdict for row in rows] == ["skipped", "ok", "skipped"]
    assert all(math.isnan(row.seconds) and not row.rate for row in rows)


def job(name, code, folder):
    start = "import sys, time; from pathlib import Path; from benchmarks.gpu.table import *\n"
    start += f"append(Path(sys.argv[1]), Row({name!r}, 'ok'))\n"
    return Job(name, [sys.executable, "-c", start + code], folder / name)


def test_a_crash_and_a_hang_keep_their_rows_and_stop_no_other_job(tmp_path):
    codes = {"crash": "sys.exit('oh')", "fine": "", "hang": "time.sleep(99)", "late": ""}
    rows = run_all([job(*each, tmp_path) for each in codes.items()], seconds=5, at_once=1)
    assert [(row.what, row.verdict, row.note) for row in rows] == [
        ("crash", "ok", ""),
        ("crash", "FAILED", "ended with status 1: oh. See crash.log"),
        ("fine", "ok", ""),
        ("hang", "ok", ""),
        ("hang", "FAILED", "out of time. See hang.log"),
        ("late", "FAILED", "not started: its part was out of time"),
    ]


def test_later_parts_share_what_is_left_and_a_missed_goal_fails(monkeypatch, tmp_path):
    allowed = {}

    def run(name, part, seconds, given):
        allowed[name] = round(seconds, -1)
        return [goal(name, 0.5 if name == "tests" else 1, 0.8, "a copy")]

    monkeypatch.setattr(command, "run", run)
    assert command.main(["fusion", "tests", "--seconds", "850", "--out", str(tmp_path)]) == 1
    assert (allowed["tests"], allowed["fusion"]) == (500, 850)


def test_the_table_counts_tests_and_cuts_a_long_list_of_failures():
    rows = [Row("tiled", "ok", "passed")] * 3 + [Row("tiled", "FAILED", str(k)) for k in range(20)]
    text = table("A card", {"programs": rows})
    assert "3 × passed" in text
    assert "and 8 more" in text
    assert text.endswith("Failed or missed: 20. Skipped: 0.")


def test_every_file_with_gpu_tests_is_in_one_part():
    files = [file for job in suites.JOBS for file in suites.files(job)]
    assert len(set(files)) == len(files)
    assert {"tests/runtime/test_gpu.py", "tests/gpu/test_passes.py"} <= set(files)


def nsight(*values):
    """In the form of `ncu --csv`. Each launch has one value for all its metrics."""
    lines = ["==PROF== Connected to process 7", FINISHED]
    lines += ['"ID","Kernel Name","Block Size","Metric Name","Metric Unit","Metric Value"']
    for number, value in enumerate(values):
        for name in counters.NCU[-1].split(","):
            lines += [f'"{number}","k(Array<float, 1>)","(64, 1, 1)","{name}","","{value}"']
    return "\n".join(lines)


def test_nsights_counts_are_read_and_compared():
    few, many = counters.launches_in(nsight("2", "1,024"))
    assert (many["global_load_sectors"], many["bank_conflicts"]) == (1024, 2048)
    assert counters.judged("global stride 1", few, few).verdict == "ok"
    assert counters.judged("global stride 1", few, many).verdict == "FAILED"
    assert counters.judged("naive matmul", few, many).verdict == "differs"
    with pytest.raises(SystemExit, match="n/a"):
        counters.launches_in(nsight("n/a"))
    with pytest.raises(Unavailable, match="ERR_NVGPUCTRPERM"):
        counters.launches_in("==ERROR== ERR_NVGPUCTRPERM - The user does not have permission")


CLEAN = "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)"


@pytest.mark.parametrize(
    ("output", "verdict", "words"),
    [
        ("========= Error: Race reported between Read access at k+0x10", "ok", "card: race"),
        (f"{FINISHED}\n{CLEAN}", "FAILED", "card: nothing"),
        ("========= Error: Device not supported. Please refer", "skipped", "Device not supported"),
    ],
)
def test_a_planted_race_must_be_found_twice(output, verdict, words, card, monkeypatch):
    monkeypatch.setattr(findings, "watched", lambda *_: output)
    [row] = rows_of(findings, card, "a missing barrier")
    assert row.verdict == verdict
    assert row.note.startswith("emulator: race;")
    assert words in row.note


@pytest.mark.parametrize("output", [CLEAN, f"{FINISHED}\n========= ERROR SUMMARY: 2 errors"])
def test_a_sanitizer_that_ran_nothing_or_met_something_else_does_not_pass(output):
    with pytest.raises(SystemExit, match="did not end cleanly"):
        findings.is_found("race", output)


def test_a_missing_tool_is_named(card, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable, match="ncu is not on the PATH"):
        subjects.watched(dataclasses.replace(card, is_rehearsal=False), counters.NCU, [])
