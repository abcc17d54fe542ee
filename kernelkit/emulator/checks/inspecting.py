"""Compile a kernel with probes, and run it under the monitor."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from numba.core.errors import NumbaError, UnsupportedBytecodeError

from kernelkit.arch import Arch
from kernelkit.emulator.cache import Cache
from kernelkit.emulator.checks.instrumenting.markers import Halted
from kernelkit.emulator.checks.instrumenting.marking import Marked, mark
from kernelkit.emulator.checks.instrumenting.probes import ProbedSite, Survey
from kernelkit.emulator.checks.instrumenting.probing import Probing
from kernelkit.emulator.checks.monitor.entry import monitor_code
from kernelkit.emulator.checks.monitor.state import BRANCH
from kernelkit.emulator.checks.results import Inspection, Watch
from kernelkit.emulator.checks.watching import Instrumented, Monitor
from kernelkit.emulator.compiling.lowering import Instrumentation, compile_thread
from kernelkit.emulator.device.atomics import Atomic, Fence
from kernelkit.emulator.device.memory import Declaration
from kernelkit.emulator.locating import compile_errors, run_errors
from kernelkit.emulator.rewriting.translate import Translation, uses
from kernelkit.emulator.running.launching import Code, Core, Launch
from kernelkit.emulator.running.workers import run_in_order
from kernelkit.emulator.thread import Wait
from kernelkit.errors import KernelKitError

_BY_TEXT: Cache[tuple[Code, Survey]] = Cache()


def compile_checked(kernel: Translation, types: tuple[Any, ...]) -> Instrumented:
    """Kernels with the same text share their code, but each has its own lines."""
    monitor_code()  # now, so that the first launch's time is its own
    marked = mark(kernel)
    key = (kernel.function.key, types)
    return Instrumented(marked, *_BY_TEXT.get(key, lambda: _compile(kernel, marked, types)))


def _compile(kernel: Translation, marked: Marked, types: tuple[Any, ...]) -> tuple[Code, Survey]:
    # The scheduler tells of waits by the translation's sites, so those numbers are taken.
    taken = [ProbedSite(0, BRANCH)] * len(marked.translation.sites)
    survey = Survey(taken, _only_barriers_order_shared(kernel))
    checks = Instrumentation(Probing, {"survey": survey, "marks": marked.marks})
    try:
        return Code(compile_thread(marked.translation, types, checks), types, None), survey
    except (NumbaError, UnsupportedBytecodeError, KernelKitError):
        # The marked copy has lines of its own. The plain one fails alike, and tells the real line.
        with compile_errors(kernel.name, kernel.function.files):
            compile_thread(kernel, types)
        raise


def _only_barriers_order_shared(kernel: Translation) -> bool:
    """Whether it has shared memory, and nothing but barriers to order accesses."""
    used = list(uses(kernel.function))
    return (
        any(isinstance(each, Declaration) and each.shared for each in used)
        and not any(isinstance(each, Atomic | Fence) for each in used)
        and Wait.SYNCWARP not in kernel.waits.values()
    )


def inspect(kernel: Instrumented, launch: Launch, arch: Arch, watch: Watch) -> Inspection:
    monitor = Monitor(kernel, launch, arch, watch)
    core = Core(kernel.code, launch, monitor.address)

    def run(flag: int, first: int, last: int) -> None:
        if core.run(flag, first, last):
            raise Halted

    translation = kernel.marked.translation
    with run_errors(translation.name, translation.sites), suppress(Halted):
        run_in_order(run, monitor.blocks, watch.progress)
    return monitor.inspection()
