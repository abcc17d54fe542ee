"""Test, compare and time kernelkit on a GPU, and write one table."""

import argparse
import importlib
import os
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu.jobs import Job, run_all
from benchmarks.gpu.table import Row, table

SECONDS = 460  # which leaves some of eight minutes for starting, and for ending what hangs
REHEARSAL_SECONDS = 3600  # the emulator compiles more slowly, and a laptop has few cores
MOST_WORKERS = 16


@dataclass(frozen=True)
class Part:
    file: str
    heading: str
    share: int  # of the time. What a part leaves is shared among those after it.
    is_timed: bool = False  # then its jobs take turns, to have the card to themselves
    job: str | None = None  # if it does not have all of its file's


PARTS = {
    "tests": Part("suites", "the gpu tests", 50, job="tests"),
    "results": Part("suites", "the emulator's against the card's", 50, job="results"),
    "counters": Part("counters", "the emulator's against Nsight Compute's", 45),
    "findings": Part("findings", "the emulator's against compute-sanitizer's", 50),
    "ladders": Part("ladders", "each rung of float32, beside its baseline", 80, is_timed=True),
    "reductions": Part("reductions", "of float32, beside CuPy", 60, is_timed=True),
    "fusion": Part("fusion", "of float32, beside CuPy", 35, is_timed=True),
    "programs": Part("suites", "of the passes' tests, against NumPy", 90, job="programs"),
}
OPENING = Part("card", "", 0)


def arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"only these, of: {', '.join(PARTS)}")
    add("--rehearse", action="store_true", help="on the emulator, at small sizes, with no times")
    add("--seconds", type=int, help=f"for all the parts together (default: {SECONDS})")
    add("--workers", type=int, help=f"processes (default: one for each core, to {MOST_WORKERS})")
    add("--out", type=Path, help="a folder for table.txt and the logs (default: in gpu-reports/)")
    given = parser.parse_args(argv)
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}. The parts are {', '.join(PARTS)}.")
    if any(count is not None and count < 1 for count in (given.seconds, given.workers)):
        parser.error("--seconds and --workers take a number above 0.")
    given.seconds = given.seconds or (REHEARSAL_SECONDS if given.rehearse else SECONDS)
    given.workers = given.workers or min(os.cpu_count() or 1, MOST_WORKERS)
    given.out = (given.out or Path("gpu-reports", time.strftime("%Y%m%d-%H%M%S"))).resolve()
    try:
        given.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"{error}. Name another folder with --out.")
    return given


def run(name: str, part: Part, seconds: float, given: argparse.Namespace) -> list[Row]:
    names = [part.job] if part.job else importlib.import_module(f"benchmarks.gpu.{part.file}").JOBS
    worker = [sys.executable, "-m", "benchmarks.gpu.worker", part.file]
    settings = ["emulator" if given.rehearse else "gpu", str(given.workers)]
    jobs = [Job(job, [*worker, job, *settings], Job.stem_in(given.out, name, job)) for job in names]
    return run_all(jobs, seconds, 1 if part.is_timed and not given.rehearse else given.workers)


def main(argv: Sequence[str] | None = None) -> int:
    given, start = arguments(argv), time.monotonic()
    card, *_ = run("card", OPENING, given.seconds / 4, given)
    if card.is_bad:
        sys.exit(f"No part was run: {card.note} in {given.out}.")
    title, done, file = f"{card.what}\n{card.note}", {}, given.out / "table.txt"
    left = {name: part for name, part in PARTS.items() if name in (given.parts or PARTS)}
    for name, part in list(left.items()):
        begun, shares = time.monotonic(), sum(each.share for each in left.values())
        seconds = max(0, start + given.seconds - begun) * left.pop(name).share / shares
        print(f"{name}, for at most {seconds:.0f} s", end="", file=sys.stderr, flush=True)
        done[f"{name}: {part.heading}"] = run(name, part, seconds, given)
        print(f": {time.monotonic() - begun:.0f} s", file=sys.stderr)
        file.write_text(table(title, done) + "\n", encoding="utf-8")
    print(f"{table(title, done)}\nThis table is in {file}, beside the logs.")
    return int(any(row.is_bad for rows in done.values() for row in rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to end the jobs too
    sys.exit(main())
