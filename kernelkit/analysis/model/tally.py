"""Add up each kernel's counters, and say what the roofline makes of them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from kernelkit.analysis.model.classes import Setting
from kernelkit.analysis.model.counts import Count
from kernelkit.analysis.model.evaluating import Trace
from kernelkit.analysis.model.lanes import TooMany
from kernelkit.analysis.model.requests import addresses, conflicts, sectors
from kernelkit.analysis.model.running import traces
from kernelkit.analysis.occupancy import Estimate, Occupancy, Work, occupancy, roofline
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.nodes import Alloc, Launch, Space, Var
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, statements, touched

COUNTERS = (
    "global_load_requests",
    "global_store_requests",
    "shared_requests",
    "global_load_sectors",
    "global_store_sectors",
    "bank_conflicts",
    "global_atomics",
    "shared_atomics",
    "barriers",
    "flops",
)
_SAMPLES = (None, 32, 8, 3)  # for each loop. First try to count every class.
_REGISTER_BYTES = 4
_BASE_REGISTERS, _REGISTERS_FOR_AN_ARRAY, _MOST_FOR_SCALARS = 12, 4, 32

Result = TypeVar("Result")


@dataclass(frozen=True)
class KernelCost:
    """The counters are summed over all the kernel's launches."""

    name: str
    launches: Count
    counters: Mapping[str, Count]
    threads: int  # in a block
    registers: int  # a guess, since only NVIDIA's compiler can tell
    shared_bytes: int
    occupancy: Occupancy
    is_float64: bool
    estimate: Estimate | None  # None if a counter is unknown


def kernel_costs(program: Program, arch: Arch) -> tuple[KernelCost, ...]:
    def costs(setting: Setting) -> tuple[KernelCost, ...]:
        return tuple(_cost(trace, setting) for trace in traces(program, setting))

    return within_reach(costs, Setting(arch, program.column_major))


def within_reach(count: Callable[[Setting], Result], setting: Setting) -> Result:
    """Count exactly, or else from the largest sample that is quick."""
    for most in _SAMPLES:
        try:
            return count(replace(setting, most_classes=most))
        except TooMany:
            continue
    return count(replace(setting, most_classes=1))


def _cost(trace: Trace, setting: Setting) -> KernelCost:
    arch, launch = setting.arch, trace.launch
    counters: dict[str, Count] = defaultdict(Count)
    counters["barriers"] = trace.barriers
    for lanes, flops in trace.flops.items():
        counters["flops"] += lanes.threads * flops
    turns = Count()  # of the banks
    for access in trace.accesses:
        lanes, size = access.lanes, access.count * access.array.dtype.itemsize
        if access.action == "atomic":
            counters[f"{access.array.space.value}_atomics"] += lanes.threads * access.count
            continue
        places = addresses(access, setting.column_major)
        if access.array.space is Space.GLOBAL:
            counters[f"global_{access.action}_requests"] += lanes.requests
            counters[f"global_{access.action}_sectors"] += sectors(places, size, lanes, arch)
        else:
            counters["shared_requests"] += lanes.requests
            counters["bank_conflicts"] += conflicts(places, size, lanes, arch)
            turns += lanes.requests * max(1, size // (2 * arch.bank_bytes))
    threads = math.prod(launch.block)
    # The compiler spills what does not fit, so a block can always be launched.
    registers = min(
        _guessed_registers(launch),
        arch.max_thread_registers,
        arch.sm_registers // (1 << (threads - 1).bit_length()),
    )
    shared = allocated_bytes(launch, Space.SHARED)
    held = occupancy(arch, threads, registers, shared)
    turns += counters["bank_conflicts"] + counters["shared_atomics"]
    return KernelCost(
        launch.name,
        trace.launches,
        {name: counters[name] for name in COUNTERS},
        threads,
        registers,
        shared,
        held,
        trace.has_float64,
        _estimate(trace, counters, turns, held, arch),
    )


def global_bytes(counters: Mapping[str, Count], arch: Arch) -> Count:
    """The sectors that travel, where an atomic operation takes one to itself."""
    moved = counters["global_load_sectors"] + counters["global_store_sectors"]
    return (moved + counters["global_atomics"]) * arch.sector_bytes


def _estimate(
    trace: Trace, counters: Mapping[str, Count], turns: Count, held: Occupancy, arch: Arch
) -> Estimate | None:
    """All the launches are taken to be like their average."""
    shared = turns * (arch.banks * arch.bank_bytes)
    counts = trace.launches, trace.blocks, counters["flops"], global_bytes(counters, arch), shared
    values = [count.value for count in counts if count.value is not None]
    if len(values) < len(counts):
        return None
    launches, *totals = values
    blocks, operations, moved, staged = (total / launches for total in totals)
    one = roofline(arch, Work(blocks, operations, moved, staged, trace.has_float64), held)
    return Estimate(one.seconds * launches, one.limit)


def allocated_bytes(launch: Launch, space: Space) -> int:
    """By a block in shared memory, or by a thread in its own."""
    total = 0
    for stmt in statements(launch.body):
        if isinstance(stmt, Alloc) and stmt.array.space is space:
            size = stmt.array.dtype.itemsize
            total += -total % (stmt.alignment or size)
            total += size * math.prod(constant(length) or 0 for length in stmt.shape)
    return total


def _guessed_registers(launch: Launch) -> int:
    """Local arrays live in registers, and so do addresses and some of the scalars."""
    scalars = [each for each in assigned(launch.body).values() if isinstance(each, Var)]
    arrays = [each for each in touched(launch.body).values() if each.space is not Space.LOCAL]
    guess = _BASE_REGISTERS + _REGISTERS_FOR_AN_ARRAY * len(arrays)
    guess += min(len(scalars), _MOST_FOR_SCALARS)
    return guess + allocated_bytes(launch, Space.LOCAL) // _REGISTER_BYTES
