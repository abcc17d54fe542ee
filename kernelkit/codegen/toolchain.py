"""NVIDIA's compiler, linker and disassembler. None of them needs a driver or a GPU."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numba
from numba import cuda

from kernelkit.arch import Arch
from kernelkit.codegen.module import KernelSpec, Module, Parameter, load
from kernelkit.errors import TargetError

_INSTALL = (
    "Install it with `pip install 'kernelkit[cu13]'` (or `[cu12]`, for an older driver or card). "
    "It exists for Linux and Windows; everything else works without it."
)


@dataclass(frozen=True)
class Resources:
    registers: int  # for each thread
    shared_bytes: int  # for each block
    spill_bytes: int  # stored by each thread, because it ran out of registers


@dataclass(frozen=True)
class Listing:
    """One kernel's code, with notes that tell the line of Python behind each instruction."""

    ptx: str
    sass: str
    resources: Resources


@dataclass(frozen=True)
class _Linked:
    cubin: bytes
    log: str


def ptx(module: Module, arch: Arch) -> str:
    """The PTX of each kernel, one after another."""
    return "\n".join(_compiled(module, arch).values())


def cubin(module: Module, arch: Arch) -> dict[str, bytes]:
    """The machine code of each kernel. Like Numba, we link each one by itself."""
    return {name: _linked(text, arch).cubin for name, text in _compiled(module, arch).items()}


def sass(module: Module, arch: Arch) -> str:
    """What `nvdisasm -c` prints for each kernel, one after another."""
    return "".join(map(disassembled, cubin(module, arch).values()))


def resources(module: Module, arch: Arch) -> dict[str, Resources]:
    compiled = _compiled(module, arch)
    return {name: _resources(_linked(text, arch).log, arch) for name, text in compiled.items()}


def listing(kernel: Any, types: tuple[Any, ...], arch: Arch) -> Listing:
    """For any @cuda.jit kernel, given Numba's types of its arguments."""
    _require_compiler(arch)
    fastmath = getattr(kernel, "targetoptions", {}).get("fastmath", False)
    text = _ptx_of(kernel, types, arch, lineinfo=True, fastmath=fastmath)
    linked = _linked(text, arch)
    return Listing(text, disassembled(linked.cubin, "-g"), _resources(linked.log, arch))


def generated_listing(module: Module, kernel: KernelSpec, arch: Arch) -> Listing:
    return listing(load(module)[kernel.name], _types(kernel), arch)


@functools.lru_cache(maxsize=64)
def _compiled(module: Module, arch: Arch) -> dict[str, str]:
    if not module.kernels:
        return {}
    _require_compiler(arch)
    functions = load(module)
    return {k.name: _ptx_of(functions[k.name], _types(k), arch) for k in module.kernels}


def _ptx_of(kernel: Any, types: tuple[Any, ...], arch: Arch, **options: Any) -> str:
    cc = arch.compute_capability
    # For a call of a device function, numba-cuda asks the driver in spite of `cc=`.
    device = SimpleNamespace(compute_capability=cc)
    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=device):
        return str(cuda.compile_ptx(kernel.py_func, types, cc=cc, **options)[0])


def _types(kernel: KernelSpec) -> tuple[Any, ...]:
    return tuple(map(_numba_type, kernel.parameters))


def _numba_type(parameter: Parameter) -> Any:
    element = numba.from_dtype(parameter.type.dtype)
    return (
        numba.types.Array(element, parameter.ndim, parameter.order) if parameter.ndim else element
    )


def _require_compiler(arch: Arch) -> None:
    if numba.config.ENABLE_CUDASIM:
        raise TargetError("Numba's simulator has no compiler. Unset NUMBA_ENABLE_CUDASIM.")
    if getattr(cuda, "implementation", None) != "NVIDIA":
        raise TargetError(f"PTX and SASS need numba-cuda, which is not installed. {_INSTALL}")
    with _needing("NVIDIA's compiler"):
        supported = importlib.import_module("numba.cuda.cudadrv.nvrtc").get_supported_ccs()
    if arch.compute_capability not in supported:
        names = ", ".join(f"sm_{major}{minor}" for major, minor in supported)
        is_old = arch.compute_capability < min(supported)
        raise TargetError(
            f"the installed CUDA toolkit cannot compile for {arch.name}. Use one of {names}"
            + (", or install `kernelkit[cu12]`, which knows older cards." if is_old else ".")
        )


@contextmanager
def _needing(what: str) -> Iterator[None]:
    """NVIDIA's packages load their libraries late, and each has its own error for a missing one."""
    try:
        yield
    except (ImportError, OSError, RuntimeError) as error:
        first_line = str(error).partition("\n")[0]
        raise TargetError(f"{what} cannot be loaded: {first_line}\n{_INSTALL}") from error


@functools.lru_cache(maxsize=256)
def _linked(text: str, arch: Arch) -> _Linked:
    with _needing("NVIDIA's linker"):
        linker = importlib.import_module("cuda.bindings.nvjitlink")
        linker.version()
    major, minor = arch.compute_capability
    # A result from the linker's own cache would come with no figures in its log.
    options = [f"-arch=sm_{major}{minor}", "-verbose", "-Xptxas=-v", "-no-cache"]
    handle, data = linker.create(len(options), options), text.encode()

    def fetched(what: str) -> bytes:
        buffer = bytearray(getattr(linker, f"get_{what}_size")(handle))
        getattr(linker, f"get_{what}")(handle, buffer)
        return bytes(buffer)

    try:
        linker.add_data(handle, linker.InputType.PTX, data, len(data), "kernel.ptx")
        linker.complete(handle)
        return _Linked(fetched("linked_cubin"), fetched("info_log").decode())
    except linker.nvJitLinkError as error:
        log = fetched("error_log").decode().strip("\0\n")
        raise TargetError(f"NVIDIA's linker refuses this kernel for {arch.name}:\n{log}") from error
    finally:
        linker.destroy(handle)


def _resources(log: str, arch: Arch) -> Resources:
    def largest(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log)), default=0)

    # For sm_90 alone, the linker adds the kilobyte that the driver keeps for itself.
    reserved = 1024 if arch.compute_capability == (9, 0) else 0
    return Resources(
        largest(r"[Uu]sed (\d+) registers"),
        max(largest(r"(\d+) bytes smem") - reserved, 0),
        largest(r"(\d+) bytes spill stores"),
    )


@functools.lru_cache(maxsize=64)
def disassembled(code: bytes, *flags: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "kernel.cubin")
        file.write_bytes(code)
        done = subprocess.run([_nvdisasm(), "-c", *flags, file], capture_output=True, text=True)
    if done.returncode:
        raise TargetError(f"nvdisasm failed: {done.stderr.strip()}\n{_INSTALL}")
    return done.stdout


def _nvdisasm() -> str:
    """The one from pip. One from a system toolkit may be too old for our cubins."""
    with _needing("nvdisasm"):
        files = importlib.metadata.files("nvidia-cuda-nvdisasm") or []
    return next(str(file.locate()) for file in files if file.stem == "nvdisasm")
