"""Check the ends of wide copies, and hold each asynchronous one back until its thread waits for it.

While a copy is under way, its target's cells have a writer from the far future, which nothing is
ordered after. The wait moves the bytes and makes an ordinary write of it. So other threads need a
barrier after the wait, as they do on a GPU.
"""

from __future__ import annotations

from kernelkit.emulator.checks.monitor.functions import compiled
from kernelkit.emulator.checks.monitor.shadow import access, check, find_region
from kernelkit.emulator.checks.monitor.state import (
    ASYNC_LOAD,
    ASYNC_STORE,
    GLOBAL_START,
    IN_FLIGHT,
    MISALIGNED,
    MISPLACED,
    WRITER,
    Flight,
    State,
    note,
)
from kernelkit.emulator.checks.monitor.structs import bytes_at


@compiled
def copy_end(state: State, number: int, address: int, source: int) -> int:
    """Tell of one end of a copy. The answer is `address`, or 0 if a GPU would fault there."""
    site, offset = state.sites[number], address - state.frame
    place = -1 - offset  # as a note gives a local element
    if not 0 <= offset < state.frame_bytes:
        is_inside = site.region.start <= address < site.region.end
        if not is_inside and not find_region(state, number, address):
            return address  # a constant array, or the stand-in for an element out of bounds
        place = offset = address + site.region.to_device
    if offset % site.size:
        note(state, MISALIGNED, number, 0, place, 0)
        return 0
    wants_global = site.asynchrony == ASYNC_LOAD
    if site.asynchrony and (place < 0 or wants_global != (place >= GLOBAL_START)):
        note(state, MISPLACED, number, 0, place, 0)
        return 0
    access(state, number, address, source)
    if site.asynchrony == ASYNC_STORE:
        _take_off(state, number, offset, source)
    return address


@compiled
def _take_off(state: State, number: int, offset: int, source: int) -> None:
    slot, queue = 1 + offset // state.flight_bytes, state.queues[state.thread]
    flight = state.flights[slot]
    if flight.site:  # the access has been noted as a race, and either copy may be the one to stay
        return
    flight.site, flight.offset, flight.source = number, offset, source
    flight.group, flight.next, queue.first = queue.committed, queue.first, slot
    _set_writer(state, flight, IN_FLIGHT | state.me | number)


@compiled
def land(state: State, pending: int) -> None:
    """Finish all the running thread's groups but the latest `pending`."""
    queue = state.queues[state.thread]
    slot, last_kept = queue.first, 0
    while slot:  # from the latest to the earliest
        flight = state.flights[slot]
        if flight.group >= queue.committed - pending:
            last_kept = slot
        else:
            _arrive(state, flight)
        slot = flight.next
    if last_kept:
        state.flights[last_kept].next = 0
    else:
        queue.first = 0


@compiled
def _arrive(state: State, flight: Flight) -> None:
    size = state.sites[flight.site].size
    reading = flight.site - 1  # the two ends of a copy are numbered in turn
    region = state.sites[reading].region
    if region.has_cells and region.start <= flight.source < region.end:
        cell = (flight.source - region.start >> region.grain_shift) * state.cell_words
        check(state, region, cell, reading, flight.source, 0)  # a GPU may read it this late
    for byte in range(size):
        bytes_at(state.shared_start + flight.offset)[byte] = bytes_at(flight.source)[byte]
    _set_writer(state, flight, state.me | flight.site)
    flight.site = 0


@compiled
def forget_flights(state: State) -> None:
    """A block may end with copies that it never waited for."""
    for thread in range(state.threads):
        queue = state.queues[thread]
        while queue.first:
            flight = state.flights[queue.first]
            _set_writer(state, flight, 0)
            flight.site, queue.first = 0, flight.next


@compiled
def _set_writer(state: State, flight: Flight, record: int) -> None:
    shared = state.regions[0]
    first = flight.offset >> shared.grain_shift
    for cell in range(first, first + (state.sites[flight.site].size >> shared.grain_shift)):
        shared.cells[cell * state.cell_words + WRITER] = record
