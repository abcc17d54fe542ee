"""Find races, and reads of memory that nothing wrote.

Each element has a cell with the records of a write, two reads and an atomic. An access races with
any of those that conflicts with it and is not ordered before it (see `ordering`), so which thread
happened to run first makes no difference.

A record gives way to a new one that it is ordered before: whatever would race with the old one then
races with the new one too. Of reads that are not ordered, a cell keeps the first and the last, and
prefers two warps to one. Whoever writes next then differs from at least one of them.
"""

from __future__ import annotations

from kernelkit.emulator.checks.monitor.functions import compiled, inlined
from kernelkit.emulator.checks.monitor.ordering import is_in_order, is_ordered, use_flag
from kernelkit.emulator.checks.monitor.requests import log
from kernelkit.emulator.checks.monitor.state import (
    ATOMIC,
    ATOMIC_STORE,
    FETCHING_ATOMIC,
    GLOBAL_START,
    IN_FLIGHT,
    IS_ATOMIC,
    LOAD,
    NEGATIVE_INDEX,
    OTHER_READER,
    OUT_OF_BOUNDS,
    PEEK,
    RACE,
    READER,
    SITE_SHIFT,
    SITES,
    STORE,
    THREAD_MASK,
    THREAD_SHIFT,
    TICK,
    UNAWAITED,
    UNWRITTEN,
    UNWRITTEN_READ,
    UPDATER,
    WRITER,
    Region,
    State,
    note,
)
from kernelkit.emulator.checks.monitor.structs import bytes_at


@inlined
def access(state: State, number: int, address: int, value: int) -> None:
    """Called just before the access. A store's `value` is the address of what it will write."""
    site = state.sites[number]
    region = site.region
    if not region.start <= address < region.end:
        if not find_region(state, number, address):
            return
        region = site.region
    if region.has_cells:
        shift = region.grain_shift
        cell = (address - region.start >> shift) * state.cell_words
        if site.size >> shift != 1 or not _is_plainly_safe(state, region, cell, number):
            check(state, region, cell, number, address, value)
    log(state, number << SITE_SHIFT | address + region.to_device)


@compiled
def find_region(state: State, number: int, address: int) -> bool:
    """Local and constant arrays lie in no region, nor does the stand-in for a bad index."""
    if 0 <= address - state.frame < state.frame_bytes:
        _access_local(state, number, address - state.frame)
        return False
    for candidate in range(state.region_count):
        region = state.regions[candidate]
        if region.start <= address < region.end:
            state.sites[number].region = region
            return True
    return False


@inlined
def _is_plainly_safe(state: State, region: Region, cell: int, number: int) -> bool:
    """A short cut for most loads and stores. If it says yes, it has recorded the access."""
    cells, origin, action = region.cells, region.origin, state.sites[number].action
    writer = cells[cell + WRITER]
    if state.has_fences or not state.block_start <= writer < IN_FLIGHT:
        return False
    if not is_in_order(state, writer, origin):
        return False
    if state.cell_words > UPDATER and cells[cell + UPDATER] >= origin:
        return False
    follows_reader = is_in_order(state, cells[cell + READER], origin)
    if action == LOAD and follows_reader:
        cells[cell + READER] = state.me | number
    elif action == LOAD:
        _keep_second(state, region, cell, READER, state.me | number)
    elif (
        action == STORE
        and follows_reader
        and is_in_order(state, cells[cell + OTHER_READER], origin)
    ):
        cells[cell + WRITER] = state.me | number
    else:
        return False
    return True


@inlined
def _keep_second(state: State, region: Region, cell: int, first: int, record: int) -> None:
    """The first record stays. Put this one in the spare word, unless that has a better one."""
    cells = region.cells
    kept, spare = cells[cell + first], cells[cell + OTHER_READER]
    # Two threads' numbers differ only in the bits of the lane if they are in one warp.
    kept_apart = (kept ^ record) >> THREAD_SHIFT & THREAD_MASK
    spare_apart = (spare ^ record) >> THREAD_SHIFT & THREAD_MASK
    is_recent = (kept >= state.phase_start) & (spare >= state.phase_start)
    is_better = is_recent & (kept_apart < state.warp_size) & (spare_apart >= state.warp_size)
    cells[cell + OTHER_READER] = spare if is_better else record


@compiled
def check(state: State, region: Region, cell: int, number: int, address: int, value: int) -> None:
    """Compare an access with each record in the cells that it covers, and then record it."""
    site, cells, origin = state.sites[number], region.cells, region.origin
    action, on_device = site.action, address + region.to_device
    is_atomic = action >= ATOMIC
    record = state.me | number | (IS_ATOMIC if is_atomic else 0)
    own = WRITER if action == STORE else UPDATER if is_atomic else READER
    is_unwritten, rival = False, 0
    if is_atomic and state.synchronises:
        use_flag(state, on_device, action == FETCHING_ATOMIC)
    for _ in range(site.size >> region.grain_shift):
        writer = cells[cell + WRITER]
        if writer >= IN_FLIGHT:
            begun = writer - IN_FLIGHT  # with no barrier since, a wait alone would not help
            kind = UNAWAITED if is_in_order(state, begun, origin) else RACE
            note(state, kind, number, begun % SITES, on_device, begun)
            return
        is_own_ordered = True
        for word in range(state.cell_words):
            old = cells[cell + word]
            if old < origin or is_ordered(state, old, origin, on_device):
                continue
            is_own_ordered &= word != own
            if word == WRITER:
                conflicts = action != STORE or not _is_same(address, value, site.size)
            else:
                conflicts = action != PEEK and (
                    action == STORE or is_atomic != (old & IS_ATOMIC != 0)
                )
            if conflicts and not rival:
                rival = old

        if action == STORE:
            region.cells_written += writer < TICK
            if address > region.last_written:
                region.last_written, region.last_site = address, number
        elif writer == UNWRITTEN or (on_device < GLOBAL_START and writer < origin):
            is_unwritten |= state.cell_words <= UPDATER or cells[cell + UPDATER] < origin
            if is_atomic:
                cells[cell + WRITER] = 0

        if action != PEEK:
            spare = cells[cell + OTHER_READER]
            if is_own_ordered:
                cells[cell + own] = record
            elif action == LOAD or (
                is_atomic and (spare & IS_ATOMIC or is_ordered(state, spare, origin, on_device))
            ):
                _keep_second(state, region, cell, own, record)
        cell += state.cell_words
    if rival:
        note(state, RACE, number, rival % SITES, on_device, rival)
    elif is_unwritten and action != ATOMIC_STORE:
        note(state, UNWRITTEN_READ, number, 0, on_device, 0)


@compiled
def _is_same(address: int, value: int, size: int) -> bool:
    """Many writers of one value do no harm. An unknown value gets the benefit of the doubt."""
    difference = 0
    for byte in range(size if value else 0):
        difference |= bytes_at(address)[byte] ^ bytes_at(value)[byte]
    return difference == 0


@compiled
def _access_local(state: State, number: int, offset: int) -> None:
    site, written = state.sites[number], bytes_at(state.frame_written + offset)
    if site.action == STORE:
        for byte in range(site.size):
            written[byte] = 1
    elif not written[0] & written[site.size - 1]:
        note(state, UNWRITTEN_READ, number, 0, -1 - offset, 0)


@compiled
def stray_address(state: State, number: int, data: int, axes: int, flags: int) -> int:
    """The address for an index that is negative or too large, or 0 if it is out of bounds.

    `state.indices` holds an index, a length and a stride for each axis. `flags` has a bit for each
    index that is written with a minus, and then a bit for each that is unsigned.
    """
    address, wraps = data, False
    for axis in range(axes):
        index, length = state.indices[3 * axis], state.indices[3 * axis + 1]
        if index < 0 and not flags >> axes + axis & 1:
            index += length
            wraps |= not flags >> axis & 1
        if not 0 <= index < length:
            if data:  # otherwise it is a view that was out of bounds itself, and has been noted
                note(state, OUT_OF_BOUNDS, number, 0, axis, flags >> axes)
            return 0
        address += index * state.indices[3 * axis + 2]
    if wraps:
        note(state, NEGATIVE_INDEX, number, 0, 0, 0)
    return address
