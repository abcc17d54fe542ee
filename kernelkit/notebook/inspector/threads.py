"""Threads on memory: one request of one warp, from a block that is run again on copies."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.arch import Arch, Dim3
from kernelkit.emulator.checks.arrays import Array
from kernelkit.emulator.checks.monitor.state import GLOBAL_START
from kernelkit.emulator.checks.results import Access
from kernelkit.emulator.checks.trace import Trace
from kernelkit.errors import KernelKitError
from kernelkit.notebook.inspector import grids, traffic
from kernelkit.notebook.inspector.subjects import (
    Data,
    chosen,
    element_text,
    position_text,
    shape_text,
    users_line,
)
from kernelkit.runtime.report import Launch, Report
from kernelkit.runtime.running.keeping import MEGABYTE, MOST_BYTES_EACH
from kernelkit.runtime.running.replay import MOST_ACCESSES, Replay
from kernelkit.runtime.wording.units import counted

MOST_LAUNCHES = 24
MOST_SITES = 200
_MOST_MARKS = 1024  # of the block's accesses, in the overview
_ACTIONS = {"load": "A load from", "store": "A store to", "atomic": "An update of"}
_VERBS = {"load": "loads", "store": "stores", "atomic": "atomically updates"}


def _replayable(report: Report) -> list[tuple[int, Launch]]:
    return [(n, each) for n, each in enumerate(report.launches, 1) if each.replay][:MOST_LAUNCHES]


def summary(report: Report) -> Data | None:
    if not report.launches:
        return None
    kept, total = _replayable(report), len(report.launches)
    names = [f"{each.name}{f' (launch {n:,} of {total:,})' * (total > 1)}" for n, each in kept]
    note = ""
    if not kept:
        note = (
            "No copies were kept to run again: the launches were not checked, or their arrays "
            f"take more than {MOST_BYTES_EACH // MEGABYTE} MB."
        )
    elif len(kept) < total:
        note = f"Copies were kept for {len(kept):,} of the {total:,} launches."
    return {"launches": names, "note": note}


@dataclass(frozen=True)
class _Block:
    trace: Trace
    phases: int
    note: str

    def of_request(self, request: int) -> Trace:
        start, stop = np.searchsorted(self.trace.requests, [request, request + 1])
        whole = self.trace[start:stop]
        # Where a variable holds one array or another, the first lane chooses the kind of memory.
        is_global = whole.addresses >= GLOBAL_START
        return replace(whole, rows=whole.rows[is_global == is_global[0]])


@functools.lru_cache(maxsize=1)
def _block(replay: Replay, grid: Dim3, block: Dim3, which: Dim3) -> _Block:
    inspection = replay.traced(grid, block, which)
    trace, note = inspection.accesses, ""
    assert isinstance(trace, Trace)
    if not inspection.all_accesses:
        note = f"Only the block's first {MOST_ACCESSES:,} accesses are kept."
    elif not inspection.finished:
        note = "This block, run by itself, did not come to its end."
    last = int(trace.phases.max(initial=0))
    return _Block(trace, 1 + (last if note else max(last, inspection.counters.barriers)), note)


def answer(report: Report, request: Data) -> Data:
    """Numbers that are out of range are brought into it. Phases and turns count from 0."""
    _, launch = chosen(_replayable(report), request, "launch")
    assert launch.replay
    arch, threads = launch.replay.arch, math.prod(launch.block)
    wanted = [*request.get("block", ()), 0, 0, 0]
    x, y, z = (_within(at, size) for at, size in zip(wanted, launch.grid, strict=False))
    block = _block(launch.replay, launch.grid, launch.block, (x, y, z))
    trace, warps = block.trace, math.ceil(threads / arch.warp_size)
    warp, phase = _within(request.get("warp"), warps), _within(request.get("phase"), block.phases)
    is_here = (trace.phases == phase) & (trace.threads // arch.warp_size == warp)
    requests = _requests_by_site(trace, is_here)
    firsts = {site: block.of_request(numbers[0]) for site, numbers in requests.items()}
    sites = [_site(report, site, firsts[site], len(requests[site]), arch) for site in requests]
    answered: Data = {
        "grid": launch.grid,
        "block": (x, y, z),
        "warps": warps,
        "warp": warp,
        "phases": block.phases,
        "phase": phase,
        "sites": sites,
        "note": block.note,
    }
    if not requests:
        return answered
    worst = max(sites, key=lambda each: each["waste"])["site"]
    site = request["site"] if request.get("site") in requests else worst
    turn = _within(request.get("turn"), len(requests[site]))
    accesses = block.of_request(requests[site][turn])
    peers = trace.addresses[(trace.phases == phase) & (trace.sites == site)]
    shown = _request(accesses, np.unique(peers), launch.block, warp, arch)
    return answered | {"site": site, "turn": turn, "request": shown}


def _within(number: Any, count: int) -> int:
    if number is not None and type(number) is not int:
        raise KernelKitError(f"Blocks, warps and phases go by whole numbers, not {number!r}.")
    return min(max(number or 0, 0), count - 1)


def _requests_by_site(trace: Trace, mask: NDArray[np.bool_]) -> dict[int, list[int]]:
    """In the order in which they were made."""
    numbers, starts = np.unique(trace.requests[mask], return_index=True)
    found: dict[int, list[int]] = {}
    for number, site in zip(numbers.tolist(), trace.sites[mask][starts].tolist(), strict=True):
        if site in found or len(found) < MOST_SITES:
            found.setdefault(site, []).append(number)
    return found


def _unpacked(trace: Trace, arch: Arch) -> tuple[Access, Array, dict[int, int]]:
    """The first access, its array, and each lane's offset from the start of that."""
    first, array = trace[0], trace.array_of(0)
    lanes = {
        int(thread) % arch.warp_size: int(address) - array.allocation
        for thread, address in zip(trace.threads, trace.addresses, strict=True)
    }
    return first, array, lanes


def _site(report: Report, site: int, accesses: Trace, turns: int, arch: Arch) -> Data:
    first, _, lanes = _unpacked(accesses, arch)
    cost, waste, _ = _cost(first, lanes, arch)
    return {
        "site": site,
        "from": users_line(report, first.span),
        "code": first.span.code,
        "action": first.action,
        "space": first.space,
        "turns": turns,
        "cost": cost,
        "waste": waste,
    }


def _cost(access: Access, lanes: traffic.Lanes, arch: Arch) -> tuple[str, int, str]:
    """In a word or two, as the excess over the best case, and in a sentence."""
    if access.action == "atomic":
        queue = max(Counter(lanes.values()).values())
        why = f"Up to {queue} lanes update one element, one after another."
        return counted(len(lanes), "atomic"), 0, why if queue > 1 else "Each has its own element."
    if access.space == "shared":
        count = traffic.conflicts(lanes, access.size, arch)
        parts = len(traffic.turns(lanes, access.size, arch))
        why = "No bank is asked for two words at once."
        if count:
            why = f"A bank serves one word at a time, so this takes {count + parts} turns"
            why += f" where {parts} would do."
        if parts > 1:
            why += f" The banks take {arch.lanes_served(access.size)} lanes at a time."
        if len(set(lanes.values())) < len(lanes):
            why += " Lanes that want the same word share it."
        return counted(count, "bank conflict"), count, why
    count = len(traffic.sectors(lanes, access.size, arch))
    used = len(set(lanes.values())) * access.size
    waste = count - math.ceil(used / arch.sector_bytes)
    why = f"{count * arch.sector_bytes:,} bytes move, and {used:,} are used."
    why += f" Side by side and aligned, they would fit in {count - waste}." if waste else ""
    return counted(count, "sector"), waste, why


def _request(accesses: Trace, peers: NDArray[np.int64], block: Dim3, warp: int, arch: Arch) -> Data:
    first, array, lanes = _unpacked(accesses, arch)
    cost, _, why = _cost(first, lanes, arch)
    size, is_shared = first.size, first.space == "shared"
    sectors = [] if is_shared else traffic.sectors(lanes, size, arch)
    places = {lane: grids.places_of(array, offset, size) for lane, offset in lanes.items()}
    near = {
        place
        for sector in sectors
        for place in grids.places_of(array, sector * arch.sector_bytes, arch.sector_bytes)
    }
    sample = (peers[:: math.ceil(len(peers) / _MOST_MARKS)] - array.allocation).tolist()
    others = (place for offset in sample for place in grids.places_of(array, offset, size))
    what = f"{_ACTIONS[first.action]} `{array.name}`"
    shown = {
        "headline": f"{what} by {counted(len(lanes), 'lane')}: {cost}",
        "why": why,
        "array": f"{first.space} {array.name}, {shape_text(array.shape)} {array.dtype}",
        "size": size,
        "width": min(arch.warp_size, math.prod(block) - warp * arch.warp_size),
        "lanes": [_lane(*each, block, arch) for each in zip(lanes.items(), accesses, strict=True)],
        "window": grids.window(
            array, places, near, arch.bank_bytes if is_shared else arch.sector_bytes
        ),
        "overview": grids.overview(array, (p for each in places.values() for p in each), others),
    }
    if is_shared:
        return shown | {"banks": arch.banks, "turns": _turns(lanes, size, arch)}
    return shown | {"sectorBytes": arch.sector_bytes, "sectors": sectors}


def _lane(place: tuple[int, int], access: Access, block: Dim3, arch: Arch) -> Data:
    lane, offset = place
    if access.space == "shared":
        words = traffic.units(offset, access.size, arch.bank_bytes)
        where = _listed("bank", [word % arch.banks for word in words])
    else:
        where = _listed("sector", traffic.units(access.offset, access.size, arch.sector_bytes))
    text = (
        f"Lane {lane} is thread {position_text(access.thread, block)}. It "
        f"{_VERBS[access.action]} `{element_text(access.array, access.index)}`: "
        f"{access.size} bytes from byte {access.offset:,}, in {where}."
    )
    return {"lane": lane, "offset": offset, "text": text}


def _listed(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"


def _turns(lanes: traffic.Lanes, size: int, arch: Arch) -> list[Data]:
    return [
        {
            "isConflict": at > 0,
            "words": [{"bank": word % arch.banks, "lanes": turn[word]} for word in turn],
        }
        for part in traffic.turns(lanes, size, arch)
        for at, turn in enumerate(part)
    ]
