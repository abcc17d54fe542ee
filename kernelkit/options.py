"""The options of `kk.kernel`, `kk.configure` and the magic."""

from __future__ import annotations

import inspect
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

from kernelkit.arch import DEFAULT_ARCH, Arch, Dim3
from kernelkit.errors import OptionError

TARGETS = ("auto", "gpu", "emulator")
STRATEGIES = ("auto", "atomic", "tree", "shuffle")


@dataclass(frozen=True)
class OwnPass:
    """A user's function in a pipeline. It may be any callable, even one that has no hash."""

    function: Callable[..., Any] = field(compare=False)
    identity: int


@dataclass(frozen=True)
class Options:
    target: str = "auto"
    arch: Arch | None = None  # None stands for the GPU that is present
    skip: frozenset[str] = frozenset()
    block: Dim3 | None = None  # None lets map-to-grid choose
    tile: int | Dim3 | None = None  # None lets the tile pass choose whether, and how large
    reduce: str = "auto"
    step_limit: int | None = None  # None leaves it to the emulator
    passes: tuple[str | OwnPass, ...] = ("...",)  # the dots stand for all the built-in ones

    @property
    def limits(self) -> Arch:
        """The GPU to plan for."""
        return self.arch or DEFAULT_ARCH

    @property
    def tile_sizes(self) -> Dim3 | None:
        """The outputs of a block along x and along y, and the depth."""
        return (self.tile,) * 3 if isinstance(self.tile, int) else self.tile

    def updated(self, **changes: Any) -> Options:
        """These options with some changed, from values as a user writes them."""
        known = [each.name for each in fields(self)]
        for name in changes.keys() - known:
            raise OptionError(f"unknown option {name!r}. The options are {', '.join(known)}.")
        options = replace(self, **{name: _READERS[name](value) for name, value in changes.items()})
        if options.block and (fault := options.limits.block_fault(options.block)):
            raise OptionError(f"block={options.block} cannot be launched: {fault}.")
        edges = zip("xy", options.tile_sizes or (), options.block or (), strict=False)
        for axis, edge, threads in edges:
            if edge % threads:
                raise OptionError(
                    f"tile={options.tile} does not divide among block={options.block}: {edge} "
                    f"outputs along {axis} cannot be shared equally by {threads} threads."
                )
        return options


# Reading each option, from a Python value or from the text of a flag


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _one_of(choices: tuple[str, ...], noun: str, plural: str, value: Any) -> Any:
    if not isinstance(word := _word(value), str) or word not in choices:
        raise OptionError(f"unknown {noun} {word!r}. The {plural} are {', '.join(choices)}.")
    return word


def _tile(value: Any) -> Any:
    if _is_auto(value):
        return None
    sizes = _whole_numbers(value)
    if len(sizes) not in (1, 3) or min(sizes) < 1 or min(sizes[0], sizes[-1]) < 2:
        raise OptionError(
            "tile takes one whole number from 2 up, such as 16, or x, y and the depth, such as "
            f"128,128,8, not {value!r}."
        )
    return tuple(sizes) if sizes[1:] else sizes[0]


def _arch(value: Any) -> Any:
    if _is_auto(value):
        return None
    if isinstance(value, Arch):
        return value
    number = re.fullmatch(r"(?:sm|compute)?[_ -]?(\d+)\.?(\d)", _word(str(value)))
    return Arch.named(f"sm_{number[1]}{number[2]}" if number else _word(str(value)))


def _is_auto(value: Any) -> bool:
    return value is None or (isinstance(value, str) and _word(value) == "auto")


def _items(value: Any) -> list[Any]:
    """A sequence, a lone value, or the text of a flag: `16,16` or `(16, 16)`."""
    if isinstance(value, str):
        return value.strip(" ()[]").replace(",", " ").split()
    return list(value) if isinstance(value, Iterable) else [value]


def _whole_numbers(value: Any) -> list[int]:
    """Empty if anything else is among them. `16x16` is two, as reports write it."""
    if isinstance(value, str):
        if re.search(r"(?<![\d_])0\d|^\W*0x", value):  # 1,024 is not 1 and 24
            return []
        value = re.sub(r"(?<=\d)\s*[xX×]\s*(?=\d)", ",", value)
    try:
        return [int(n) if isinstance(n, str) else operator.index(n) for n in _items(value)]
    except (TypeError, ValueError):
        return []


def _skip(value: Any) -> Any:
    return frozenset(str(getattr(each, "__name__", each)) for each in _items(value or ()))


def _passes(value: Any) -> Any:
    """A list is the whole pipeline. A lone function goes in front of the built-in passes."""
    if value is None or (isinstance(value, str) and value == "auto"):
        value = [...]
    elif callable(value):
        value = [value, ...]
    elif not isinstance(value, str | list | tuple):
        raise OptionError(
            f"passes takes a function, or a list of functions and names, not {value!r:.60}."
        )
    return tuple(map(_pass, _items(value)))


def _pass(value: Any) -> str | OwnPass:
    if isinstance(value, str | OwnPass) or value is ...:
        return "..." if value is ... else value
    function = getattr(value, "py_func", value)  # a `def` in a %%kernelkit cell is a Kernel
    try:
        inspect.signature(function).bind("program")
    except (TypeError, ValueError):
        what = getattr(function, "__name__", None) or f"{value!r:.60}"
        raise OptionError(
            f"{what} cannot be a pass, which is the name of a built-in one, or a function that "
            "takes one argument: the program."
        ) from None
    return OwnPass(function, id(function))


def _step_limit(value: Any) -> Any:
    if value is None:
        return None
    try:
        steps = float(value.replace(",", "") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        steps = 0
    is_ambiguous = isinstance(value, str) and re.search(r"\.\d{3}$|,\d{1,2}$", value)  # 1.500
    if is_ambiguous or not 1 <= steps <= 1e18:
        raise OptionError(f"step_limit takes a count from 1 to 1e18, such as 1e9, not {value!r}.")
    return int(steps)


def _block(value: Any) -> Any:
    if _is_auto(value):
        return None
    sizes = _whole_numbers(value)
    if not 1 <= len(sizes) <= 3:
        raise OptionError(f"block takes one to three whole numbers, such as 16,16, not {value!r}.")
    return (*sizes, 1, 1)[:3]


_READERS: dict[str, Callable[[Any], Any]] = {
    "target": partial(_one_of, TARGETS, "target", "targets"),
    "arch": _arch,
    "skip": _skip,
    "block": _block,
    "tile": _tile,
    "reduce": partial(_one_of, STRATEGIES, "way to reduce", "ways"),
    "step_limit": _step_limit,
    "passes": _passes,
}
