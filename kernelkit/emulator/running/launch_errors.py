"""The errors of a launch that a GPU would refuse, or in which a block cannot go on."""

from __future__ import annotations

import math
from collections.abc import Sequence

from kernelkit.arch import Arch
from kernelkit.emulator.device.copies import End
from kernelkit.emulator.device.memory import Space
from kernelkit.emulator.device.registers import LANEMASKS
from kernelkit.emulator.rewriting.translate import Translation, uses
from kernelkit.emulator.running.launching import Code, Launch, Stuck
from kernelkit.emulator.thread import MOST_THREADS, Trouble, Wait, position
from kernelkit.errors import KernelKitError, Span

_GIVE_MASKS = (Wait.ACTIVEMASK, Wait.BALLOT, Wait.MATCH_ANY, Wait.MATCH_ALL)


def mask_bits(arch: Arch) -> int:
    """The narrowest word that has a bit for each lane."""
    return min((bits for bits in LANEMASKS if bits >= arch.warp_size), default=max(LANEMASKS))


def check_launch(name: str, launch: Launch, code: Code, kernel: Translation, arch: Arch) -> None:
    refuse = f"a GPU would refuse to launch {name}"
    if fault := arch.block_fault(launch.block) or arch.grid_fault(launch.grid):
        raise KernelKitError(f"{refuse}: {fault}")
    layout, most = code.thread.layout, arch.max_static_shared_bytes
    if layout.shared.size > most:
        largest = max((a for a in layout.arrays if a.space is Space.SHARED), key=lambda a: a.size)
        raise KernelKitError(
            f"{refuse}: a block has at most {most} bytes of static shared memory, "
            f"not {layout.shared.size}. Make this array smaller.",
            kernel.sites[largest.site],
        )
    if launch.dynamic_bytes < 0:
        raise KernelKitError(f"{refuse}: it asks for {launch.dynamic_bytes} bytes of shared memory")
    if (total := layout.shared.size + launch.dynamic_bytes) > most:
        raise KernelKitError(
            f"{refuse}: a block has at most {most} bytes of shared memory, not {total} "
            f"({layout.shared.size} static and {launch.dynamic_bytes} dynamic). Ask for less."
        )
    if (threads := math.prod(launch.block)) > MOST_THREADS:
        raise KernelKitError(
            f"the emulator runs at most {MOST_THREADS} threads in a block, not {threads}"
        )
    _check_copies(name, kernel, arch)
    _check_warps(name, kernel, arch)


def _check_warps(name: str, kernel: Translation, arch: Arch) -> None:
    sizes = (arch.warp_size, arch.banks, arch.bank_bytes, arch.sector_bytes)
    if arch.warp_size > max(LANEMASKS) or any(size < 1 or size.bit_count() > 1 for size in sizes):
        raise KernelKitError(
            "the emulator needs an Arch whose warp_size, banks, bank_bytes and sector_bytes are "
            f"powers of two, with at most {max(LANEMASKS)} lanes. This one has {sizes}."
        )
    if arch.warp_size > (bits := kernel.mask_bits):
        places = [kernel.sites[site] for site, kind in kernel.waits.items() if kind in _GIVE_MASKS]
        if places or any(value is LANEMASKS[bits] for value in uses(kernel.function)):
            raise KernelKitError(
                f"{name} asks for a mask of {bits} bits, and a warp of {arch.name} has "
                f"{arch.warp_size} lanes. Give compile_kernel this arch too.",
                next(iter(places), None),
            )


def _check_copies(name: str, kernel: Translation, arch: Arch) -> None:
    for each in kernel.copies:
        if isinstance(each, End):
            size, is_async = each.size, each.is_async
        else:
            size, is_async = arch.smallest_async_copy_bytes, True
        if fault := arch.copy_fault(size, is_async):
            way_out = "Give one of those sizes."
            if not (arch.async_copy_sizes if is_async else arch.copy_sizes):
                way_out = "Assign the elements instead, or ask for arch='sm_80' or later."
            at = kernel.sites[each.site]
            raise KernelKitError(f"a GPU could not run {name}: {fault}. {way_out}", at)


def stuck_error(stuck: Stuck, launch: Launch, sites: Sequence[Span]) -> KernelKitError:
    here, there = sites[stuck.site], sites[stuck.other_site]
    block, thread = position(stuck.block, launch.grid), position(stuck.thread, launch.block)
    other = position(stuck.other_thread, launch.block)
    if stuck.trouble is Trouble.OUTSIDE_MASK:
        return KernelKitError(
            f"thread {thread} of block {block} makes this call with a mask that leaves out its "
            f"own lane, {stuck.thread % launch.warp_size}. Name every lane that makes it.",
            here,
        )
    if stuck.trouble is Trouble.WARP_DIVERGED:
        where = f"waits on line {there.line}" if there != here else "comes with another mask"
        return KernelKitError(
            f"thread {thread} of block {block} waits here for thread {other}, which {where}. "
            "Let all the lanes in the mask make this call, or take the others out of the mask.",
            here,
        )
    reached = f"the one on line {there.line}" if there != here else "it through another call"
    return KernelKitError(
        f"the threads of block {block} wait at different barriers: thread {thread} is at this "
        f"one, and thread {other} has reached {reached}. "
        "Move the barrier to where all of them pass it together.",
        here,
    )
