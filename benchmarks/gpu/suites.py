"""The `gpu` tests, on all the cores. Their time goes into compiling, and they share the card."""

from pathlib import Path
from typing import Any

from benchmarks.gpu.card import Card
from benchmarks.gpu.jobs import ROOT
from benchmarks.gpu.table import Record, Row, brief

FILES = {"results": "tests/gpu/test_emulator.py", "programs": "tests/gpu/test_passes.py"}
JOBS = ("tests", *FILES)
TEST_SECONDS = 60  # after which a test counts as hung, and its worker is replaced


def files(job: str) -> list[str]:
    """Only these are imported, since many other tests need Jupyter."""
    if job in FILES:
        return [FILES[job]]
    marked = (each for each in ROOT.glob("tests/**/test_*.py") if b"mark.gpu" in each.read_bytes())
    return sorted({each.relative_to(ROOT).as_posix() for each in marked} - {*FILES.values()})


class Outcomes:
    """A plugin of pytest, which makes a row of each outcome as it comes."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self.failed: set[str] = set()

    def pytest_runtest_logreport(self, report: Any) -> None:
        group = _group(report.nodeid)
        if report.failed:
            self._fail(report)
        elif report.skipped:
            self._record(Row(group, "skipped", report.longrepr[2].removeprefix("Skipped: ")))
        elif report.when == "call":
            self._record(Row(group, "ok", "passed"))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._fail(report)

    def _fail(self, report: Any) -> None:
        if report.nodeid in self.failed:  # once as a test, and again when its worker ends
            return
        self.failed.add(report.nodeid)
        text = report.longreprtext
        print(f"\n{report.nodeid}\n{text}\n{report.capstdout}", flush=True)  # lest time run out
        why = " ".join(line[1:] for line in text.splitlines() if line.startswith("E ")) or text
        name = report.nodeid.rpartition("::")[2]
        self._record(Row(_group(report.nodeid), "FAILED", brief(f"{name}: {why}")))


def _group(test: str) -> str:
    """The family in a name like `test_a_program[tiled: matmul]`, or else the file."""
    family, colon, _ = test.partition("[")[2].partition(": ")
    return family.replace("_", " ") if colon else Path(test.partition("::")[0]).name


def run(card: Card, job: str, record: Record) -> None:
    import pytest  # which the other parts do without

    options = ["-m", "gpu", "--import-mode=importlib", "--override-ini=addopts=", "--tb=short"]
    options += ["-p", "no:cacheprovider", "-n", str(card.workers), "--dist=worksteal"]
    options += ["--continue-on-collection-errors"]
    if card.is_rehearsal:
        options += ["--rehearse"]
    else:
        options += ["-p", "benchmarks.gpu.spoilage", "-o", f"faulthandler_timeout={TEST_SECONDS}"]
        options += ["-o", "faulthandler_exit_on_timeout=true"]
    outcomes = Outcomes(record)
    status = pytest.main([*options, *files(job)], plugins=[outcomes])
    if status and not (status == pytest.ExitCode.TESTS_FAILED and outcomes.failed):
        raise SystemExit(f"pytest gave {status!r}. It needs pytest-xdist and hypothesis")
