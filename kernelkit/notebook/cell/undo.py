"""Take back what a cell's compiled statements did, so that the mended cell can be run again."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import TargetError
from kernelkit.frontend.mirrors import Place, Resident, mirror_of, resident
from kernelkit.frontend.outside import memory_of
from kernelkit.runtime.devices.resident import fetch, send
from kernelkit.runtime.running.copies import base_of

_UNSET = object()


@dataclass(frozen=True)
class _Saved:
    # Weak, or a driver that makes new arrays in each round would pile them all up.
    array: weakref.ref[NDArray[Any]]
    elements: NDArray[Any]


@dataclass
class Undo:
    namespace: dict[str, Any]
    _saved: dict[int, _Saved] = field(default_factory=dict)  # by id
    _of_files: dict[Hashable, NDArray[Any]] = field(default_factory=dict)  # views, kept alive
    _on_device: dict[Place, NDArray[Any]] = field(default_factory=dict)  # as mirrors
    _old: dict[str, Any] = field(default_factory=dict)  # variables, before compiled code set them
    _new: dict[str, Any] = field(default_factory=dict)  # and after

    def before_writing(self, arrays: Iterable[NDArray[Any]]) -> None:
        for array in map(_whole, arrays):
            if (held := resident(array)) and held.stretch is None:  # the emulator's
                array = _whole(held.sources[0].emulated_memory())
            elif held:
                self._save_from_device(held)
                continue
            elif isinstance(array.base, np.memmap):
                array = self._of_files.setdefault(memory_of(array), array)
            if id(array) not in self._saved and array.flags.writeable:
                forget = partial(_forget, weakref.ref(self), id(array))
                self._saved[id(array)] = _Saved(weakref.ref(array, forget), np.array(array))

    def _save_from_device(self, held: Resident) -> None:
        if held.place in self._on_device:
            return
        mirror = mirror_of(held.sources[0])
        if mirror.flags.writeable:
            fetch([mirror])
            self._on_device[held.place] = mirror

    def assign(self, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            current = self.namespace.get(name, _UNSET)
            if name not in self._new or current is not self._new[name]:
                self._old[name] = current
            self.namespace[name] = self._new[name] = value

    def note_assigned(self, before: Mapping[str, Any]) -> None:
        """For variables that Python itself may have assigned, and that had these values."""
        for name, old in before.items():
            if (new := self.namespace.get(name, old)) is not old:
                self.namespace[name] = old
                self.assign({name: new})

    def has_changed(self, name: str, value: Any) -> bool:
        """Whether compiled code has assigned this variable, or may have written its elements."""
        is_saved = isinstance(value, np.ndarray) and id(_whole(value)) in self._saved
        if held := resident(value):
            is_saved = held.place in self._on_device
        return is_saved or name in self._new

    def restore(self) -> None:
        for saved in reversed(list(self._saved.values())):
            if (array := saved.array()) is not None:
                array[...] = saved.elements
        with suppress(TargetError):  # a card that has crashed takes nothing back
            for mirror in reversed(self._on_device.values()):
                send(mirror)
        for name, value in self._new.items():
            if self.namespace.get(name, _UNSET) is value:  # else Python has assigned it since
                self.namespace[name] = self._old[name]
                if self._old[name] is _UNSET:
                    del self.namespace[name]


def _forget(undo: weakref.ref[Undo], key: int, _: object) -> None:
    if owner := undo():
        owner._saved.pop(key, None)


def _whole(array: NDArray[Any]) -> NDArray[Any]:
    """The array that a view such as `A[i]` is part of, since the view itself is soon gone.

    A mapped file may be huge, so a view of one is saved alone.
    """
    base = base_of(array)
    is_plain = type(base) is np.ndarray and base.flags.writeable and not resident(base)
    return _whole(base) if is_plain else array
