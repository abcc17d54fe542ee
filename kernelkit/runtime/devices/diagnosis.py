"""Say why a GPU failed, and how to mend it.

numba-cuda and NVIDIA's packages have no class of error in common. But they all put the driver's
own name for a fault, such as CUDA_ERROR_OUT_OF_MEMORY, in their text.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

Version = tuple[int, int]  # of CUDA

_RESTART = "restart Python (in a notebook, its kernel)"
_SPOILED = f"The driver refuses all further work from this process, so {_RESTART}."
_CU12 = "`pip install 'kernelkit[cu12]'` in a new environment"
_UPDATE = f"Update NVIDIA's driver, or use an older compiler: {_CU12}."


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    repair: str = ""
    is_memory: bool = False


NO_GPU = Diagnosis("no GPU found")
NO_COMPILER = Diagnosis(
    "there is a GPU but no CUDA compiler",
    "Install kernelkit[cu13], or kernelkit[cu12] for a driver older than r580.",
)
_OUT_OF_MEMORY = Diagnosis(
    "the card is out of memory",
    "Use smaller arrays or float32, `del` device arrays that you no longer need, and shut down "
    "other notebooks (`nvidia-smi` lists who holds memory). A timed run needs room for its "
    "arrays twice, and a plain call of a kernel only once.",
    is_memory=True,
)
_BAD_ACCESS = (
    f"{_SPOILED} The kernel at fault may be an earlier one: in a %%kernelkit cell with "
    "--target emulator, a bad index is shown on its line."
)
_BY_TEXT = {
    "CUDA_ERROR_NO_DEVICE": NO_GPU,
    "CUDA_ERROR_STUB_LIBRARY": Diagnosis(
        "a stub of NVIDIA's driver was loaded in place of the driver",
        "Take the toolkit's `stubs` folder out of LD_LIBRARY_PATH.",
    ),
    "CUDA_ERROR_(SYSTEM_DRIVER_MISMATCH|COMPAT_NOT_SUPPORTED_ON_DEVICE)": Diagnosis(
        "the parts of NVIDIA's driver are of different versions",
        "Restart the machine if the driver was just updated, or else install it again.",
    ),
    "CUDA_ERROR_(UNSUPPORTED_PTX_VERSION|CALL_REQUIRES_NEWER_DRIVER)": Diagnosis(
        "the driver is too old for the CUDA compiler", _UPDATE
    ),
    r"compute capability \d+\.\d+ is not supported": Diagnosis(
        "the card is too old for the CUDA compiler", f"Use an older compiler: {_CU12}."
    ),
    "CUDA_ERROR_(NO_BINARY_FOR_GPU|INVALID_IMAGE)": Diagnosis(
        "the driver cannot load the compiler's code on this card",
        "Update NVIDIA's driver, and install the newest kernelkit[cu13].",
    ),
    "CUDA_ERROR_OUT_OF_MEMORY": _OUT_OF_MEMORY,
    "CUDA_ERROR_DEVICE_UNAVAILABLE": Diagnosis(
        "another process has the card to itself", "`nvidia-smi` lists it. End it, or wait for it."
    ),
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": Diagnosis(
        "a block needs more registers than the card has",
        "Use fewer threads in a block, or a smaller tile.",
    ),
    "CUDA_ERROR_LAUNCH_TIMEOUT": Diagnosis(
        "a kernel ran for longer than a card that drives a display allows",
        f"{_SPOILED} Then use smaller arrays.",
    ),
    "CUDA_ERROR_(ILLEGAL_ADDRESS|MISALIGNED_ADDRESS|INVALID_ADDRESS_SPACE)": Diagnosis(
        "a kernel used a bad address", _BAD_ACCESS
    ),
    "CUDA_ERROR_(LAUNCH_FAILED|ILLEGAL_INSTRUCTION|HARDWARE_STACK_ERROR|INVALID_PC|ASSERT)": (
        Diagnosis("a kernel crashed", _BAD_ACCESS)
    ),
    "CUDA_ERROR_(CONTEXT_IS_DESTROYED|INVALID_CONTEXT|INVALID_HANDLE)": Diagnosis(
        "the card was reset, as cuda.close() does, and its kernels and arrays are gone",
        f"To go on, {_RESTART}.",
    ),
    "CUDA initialized before forking": Diagnosis(
        "this process was forked from one that had used the GPU",
        "Start workers with multiprocessing.get_context('spawn').",
    ),
    "has no attribute 'row_stack'": Diagnosis(
        "NumPy is too new for numba-cuda", "Run `pip install 'numpy<2.5'`."
    ),
}


def diagnosed(text: str) -> Diagnosis:
    """From the text of an error. One that we do not know is passed on in its own words."""
    for pattern, known in _BY_TEXT.items():
        if match := re.search(pattern, text):
            is_code = match[0].startswith("CUDA_ERROR") and known is not NO_GPU
            cause = f"{known.cause} ({match[0]})" if is_code else known.cause
            return Diagnosis(cause, known.repair, known.is_memory)
    return Diagnosis(text.strip().rstrip("."), "Run `kernelkit doctor` to see what works.")


def too_old(driver: Version, compiler: Version) -> Diagnosis | None:
    """Machine code runs on any driver of its compiler's major version, or of a later one."""
    if driver[0] >= compiler[0]:
        return None
    cause = "the driver, for CUDA {}.{}, is too old for the compiler, of CUDA {}.{}"
    repair = _UPDATE if driver[0] >= 12 else "Update NVIDIA's driver to r525 or later."
    return Diagnosis(cause.format(*driver, *compiler), repair)
