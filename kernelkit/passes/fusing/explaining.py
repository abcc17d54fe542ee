"""The reason that `fuse` gives: what it saved, what it did, and what it left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernelkit.ir.nodes import Array, Stmt
from kernelkit.ir.printing import listed
from kernelkit.passes.common.wording import plural
from kernelkit.passes.fusing.traffic import Traffic
from kernelkit.passes.step import where

LEGALITY = (
    "Each value is computed from the same inputs as before, and no iteration of a merged nest "
    "needs what another one writes."
)


@dataclass
class Explanation:
    _inlined: dict[str, list[Array]] = field(default_factory=dict)  # by how their line starts
    _joined: list[str] = field(default_factory=list)
    _kept: dict[Array, str] = field(default_factory=dict)
    _apart: dict[Array, tuple[str, str]] = field(default_factory=dict)  # where, and why

    def inlined(self, array: Array, nest: Stmt) -> None:
        self._inlined.setdefault(where(nest), []).append(array)

    def joined(self, first: Stmt, second: Stmt) -> None:
        is_elsewhere = first.span and where(first) != where(second)
        other = (
            f"that of line {first.span.line}" if first.span and is_elsewhere else "its neighbour"
        )
        self._joined.append(f"{where(second)}a nest joins {other}, which has the same ranges.")

    def not_inlined(self, array: Array, nest: Stmt, why: str) -> None:
        self._kept[array] = f"{where(nest)}{array.name} stays in memory: {why}."

    def not_joined(self, array: Array, reader: Stmt, why: str) -> None:
        self._apart.setdefault(array, (where(reader), why))

    @property
    def has_changes(self) -> bool:
        return bool(self._inlined or self._joined)

    def obstacles(self, removed: Sequence[Array]) -> list[str]:
        kept = [why for array, why in self._kept.items() if array not in removed]
        alike: dict[tuple[str, str], list[Array]] = {}
        for array, obstacle in self._apart.items():
            if array not in removed and array not in self._kept:
                alike.setdefault(obstacle, []).append(array)
        apart = [
            f"{start}a nest that uses {_named(arrays)} does not join the one that stores "
            f"{'it' if len(arrays) == 1 else 'them'}: {why}."
            for (start, why), arrays in alike.items()
        ]
        return _in_order([*kept, *apart])

    def reason(self, before: Traffic, after: Traffic, removed: Sequence[Array]) -> str:
        inlined = [
            f"{start}{_named(arrays)} {'is' if len(arrays) == 1 else 'are'} computed where read, "
            "and never stored."
            for start, arrays in self._inlined.items()
        ]
        rest = list(set(removed).difference(*self._inlined.values()))
        freed = [f"Variables take the place of {_named(rest)}."] if rest else []
        done = _in_order([*inlined, *self._joined])
        return "\n".join(
            [*_savings(before, after), *done, *freed, LEGALITY, *self.obstacles(removed)]
        )


def _in_order(lines: Sequence[str]) -> list[str]:
    """By line number, where line 9 comes before line 10."""
    return sorted(dict.fromkeys(lines), key=lambda line: (line.find(":"), line.partition(":")[0]))


def _named(arrays: Sequence[Array]) -> str:
    return listed(sorted((array.name for array in arrays), key=lambda name: (len(name), name)))


def _savings(before: Traffic, after: Traffic) -> Iterator[str]:
    launches = plural(before.launches - after.launches, "launch")
    if before.is_guess:
        yield f"saves {launches}, and as many bytes as the data decides"
        return
    yield f"saves {launches} and about {before.bytes - after.bytes:,} bytes"
    yield (
        f"Launches go from {before.launches:,} to {after.launches:,}, and the bytes that they load "
        f"and store from about {before.bytes:,} to {after.bytes:,}."
    )
