"""The arrays and numbers that a notebook's variables hold, for `--reference` to compare."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from kernelkit.cuda.arrays import DeviceArray
from kernelkit.frontend.mirrors import mirror_of
from kernelkit.runtime.checking.compare import Values, is_numeric
from kernelkit.runtime.checking.tolerance import same
from kernelkit.runtime.devices.resident import fetch


def on_host(value: Any) -> Any:
    if isinstance(value, DeviceArray):
        return value.memory
    if isinstance(value, np.ndarray):
        return value
    if (mirror := mirror_of(value)) is not None and mirror.dtype.kind != "V":
        fetch([mirror])
        return mirror
    return value.copy_to_host() if hasattr(type(value), "copy_to_host") else value


def is_data(value: Any) -> bool:
    return not (callable(value) or isinstance(value, ModuleType))


def data_in(scope: Values, names: Iterable[str]) -> dict[str, Any]:
    """The arrays and numbers in these variables, and those one step inside: `grid.u`, `d['u']`."""
    found = {}
    for name in names:
        found[name] = value = scope.get(name)
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            found |= {f"{name}[{key!r}]": item for key, item in items}
        elif is_data(value):
            found |= {f"{name}.{key}": item for key, item in getattr(value, "__dict__", {}).items()}
    return {name: value for name, value in found.items() if is_numeric(value)}


def is_same(old: Any, new: Any) -> bool:
    if not (is_numeric(old) and is_numeric(new)) or np.shape(old) != np.shape(new):
        return False
    return bool(same(np.asarray(old), np.asarray(new)).all())


def as_array(value: Any) -> Any:
    """A list of numbers or the like as an array. Anything else stays as it is."""
    with suppress(TypeError, ValueError):
        if not is_numeric(value) and is_numeric(array := np.array(value)):
            return array
    return value
