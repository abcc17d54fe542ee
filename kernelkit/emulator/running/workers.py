"""Run a launch's blocks: on the caller's thread if they are quick, and otherwise on every core."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from kernelkit.emulator.stopping import Flag, run_stoppably

RunBlocks = Callable[[int, int, int], None]
"""Takes the address of a stop flag, the first block to run, and the one after the last."""

Progress = Callable[[int, int], None]
"""Takes the number of blocks that are done, and the number in the grid."""

_SAMPLE_SHARE = 64
_MOST_SAMPLED = 64  # blocks, if someone is waiting to hear of progress
_SECONDS_A_BATCH = 0.2
_SECONDS_WORTH_A_WORKER = 0.003
_BATCHES_PER_WORKER = 8  # so that a worker with quick blocks takes more of them
_WAIT_SECONDS = 0.1  # on Windows, Ctrl-C cannot end a wait

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(run: RunBlocks, blocks: int, progress: Progress | None = None) -> None:
    """Only a run can tell how long blocks take, so time the first few and then decide."""
    sample = -(-blocks // _SAMPLE_SHARE)
    if progress:
        sample = min(sample, _MOST_SAMPLED)
    seconds = run_stoppably(_timed, run, 0, sample)
    if left := range(sample, blocks):
        if progress:
            progress(sample, blocks)
        workers = min(CORES, len(left), int(seconds / sample * len(left) / _SECONDS_WORTH_A_WORKER))
        size = int(_SECONDS_A_BATCH * sample / seconds) + 1 if progress and seconds else blocks
        if workers > 1:
            _spread(run, left, workers, size, progress)
        elif progress:
            run_in_order(run, left, progress, size)
        else:
            run_stoppably(run, sample, blocks)
    if progress:
        progress(blocks, blocks)


def run_in_order(run: RunBlocks, blocks: range, progress: Progress | None, size: int = 1) -> None:
    """On the caller's thread, in batches that grow until each takes a fraction of a second."""
    first = blocks.start
    while first < blocks.stop:
        last = min(first + size, blocks.stop) if progress else blocks.stop
        seconds, first = run_stoppably(_timed, run, first, last), last
        is_brief = seconds < _SECONDS_A_BATCH / 4
        size = size * 4 if is_brief else int(size * _SECONDS_A_BATCH / seconds) + 1
        if progress:
            progress(first, blocks.stop)


def _timed(flag: int, run: RunBlocks, first: int, last: int) -> float:
    start = time.perf_counter()
    run(flag, first, last)
    return time.perf_counter() - start


def _spread(
    run: RunBlocks, blocks: range, workers: int, most: int, progress: Progress | None
) -> None:
    """Workers take batches in order, so a block that waits for an earlier one will see it run."""
    flag = Flag()
    size = min(most, -(-len(blocks) // (workers * _BATCHES_PER_WORKER)))
    firsts, done = iter(blocks[::size]), [blocks.start] + [0] * (workers - 1)
    lock, pool = threading.Lock(), ThreadPoolExecutor(workers, thread_name_prefix="emulator")

    def work(worker: int) -> None:  # it holds on to the flag, whose address it hands out
        while True:
            with lock:
                if (first := next(firsts, None)) is None:
                    return
            last = min(first + size, blocks.stop)
            run(flag.address, first, last)
            done[worker] += last - first

    try:
        running = {pool.submit(work, worker) for worker in range(workers)}
        while running:
            ended, running = wait(running, _WAIT_SECONDS, FIRST_EXCEPTION)
            for worker in ended:
                worker.result()  # raises the fault, if it met one
            if progress and running:
                progress(sum(done), blocks.stop)
    finally:
        flag.cancel()
        pool.shutdown(cancel_futures=True)
