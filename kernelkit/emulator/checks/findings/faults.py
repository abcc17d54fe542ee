"""Put the monitor's notes of errors into words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations

from kernelkit.emulator.checks.findings.copy_faults import bad_addresses, unawaited_copies
from kernelkit.emulator.checks.findings.evidence import Evidence, Keyed, Noted, line_of, merged
from kernelkit.emulator.checks.findings.races import races
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.results import Fault
from kernelkit.emulator.thread import Wait

_MOVE_BARRIER = "Move the barrier to where all of the block's threads pass it together."
_MOVE_OPERATION = "Move it to where all the lanes in its mask pass it, or name fewer lanes."
_FIRST_WRITES = (state.STORE, state.ATOMIC_STORE)
_UNWRITTEN_REPAIRS = {
    "shared": "Shared memory starts with arbitrary contents. Write it, then cuda.syncthreads().",
    "local": "A local array starts with arbitrary contents. Write each element first.",
    "global": "cuda.device_array leaves arbitrary contents. Write each element first, or start "
    "from cuda.to_device(np.zeros(...)).",
}


def errors(evidence: Evidence) -> list[Fault]:
    """Causes come before what may only follow from them."""
    return [
        *merged(_out_of_bounds(evidence)),
        *merged(bad_addresses(evidence)),
        *merged(_divergences(evidence)),
        *merged(unawaited_copies(evidence)),
        *races(evidence),
        *merged(_unwritten_reads(evidence)),
        *_hang(evidence),
    ]


def subscript(evidence: Evidence, note: Noted) -> tuple[str, str]:
    """The array as it is written at a stray index, and the same with the values in its brackets."""
    site = evidence.survey.sites[note.site]
    given = dict(zip(site.axes, note.indices, strict=True))
    name = evidence.mark(note.site).array or "array"
    parts = (str(given.get(axis, ":")) for axis in range(max(site.axes) + 1))
    return name, f"{name}[{', '.join(parts)}]"


def _out_of_bounds(evidence: Evidence) -> Keyed:
    for note in evidence.noted(state.OUT_OF_BOUNDS):
        site, span = evidence.survey.sites[note.site], evidence.spans[note.site]
        place = note.address  # among the subscript's indices
        name, element = subscript(evidence, note)
        index, length = note.indices[place], note.lengths[place]
        axis = f"axis {site.axes[place]} of " if site.axes != (0,) else ""
        verb = "reads" if site.action < state.STORE else "writes"
        if site.spans and (count := site.spans[place]) > 1:
            yield (line_of(span), name), _overrun(evidence, note, element, count)
            continue
        repair = _index_repair(evidence, note, name)
        message = (
            f"`{element}` is out of bounds: {axis}`{name}` has length {length}, "
            f"and {evidence.thread(note.thread, note.block)} {verb} at {index}."
        )
        fault = Fault("error", "out-of-bounds", message, span, (), repair, note.count)
        yield (line_of(span), name), fault


def _index_repair(evidence: Evidence, note: Noted, name: str) -> str:
    place = note.address
    index, length = note.indices[place], note.lengths[place]
    named = [array for array in evidence.arrays if array.name == name]
    if index >= 0 and any(array.is_dynamic for array in named):
        return (
            "Its size comes from the launch, in bytes and not in elements: "
            "kernel[grid, block, 0, bytes]. Give it more, or test the index."
        )
    if not length:
        return "It is empty. Test its shape first."
    if index >= 0 and any(array.home in ("shared", "local") for array in named):
        return f"Is it declared large enough? If so, keep the index below {length}."
    if index >= 0:
        return f"Test that the index is below {length} first, with the array's shape."
    if note.detail >> place & 1:
        kind = "A copy's" if evidence.survey.sites[note.site].spans else "An unsigned"
        return f"{kind} index does not count from the end. Test that it is not negative."
    return "Test that the index is not negative first."


def _overrun(evidence: Evidence, note: Noted, element: str, count: int) -> Fault:
    message = (
        f"The {count} elements from `{element}` on reach out of bounds, "
        f"in the copy of {evidence.thread(note.thread, note.block)}."
    )
    repair = f"Test that all {count} lie within the array, and assign them one by one if not."
    span = evidence.spans[note.site]
    return Fault("error", "out-of-bounds", message, span, (), repair, note.count)


def _overtaking_reads(evidence: Evidence) -> Iterator[int]:
    """A read that races with the write meant for it may come first. That is one fault, not two."""
    for note in evidence.noted(state.RACE):
        for read, other in permutations((note.site, note.other_site)):
            is_update = line_of(evidence.spans[read]) == line_of(evidence.spans[other])
            if evidence.survey.sites[other].action in _FIRST_WRITES and not is_update:
                yield read


def _unwritten_reads(evidence: Evidence) -> Keyed:
    overtaking = set(_overtaking_reads(evidence))
    for note in evidence.noted(state.UNWRITTEN_READ):
        if note.site in overtaking:
            continue
        array, index = evidence.places().locate(note.site, note.address)
        span, action = evidence.spans[note.site], evidence.survey.sites[note.site].action
        verb = "atomically updates" if action >= state.ATOMIC else "reads"
        message = (
            f"Nothing has written {array.home} `{array.element(index)}` "
            f"when {evidence.thread(note.thread, note.block)} {verb} it."
        )
        repair = _UNWRITTEN_REPAIRS[array.home]
        fault = Fault("error", "uninitialized-read", message, span, (), repair, note.count)
        yield (line_of(span), array.name), fault


def wait_name(evidence: Evidence, site: int) -> str:
    return "barrier" if evidence.marked.translation.waits[site] < Wait.TURN else "warp operation"


def went_round(evidence: Evidence, early_exit: Noted) -> bool:
    """Whether the thread carried on beyond the barrier, rather than leave before it."""
    last = evidence.survey.sites[early_exit.other_site].node
    return last in evidence.marked.after_waits.get(early_exit.site, ())


def _divergences(evidence: Evidence) -> Keyed:
    def fault(note: Noted, what: str, repair: str, *lines: tuple[int, str]) -> tuple[object, Fault]:
        span = evidence.spans[note.site]
        message = f"{what}{evidence.in_block(note.block)}."
        others = tuple((evidence.spans[site], words) for site, words in lines)
        return line_of(span), Fault(
            "error", "divergent-barrier", message, span, others, repair, note.count
        )

    def both_wait(note: Noted) -> list[tuple[int, str]]:
        how = "waits here"
        if evidence.spans[note.site] == evidence.spans[note.other_site]:
            how += " too, but with another mask or from another call"
        return [
            (note.site, f"{evidence.thread(note.thread)} waits here"),
            (note.other_site, f"{evidence.thread(note.detail)} {how}"),
        ]

    for note in evidence.noted(state.DIVERGED_BARRIER):
        yield fault(note, "Threads wait at different barriers", _MOVE_BARRIER, *both_wait(note))
    for note in evidence.noted(state.DIVERGED_WARP):
        what = "A warp operation names a lane that does not reach it"
        yield fault(note, what, _MOVE_OPERATION, *both_wait(note))
    for note in evidence.noted(state.OUTSIDE_MASK):
        size, who = evidence.arch.warp_size, evidence.thread(note.thread)
        lane, mask = note.thread % size, note.detail % (1 << size)
        yield fault(
            note,
            "A warp operation's mask leaves out a lane that makes it",
            "Name every lane that takes part, or let the others go round it.",
            (note.site, f"{who} is lane {lane}, and its mask is {mask:#x}"),
        )
    for note in evidence.noted(state.EARLY_EXIT):
        if went_round(evidence, note):
            name, who = wait_name(evidence, note.site), evidence.thread(note.thread)
            yield fault(
                note,
                f"Only some threads reach this {name}",
                _MOVE_BARRIER if name == "barrier" else _MOVE_OPERATION,
                (note.site, "some threads wait here"),
                (note.other_site, f"{who} has gone on to here without them"),
            )


def _hang(evidence: Evidence) -> list[Fault]:
    now = evidence.state
    if not now["hung"]:
        return []
    # Of the loops that still turn, the outermost is the one that does not end.
    recent = (evidence.sites["last_step"] >= now["steps"] - now["step_limit"] // 2).nonzero()[0]
    marks = [
        evidence.mark(site) for site in sorted(recent, key=lambda s: evidence.sites["position"][s])
    ]
    loops = [mark.span for mark in marks if mark.is_loop] or [m.loop or m.span for m in marks]
    actions = {evidence.survey.sites[site].action for site in recent}
    thread = evidence.thread(int(now["hung_thread"]), int(now["block"]))
    message = (
        f"This loop does not seem to end: {thread} "
        f"is still in it after {now['step_limit'] // state.FULL_STEP:,} steps."
    )
    if state.FETCHING_ATOMIC in actions:
        repair = (
            "Make sure that what it waits for is done, "
            "and not by a block that may not have started."
        )
    else:
        repair = "Make sure that each turn brings its test closer to failing."
    if actions == {state.LOAD, state.BRANCH}:
        repair += " To wait for another thread, read with an atomic: a plain read races."
    repair += " If it is only long, raise step_limit."
    return [Fault("error", "hang", message, loops[-1], (), repair)]
