"""One job: `python -m benchmarks.gpu.worker FILE JOB TARGET WORKERS ROWS`."""

import importlib
import sys
from functools import partial
from pathlib import Path

from benchmarks.gpu import table
from benchmarks.gpu.card import Card


def main(file: str, job: str, target: str, workers: str, rows: str) -> None:
    part = importlib.import_module(f"benchmarks.gpu.{file}")
    part.run(Card.open(target, int(workers)), job, partial(table.append, Path(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
