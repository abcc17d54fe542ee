"""The options of `kk.kernel`, `kk.configure` and the magic."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

from kernelkit.arch import DEFAULT_ARCH, Arch, Dim3
from kernelkit.errors import OptionError

TARGETS = ("auto", "gpu", "emulator")
STRATEGIES = ("auto", "atomic", "tree", "shuffle")


@dataclass(frozen=True)
class Options:
    target: str = "auto"
    arch: Arch | None = None  # None stands for the GPU that is present
    skip: frozenset[str] = frozenset()
    block: Dim3 | None = None  # None lets map-to-grid choose
    tile: int | None = None  # None lets the tile pass choose whether, and how large
    reduce: str = "auto"
    step_limit: int | None = None  # None leaves it to the emulator

    @property
    def limits(self) -> Arch:
        return self.arch or DEFAULT_ARCH

    def updated(self, **changes: Any) -> Options:
        """These options with some changed, from values as a user writes them."""
        known = [field.name for field in fields(self)]
        for name in changes.keys() - known:
            raise OptionError(f"unknown option {name!r}. The options are {', '.join(known)}.")
        options = replace(self, **{name: _READERS[name](value) for name, value in changes.items()})
        if options.block and (fault := options.limits.block_fault(options.block)):
            raise OptionError(f"block={options.block} cannot be launched: {fault}.")
        return options


def _target(value: Any) -> Any:
    if value not in TARGETS:
        raise OptionError(f"unknown target {value!r}. The targets are {', '.join(TARGETS)}.")
    return value


def _reduce(value: Any) -> Any:
    if value not in STRATEGIES:
        raise OptionError(f"unknown way to reduce {value!r}. The ways are {', '.join(STRATEGIES)}.")
    return value


def _tile(value: Any) -> Any:
    if value is None or value == "auto":
        return None
    try:
        edge = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        edge = 0
    if edge < 2:
        raise OptionError(f"tile takes one whole number from 2 up, such as 16, not {value!r}.")
    return edge


def _arch(value: Any) -> Any:
    if value is None or value == "auto":
        return None
    return value if isinstance(value, Arch) else Arch.named(str(value))


def _items(value: Any) -> list[Any]:
    """A sequence, a lone value, or the text of a flag: `16,16`."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return list(value) if isinstance(value, Iterable) else [value]


def _skip(value: Any) -> Any:
    return frozenset(map(str, _items(value or ())))


def _step_limit(value: Any) -> Any:
    if value is None:
        return None
    try:
        steps = float(value.replace(",", "") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        steps = 0
    if not 1 <= steps <= 1e18:
        raise OptionError(f"step_limit takes a count from 1 to 1e18, such as 1e9, not {value!r}.")
    return int(steps)


def _block(value: Any) -> Any:
    if value is None:
        return None
    try:
        sizes = [
            int(size) if isinstance(size, str) else operator.index(size) for size in _items(value)
        ]
    except (TypeError, ValueError):
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise OptionError(f"block takes one to three whole numbers, such as 16,16, not {value!r}.")
    return (*sizes, 1, 1)[:3]


_READERS = {
    "target": _target,
    "arch": _arch,
    "skip": _skip,
    "block": _block,
    "tile": _tile,
    "reduce": _reduce,
    "step_limit": _step_limit,
}
