"""The host's side of numba.cuda, name by name."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NoReturn

from numba import types

from kernelkit.cuda import allocation, card, dispatch, streams
from kernelkit.cuda.callers import misuse
from kernelkit.errors import TargetError
from kernelkit.runtime.devices.targets import target_for
from kernelkit.runtime.settings import defaults

_COVERED = {
    allocation: (
        *("to_device", "device_array", "device_array_like", "is_cuda_array", "as_cuda_array"),
        *("pinned_array", "pinned_array_like", "pinned", "managed_array"),
        *("mapped_array", "mapped_array_like", "mapped"),
    ),
    dispatch: ("jit",),
    streams: (
        *("stream", "default_stream", "legacy_default_stream", "per_thread_default_stream"),
        *("event", "event_elapsed_time", "synchronize", "defer_cleanup"),
        *("profiling", "profile_start", "profile_stop"),
    ),
    card: (
        *("is_available", "detect", "get_current_device", "select_device", "list_devices"),
        *("gpus", "close"),
    ),
}
_NOT_COVERED = {
    ("reduce", "Reduce", "vectorize", "guvectorize"): "Write the kernel under @cuda.jit",
    ("compile_for_current_device", "compile_ptx_for_current_device"): "Use compile_ptx, with cc=",
    (
        *("current_context", "external_stream", "from_cuda_array_interface", "open_ipc_array"),
        "set_memory_manager",
    ): "Run this on a GPU",
}


def _refusing(name: str, way_out: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise misuse(TargetError, f"the emulator has no cuda.{name}. {way_out}.")

    return refuse


STAND_INS: dict[str, Any] = {
    name: getattr(module, name) for module, names in _COVERED.items() for name in names
}
REFUSALS: dict[str, Any] = {
    name: _refusing(name, way_out) for names, way_out in _NOT_COVERED.items() for name in names
}


def member(name: str) -> Any:
    """What `kernelkit.cuda.<name>` is."""
    if name in ("random", "copies"):
        return importlib.import_module(f"kernelkit.cuda.{name}")
    if name == "_numba_type_":  # Numba's compiler knows `cuda.shared` only in its own module
        return types.Module(dispatch.numba_cuda())
    stand_in = STAND_INS.get(name, REFUSALS.get(name))
    if stand_in is not None and target_for(defaults()).name != "gpu":
        return stand_in
    if name == "__all__":
        return sorted({*STAND_INS, *(n for n in dir(dispatch.numba_cuda()) if n[0] != "_")})
    return getattr(dispatch.numba_cuda(), name)
