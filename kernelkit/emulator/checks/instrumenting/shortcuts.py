"""The few things that a kernel does so often that it does them itself, without the monitor."""

from __future__ import annotations

from functools import partial
from typing import Any

from llvmlite import ir

from kernelkit.emulator.checks.monitor.state import (
    EVENT_BYTES,
    OTHER_READER,
    SITE_SHIFT,
    UPDATER,
    WRITER,
    Lane,
    State,
)
from kernelkit.emulator.emitting import WORD
from kernelkit.emulator.hooks import Event, tell


def log(builder: Any, monitor: Any, site: int, payload: Any) -> None:
    """Emit what `monitor.requests.log` does."""
    lane = State.load(builder, monitor, "lane")
    tail, end = (Lane.field_pointer(builder, lane, name) for name in ("tail", "end"))
    entry = builder.load(tail)
    following = builder.add(entry, WORD(EVENT_BYTES))
    is_last = builder.icmp_unsigned("==", following, builder.load(end))
    builder.store(
        builder.or_(WORD(site << SITE_SHIFT), payload), builder.inttoptr(entry, tail.type)
    )
    builder.store(following, tail)
    with builder.if_then(is_last, likely=False):
        tell(builder, monitor, Event.LOG_OVERFLOWS)


def read(builder: Any, monitor: Any, site: int, size: int, address: Any) -> None:
    """Emit a load's probe. If it can teach the shadow nothing, it is only logged.

    That is so for shared memory that was written before the last barrier, and that two threads have
    read since, as most of a tile's elements soon are. Whoever writes next races with one of those.
    """
    state = partial(State.load, builder, monitor)
    look, settled, unsettled, done = (builder.append_basic_block() for _ in range(4))
    offset = builder.sub(address, state("shared_start"))
    is_shared = builder.icmp_unsigned("<", offset, state("shared_bytes"))
    fits = builder.icmp_unsigned("==", state("shared_grain"), WORD(size))
    builder.cbranch(builder.and_(is_shared, fits), look, unsettled)

    builder.position_at_end(look)
    cells = builder.inttoptr(state("shared_cells"), WORD.as_pointer())
    cell_words = WORD(UPDATER)  # this is only for kernels with no atomics, which lack that word
    cell = builder.gep(cells, [builder.mul(builder.udiv(offset, WORD(size)), cell_words)])
    writer, reader = (builder.load(builder.gep(cell, [WORD(w)])) for w in (WRITER, OTHER_READER))
    phase = state("phase_start")
    is_settled = builder.icmp_signed(">=", reader, phase)
    is_settled = builder.and_(is_settled, builder.icmp_signed("<", writer, phase))
    is_settled = builder.and_(is_settled, builder.icmp_signed(">=", writer, state("block_start")))
    builder.cbranch(is_settled, settled, unsettled)

    builder.position_at_end(settled)
    log(builder, monitor, site, offset)
    builder.branch(done)

    builder.position_at_end(unsettled)
    tell(builder, monitor, Event.ACCESS, WORD(site), address)
    builder.branch(done)
    builder.position_at_end(done)


def local(builder: Any, monitor: Any, size: int, address: Any, is_store: bool) -> Any:
    """Emit the probe of what is probably a local element. The answer is whether that will do.

    A local array is a thread's own, so all there is to know is which bytes have been written.
    """
    state = partial(State.load, builder, monitor)
    offset, before = builder.sub(address, state("frame")), builder.block
    with builder.if_then(builder.icmp_unsigned("<", offset, state("frame_bytes")), likely=True):
        written = ir.IntType(8 * size)(int.from_bytes(bytes([1] * size)))
        place = builder.add(state("frame_written"), offset)
        flags = builder.inttoptr(place, written.type.as_pointer())
        if is_store:
            builder.store(written, flags, align=1)
        is_written = builder.icmp_unsigned("==", builder.load(flags, align=1), written)
        inside = builder.block
    is_done = builder.phi(is_written.type)
    is_done.add_incoming(is_written.type(False), before)
    is_done.add_incoming(is_written, inside)
    return is_done
