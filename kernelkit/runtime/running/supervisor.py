"""Make the emulator's launches for one report: time them, show progress, and collect findings."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.codegen.module import Module
from kernelkit.emulator import CompiledKernel, compile_kernel
from kernelkit.emulator.checks.results import Fault, Inspection, Watch
from kernelkit.options import Options
from kernelkit.runtime.devices.device import Clock
from kernelkit.runtime.report import Finding, Launch
from kernelkit.runtime.running.copies import Copies, arrays_among, arrays_in
from kernelkit.runtime.running.keeping import MOST_BYTES, MOST_BYTES_EACH, Kept, keep
from kernelkit.runtime.running.launch_bar import LaunchBar
from kernelkit.runtime.running.replay import Replay, kept_arguments

# Work is counted and never timed, so that a report says the same on every machine.
MOST_WORK = 4_000_000
"""The requests to memory that are checked for each kernel, if it can safely run unchecked."""
MOST_ELEMENTS = 2**25
"""In the arrays of one such launch. Checking may take 32 bytes more for each element."""
MOST_WORK_BY_HAND, MOST_ELEMENTS_BY_HAND = 100_000_000, 2**26
"""Both limits for each launch of a hand-written kernel, in which faults are far likelier."""
MOST_REPLAYS = 8
"""The first launches of each kernel that can be run again."""
_WORK_OF_A_LAUNCH = 4000
_ELEMENTS_PER_REQUEST = 128  # copying so many takes about as long as checking one request


@dataclass(frozen=True)
class Job:
    """A launch that is yet to be made, on NumPy arrays. The mappings go by argument position."""

    name: str
    kernel: Any
    grid: Dim3
    block: Dim3
    args: Sequence[Any]
    written: Mapping[int, NDArray[Any]] = field(default_factory=dict)
    offsets: Mapping[int, int] = field(default_factory=dict)
    shared_bytes: int = 0
    replay: Replay | None = None

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def arrays(self) -> dict[int, Any]:
        """The arguments that are arrays, by id."""
        shaped = (arg for arg in self.args if hasattr(arg, "shape"))
        return {id(arg): arg for arg in shaped if not isinstance(arg, np.generic)}

    @property
    def elements(self) -> int:
        return sum(array.size for array in self.arrays.values())

    def forget_unwritten(self) -> None:
        """After an unchecked run, any element may have been written."""
        for mask in self.written.values():
            mask[...] = True

    def record(self, inspection: Inspection | None = None) -> Launch:
        launch = Launch(self.name, self.grid, self.block, replay=self.replay)
        if inspection is None:
            return launch
        launch = replace(launch, checked_blocks=inspection.blocks, accesses=inspection.accesses)
        if inspection.finished or any(map(is_unsafe, inspection.faults)):  # so no more of it ran
            launch = replace(launch, exact=inspection.exact)
            return replace(launch, counters=inspection.counters, lines=inspection.lines)
        return launch


class Supervisor:
    """Use it in a `with` statement, whose end takes the progress bar away."""

    def __init__(self, checks: bool = True, traced_block: Dim3 | None = (0, 0, 0)) -> None:
        self.checks = checks
        self.bar = LaunchBar()
        self._work_checked: Counter[Hashable] = Counter()  # by kernel
        self._traced_block = traced_block
        self._traced: set[Hashable] = set()
        self._times_kept: Counter[Hashable] = Counter()  # by kernel or module
        self._bytes_kept = 0

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def replayable(self, job: Job, options: Options, clock: Clock) -> Job:
        """The job, with a copy of its arguments as they are now, if it is one of the first."""
        if not self._takes_copy(job.kernel, MOST_REPLAYS):
            return job
        types = _compiled_with_checks(job, options, clock).code.types
        args = kept_arguments(job.args)
        self._note(args)
        settings = (options.limits, job.shared_bytes, job.offsets, options.step_limit)
        return replace(job, replay=Replay(job.kernel, types, *settings, args))

    def inputs(
        self, module: Module, values: Mapping[str, Any]
    ) -> dict[Module, Kept[Mapping[str, Any]]]:
        """A copy of the values, if this is the module's first run."""
        if not self._takes_copy(module, 1):
            return {}
        kept = keep(arrays_in(values).values(), lambda: Copies.of(values).values)
        self._note(kept)
        return {module: kept}

    def _takes_copy(self, key: Hashable, most: int) -> bool:
        """A report stops before its later copies would push out its first ones."""
        self._times_kept[key] += 1
        has_room = self._bytes_kept + MOST_BYTES_EACH <= MOST_BYTES
        is_watched = self.checks and self._traced_block is not None
        return is_watched and has_room and self._times_kept[key] <= most

    def _note(self, kept: Kept[Any]) -> None:
        self._bytes_kept += 0 if kept.is_too_large else kept.bytes

    def run(self, job: Job, options: Options, clock: Clock, bounded: bool = False) -> None:
        """Unchecked. With `bounded`, a bad index at least raises an error."""
        compiled = clock.timed(
            "compile",
            lambda: compile_kernel(job.kernel, job.args, bounded=bounded, arch=options.limits),
        )
        with self.bar.launch(f"Emulating {job.name}", job.blocks) as advance:
            given = (job.grid, job.block, job.args, options.limits, job.shared_bytes, advance)
            clock.timed("kernel", compiled.launch, *given)
        job.forget_unwritten()

    def inspect(self, job: Job, options: Options, clock: Clock, **settings: Any) -> Inspection:
        """Only a kernel's first launch is traced, or a driver's thousands would fill the memory."""
        compiled = _compiled_with_checks(job, options, clock)
        traced = None if job.kernel in self._traced else self._traced_block
        self._traced.add(job.kernel)
        if options.step_limit:
            settings["step_limit"] = options.step_limit
        with self.bar.launch(f"Checking {job.name}", job.blocks) as advance:
            watch = Watch(
                traced_block=traced,
                written=job.written,
                offsets=job.offsets,
                progress=advance,
                **settings,
            )
            given = (job.grid, job.block, job.args, options.limits, job.shared_bytes, watch)
            return clock.timed("kernel", compiled.inspect, *given)

    def check_in_place(self, job: Job, options: Options, clock: Clock) -> Inspection | None:
        """Make the whole launch, and inspect as much of it as the limits allow, if any."""
        arrays, inspection = list(arrays_among(job.args)), None
        if sum({id(array): array.size for array in arrays}.values()) <= MOST_ELEMENTS_BY_HAND:
            before = [(array, array.copy()) for array in arrays if array.flags.writeable]
            inspection = self.inspect(job, options, clock, most_requests=MOST_WORK_BY_HAND)
            if inspection.finished or any(map(is_unsafe, inspection.faults)):
                return inspection
            for array, contents in before:
                array[...] = contents
        self.run(job, options, clock, bounded=True)
        return inspection

    def can_afford(self, job: Job) -> bool:
        has_work_left = self._work_checked[job.kernel] < MOST_WORK
        return self.checks and has_work_left and job.elements <= MOST_ELEMENTS

    def sample(self, job: Job, options: Options, clock: Clock) -> Inspection:
        """Inspect as many blocks as there is work left for. The arrays should be copies."""
        left = MOST_WORK - self._work_checked[job.kernel]
        inspection = self.inspect(job, options, clock, most_requests=left)
        counters, overhead = inspection.counters, job.elements // _ELEMENTS_PER_REQUEST
        requests = counters.global_load_requests + counters.global_store_requests
        requests += counters.shared_requests + inspection.local_work
        work = requests + overhead + _WORK_OF_A_LAUNCH
        self._work_checked[job.kernel] += work if inspection.finished else left
        return inspection


def _compiled_with_checks(job: Job, options: Options, clock: Clock) -> CompiledKernel:
    return clock.timed(
        "compile", lambda: compile_kernel(job.kernel, job.args, checked=True, arch=options.limits)
    )


def is_unsafe(fault: Fault | Finding) -> bool:
    """Whether an unchecked run might crash or never end."""
    return fault.kind in ("out-of-bounds", "hang", "divergent-barrier")


def finding_of(fault: Fault) -> Finding:
    details = (fault.span, fault.others, fault.repair, fault.count, fault.collision)
    return Finding(fault.severity, fault.kind, str(fault), *details)
