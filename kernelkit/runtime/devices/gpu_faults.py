"""Turn whatever the driver, the compiler or the linker raises into an error with a way out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from numba import cuda

from kernelkit.errors import KernelKitError, OutOfDeviceMemory, TargetError
from kernelkit.runtime.devices.diagnosis import diagnosed
from kernelkit.runtime.wording.units import size_text


@contextmanager
def driven(doing: str) -> Iterator[None]:
    try:
        yield
    except (KernelKitError, MemoryError):  # explained already, or the host's
        raise
    except Exception as error:
        found = diagnosed(str(error) or repr(error))
        failed = f"the GPU failed to {doing}: {found.cause}."
        if found.is_memory:
            raise OutOfDeviceMemory(f"{failed}{_free_memory()}\n{found.repair}") from error
        raise TargetError(f"{failed}\n{found.repair}") from error


def _free_memory() -> str:
    with suppress(Exception):  # there may have been no room even for a context
        free, total = cuda.current_context().get_memory_info()
        return f" It has {size_text(free)} free, of {size_text(total)}."
    return ""
