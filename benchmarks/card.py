"""What the GPU benchmarks share: run a lowering, time its kernels alone, and find a baseline.

    card = Card.open(rehearsal=False)
    ran = card.run(kk.kernel(f).lower(a, out), a, out)  # in place, so check `out` now
    ours = card.seconds(ran.again)                      # only the launches, on the device's data

A rehearsal runs the same code on the emulator, with its checks. It gives no time, only NaN.
"""

import argparse
import functools
import importlib
import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.measure import medians
from kernelkit import cuda
from kernelkit.codegen.module import load
from kernelkit.cuda.dispatch import adopt
from kernelkit.runtime.targets import best_target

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
    is_rehearsal: bool

    @staticmethod
    def open(rehearsal: bool) -> "Card":
        """This sets the target for the whole process."""
        target = best_target()
        if not rehearsal and target.name != "gpu":
            raise SystemExit(
                f"This benchmark needs a GPU: {target.device}. "
                "Add --rehearse to check its results on the emulator."
            )
        kk.configure(target="emulator" if rehearsal else "gpu")
        warnings.filterwarnings("ignore", r"(?s).*Grid size \d+ will likely result")
        if rehearsal:
            warnings.filterwarnings("ignore", "These events timed the CPU emulator")
            return Card("A rehearsal on the CPU emulator, at small sizes. No GPU time", True)
        return Card(f"{target.device} ({target.arch.name})", False)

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

    def copy_bandwidth(self, size: int) -> float:
        """Bytes read and written in a second, by a copy of `size` bytes within the device."""
        source = cuda.to_device(np.zeros(size, np.uint8))
        target = cuda.device_array_like(source)
        return 2 * size / self.seconds(lambda: target.copy_to_device(source))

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


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--rehearse", action="store_true", help="check the results on the emulator, with no times"
    )
    return options


def shown(value: float, form: str) -> str:
    """A figure for a table, or a dash where nothing was measured."""
    return "-" if math.isnan(value) else format(value, form)
