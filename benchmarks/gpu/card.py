"""What the jobs share: run a lowering, time its kernels alone, and find a baseline.

    card = Card.open("gpu")
    ran = card.run(kk.kernel(f).lower(a, out), a, out)  # in place, so check `out` now
    ours = card.seconds(ran.again)                      # only the launches, on the device's data

A rehearsal runs the same code on the emulator, with its checks. It gives no time, only NaN.
"""

import functools
import importlib
import importlib.metadata
import math
import os
import platform
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.gpu.table import Record, Row
from benchmarks.measure import medians
from kernelkit import cuda
from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.codegen.module import load
from kernelkit.cuda.dispatch import adopt
from kernelkit.runtime.devices.targets import best_target

JOBS = ("card",)
ROUNDS = 7
ROUND_SECONDS = 0.02  # short work is repeated until a round takes about this long
MOST_REPEATS = 20
DELAY_STEPS = 10_000_000  # each waits for the last, so some tens of milliseconds in all


@dataclass(frozen=True)
class Ran:
    """One call of a lowering's host function."""

    result: Any
    launches: list[Callable[[], None]]

    def again(self) -> None:
        """Repeat its launches on the arrays that it left on the device, with no copy."""
        for launch in self.launches:
            launch()


@dataclass(frozen=True)
class _Recording:
    """Stands in for a kernel, and keeps each launch that the host function makes."""

    kernel: Any
    launches: list[Callable[[], None]]

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        def launch(*args: Any) -> None:
            self.launches.append(functools.partial(self.kernel[configuration], *args))
            self.launches[-1]()

        return launch


@dataclass(frozen=True)
class Card:
    name: str
    arch: Arch
    is_rehearsal: bool
    workers: int  # processes that a job may start

    @staticmethod
    def open(target: str, workers: int = 1) -> "Card":
        """This sets the target for the whole process."""
        warnings.filterwarnings("ignore", r"(?s).*Grid size \d+ will likely result")
        if target == "emulator":
            kk.configure(target=target, arch=DEFAULT_ARCH)
            warnings.filterwarnings("ignore", "These events timed the CPU emulator")
            name = "A rehearsal on the CPU emulator, at small sizes. Nothing ran on a GPU"
            return Card(name, DEFAULT_ARCH, True, workers)
        found = best_target()
        if found.name != "gpu":
            raise SystemExit(f"{found.device}. {found.repair or 'Add --rehearse to do without.'}")
        kk.configure(target=target)
        return Card(f"{found.device} ({found.arch.name})", found.arch, False, workers)

    def run(self, lowering: kk.Lowering, *args: Any) -> Ran:
        """Call the generated host function once, as a user of its source would."""
        module, launches = lowering.module, list[Callable[[], None]]()
        names = load(module)
        for spec in module.kernels:
            kernel = adopt(names[spec.name]) if self.is_rehearsal else names[spec.name]
            names[spec.name] = _Recording(kernel, launches)
        if module.cuda:
            names[module.cuda] = cuda
        return Ran(names[module.entry](*args), launches)

    def seconds(self, work: Callable[[], object]) -> float:
        """The median time that the GPU spends on what `work` queues on the default stream."""
        once = self._timed(work, repeats=1)  # which warms it up
        if self.is_rehearsal:
            return math.nan
        once = min(once, self._timed(work, repeats=1))
        repeats = max(1, min(MOST_REPEATS, int(ROUND_SECONDS / max(once, 1e-6))))
        return medians(functools.partial(self._timed, work, repeats), rounds=ROUNDS)[0]

    def _timed(self, work: Callable[[], object], repeats: int) -> float:
        """Python takes longer to launch a short kernel than a GPU takes to run it.

        So the GPU is kept busy while the work is queued, and then runs it all with no gap.
        """
        start, end = cuda.event(), cuda.event()
        delay, scratch = self._delay
        delay[1, 1](scratch, 1 if self.is_rehearsal else DELAY_STEPS)
        start.record()
        for _ in range(repeats):
            work()
        end.record()
        end.synchronize()
        return float(cuda.event_elapsed_time(start, end)) / 1000 / repeats

    @functools.cached_property
    def _delay(self) -> tuple[Any, Any]:
        return cuda.jit(_keep_busy), cuda.to_device(np.ones(1, np.float32))

    def copy_seconds(self, array: Any) -> float:
        """The time of a copy within the device, which reads and writes each byte once."""
        source = cuda.to_device(array)
        target = cuda.device_array_like(source)
        return self.seconds(lambda: target.copy_to_device(source))

    def cupy(self) -> Any:
        """The module, with TF32 off in cuBLAS. None if it is missing, or in a rehearsal."""
        if self.is_rehearsal:
            return None
        os.environ["CUPY_TF32"] = os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
        try:
            return importlib.import_module("cupy")
        except ImportError:
            return None


def _keep_busy(scratch: Any, steps: int) -> None:
    x = scratch[0]
    for _ in range(steps):
        x = x * x
    scratch[0] = x


def lacking_cupy(card: Card, what: str) -> Row:
    why = "a rehearsal has no card" if card.is_rehearsal else "CuPy cannot be imported"
    return Row(what, "skipped", why)


def compared(actual: Any, expected: Any, rtol: float = 0, atol: float = 0) -> str | None:
    """What is wrong with a result, if anything is."""
    if (shape := np.shape(actual)) != np.shape(expected):
        return f"its shape is {shape}, and NumPy's is {np.shape(expected)}"
    if np.array_equal(actual, expected):
        return None
    wrong = np.count_nonzero(~np.isclose(actual, expected, rtol, atol))
    return f"{wrong:,} of {np.size(expected):,} values are not NumPy's" if wrong else None


def run(card: Card, job: str, record: Record) -> None:
    """The table's title."""
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    wanted = ("numpy", "numba", "numba-cuda", "cupy-cuda12x", "cupy-cuda13x")
    versions = [f"{name} {installed[name]}" for name in wanted if name in installed]
    host = [f"Python {platform.python_version()}", *versions, f"{card.workers} workers"]
    record(Row(card.name, "ok", ", ".join(host)))
