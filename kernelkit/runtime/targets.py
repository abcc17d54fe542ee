"""Decide where kernels run: on a GPU if a trial launch works, and otherwise on the emulator."""

from __future__ import annotations

import functools
import importlib
from dataclasses import dataclass, replace

from numba import config

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.errors import TargetError
from kernelkit.options import Options


@dataclass(frozen=True)
class Target:
    name: str  # "gpu" or "emulator"
    device: str  # the card's name, or why the emulator runs
    arch: Arch = DEFAULT_ARCH


ASKED_FOR_EMULATOR = Target("emulator", "as asked")
_NO_COMPILER = "there is a GPU but no CUDA compiler: install kernelkit[cu13] or kernelkit[cu12]"


@functools.cache
def best_target() -> Target:
    """What "auto" means in this process."""
    if getattr(config, "ENABLE_CUDASIM", False):
        return Target("emulator", "NUMBA_ENABLE_CUDASIM is set, and the simulator is not a GPU")
    # A broken installation or driver can fail in any way, and none of them may stop the emulator.
    try:
        if not importlib.import_module("numba.cuda").is_available():
            return Target("emulator", _NO_COMPILER if _has_driver() else "no GPU found")
        name, (major, minor) = importlib.import_module("kernelkit.runtime.gpu").trial_launch()
    except Exception as error:
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        return Target("emulator", f"a trial launch on the GPU failed: {reason}")
    return Target("gpu", name, Arch.named(f"sm_{major}{minor}"))


def _has_driver() -> bool:
    return bool(importlib.import_module("numba.cuda.cudadrv.driver").driver.is_available)


def target_for(options: Options) -> Target:
    if options.target == "emulator":
        return ASKED_FOR_EMULATOR
    target = best_target()
    if options.target == "gpu" and target.name != "gpu":
        raise TargetError(
            f"the target is 'gpu', but {target.device}. Leave the option out to use the CPU "
            "emulator, or run `kernelkit doctor` to see what is missing."
        )
    return target


def with_arch(options: Options) -> Options:
    """These options, with the GPU that is present where they name none."""
    return options if options.arch else replace(options, arch=best_target().arch)
