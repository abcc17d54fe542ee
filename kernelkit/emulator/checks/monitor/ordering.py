"""Whether an earlier access is bound to come before the running thread's, on any GPU.

One clock ticks at each block, barrier, syncwarp, fence and atomic whose result is used. An access
is ordered before the present one if the same thread made it, or if one of these lies between them:

- a barrier of their block;
- a syncwarp that names both, or a chain of them;
- a fence and then an atomic on some flag, which *publish* it, and a later atomic on that flag whose
  result is used, which *acquires* it. Barriers and syncwarps may lie between any of these.

Vector clocks would tell the last exactly, but need a word for each pair of threads. `Knowledge`
sums one up in a time and a 64-bit hash of flags. Where that errs, it errs toward "ordered".
"""

from __future__ import annotations

from kernelkit.emulator.checks.monitor.functions import compiled, inlined
from kernelkit.emulator.checks.monitor.state import (
    FLAGS,
    GLOBAL_START,
    IS_ATOMIC,
    THREAD_MASK,
    THREAD_SHIFT,
    TICK,
    Knowledge,
    State,
)

_BLOCK_SCOPE, _DEVICE_SCOPE = 0, 1

# After the threads' own entries come the block's: what held at the last barrier, and what will
# hold at the next.
_PAST, _PENDING = 0, 1


@inlined
def tick(state: State) -> None:
    state.clock += TICK
    state.me = state.clock | state.thread << THREAD_SHIFT


@inlined
def is_ordered(state: State, record: int, origin: int, address: int) -> bool:
    if is_in_order(state, record, origin):
        return True
    return state.synchronises != 0 and _is_acquired(state, record, address)


@inlined
def is_in_order(state: State, record: int, origin: int) -> bool:
    """Without the help of fences and atomics. A record from before `origin` is void."""
    if record < state.phase_start:
        return record >= state.block_start or record < origin
    thread = record >> THREAD_SHIFT & THREAD_MASK
    if thread == state.thread:
        return True
    if record >= state.last_syncwarp:
        return False
    lane = thread - state.warp * state.warp_size
    return (
        0 <= lane < state.warp_size and record < state.known[state.thread * state.warp_size + lane]
    )


@compiled
def _is_acquired(state: State, record: int, address: int) -> bool:
    mine, ours = state.acquired[state.thread], state.acquired[state.threads + _PAST]
    flags = (mine.flags if record < mine.time else 0) | (ours.flags if record < ours.time else 0)
    if record & IS_ATOMIC and flags & _flag_bit(address):
        return True  # atomics on one element take turns, fence or no fence
    row = _published(state, record, _BLOCK_SCOPE if record >= state.block_start else _DEVICE_SCOPE)
    its, block = row[record >> THREAD_SHIFT & THREAD_MASK], row[state.threads]
    offered = (its.flags if record < its.time else 0) | (block.flags if record < block.time else 0)
    return flags & offered != 0


@compiled
def _published(state: State, time: int, scope: int) -> Knowledge:
    """What each thread, and then the whole block, has published in the block of this time."""
    row = scope * (1 + (time >> state.block_shift) % state.published_rows)
    return state.published[row * (state.threads + 1)]


@inlined
def _flag_bit(address: int) -> int:
    return 1 << (address >> 2) % 61  # a prime, so that strides of a power of two spread out


@inlined
def _learn(knowledge: Knowledge, time: int, flags: int) -> None:
    knowledge.time = max(knowledge.time, time)
    knowledge.flags |= flags


@compiled
def start_block(state: State) -> None:
    state.clock = max(state.clock + TICK, state.block + 1 << state.block_shift)
    state.block_start = state.phase_start = state.clock
    state.phase = 0
    if state.synchronises:
        for thread in range(state.threads + 2):
            state.acquired[thread].flags = 0
        for thread in range(state.threads + 1):
            state.published[thread].flags = 0


@compiled
def pass_barrier(state: State) -> None:
    tick(state)
    if state.synchronises:
        pending = state.acquired[state.threads + _PENDING]
        _learn(state.acquired[state.threads + _PAST], pending.time, pending.flags)
        for scope in range(2):
            block = state.fences[scope * (state.threads + 2) + state.threads]
            if block[_PENDING].time >= state.phase_start:
                block[_PAST].time = state.clock
    state.phase_start = state.clock
    state.phase += 1


@compiled
def synchronise_warp(state: State, warp: int, mask: int) -> None:
    """Each lane in the mask learns all that any of them knows."""
    tick(state)
    state.last_syncwarp = state.clock
    size = state.warp_size
    first = warp * size
    lanes = min(size, state.threads - first)
    joined = state.distinct  # free between requests
    for other in range(lanes):
        joined[other] = state.clock
        if not mask >> other & 1:
            joined[other] = 0
            for lane in range(lanes):
                if mask >> lane & 1:
                    joined[other] = max(joined[other], state.known[(first + lane) * size + other])
    for lane in range(lanes):
        if mask >> lane & 1:
            for other in range(lanes):
                state.known[(first + lane) * size + other] = joined[other]
    if state.synchronises:
        _share_fences(state, first, lanes, mask)


@compiled
def _share_fences(state: State, first: int, lanes: int, mask: int) -> None:
    """Two turns round the lanes bring everything to the first one, and from there to all."""
    previous = -1
    for turn in range(2 * lanes):
        if mask >> turn % lanes & 1:
            thread = first + turn % lanes
            if previous >= 0:
                theirs = state.acquired[previous]
                _learn(state.acquired[thread], theirs.time, theirs.flags)
                for scope in range(2):
                    fences = state.fences[scope * (state.threads + 2)]
                    if fences[previous].time >= state.block_start:
                        fences[thread].time, fences[thread].phase = state.clock, state.phase_start
            previous = thread


@compiled
def pass_fence(state: State, block_only: int) -> None:
    tick(state)
    for scope in range(2 - block_only):
        fences = state.fences[scope * (state.threads + 2)]
        fences[state.thread].time, fences[state.thread].phase = state.clock, state.phase_start
        fences[state.threads + _PENDING].time = state.clock


@compiled
def use_flag(state: State, address: int, fetches: bool) -> None:
    """An atomic acquires what others published here, and publishes what fences have covered."""
    bit, slot = _flag_bit(address), (address >> 2) % FLAGS
    mine = state.acquired[state.thread]
    if fetches:
        tick(state)
        _learn(mine, state.clock, bit | state.flags[slot])
        _learn(state.acquired[state.threads + _PENDING], mine.time, mine.flags)
    for scope in range(2 if address >= GLOBAL_START else 1):
        fences = state.fences[scope * (state.threads + 2)]
        fence = fences[state.thread]
        whole_block = max(fence.phase, fences[state.threads + _PAST].time)
        if whole_block < state.block_start:
            continue
        state.flags[slot] |= mine.flags | state.acquired[state.threads + _PAST].flags
        row = _published(state, state.block_start, scope)
        _learn(row[state.threads], whole_block, bit)
        if fence.time >= state.phase_start:
            _learn(row[state.thread], fence.time, bit)
            for lane in range(state.warp_size):
                known = state.known[state.thread * state.warp_size + lane]
                if known > state.phase_start:
                    _learn(row[state.warp * state.warp_size + lane], min(known, fence.time), bit)
