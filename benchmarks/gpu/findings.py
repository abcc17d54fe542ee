"""The emulator's findings, beside compute-sanitizer's.

Both must find a planted fault, and neither may find any in a generated kernel.
"""

import re
from concurrent.futures import ThreadPoolExecutor

from benchmarks.gpu.card import Card
from benchmarks.gpu.subjects import FINISHED, SUBJECTS, Generated, Unavailable, watched
from benchmarks.gpu.table import Record, Row, brief

TOOLS = {
    "out-of-bounds": ("memcheck", r"Invalid __\w+__ (read|write|atomic)"),
    "race": ("racecheck", r"Race reported between"),
    "uninitialized-read": ("initcheck", r"Uninitialized __global__ memory read"),
    "divergent-barrier": ("synccheck", r"Barrier error detected"),
}
"""For each kind of finding, the tool that looks for it and the words of its report."""

JOBS = [name for name, each in SUBJECTS.items() if each.fault or isinstance(each, Generated)]


def command(kind: str) -> list[str]:
    # Libraries ask the driver for things that it may lack, and each would count as an error.
    return ["compute-sanitizer", "--tool", TOOLS[kind][0], "--report-api-errors", "no"]


def is_found(kind: str, output: str) -> bool:
    tool, words = TOOLS[kind]
    if refusal := re.search(
        r"^=+ Error: (Device not supported|Failed to init[^.\n]*)", output, re.M
    ):
        raise Unavailable(brief(f"compute-sanitizer: {refusal[1]}"))
    if re.search(rf"^=+ .*{words}", output, re.M):
        return True
    if FINISHED not in output or not re.search(r"^=+ \w+ SUMMARY: 0 ", output, re.M):
        raise SystemExit(f"{tool} did not end cleanly, and reports no {kind}")
    return False


def run(card: Card, job: str, record: Record) -> None:
    subject = SUBJECTS[job]
    planted = {subject.fault} if subject.fault else set()
    ours = {each.kind for each in subject.emulated(card).findings if each.severity == "error"}
    note = f"emulator: {_listed(ours)}"
    kinds = list(planted or TOOLS)[: 1 if card.is_rehearsal else None]  # no tool runs in one
    try:
        # Each tool's process spends most of its time starting and compiling.
        with ThreadPoolExecutor(card.workers) as pool:
            outputs = pool.map(lambda kind: watched(card, command(kind), [job]), kinds)
            theirs = {
                kind for kind, text in zip(kinds, outputs, strict=True) if is_found(kind, text)
            }
    except Unavailable as why:
        record(Row(job, "skipped" if ours == planted else "FAILED", f"{note}; {why}"))
    else:
        verdict = "ok" if ours == theirs == planted else "FAILED"
        record(Row(job, verdict, f"{note}; card: {_listed(theirs)}"))


def _listed(kinds: set[str]) -> str:
    return ", ".join(sorted(kinds)) or "nothing"
