"""Put a race into words, with the repair that its shape suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kernelkit.emulator.checks.findings.copy_faults import (
    missing_waits,
    wait_lines,
    wait_repair,
    wait_without_barrier,
)
from kernelkit.emulator.checks.findings.evidence import (
    Evidence,
    Noted,
    indent_of,
    line_of,
    merged,
    thread_of,
)
from kernelkit.emulator.checks.instrumenting.idioms import SWAPS
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.results import Collision, Fault, Party
from kernelkit.emulator.thread import position
from kernelkit.errors import Span

_VERBS = {"read": "reads", "write": "writes", "atomic": "atomically updates"}


@dataclass(frozen=True)
class _Side:
    site: int
    span: Span
    loop: Span | None
    action: str
    block: int
    thread: int


def races(evidence: Evidence) -> list[Fault]:
    def writes_twice(note: Noted) -> bool:  # a read and a write make the clearer example
        return all(side.action == "write" for side in _sides(evidence, note))

    # A copy whose wait is missing lands at some later one, and its races there only follow.
    late = {site for note in missing_waits(evidence) for site in (note.site, note.other_site)}
    late = {site for site in late if _is_async_target(evidence, site)}
    notes = (n for n in evidence.noted(state.RACE) if late.isdisjoint((n.site, n.other_site)))
    return merged(_races(evidence, sorted(notes, key=writes_twice)))


def _is_async_target(evidence: Evidence, site: int) -> bool:
    return evidence.survey.sites[site].asynchrony == state.ASYNC_STORE


def _place(side: _Side, changing: set[tuple[str, int]]) -> object:
    """Lines of an unrolled loop differ only in their numbers. Those that only read count as one."""
    if line_of(side.span) in changing:
        return line_of(side.span)
    return side.span.file, re.sub(r"\b\d+\b", "", side.span.text)


def _sides(evidence: Evidence, note: Noted) -> list[_Side]:
    def side(site: int, block: int, thread: int) -> _Side:
        action = evidence.survey.sites[site].action
        word = "atomic" if action >= state.ATOMIC else "write" if action == state.STORE else "read"
        return _Side(site, evidence.spans[site], evidence.mark(site).loop, word, block, thread)

    record = note.detail
    block = min(note.block, (record >> int(evidence.state["block_shift"])) - 1)
    earlier = side(note.other_site, block, thread_of(record))
    return [earlier, side(note.site, note.block, note.thread)]


def _races(evidence: Evidence, notes: list[Noted]) -> Iterator[tuple[object, Fault]]:
    places = evidence.places()
    all_sides = (side for note in notes for side in _sides(evidence, note))
    changing = {line_of(side.span) for side in all_sides if side.action != "read"}

    def pair_of(note: Noted) -> frozenset[object]:
        return frozenset(_place(side, changing) for side in _sides(evidence, note))

    crossing = {pair_of(note) for note in notes if note.crosses_blocks}
    for note in notes:
        sides, pair = _sides(evidence, note), pair_of(note)
        # The finding goes on a read if there is one, and otherwise on the later access.
        victim = min(reversed(sides), key=lambda side: list(_VERBS).index(side.action))
        array, index = places.locate(victim.site, note.address)
        element, across = array.element(index), sides[0].block != sides[1].block
        lines = []
        for side in sides:
            own, at = places.locate(side.site, note.address)
            spelled = evidence.mark(side.site).array
            alias = f", as `{own.element(at)}`" if own is not array else ""
            alias = f", through `{spelled}`" if spelled not in ("", own.name) else alias
            who = evidence.thread(side.thread, side.block if across else None)
            lines.append((side.span, f"{who} {_VERBS[side.action]} it{alias}"))
        where = " between blocks" if across else evidence.in_block(note.block)
        parties = tuple(
            Party(position(s.block, evidence.grid), position(s.thread, evidence.block), s.action)
            for s in sides
        )
        fault = Fault(
            "error",
            "race",
            f"Race on {array.home} `{element}`{where}.",
            victim.span,
            tuple(lines),
            _repair(evidence, sides, array.name, pair in crossing),
            note.count,
            Collision(array.name, array.home, array.shape, index, parties),
        )
        yield (array.allocation or array.name, pair), fault


def _repair(evidence: Evidence, sides: list[_Side], name: str, across: bool) -> str:
    """`across`: these lines race between blocks somewhere, if not in the example `sides`."""
    first, second = sorted(sides, key=lambda side: (side.span.line, side.action != "read"))
    actions = {first.action, second.action}
    has_fences = evidence.survey.has_fences
    if evidence.mark(first.site).in_library:
        return "Threads share a generator. Give each a state of its own, as with cuda.grid(1)."
    if "write" in actions and any(evidence.mark(side.site).atomic in SWAPS for side in sides):
        return (
            "A plain write races with an atomic. Release a lock with cuda.atomic.exch, and write "
            "a first value before a barrier, or before the launch."
        )
    also = "This race also happens between blocks. " if first.block == second.block else ""
    if across and has_fences:
        return also + (
            "No fence orders them. The earlier thread needs cuda.threadfence() and then an atomic "
            "on a flag, and the later one must wait for that flag with an atomic of its own."
        )
    if _takes_locks(evidence) and not has_fences and "atomic" not in actions:
        return (
            "A lock orders nothing without fences. If one is meant to guard this, call "
            "cuda.threadfence() after taking it and before releasing it."
        )
    if actions == {"read", "write"} and _loses_updates(evidence, first, second):
        return (
            "Both read the old value, so one update is lost. "
            f"Use an atomic, such as cuda.atomic.add({name}, index, value)."
        )
    if actions == {"write"} and (across or first.span == second.span):
        return (
            "The values differ, and either may be the one that stays. "
            "Give each thread an element of its own, or let only one thread write."
        )
    if across:
        return f"{also}Blocks run in any order, and no barrier joins them. " + (
            "Do the plain access in a launch of its own, or on the host."
            if "atomic" in actions
            else "Write to a separate array, or finish the writes in a launch of their own."
        )
    size = evidence.arch.warp_size
    in_one_warp = first.thread // size == second.thread // size
    lead = "No barrier lies between them"
    lead += ", and a warp is not in lockstep." if in_one_warp else "."
    if has_fences:
        lead += " A fence makes no thread wait."
    return f"{lead} {_barrier_place(evidence, first, second, in_one_warp)}"


def _takes_locks(evidence: Evidence) -> bool:
    """A guess, from the atomics that this launch made."""
    made = (evidence.sites["global_atomics"] + evidence.sites["shared_atomics"]).nonzero()[0]
    names = {evidence.mark(site).atomic for site in made}
    return "exch" in names and not names.isdisjoint(SWAPS)


def _loses_updates(evidence: Evidence, first: _Side, second: _Side) -> bool:
    """Whether several threads each read an element, and then write it back."""
    has_rivals = any(n.site == n.other_site == second.site for n in evidence.noted(state.RACE))
    is_repeated = has_rivals or line_of(first.span) == line_of(second.span)
    return first.action == "read" and first.span.code == second.span.code and is_repeated


def _barrier_place(evidence: Evidence, first: _Side, second: _Side, in_one_warp: bool) -> str:
    barriers = [span for span in evidence.barriers_passed() if span.file == first.span.file]
    line = first.span.line
    if _is_async_target(evidence, first.site) and line < second.span.line:
        if not any(each < second.span.line for each in wait_lines(evidence)):
            return wait_repair(evidence, second.span.line)
        if wait := wait_without_barrier(evidence, second.span):
            return (
                "A thread waits only for its own copies. "
                f"Add cuda.syncthreads() after the wait on line {wait}."
            )
    if line_of(first.span) == line_of(second.span):
        loop, repair = first.loop, "Read into a variable, call cuda.syncthreads(), and then write."
        if loop and not any(
            b.line > loop.line and indent_of(b) > indent_of(loop) for b in barriers
        ):
            repair = (
                f"Add cuda.syncthreads() to the loop on line {loop.line}, outside any `if`. "
                "If the race is within one iteration, also put one between the read and the write."
            )
        return repair + " Where only one warp runs this, use cuda.syncwarp()." * in_one_warp
    if any(line < barrier.line < second.span.line for barrier in barriers):
        # There is one on the way down, so the race goes round a loop.
        inner = second.loop if second.loop and second.loop.line > line else None
        place = f"the loop on line {inner.line}" if inner else f"line {second.span.line}"
        return f"Add cuda.syncthreads() after {place}, before line {line} runs again."
    return f"Add cuda.syncthreads() between lines {line} and {second.span.line}, outside any `if`."
