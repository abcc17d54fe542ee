"""Run jobs in processes of their own, until a deadline.

A kernel's fault spoils its process's context for good, and only the end of the process stops a
kernel that hangs. So this process never touches the card.
"""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu import table
from benchmarks.gpu.table import Row

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str]  # it gets one more argument, the file for its rows
    stem: Path  # of its files

    @staticmethod
    def stem_in(folder: Path, *words: str) -> Path:
        return folder / re.sub(r"\W+", "-", " ".join(dict.fromkeys(words)))


def run_all(jobs: Sequence[Job], seconds: float, at_once: int) -> list[Row]:
    end = [time.monotonic() + seconds]
    with ThreadPoolExecutor(at_once) as threads:
        try:
            return [row for rows in threads.map(lambda job: _run(job, end), jobs) for row in rows]
        finally:
            end[0] = 0  # so that Ctrl-C ends the jobs, which are out of its reach


def _run(job: Job, end: list[float]) -> list[Row]:
    if time.monotonic() >= end[0]:
        return [Row(job.name, "FAILED", "not started: its part was out of time")]
    rows, log = job.stem.with_suffix(".jsonl"), job.stem.with_suffix(".log")
    rows.write_text("")
    with log.open("w") as output:
        process = subprocess.Popen(
            [*job.command, str(rows)],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    while (status := process.poll()) is None and time.monotonic() < end[0]:
        time.sleep(0.05)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # with pytest's workers, or a profiler
    if status == 0:
        return table.read(rows)
    with contextlib.suppress(subprocess.TimeoutExpired):  # a stuck driver may not let it go
        process.wait(5)
    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
    why = "out of time" if status is None else table.brief(f"ended with status {status}: {last}")
    return [*table.read(rows), Row(job.name, "FAILED", f"{why.rstrip('.')}. See {log.name}")]
