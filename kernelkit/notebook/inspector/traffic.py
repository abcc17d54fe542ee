"""What one request costs, sector by sector or bank by bank. docs/counters.md has the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

from kernelkit.arch import Arch

Lanes: TypeAlias = Mapping[int, int]
"""The offset in bytes that each active lane accesses."""

Turn: TypeAlias = dict[int, list[int]]
"""The words that the banks serve at once, each with the lanes that want it."""


def units(offset: int, size: int, unit: int) -> range:
    return range(offset // unit, (offset + size - 1) // unit + 1)


def sectors(lanes: Lanes, size: int, arch: Arch) -> list[int]:
    return sorted({n for offset in lanes.values() for n in units(offset, size, arch.sector_bytes)})


def turns(lanes: Lanes, size: int, arch: Arch) -> list[list[Turn]]:
    """For each part of the warp that is served by itself. A bank gives one word in each turn."""
    parts: dict[int, Turn] = defaultdict(lambda: defaultdict(list))
    for lane, offset in lanes.items():
        for word in units(offset, size, arch.bank_bytes):
            parts[lane // arch.lanes_served(size)][word].append(lane)
    return [_queued(words, arch.banks) for words in parts.values()]


def _queued(words: Turn, banks: int) -> list[Turn]:
    queue: dict[int, Turn] = defaultdict(dict)
    served = [0] * banks
    for word, lanes in words.items():
        queue[served[word % banks]][word] = lanes
        served[word % banks] += 1
    return list(queue.values())


def conflicts(lanes: Lanes, size: int, arch: Arch) -> int:
    return sum(len(part) - 1 for part in turns(lanes, size, arch))
