"""The stop button, in kernels and in host loops."""

import _thread
import faulthandler
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from numba import cuda, njit
from numba.core import event

from kernelkit.emulator import compile_kernel, interruptible, stopping
from kernelkit.emulator.checks.results import Watch
from kernelkit.emulator.running import workers
from kernelkit.emulator.running.scheduler import scheduler
from kernelkit.errors import CompileError

FOREVER = 2**62


def interrupt_only_a_launch(_, frame):
    """Anywhere else, an interrupt would prove nothing, or be lost in a finalizer."""
    stack = [each.f_code for each, _ in traceback.walk_stack(frame)]
    awaits_workers = (
        stack[0] is threading.Condition.wait.__code__ and workers.wait.__code__ in stack
    )
    if stack[0] is stopping.attend.__code__ or awaits_workers:
        raise KeyboardInterrupt


@contextmanager
def stopped():
    """What runs inside would never end, so leaving at all shows that the stop button works."""

    def press():
        while not done.wait(0.01):
            _thread.interrupt_main()

    done, presser = threading.Event(), threading.Thread(target=press)
    handler = signal.signal(signal.SIGINT, interrupt_only_a_launch)
    # Only the end of the process can end compiled code that does not poll.
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    presser.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        done.set()
        presser.join()
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGINT, handler)
    assert not [t for t in threading.enumerate() if t.name.startswith("emulator")]


@cuda.jit(device=True)
def spin(a):
    while True:
        a[0] += 1


@cuda.jit
def endless(a, way):
    if way == 0 or (way == 1 and cuda.blockIdx.x > 0):
        spin(a)
    if way == 2:
        for k in range(FOREVER):
            a[0] += k


@pytest.mark.parametrize(
    ("way", "grid"),
    [(0, (1, 1, 1)), (1, (8, 1, 1)), (2, (1, 1, 1)), (3, (2**31 - 1, 65_535, 65_535))],
    ids=["while", "while in workers", "for", "many blocks"],
)
def test_the_stop_button_ends_a_launch(monkeypatch, way, grid):
    monkeypatch.setattr(workers, "CORES", 2)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_WORKER", 1e-12)
    a = np.zeros(1)
    compiled = compile_kernel(endless, (a, way))
    with stopped():
        compiled.launch(grid, (2, 1, 1), (a, way))
    left = a[0]
    compiled.launch((100, 1, 1), (2, 1, 1), (a, 3))
    time.sleep(0.02)
    assert a[0] == left


def test_the_stop_button_ends_endless_barriers():
    @cuda.jit
    def kernel():
        while True:
            cuda.syncthreads()

    compiled = compile_kernel(kernel, ())
    with stopped():
        compiled.launch((1, 1, 1), (32, 1, 1), ())


@pytest.mark.parametrize("checked", [False, True])
def test_the_stop_button_ends_a_launch_under_the_scheduler(checked):
    @cuda.jit
    def kernel(flag, spins):
        while spins and cuda.atomic.add(flag, 0, 0) == 0:
            pass
        while True:
            cuda.syncwarp()

    for spins in (False, True):
        args = (np.zeros(1, np.int32), spins)
        compiled = compile_kernel(kernel, args, checked)
        endless = partial(compiled.inspect, watch=Watch(step_limit=2**60))
        run = endless if checked else compiled.launch
        if checked:
            compiled.inspect((1, 1, 1), (1, 1, 1), args, watch=Watch(step_limit=100))
        with stopped():
            run((1, 1, 1), (40, 1, 1), args)


def test_the_scheduler_is_compiled_with_the_kernel_and_not_in_its_launch():
    @cuda.jit
    def kernel(a):
        a[0] = 1

    scheduler.cache_clear()
    args = (np.zeros(1, np.int32),)
    compiled = compile_kernel(kernel, args, checked=True)
    assert scheduler.cache_info().misses == 1
    compiled.inspect((1, 1, 1), (1, 1, 1), args)
    assert scheduler.cache_info().misses == 1


def test_a_fault_in_one_worker_ends_the_others(launch, monkeypatch):
    @cuda.jit
    def kernel(a):
        if cuda.blockIdx.x == 1:
            spin(a)
        if cuda.blockIdx.x == 2:
            raise IndexError("block 2")

    monkeypatch.setattr(workers, "CORES", 2)
    monkeypatch.setattr(workers, "_SECONDS_WORTH_A_WORKER", 1e-12)
    with pytest.raises(IndexError, match="block 2"):
        launch(kernel, 3, 1, np.zeros(1))


HOST = """
    @njit(boundscheck=True, error_model="numpy")
    def total(a, start, stop):
        result, k = 0.0, -1
        for k in range(start, stop):
            if k % 3 == 1:
                continue
            result += a[k % 5] * k
        return result, k

    @njit(boundscheck=True, error_model="numpy")
    def host(a, start, stop):
        if start == 99:
            raise IndexError("no 99")
        result, last = total(a.copy(), start, stop)
        return result * SCALE, last, 1 // (stop - start)
"""


@pytest.mark.parametrize(
    ("start", "stop"), [(0, 0), (5, 2), (0, 1), (0, 4096), (0, 4097), (-5000, 9000)]
)
def test_an_interruptible_function_gives_the_same_answer(define, start, stop):
    a, module = np.arange(5.0), define(HOST, SCALE=2)
    result, last = module.total.py_func(a, start, stop)
    expected = (2 * result, last, 1 // (stop - start) if stop != start else 0)
    assert interruptible(module.host)(a, start, stop) == expected


def test_its_exceptions_pass_through(define):
    host = interruptible(define(HOST, SCALE=2).host)
    with pytest.raises(IndexError, match="no 99"):
        host(np.zeros(5), 99, 0)
    with pytest.raises(IndexError, match="out of bounds"):
        host(np.zeros(2), 0, 9)


def test_the_stop_button_ends_a_host_loop(define):
    host, args = interruptible(define(HOST, SCALE=2).host), (np.ones(5), 0, FOREVER)
    host.compile(args)
    with stopped():
        host(*args)
    assert host(np.ones(5), 0, 3) == (4, 2, 0)


def test_the_same_host_text_compiles_once_but_other_globals_count(define):
    args = (np.ones(5), 0, 3)
    interruptible(define(HOST, SCALE=2).host).compile(args)
    with event.install_recorder("numba:run_pass") as recorder:
        assert interruptible(define(HOST, SCALE=2).host)(*args)[0] == 4
    assert not recorder.buffer
    assert interruptible(define(HOST, SCALE=3).host)(*args)[0] == 6


def test_narrow_and_unsigned_counters_keep_their_types():
    @njit
    def last_squares(small, unsigned):
        for i in range(small, small + small):  # noqa: B007
            pass
        for j in range(unsigned):  # noqa: B007
            pass
        return i * i, j - unsigned

    args = (np.int32(5000), np.uint64(5000))
    assert interruptible(last_squares)(*args) == last_squares(*args)


def test_a_range_keeps_its_step():
    @njit
    def total(bounds):
        result = 0
        for k in range(*bounds):
            result += k
        return result

    assert interruptible(total)((0, 10_000, 7)) == sum(range(0, 10_000, 7))


def test_only_compiled_functions_are_taken():
    with pytest.raises(CompileError, match="njit above it"):
        interruptible(len)
