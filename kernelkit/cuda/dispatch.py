"""`cuda.jit`, and the ways to launch what it gives.

A kernel stays numba.cuda's own object, so `cuda.compile_ptx` and the like still take it. Only its
launches are taken over.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NoReturn

from numba import types
from numba.core import typing
from numba.core.sigutils import normalize_signature

from kernelkit.cuda.callers import is_called_through, misuse
from kernelkit.cuda.session import Configuration, launch
from kernelkit.errors import CompileError, KernelKitError, TargetError

_FORALL_THREADS = 256
_OF_THE_BUILD = ("cache", "lto")  # these change no result, and need a file or a toolkit


@functools.cache
def numba_cuda() -> ModuleType:
    # Loaded on demand: it takes a second, and brings NVIDIA's bindings with it.
    return importlib.import_module("numba.cuda")


@functools.cache
def numba_jit() -> Callable[..., Any]:
    """The original, which `redirect` asks for before it puts ours in its place."""
    original: Callable[..., Any] = numba_cuda().jit
    return original


@functools.cache
def kernel_class() -> Any:
    """numba-cuda, Numba's built-in target and its simulator each have their own."""
    return type(numba_jit()(lambda: None))


class Launches:
    """The methods that take the place of numba's."""

    py_func: FunctionType

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise misuse(ValueError, _how_to_launch(self))
        return functools.partial(launch, self, Configuration.of(*configuration))

    def forall(
        self, ntasks: int, tpb: int = 0, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        if ntasks < 0:
            raise misuse(ValueError, f"forall takes a count of tasks, and {ntasks} is negative.")
        if not ntasks:
            return lambda *_: None
        threads = tpb or _FORALL_THREADS
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def configure(
        self, griddim: Any, blockdim: Any, stream: Any = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        return self[griddim, blockdim, stream, sharedmem]

    def specialize(self, *args: Any) -> Any:
        return self

    def __call__(self, *args: Any, **named: Any) -> NoReturn:
        raise misuse(ValueError, _how_to_launch(self))

    def __repr__(self) -> str:
        return f"<@cuda.jit {self.py_func.__name__}, on the CPU emulator>"


def _how_to_launch(kernel: Launches) -> str:
    name = kernel.py_func.__name__
    return f"a launch needs a grid and a block. Write {name}[blocks, threads](...)."


@functools.cache
def _emulated_class() -> type:
    return type(kernel_class().__name__, (Launches, kernel_class()), {})


def adopt(kernel: Any) -> Any:
    """From now on this kernel of numba's launches on the emulator."""
    kernel.__class__ = _emulated_class()
    return kernel


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """As numba.cuda's, but a signature needs no driver: it is applied at each launch or call."""
    if is_called_through("numba.cuda.vectorizers"):  # which goes on to use what a driver compiled
        reason = "the emulator has no ufuncs with target='cuda'. Write the kernel under @cuda.jit."
        raise misuse(TargetError, reason)
    function = getattr(func_or_sig, "py_func", func_or_sig)
    if isinstance(function, FunctionType):
        return _jitted(function, (), device, options)
    declared = function if isinstance(function, list) else [function]
    signatures = tuple(_signature(each, device) for each in declared if each is not None)
    return lambda given: _jitted(getattr(given, "py_func", given), signatures, device, options)


def _jitted(
    function: Any, signatures: tuple[Any, ...], device: bool, options: dict[str, Any]
) -> Any:
    if options.get("link"):
        raise misuse(
            CompileError, "the emulator cannot link CUDA C or PTX. Write that part in Python."
        )
    kept = {name: value for name, value in options.items() if name not in _OF_THE_BUILD}
    kernel = adopt(numba_jit()(function, device=device, **kept))
    kernel.declared_signatures = signatures
    return kernel


def _signature(given: Any, device: bool) -> Any:
    try:
        args, result = normalize_signature(given)
    except (TypeError, NameError, SyntaxError) as error:
        raise misuse(
            KernelKitError,
            f"cuda.jit takes a function, or a signature such as 'void(float32[:])': {error}",
        ) from None
    if not device and result not in (None, types.void):
        raise misuse(TypeError, f"a kernel must have void return type, not {result}.")
    return typing.signature(result, *args)
