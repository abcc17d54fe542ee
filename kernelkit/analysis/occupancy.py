"""How many blocks a multiprocessor holds at once, and a model of the time that a kernel takes.

The time rests on advertised peak rates and knows no cache. It is for ranking the variants of one
kernel, and it is no measurement.
"""

from __future__ import annotations

from dataclasses import dataclass

from kernelkit.arch import Arch

CLOCK_HERTZ = 1.7e9  # typical; a bank of shared memory serves one word in each cycle
LAUNCH_SECONDS = 3e-6
_WARPS_TO_COMPUTE = 2  # in each partition, so that one runs while the other waits for a result
_SHARE_TO_LOAD = 0.25  # of a multiprocessor's threads, to keep global memory busy
_NOT_OVERLAPPED = 0.1  # the share of the lesser times that does not hide behind the greatest


@dataclass(frozen=True)
class Occupancy:
    blocks: int  # on one multiprocessor at a time; 0 if not even one fits
    warps: int
    fraction: float  # of the warps that it could hold
    limit: str  # "threads", "blocks", "registers" or "shared memory"


def occupancy(arch: Arch, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    """For blocks of so many `threads` and `shared_bytes`, with `registers` in each thread."""
    warps, most_warps = _units(threads, arch.warp_size), arch.max_sm_threads // arch.warp_size
    warp_registers = _rounded(max(1, registers) * arch.warp_size, arch.register_unit)
    partition_warps = arch.sm_registers // arch.sm_partitions // warp_registers
    block_bytes = _rounded(shared_bytes + arch.reserved_shared_bytes, arch.shared_unit_bytes)
    room = {
        "threads": most_warps // warps * (threads <= arch.max_block_threads),
        "blocks": arch.max_sm_blocks,
        "registers": (partition_warps * arch.sm_partitions // warps)
        * (registers <= arch.max_thread_registers),
        "shared memory": (arch.sm_shared_bytes // max(1, block_bytes))
        * (shared_bytes <= arch.max_static_shared_bytes),
    }
    limit = min(room, key=room.__getitem__)
    return Occupancy(room[limit], room[limit] * warps, room[limit] * warps / most_warps, limit)


@dataclass(frozen=True)
class Work:
    """What one launch does, in all of its blocks."""

    blocks: float
    operations: float  # a multiply-add is two
    global_bytes: float
    shared_bytes: float = 0  # each turn of the banks counts as a full row of them
    is_float64: bool = False


@dataclass(frozen=True)
class Estimate:
    seconds: float  # by the model; infinite if the kernel cannot be launched
    limit: str  # "arithmetic", "global memory", "shared memory" or "the launch"


def roofline(arch: Arch, work: Work, held: Occupancy) -> Estimate:
    """The slowest of arithmetic, global memory and shared memory sets the time.

    Each falls short of its peak when multiprocessors stand idle, or hold too few warps.
    """
    if not held.blocks:
        return Estimate(float("inf"), "the launch")
    blocks = max(1, round(work.blocks))
    turns = _units(blocks, arch.multiprocessors)  # the blocks of the busiest multiprocessor
    busy = blocks / (turns * arch.multiprocessors)
    warps = held.warps * min(1, turns / held.blocks)
    computing = busy * min(1, warps / (_WARPS_TO_COMPUTE * arch.sm_partitions))
    loading = busy * min(1, warps * arch.warp_size / (_SHARE_TO_LOAD * arch.max_sm_threads))
    peak = arch.peak_float64 if work.is_float64 else arch.peak_float32
    shared_rate = arch.multiprocessors * arch.banks * arch.bank_bytes * CLOCK_HERTZ
    times = {
        "arithmetic": work.operations / (peak * computing),
        "global memory": work.global_bytes / (arch.bandwidth * loading),
        "shared memory": work.shared_bytes / (shared_rate * computing),
    }
    limit = max(times, key=times.__getitem__)
    seconds = times[limit] + _NOT_OVERLAPPED * (sum(times.values()) - times[limit])
    return Estimate(seconds + LAUNCH_SECONDS, limit if seconds > LAUNCH_SECONDS else "the launch")


def _units(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _rounded(amount: int, unit: int) -> int:
    return _units(amount, unit) * unit
