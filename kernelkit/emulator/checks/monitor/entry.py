"""The one function that checked kernels and the scheduler call, by its address."""

from __future__ import annotations

from functools import cache
from typing import Any

import numba

from kernelkit.emulator.cache import kept_on_disk
from kernelkit.emulator.checks.monitor import flights, ordering
from kernelkit.emulator.checks.monitor.functions import compiled, inlined
from kernelkit.emulator.checks.monitor.requests import overflow, replay
from kernelkit.emulator.checks.monitor.shadow import access, stray_address
from kernelkit.emulator.checks.monitor.state import (
    ADDRESS_MASK,
    DIVERGED_BARRIER,
    DIVERGED_WARP,
    EARLY_EXIT,
    LOCAL_ACCESSES_PER_REQUEST,
    OUTSIDE_MASK,
    SITE_SHIFT,
    THREAD_SHIFT,
    State,
    note,
)
from kernelkit.emulator.checks.monitor.structs import bytes_at, pointer_to, words_at
from kernelkit.emulator.hooks import AGAIN, EVENT_BITS, GO_ON, HALT, Event
from kernelkit.emulator.native import DEVICE_OPTIONS

_STEPS_TO_RESUME = 24  # so that steps keep pace with time
_state_at = pointer_to(State)


@cache
def monitor_code() -> tuple[int, Any]:
    """The address that `hooks.tell` calls, and what keeps the code there alive."""
    dispatcher = kept_on_disk(_monitor, **DEVICE_OPTIONS)
    dispatcher.compile((numba.int64,) * 4)
    (code,) = dispatcher.overloads.values()
    return code.library.get_pointer_to_function(code.fndesc.llvm_func_name), dispatcher


def _monitor(address: int, what: int, b: int, c: int) -> int:
    state, event, a = _state_at(address), what & (1 << EVENT_BITS) - 1, what >> EVENT_BITS
    if event == Event.ACCESS:
        access(state, a, b, c)
        return 0
    return _rare_event(state, event, a, b, c, state.fourth_argument)


@compiled
def _rare_event(state: State, event: int, a: int, b: int, c: int, d: int) -> int:
    """`a` to `d` are the event's arguments, which `hooks.Event` lists."""
    if event == Event.COPY_END:
        return flights.copy_end(state, a, b, c)
    if event == Event.THREAD_RUNS:
        _run_thread(state, a, b)
    elif event == Event.THREAD_FINISHED:
        _finish_thread(state)
    elif event == Event.ROUND_ENDED:
        return _end_round(state)
    elif event == Event.STRAY_INDEX:
        return stray_address(state, a, b, c, d)
    elif event == Event.LOG_OVERFLOWS:
        overflow(state)
    elif event == Event.COPIES_COMMITTED:
        state.queues[state.thread].committed += 1
    elif event == Event.COPIES_AWAITED:
        flights.land(state, a)
    elif event == Event.FENCE:
        ordering.pass_fence(state, a)
    elif event == Event.WARP_SYNCHRONISED:
        ordering.synchronise_warp(state, a, b)
    elif event == Event.BARRIER_PASSED:
        _pass_barrier(state, a)
    elif event == Event.LANES_GONE:
        leaver = -1
        for lane in range(state.warp_size):
            if c >> lane & 1:
                leaver = _further(state, leaver, b + lane)
        _note_absence(state, a, leaver)
    elif event == Event.BLOCK_STARTED:
        _start_block(state, a, b)
    elif event == Event.BLOCK_FINISHED:
        replay(state, 0)
        state.blocks_finished += 1
    else:
        replay(state, 0)
        state.thread = a
        if event == Event.BARRIER_DIVERGED:
            note(state, DIVERGED_BARRIER, b, d, 0, c)
        elif event == Event.WARP_DIVERGED:
            note(state, DIVERGED_WARP, b, d, 0, c)
        elif event == Event.LANE_OUTSIDE_MASK:
            note(state, OUTSIDE_MASK, b, 0, 0, c)
    return 0


@inlined
def _start_block(state: State, number: int, shared_address: int) -> None:
    state.block, state.leaver = number, -1
    state.steps_at_progress = state.steps
    ordering.start_block(state)
    if state.flight_bytes:
        flights.forget_flights(state)
    shared, state.shared_start = state.regions[0], shared_address
    shared.start, shared.end = shared_address, shared_address + shared.end - shared.start
    shared.to_device, shared.origin = -shared_address, state.block_start
    for i in range(state.active_rows * state.warps):
        state.active[i] = 0
    for i in range(state.site_count):
        state.sites[i].lowest, state.sites[i].highest = ADDRESS_MASK, 0


@inlined
def _run_thread(state: State, thread: int, frame: int) -> None:
    if not 0 <= thread - state.warp * state.warp_size < state.warp_size:
        replay(state, 0)
        state.warp = thread // state.warp_size
    state.thread, state.frame = thread, frame
    state.frame_written = state.local_written + thread * state.frame_bytes
    state.lane = state.lanes[thread - state.warp * state.warp_size]
    state.me = state.clock | thread << THREAD_SHIFT
    state.steps += _STEPS_TO_RESUME * state.step_weight
    if state.started[thread] != state.block_start:
        state.started[thread] = state.block_start
        for byte in range(state.frame_bytes):
            bytes_at(state.frame_written)[byte] = 0


@inlined
def _finish_thread(state: State) -> None:
    """Remember its last event, which tells whether it left before a barrier or went round it."""
    state.steps_at_progress = state.steps
    lane = state.lane
    last = words_at(lane.tail)[-1] >> SITE_SHIFT if lane.tail > lane.start else 0
    state.last_sites[state.thread] = last
    state.leaver = _further(state, state.leaver, state.thread)


@inlined
def _further(state: State, thread: int, other: int) -> int:
    if thread < 0:
        return other
    here, there = state.sites[state.last_sites[thread]], state.sites[state.last_sites[other]]
    return other if there.position > here.position else thread


@compiled
def _note_absence(state: State, site: int, thread: int) -> None:
    state.thread = thread
    note(state, EARLY_EXIT, site, state.last_sites[thread], 0, 0)


@inlined
def _end_round(state: State) -> int:
    full = 0
    for number in range(min(state.warp_size, state.threads)):
        full |= (state.lanes[number].tail >= state.lanes[number].full) << number
    if full:
        replay(state, full)
    if state.hung or state.requests_left < state.local_accesses // LOCAL_ACCESSES_PER_REQUEST:
        replay(state, 0)
        return HALT
    return AGAIN if full else GO_ON


@inlined
def _pass_barrier(state: State, number: int) -> None:
    replay(state, 0)
    state.sites[number].barriers += 1
    if state.leaver >= 0:
        _note_absence(state, number, state.leaver)
    state.leaver = -1
    ordering.pass_barrier(state)
