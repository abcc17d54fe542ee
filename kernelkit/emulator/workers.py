"""Run a launch's blocks: on the caller's thread if they are quick, and otherwise on every core."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from kernelkit.emulator.stopping import Flag, run_stoppably

RunBlocks = Callable[[int, int, int], None]
"""Takes the address of a stop flag, the first block to run, and the one after the last."""

_SAMPLE_SHARE = 64
_SECONDS_WORTH_A_WORKER = 0.003
_BATCHES_PER_WORKER = 8  # so that a worker with quick blocks takes more of them
_WAIT_SECONDS = 0.1  # on Windows, Ctrl-C cannot end a wait

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(run: RunBlocks, blocks: int) -> None:
    """Only a run can tell how long blocks take, so time the first few and then decide."""
    sample = -(-blocks // _SAMPLE_SHARE)
    seconds = run_stoppably(_timed, run, sample)
    if left := blocks - sample:
        workers = min(CORES, left, int(seconds / sample * left / _SECONDS_WORTH_A_WORKER))
        if workers > 1:
            _spread(run, range(sample, blocks), workers)
        else:
            run_stoppably(run, sample, blocks)


def _timed(flag: int, run: RunBlocks, blocks: int) -> float:
    start = time.perf_counter()
    run(flag, 0, blocks)
    return time.perf_counter() - start


def _spread(run: RunBlocks, blocks: range, workers: int) -> None:
    flag = Flag()
    size = -(-len(blocks) // (workers * _BATCHES_PER_WORKER))
    pool = ThreadPoolExecutor(workers, thread_name_prefix="emulator")

    def run_batch(first: int) -> None:  # it holds on to the flag, whose address it hands out
        run(flag.address, first, min(first + size, blocks.stop))

    try:
        batches = [pool.submit(run_batch, first) for first in blocks[::size]]
        while True:
            done, running = wait(batches, _WAIT_SECONDS, FIRST_EXCEPTION)
            for batch in filter(done.__contains__, batches):
                batch.result()  # raises the fault, if it met one
            if not running:
                return
    finally:
        flag.cancel()
        pool.shutdown(cancel_futures=True)
