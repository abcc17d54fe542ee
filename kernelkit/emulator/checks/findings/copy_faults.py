"""Put the faults of wide and asynchronous copies into words."""

from __future__ import annotations

from kernelkit.emulator.checks.findings.evidence import Evidence, Keyed, Noted, line_of, thread_of
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.results import Fault
from kernelkit.emulator.device.copies import Grouping
from kernelkit.errors import Span


def bad_addresses(evidence: Evidence) -> Keyed:
    """A GPU ends the launch for these, as it does for an address that is not the kernel's."""
    for note in (*evidence.noted(state.MISALIGNED), *evidence.noted(state.MISPLACED)):
        array, index = evidence.places().locate(note.site, note.address)
        site, span = evidence.survey.sites[note.site], evidence.spans[note.site]
        who, element = evidence.thread(note.thread, note.block), array.element(index)
        if note.kind == state.MISPLACED:
            way = "writes" if site.action == state.STORE else "reads"
            message = f"The asynchronous copy of {who} {way} {array.home} `{element}`."
            repair = "It goes only from global to shared memory. Between others, use copy_wide."
        else:
            past = (note.address if note.address >= 0 else -1 - note.address) % site.size
            message = (
                f"A copy of {site.size} bytes is misaligned: in {who}, {array.home} `{element}` "
                f"lies {past} bytes past a multiple of {site.size}."
            )
            count = site.size // array.dtype.itemsize
            repair = f"Keep the index, and the length of each row, a multiple of {count}."
            if array.home != "global":
                repair += f" Declare the array with alignment={max(site.size, 8)}."
        fault = Fault("error", "out-of-bounds", message, span, (), repair, note.count)
        yield (line_of(span), array.name), fault


def missing_waits(evidence: Evidence) -> list[Noted]:
    """Of the uses of a copy that is under way, those that a barrier would not have put right."""
    races = {(note.site, note.other_site) for note in evidence.noted(state.RACE)}
    return [
        note
        for note in evidence.noted(state.UNAWAITED)
        if (note.site, note.other_site) not in races
        or not wait_without_barrier(evidence, evidence.spans[note.site])
    ]


def wait_without_barrier(evidence: Evidence, use: Span) -> int | None:
    """The line of the last wait above this use, unless a barrier lies between the two."""
    last = max((line for line in wait_lines(evidence) if line < use.line), default=None)
    barriers = evidence.barriers_passed()
    return None if last is None or any(last < b.line < use.line for b in barriers) else last


def unawaited_copies(evidence: Evidence) -> Keyed:
    """One finding for each array: a missing wait spoils every line that uses it."""

    def is_write(note: Noted) -> bool:  # a read makes the clearer example
        return evidence.survey.sites[note.site].action >= state.STORE

    for note in sorted(missing_waits(evidence), key=is_write):
        array, index = evidence.places().locate(note.other_site, note.address)
        span, copy = evidence.spans[note.site], evidence.spans[note.other_site]
        copier = thread_of(note.detail)
        lines = (
            (copy, f"{evidence.thread(copier)} begins an asynchronous copy to it"),
            (
                span,
                f"{evidence.thread(note.thread)} {'writes' if is_write(note) else 'reads'} it, "
                "with no wait for that copy in between",
            ),
        )
        message = f"Race on shared `{array.element(index)}`{evidence.in_block(note.block)}."
        repair = wait_repair(evidence, span.line)
        yield array.name, Fault("error", "race", message, span, lines, repair, note.count)


def _groupings(evidence: Evidence) -> list[Grouping]:
    return [each for each in evidence.marked.translation.copies if isinstance(each, Grouping)]


def wait_lines(evidence: Evidence) -> list[int]:
    waits = (each for each in _groupings(evidence) if each.pending is not None)
    return sorted(evidence.spans[each.site].line for each in waits)


def wait_repair(evidence: Evidence, line: int) -> str:
    waits = wait_lines(evidence)
    has_commit = len(_groupings(evidence)) > len(waits)
    lead = "A copy lands only when its own thread waits for it, and a barrier is no such wait."
    barrier = "and then cuda.syncthreads(), if other threads use what it brings."
    if not any(each < line for each in waits):
        commit = "" if has_commit else "commit_copies() and "
        return f"{lead} Before line {line}, call {commit}wait_for_copies(0), {barrier}"
    if not has_commit:
        return (
            f"The wait on line {waits[0]} covers only copies that are in a group. "
            "Call commit_copies() before it."
        )
    return (
        f"{lead} wait_for_copies(n) leaves the latest n groups under way, and any copy that is not "
        f"committed. Before line {line}, wait with a small enough n, {barrier}"
    )
