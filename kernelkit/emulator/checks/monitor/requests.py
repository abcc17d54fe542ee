"""Group the accesses of a warp's lanes into requests, and count what each one costs.

Threads run one after another, so each lane logs its accesses and branches. The logs are then
replayed together, as a GPU runs a warp: the lanes that are furthest behind in the code go next, and
lanes that reach the same site go together. `marking` numbers the code so that this works, with the
head of a loop after its body. A lane that skips part of an iteration thus waits there for the rest.
"""

from __future__ import annotations

from kernelkit.emulator.checks.monitor.functions import compiled, inlined
from kernelkit.emulator.checks.monitor.state import (
    ADDRESS_MASK,
    ATOMIC,
    BRANCH,
    EVENT_BYTES,
    GLOBAL_START,
    SITE_SHIFT,
    STORE,
    Site,
    State,
)
from kernelkit.emulator.checks.monitor.structs import words_at

_END = -1
_STEPS_OF_A_WARP = 4  # besides one for each lane, so that steps keep pace with time


@inlined
def log(state: State, event: int) -> None:
    lane = state.lane
    tail = lane.tail
    words_at(tail)[0], lane.tail = event, tail + EVENT_BYTES
    if tail + EVENT_BYTES == lane.end:
        overflow(state)


@compiled
def overflow(state: State) -> None:
    """A thread cannot yield within an operation on a whole array, such as sum(a)."""
    for number in range(state.warp_size):
        lane = state.lanes[number]
        if lane.start != state.lane.start and lane.tail > lane.start:
            state.inexact = 1
    replay(state, 0)


@compiled
def replay(state: State, unfinished: int) -> None:
    """Empty the logs, but stop at the end of any whose lane is in the mask `unfinished`."""
    heads, head_lanes, events = state.heads, state.head_lanes, state.events
    lanes = everyone = 0
    for number in range(state.warp_size):
        lane = state.lanes[number]
        if lane.tail > lane.start:
            words_at(lane.tail)[0] = _END
            heads[lanes], head_lanes[lanes] = lane.start, number
            lanes += 1
            everyone |= 1 << number
    ahead = 0  # of all the heads: most often the lanes move together
    stopped = False
    while lanes and not stopped:
        low = high = words_at(heads[0])[ahead]
        for i in range(lanes):
            event = events[head_lanes[i]] = words_at(heads[i])[ahead]
            low, high = min(low, event), max(high, event)
        if low == _END:
            left = 0
            for i in range(lanes):
                number = head_lanes[i]
                if events[number] == _END:
                    state.lanes[number].tail = state.lanes[number].start
                    everyone &= ~(1 << number)
                    stopped |= unfinished >> number & 1 != 0
                else:
                    heads[left], head_lanes[left] = heads[i], number
                    left += 1
            lanes = left
            continue
        mask, members = everyone, lanes
        if low >> SITE_SHIFT == high >> SITE_SHIFT:
            ahead += 1
        else:
            site = _furthest_behind(state, lanes)
            low, high, mask, members = high, low, 0, 0
            for i in range(lanes):
                event = events[head_lanes[i]]
                if event >> SITE_SHIFT == site:
                    low, high = min(low, event), max(high, event)
                    mask |= 1 << head_lanes[i]
                    members += 1
                    heads[i] += EVENT_BYTES
        _count(state, mask, members, low, high)
    for i in range(lanes):  # move what is left to the front
        lane, head = state.lanes[head_lanes[i]], heads[i] + ahead * EVENT_BYTES
        if head > lane.start:
            for offset in range((lane.tail - head) // EVENT_BYTES):
                words_at(lane.start)[offset] = words_at(head)[offset]
            lane.tail -= head - lane.start


@compiled
def _furthest_behind(state: State, lanes: int) -> int:
    best = state.events[state.head_lanes[0]] >> SITE_SHIFT
    for i in range(1, lanes):
        site = state.events[state.head_lanes[i]] >> SITE_SHIFT
        if state.sites[site].position < state.sites[best].position:
            best = site
    return best


@inlined
def _count(state: State, mask: int, members: int, low: int, high: int) -> None:
    """The lanes in `mask` are at one site, with events from `low` to `high`."""
    site = state.sites[low >> SITE_SHIFT]
    state.steps += (members + _STEPS_OF_A_WARP) * site.step_weight
    site.last_step, state.step_weight = state.steps, site.step_weight
    if site.action == BRANCH:
        site.divergent_branches += low != high
        if state.steps - state.steps_at_progress > state.step_limit and not state.hung:
            state.hung = 1
            state.hung_thread = state.warp * state.warp_size + _bit_count(mask - 1 & ~mask)
        return
    state.requests_left -= 1
    if state.block == state.traced_block and not state.trace_is_cut:
        _trace(state, mask, members)
    low, high = low & ADDRESS_MASK, high & ADDRESS_MASK
    shared = mask if high < GLOBAL_START else 0
    if low < GLOBAL_START <= high:  # a variable that holds one array or another
        for lane in range(state.warp_size):
            shared |= mask & (state.events[lane] & ADDRESS_MASK < GLOBAL_START) << lane
    if shared != mask:
        _count_global(state, site, mask & ~shared, low, high)
    if shared and site.action >= ATOMIC:
        site.shared_atomics += _bit_count(shared)
    elif shared:
        site.shared_requests += 1
        if (high + site.size - 1 >> state.bank_shift) - (low >> state.bank_shift) >= state.banks:
            site.bank_conflicts += _bank_conflicts(state, shared, site.size)


@compiled
def _count_global(state: State, site: Site, mask: int, low: int, high: int) -> None:
    line = site.line * state.warps + state.warp
    if mask & ~state.active[line]:
        site.active_threads += _bit_count(mask & ~state.active[line])
        state.active_threads += _bit_count(mask & ~state.active[state.warp])
        state.active[line] |= mask
        state.active[state.warp] |= mask
    if low < site.lowest or high > site.highest:  # it moves on through an array, and that must end
        site.lowest, site.highest = min(site.lowest, low), max(site.highest, high)
        state.steps_at_progress = state.steps
    if site.action >= ATOMIC:
        site.global_atomics += _bit_count(mask)
        return
    shift = state.sector_shift
    sectors = fewest = (high + site.size - 1 >> shift) + 1 - (low >> shift)
    if sectors > 2:  # some may lie between the lanes' addresses, untouched
        elements, sectors, last = _sort_distinct(state, mask), 0, -1
        for i in range(elements):
            first = max(state.distinct[i] >> shift, last + 1)
            last = state.distinct[i] + site.size - 1 >> shift
            sectors += last + 1 - first
        fewest = (elements * site.size - 1 >> shift) + 1
    site.fewest_sectors += fewest
    if site.action == STORE:
        site.global_store_requests += 1
        site.global_store_sectors += sectors
    else:
        site.global_load_requests += 1
        site.global_load_sectors += sectors


@compiled
def _bank_conflicts(state: State, mask: int, size: int) -> int:
    """Parts of the warp are served one after another, as `Arch.lanes_served` says."""
    part = max(1, min(state.warp_size, state.banks // max(1, size >> state.bank_shift)))
    conflicts = 0
    for first_lane in range(0, state.warp_size, part):
        lanes = mask if part == state.warp_size else mask & (1 << part) - 1 << first_lane
        for bank in range(state.banks):
            state.bank_loads[bank] = 0
        most, last = 1, -1
        for i in range(_sort_distinct(state, lanes)):
            first = max(state.distinct[i] >> state.bank_shift, last + 1)
            last = state.distinct[i] + size - 1 >> state.bank_shift
            for word in range(first, last + 1):
                bank = word & state.banks - 1
                state.bank_loads[bank] += 1
                most = max(most, state.bank_loads[bank])
        conflicts += most - 1
    return conflicts


@compiled
def _sort_distinct(state: State, mask: int) -> int:
    """Put these lanes' addresses in `distinct`, and say how many. Most come in order already."""
    distinct, events, length, highest = state.distinct, state.events, 0, -1
    for lane in range(state.warp_size):
        address = events[lane] & ADDRESS_MASK
        if not mask >> lane & 1 or address == highest:
            continue
        if address > highest:
            distinct[length] = highest = address
            length += 1
        else:
            place = length
            while place and distinct[place - 1] > address:
                place -= 1
            if not place or distinct[place - 1] != address:
                for i in range(length, place, -1):
                    distinct[i] = distinct[i - 1]
                distinct[place] = address
                length += 1
    return length


@inlined
def _bit_count(mask: int) -> int:
    count = 0
    while mask:  # LLVM knows this loop, and makes one instruction of it
        mask &= mask - 1
        count += 1
    return count


@compiled
def _trace(state: State, mask: int, members: int) -> None:
    if state.trace_length + members > state.trace_room:
        state.trace_is_cut = 1
        return
    for lane in range(state.warp_size):
        if mask >> lane & 1:
            row = 4 * state.trace_length
            state.trace[row], state.trace[row + 1] = state.trace_requests, state.phase
            state.trace[row + 2] = state.warp * state.warp_size + lane
            state.trace[row + 3] = state.events[lane]
            state.trace_length += 1
    state.trace_requests += 1
