"""One launch of a hand-written kernel, from its arguments to its report."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from kernelkit.arch import Dim3
from kernelkit.cuda.arrays import Observer, observer
from kernelkit.cuda.callers import callers_line, misuse
from kernelkit.cuda.staging import Staged, as_numba_would
from kernelkit.emulator.size import require_within_limits
from kernelkit.errors import CompileError, KernelKitError, TargetError
from kernelkit.options import Options
from kernelkit.runtime.devices.device import Clock
from kernelkit.runtime.devices.targets import ASKED_FOR_EMULATOR, with_arch
from kernelkit.runtime.report import Report, Timing
from kernelkit.runtime.running.supervisor import Job, Supervisor, finding_of
from kernelkit.runtime.settings import defaults
from kernelkit.runtime.wording.counting import coverage_line, is_checked


@dataclass(frozen=True)
class Configuration:
    """What stands between the square brackets of a launch."""

    grid: Dim3
    block: Dim3
    stream: Any = 0
    shared_bytes: int = 0

    @staticmethod
    def of(grid: Any, block: Any, stream: Any = 0, shared_bytes: Any = 0) -> Configuration:
        if not hasattr(shared_bytes, "__index__") or shared_bytes < 0:
            raise misuse(
                ValueError,
                f"dynamic shared memory is a whole number of bytes, not {shared_bytes!r}.",
            )
        sizes = dim3("grid", grid), dim3("block", block)
        return Configuration(*sizes, stream, operator.index(shared_bytes))


def dim3(what: str, given: Any, padding: int = 1) -> Dim3:
    parts = given if isinstance(given, tuple | list) else [given]
    if not 1 <= len(parts) <= 3:
        raise misuse(ValueError, f"a {what} has one to three axes, and {given!r} has not.")
    try:
        x, y, z, *_ = *map(operator.index, parts), padding, padding
    except TypeError:
        raise misuse(
            TypeError,
            f"a {what} takes whole numbers, not {given!r}. Divide with //, or use int(...).",
        ) from None
    return x, y, z


Handler = Callable[[Any, Configuration, Sequence[Any]], None]
handler: ContextVar[Handler | None] = ContextVar("handler", default=None)
"""A cell sets this, to put each launch in its report."""


@contextmanager
def heard_by(listener: Observer, launcher: Handler | None) -> Iterator[None]:
    """Tell `listener` of the host's copies, and hand each launch to `launcher`."""
    listening, launching = observer.set(listener), handler.set(launcher)
    try:
        yield
    finally:
        observer.reset(listening)
        handler.reset(launching)


def launch(kernel: Any, configuration: Configuration, /, *args: Any, **named: Any) -> None:
    """`kernel[...](*args)`. With no report to put a fault in, it raises one."""
    if named:
        raise misuse(TypeError, f"a launch takes arguments only by position. Drop `{min(named)}=`.")
    with at_the_callers_line():
        if take_over := handler.get():
            take_over(kernel, configuration, args)
            return
        require_emulator_allowed(defaults())
        staged = as_numba_would(args)
        with Supervisor(traced_block=None) as supervisor:
            job = job_of(kernel, configuration, staged)
            report = emulated(job, defaults(), supervisor)
        report.raise_if_failed()
        staged.copy_back()
        if unchecked := coverage_line(report):
            warnings.warn(f"{job.name} ran. {unchecked}.", stacklevel=2)


def require_emulator_allowed(options: Options) -> None:
    if options.target == "gpu":
        raise TargetError(
            "the target is 'gpu', but this kernel or one of its arrays was made for the emulator. "
            "Call kk.configure(target='gpu') first, and then make them again."
        )


@contextmanager
def at_the_callers_line() -> Iterator[None]:
    """A refusal that is about no line of the kernel is about the launch."""
    try:
        yield
    except KernelKitError as error:
        if error.span is None:
            error.span = callers_line()
        raise


def job_of(kernel: Any, configuration: Configuration, staged: Staged) -> Job:
    if not hasattr(kernel, "forall") or not hasattr(kernel, "py_func"):
        raise CompileError(f"{kernel!r:.60} is not a CUDA kernel. Put @cuda.jit above its `def`.")
    name = kernel.py_func.__name__
    if getattr(kernel, "targetoptions", {}).get("device"):
        raise CompileError(f"{name} is a device function. Call it from a kernel, and launch that.")
    grid, block, shared = configuration.grid, configuration.block, configuration.shared_bytes
    return Job(name, kernel, grid, block, staged.args, staged.written, staged.offsets, shared)


def emulated(
    job: Job, options: Options, supervisor: Supervisor, bounded: bool = False, in_full: bool = False
) -> Report:
    """Make the launch on the emulator, in place. `in_full` checks it however large it is."""
    require_within_limits(job.kernel.py_func)
    options, clock = with_arch(options), Clock()
    where = ASKED_FOR_EMULATOR
    report = Report(where.name, where.device, hand_written=frozenset([job.name]))
    if supervisor.checks:
        job = supervisor.replayable(job, options, clock)
        check = supervisor.inspect if in_full else supervisor.check_in_place
        inspection = check(job, options, clock)
        findings = tuple(map(finding_of, inspection.faults if inspection else ()))
        made = job.record(inspection)
        made = replace(made, is_too_large=not is_checked(made))
        report = replace(report, findings=findings, launches=(made,))
    else:
        supervisor.run(job, options, clock, bounded)
        report = replace(report, launches=(job.record(),))
    return replace(report, timing=Timing(**clock.by_account))
