"""A cell's launch of a hand-written kernel on a GPU: checked on the emulator, and then made."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelkit.cuda.arrays import require_contiguous
from kernelkit.cuda.session import Configuration, job_of
from kernelkit.cuda.staging import Staged, as_numba_would
from kernelkit.emulator.size import require_within_limits
from kernelkit.errors import CompileError
from kernelkit.frontend.mirrors import mirror_of
from kernelkit.options import Options
from kernelkit.runtime.devices.device import Clock, Device
from kernelkit.runtime.devices.resident import borrowed
from kernelkit.runtime.devices.targets import Target, with_arch
from kernelkit.runtime.report import Report, Timing
from kernelkit.runtime.running.supervisor import Job, Supervisor, finding_of, is_unsafe


@dataclass(frozen=True)
class _WithShared:
    """A kernel that takes just a grid and a block, as a `Device` expects."""

    kernel: Any
    shared_bytes: int

    def __getitem__(self, sizes: tuple[Any, Any]) -> Any:
        return self.kernel[*sizes, 0, self.shared_bytes]


def _as_numbas(arg: Any) -> Any:
    """An array of CuPy or PyTorch as numba.cuda's own, in the same memory."""
    mirror = None if hasattr(arg, "copy_to_host") else mirror_of(arg)
    return arg if mirror is None else borrowed(mirror)


class GpuLaunches:
    """Each launch goes on the default stream and is waited for, so that it can be timed."""

    def __init__(self, target: Target, options: Options, supervisor: Supervisor) -> None:
        self._target, self._options, self._supervisor = target, with_arch(options), supervisor
        self._clock = Clock()
        gpu = importlib.import_module("kernelkit.runtime.devices.gpu")  # it loads numba.cuda
        self._gpu: Device = gpu.Gpu(self._clock, measured=True)

    def launch(self, kernel: Any, configuration: Configuration, args: Sequence[Any]) -> Report:
        converted = {id(arg): _as_numbas(arg) for arg in args}
        job = job_of(kernel, configuration, Staged([converted[id(arg)] for arg in args]))
        report = self._checked(job, configuration)
        if any(map(is_unsafe, report.findings)):  # it would cost a restart of the notebook
            return replace(report, target="emulator", device="a fault kept it off the GPU")
        self._clock.seconds.clear()
        self._run(job)
        return replace(report, timing=Timing(**self._clock.by_account))

    def _checked(self, job: Job, configuration: Configuration) -> Report:
        report = Report(self._target.name, self._target.device, hand_written=frozenset([job.name]))
        if not self._supervisor.can_afford(job):
            made = replace(job.record(), is_too_large=self._supervisor.checks)
            return replace(report, launches=(made,))
        on_copies = job_of(job.kernel, configuration, as_numba_would(job.args))
        try:
            require_within_limits(job.kernel.py_func)
            on_copies = self._supervisor.replayable(on_copies, self._options, Clock())
            inspection = self._supervisor.sample(on_copies, self._options, Clock())
        except CompileError as error:
            error.add_note("With --no-check the kernel goes straight to the GPU.")
            raise
        findings = tuple(map(finding_of, inspection.faults))
        return replace(report, findings=findings, launches=(on_copies.record(inspection),))

    def _run(self, job: Job) -> None:
        gpu, hosts = self._gpu, [arg for arg in job.arrays.values() if type(arg) is np.ndarray]
        for array in hosts:
            require_contiguous(array)
        with gpu.running():
            twins = {id(array): gpu.upload(array) for array in hosts}
            args = [twins.get(id(arg), arg) for arg in job.args]
            gpu.launch(_WithShared(job.kernel, job.shared_bytes), job.grid, job.block, args)
            for array in hosts:
                if array.flags.writeable:
                    array[...] = gpu.download(twins[id(array)])
