"""Decide where kernels run: on a GPU if a trial launch works, and otherwise on the emulator."""

from __future__ import annotations

import functools
import importlib
import warnings
from dataclasses import dataclass, replace

from numba import config

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.errors import TargetError
from kernelkit.options import Options
from kernelkit.runtime.devices.diagnosis import NO_COMPILER, NO_GPU, Diagnosis, diagnosed, too_old


@dataclass(frozen=True)
class Target:
    name: str  # "gpu" or "emulator"
    device: str  # the card's name, or why the emulator runs
    arch: Arch = DEFAULT_ARCH
    repair: str = ""  # where there may be a GPU, and it does not work


ASKED_FOR_EMULATOR = Target("emulator", "as asked")


@functools.cache
def best_target() -> Target:
    """What "auto" means in this process."""
    if getattr(config, "ENABLE_CUDASIM", False):
        return Target("emulator", "NUMBA_ENABLE_CUDASIM is set, and the simulator is not a GPU")
    if getattr(config, "DISABLE_CUDA", False):
        return Target("emulator", "NUMBA_DISABLE_CUDA is set")
    # A broken installation or driver can fail in any way, and none of them may stop the emulator.
    try:
        cuda = importlib.import_module("numba.cuda")
        if not cuda.is_available():
            return _instead(_why_unavailable(cuda.cuda_error()))
        gpu = importlib.import_module("kernelkit.runtime.devices.gpu")
    except Exception as error:
        return _instead(diagnosed(f"numba.cuda cannot be loaded: {error}"))
    try:
        name, (major, minor) = gpu.trial_launch()
        return Target("gpu", name, Arch.named(f"sm_{major}{minor}"))
    except Exception as error:
        # An old driver fails in many ways, and few of its messages tell that it is old.
        versions = gpu.versions()
        found = (versions and too_old(*versions)) or diagnosed(str(error) or repr(error))
        return _instead(replace(found, cause=f"a trial launch on the GPU failed: {found.cause}"))


def _why_unavailable(driver_error: str | None) -> Diagnosis:
    if driver_error is None:
        return NO_COMPILER
    if "driver library cannot be found" in driver_error:
        return NO_GPU
    return diagnosed(" ".join(f"NVIDIA's driver does not start: {driver_error}".split()))


def _instead(why: Diagnosis) -> Target:
    return Target("emulator", why.cause.partition("\n")[0], repair=why.repair)


def target_for(options: Options) -> Target:
    if options.target == "emulator":
        return ASKED_FOR_EMULATOR
    target = best_target()
    if options.target == "gpu" and target.name != "gpu":
        repair = target.repair or "Run `kernelkit doctor` to see what is missing."
        raise TargetError(
            f"the target is 'gpu', but {target.device}. {repair} "
            "Leave the option out to use the CPU emulator."
        )
    if target.repair:
        _warn_once(target)
    return target


@functools.cache
def _warn_once(target: Target) -> None:
    """A plain call has no report to say it in. Having no GPU at all is no cause for a warning."""
    message = f"kernels run on the CPU emulator, because {target.device}. {target.repair}"
    warnings.warn_explicit(message, RuntimeWarning, "kernelkit", 0)


def with_arch(options: Options) -> Options:
    """These options, with the GPU that is present where they name none."""
    return options if options.arch else replace(options, arch=best_target().arch)
