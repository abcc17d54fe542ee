"""Keep a function's lowerings, and find the one that fits a call."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.frontend.mirrors import Mirrors
from kernelkit.frontend.outside import Dependency, fingerprint, sharing, sizes_of
from kernelkit.frontend.translate import Translation, translate
from kernelkit.ir.evaluate import value_at
from kernelkit.options import Options
from kernelkit.passes.own import would_repeat
from kernelkit.runtime.lowering import Lowering, lower, refreshed

MOST_KEYS = 64
MOST_PER_KEY = 8
_LARGE = 9  # bits: from 256 on, all sizes get the same shape of block
_VAST = 25  # bits: from 16 million on, no pass chooses differently
_RUN = 4  # float32 elements in a wide access


@dataclass
class _Entry:
    """A lowering, and what a call must have in common with the one that it was made for."""

    lowering: Lowering
    dependencies: tuple[Dependency, ...]
    sharing: tuple[int, ...]
    size_classes: Hashable
    last_sizes: Hashable  # which the assumptions are known to hold for

    def values_for(self, arguments: Mapping[str, Any], mirrors: Mirrors) -> dict[str, Any] | None:
        """The inputs of this call, if the lowering fits it."""
        values = dict(arguments)
        for dependency in self.dependencies:
            try:
                value = mirrors(dependency.read())
            except (LookupError, AttributeError):
                return None
            if fingerprint(value) != dependency.fingerprint:
                return None
            if dependency.input:
                values[dependency.input] = value
        if sharing(values.values()) != self.sharing:
            return None
        if (sizes := _sizes(values)) != self.last_sizes:
            if _classes(sizes) != self.size_classes or not self._assumptions_hold(values):
                return None
            self.last_sizes = sizes
        return values

    def is_current(self, values: Mapping[str, Any]) -> bool:
        """Whether the user's own passes would do the same again."""
        lowering = self.lowering
        own = [step for step in lowering.steps if step.function is not None]
        sizes = sizes_of(lowering.original.inputs, values) if own else {}
        return all(would_repeat(step, sizes, lowering.arch) for step in own)

    def has_same_code(self, new: Lowering, translation: Translation) -> bool:
        """Whether only the values of globals differ, as when a driver's index has grown."""
        before, now = (
            [(each.input, each.fingerprint) for each in dependencies]
            for dependencies in (self.dependencies, translation.dependencies)
        )
        return before == now and refreshed(self.lowering, translation.values).source == new.source

    def _assumptions_hold(self, values: Mapping[str, Any]) -> bool:
        program = self.lowering.program
        known = sizes_of(program.inputs, values) if program.assumptions else {}
        return all(value_at(each.condition, known) for each in program.assumptions)


class LoweringCache:
    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._entries: OrderedDict[Hashable, tuple[_Entry, ...]] = OrderedDict()
        self._lock = threading.Lock()

    def get(
        self, arguments: Mapping[str, Any], options: Options
    ) -> tuple[Lowering, Mapping[str, Any]]:
        """A lowering for these arguments, and the present values of all its inputs."""
        mirrors = Mirrors()
        arguments = {name: mirrors(value) for name, value in arguments.items()}
        types = tuple(map(fingerprint, arguments.values()))
        # IPython's autoreload gives a function new code.
        key = (self._function.__code__, options, types, _classes(_sizes(arguments)))
        for entry in self._entries.get(key, ()):
            values = entry.values_for(arguments, mirrors)
            if values is not None and entry.is_current(values):
                self._put_first(key, entry)
                return entry.lowering, values
        translation = translate(self._function, arguments)
        lowering, sizes = lower(translation, options), _sizes(translation.values)
        for latest in self._entries.get(key, ())[:1]:
            if latest.has_same_code(lowering, translation):  # so its kernels need no new compile
                lowering = replace(lowering, module=latest.lowering.module)
        shared = sharing(translation.values.values())
        self._put_first(
            key, _Entry(lowering, translation.dependencies, shared, _classes(sizes), sizes)
        )
        return lowering, translation.values

    def _put_first(self, key: Hashable, entry: _Entry) -> None:
        with self._lock:
            others = [each for each in self._entries.pop(key, ()) if each is not entry]
            self._entries[key] = (entry, *others)[:MOST_PER_KEY]
            if len(self._entries) > MOST_KEYS:
                self._entries.popitem(last=False)


def _sizes(values: Mapping[str, Any]) -> tuple[int, ...]:
    sizes: list[int] = []
    for value in values.values():
        if isinstance(value, np.ndarray):
            sizes += value.shape
        elif isinstance(value, int | np.integer):
            sizes.append(int(value))
    return tuple(sizes)


def _classes(sizes: tuple[int, ...]) -> Hashable:
    """Blocks are shaped to fit the loops, so one made for 3 rows would be poor for 3,000."""
    return tuple(map(_class_of, sizes))


def _class_of(size: int) -> Hashable:
    """A large size still decides whether tuning pays, and whether wide accesses are aligned."""
    if (bits := size.bit_length()) < _LARGE:
        return -bits if size < 0 else bits
    return size < 0, (min(bits, _VAST) - 1) // 2, size % _RUN == 0
