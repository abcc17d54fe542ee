"""The module's own names: imports and helpers. Each is added when it is first asked for.

The user's names win. If the user has a `cuda` or a `range`, ours is `cuda_` or `range_`.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from dataclasses import dataclass

from kernelkit.codegen.lines import Line, joined, plain
from kernelkit.intrinsics import IMPORTS
from kernelkit.ir.names import Names
from kernelkit.ir.types import DTYPES

_STANDARD = ("cmath", "math")
_FROM_NUMBA = frozenset({"cuda", "njit", "boolean", *(dtype.name for dtype in DTYPES)} - {"bool"})
_OURS = frozenset({*_STANDARD, "np", *_FROM_NUMBA, *IMPORTS, *vars(builtins)})


@dataclass(frozen=True)
class Helper:
    """A function's text. In it `{name}` is its own name, and `{math}` is our name for `math`."""

    name: str
    text: str
    decorator: str = ""
    fields: tuple[tuple[str, str | Helper], ...] = ()  # what other `{words}` stand for
    is_for_kernels: bool = False  # it has no decorator, but belongs with those that have


class Scope:
    def __init__(self, users: Iterable[str]) -> None:
        self._users = frozenset(users)
        self.names = Names(self._users | _OURS)
        self._aliases: dict[str, str] = {}
        self._twins: dict[str, str] = {}
        self._helpers: dict[Helper, tuple[str, str]] = {}

    def fresh(self, hint: str) -> str:
        return self.names.fresh(hint)

    def __getitem__(self, name: str) -> str:
        """What to write for `np`, `float32`, `range` and the like."""
        if name not in self._aliases:
            self._aliases[name] = self.fresh(f"{name}_") if name in self._users else name
        return self._aliases[name]

    def imported(self, name: str) -> str | None:
        return self._aliases.get(name)

    def twin(self, array: str) -> str:
        """What the host calls an array's copy on the device."""
        if array not in self._twins:
            self._twins[array] = self.fresh(f"d_{array}")
        return self._twins[array]

    def helper(self, helper: Helper) -> str:
        """The name of a function that the module will define."""
        if helper not in self._helpers:
            name = self.fresh(helper.name)
            fields = _Fields(self, {"name": name, **dict(helper.fields)})
            text = f"{helper.decorator}\n{helper.text.strip()}".strip().format_map(fields)
            self._helpers[helper] = (name, text)
        return self._helpers[helper][0]

    def helper_lines(self, compiled: bool) -> list[Line]:
        texts = (
            text
            for helper, (_, text) in self._helpers.items()
            if bool(helper.decorator or helper.is_for_kernels) == compiled
        )
        return joined(map(plain, texts), gap=2)

    def import_lines(self) -> list[Line]:
        def spelled(names: Iterable[str]) -> list[str]:
            used = sorted((name, self._aliases[name]) for name in names if name in self._aliases)
            return [name if name == alias else f"{name} as {alias}" for name, alias in used]

        def from_module(module: str, names: Iterable[str]) -> list[str]:
            found = spelled(names)
            return [f"from {module} import {', '.join(found)}"] if found else []

        standard = [f"import {name}" for name in spelled(_STANDARD)]
        standard += from_module("builtins", self._users & vars(builtins).keys())
        others = [f"import numpy as {self['np']}"] if self.imported("np") else []
        homes = dict.fromkeys(_FROM_NUMBA, "numba") | IMPORTS
        for module in sorted(set(homes.values())):
            others += from_module(module, (name for name in homes if homes[name] == module))
        return joined(([Line(text) for text in group] for group in (standard, others)), gap=1)


@dataclass(frozen=True)
class _Fields:
    """What each `{word}` in a helper's text stands for. Asking for one adds it to the module."""

    scope: Scope
    given: dict[str, str | Helper]

    def __getitem__(self, word: str) -> str:
        value = word if word in _OURS else self.given[word]
        if isinstance(value, Helper):
            return self.scope.helper(value)
        return self.scope[value] if value in _OURS else value
