"""Point out what is legal but probably slow or unmeant. Each rule errs toward silence."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kernelkit.emulator.checks.arrays import Array, Buffer
from kernelkit.emulator.checks.findings.evidence import Evidence, Keyed, line_of, merged
from kernelkit.emulator.checks.findings.faults import subscript, wait_name, went_round
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.results import Fault

_WORTH_MENTIONING = 1 / 20  # of the launch's traffic
_SECTORS_OF_A_SCATTERED_REQUEST = 8


def advice(evidence: Evidence, buffers: Sequence[tuple[Buffer, Any]]) -> list[Fault]:
    """`buffers` are those to look at for unwritten elements, each with its Region."""
    rules = (_negative_indices, _early_exits, _uncoalesced, _bank_conflicts)
    return [
        *(fault for each in buffers for fault in _never_written(evidence, *each)),
        *(fault for rule in rules for fault in merged(rule(evidence))),
        *_float64(evidence),
    ]


def _negative_indices(evidence: Evidence) -> Keyed:
    for note in evidence.noted(state.NEGATIVE_INDEX):
        span, (name, element) = evidence.spans[note.site], subscript(evidence, note)
        message = (
            f"`{element}` counts from the end, in {evidence.thread(note.thread, note.block)}. "
            "In CUDA C it would be out of bounds."
        )
        repair = "If that is not meant, test that the index is at least 0."
        fault = Fault("advice", "negative-index", message, span, (), repair, note.count)
        yield (line_of(span), name), fault


def _early_exits(evidence: Evidence) -> Keyed:
    notes = list(evidence.noted(state.EARLY_EXIT))
    errors = {note.site for note in notes if went_round(evidence, note)}
    for note in (note for note in notes if note.site not in errors):
        span, name = evidence.spans[note.site], wait_name(evidence, note.site)
        loss = "their share of the work after it is not done"
        if name != "barrier":
            loss = "a value that is read from them is undefined"
        message = (
            f"Some threads end before this {name}, such as "
            f"{evidence.thread(note.thread, note.block)}. It does not wait for them, and {loss}."
        )
        repair = f"It is safer to guard the accesses, and let every thread reach the {name}."
        yield line_of(span), Fault("advice", "early-exit", message, span, (), repair, note.count)


def _uncoalesced(evidence: Evidence) -> Keyed:
    sites = evidence.sites
    requests = sites["global_load_requests"] + sites["global_store_requests"]
    sectors = sites["global_load_sectors"] + sites["global_store_sectors"]
    fewest = sites["fewest_sectors"]
    scattered = (sectors > 2 * fewest) & (sectors >= _SECTORS_OF_A_SCATTERED_REQUEST * requests)
    for site in np.flatnonzero(scattered & (sectors >= _WORTH_MENTIONING * sectors.sum())).tolist():
        span, count = evidence.spans[site], int(requests[site])
        message = (
            f"`{span.code}` touches {sectors[site] / count:.3g} sectors of "
            f"{evidence.arch.sector_bytes} bytes in each request, "
            f"where adjacent elements would take {fewest[site] / count:.3g}."
        )
        repair = "Let neighbours along threadIdx.x use elements that are neighbours in memory."
        fault = Fault("advice", "uncoalesced", message, span, (), repair, count)
        yield (line_of(span), span.code), fault


def _bank_conflicts(evidence: Evidence) -> Keyed:
    requests, conflicts = evidence.sites["shared_requests"], evidence.sites["bank_conflicts"]
    costly = (2 * conflicts > requests) & (conflicts >= _WORTH_MENTIONING * requests.sum())
    for site in np.flatnonzero(costly).tolist():
        span, count = evidence.spans[site], int(requests[site])
        each = f"{conflicts[site] / count:.3g}"
        message = (
            f"`{span.code}` has {each} bank conflict{'s' * (each != '1')} in each request: "
            "lanes that want different words of one bank take turns."
        )
        padding = max(evidence.survey.sites[site].spans, default=1)  # a copy must stay aligned
        by = "one" if padding == 1 else padding
        repair = f"Let neighbouring threads use neighbouring elements, or pad each row by {by}."
        fault = Fault("advice", "bank-conflicts", message, span, (), repair, count)
        yield (line_of(span), span.code), fault


def _float64(evidence: Evidence) -> list[Fault]:
    dtypes = {array.dtype.name for array in evidence.arrays}
    wants_float64 = evidence.survey.asks_for_float64 or dtypes & {"float64", "complex128"}
    if wants_float64 or "float32" not in dtypes:
        return []
    message = "This turns float32 into float64, which most GPUs work on far more slowly."
    repair = "Python's numbers and integers widen it. Wrap them, as in float32(0.5)."
    faults = merged(
        (line_of(span), Fault("advice", "float64", message, span, (), repair, int(flops)))
        for site, span, flops in zip(
            evidence.survey.sites, evidence.spans, evidence.sites["flops"], strict=True
        )
        if site.promotes and flops
    )
    others = tuple((fault.span, "so does this") for fault in faults[1:])
    return [
        replace(first, others=others, count=sum(f.count for f in faults)) for first in faults[:1]
    ]


def _never_written(evidence: Evidence, buffer: Buffer, region: Any) -> Iterator[Fault]:
    if len(buffer.arguments) > 1 or not region["cells_written"]:
        return
    [argument], [array] = buffer.arguments, buffer.arrays()
    stored = int(region["cells_written"]) * buffer.grain // array.dtype.itemsize
    size = math.prod(array.shape)
    last = array.index_at(int(region["last_written"] + region["to_device"]))
    if stored >= size or last is None:
        return
    if missed := _beyond_the_grid(evidence, array, last, stored):
        repair = "The grid ends there. To cover the array, use (n + threads - 1) // threads blocks."
    elif argument.written is not None and np.count_nonzero(argument.written) == stored:
        missed = list(map(int, np.unravel_index(np.argmin(argument.written), array.shape)))
        repair = (
            "They hold arbitrary values. Unless a later launch writes them, look at the guards."
        )
    else:
        return
    message = (
        f"This launch never writes {size - stored:,} of the {size:,} elements of `{array.name}`, "
        f"such as `{array.element(missed)}`."
    )
    yield Fault("advice", "never-written", message, evidence.spans[region["last_site"]], (), repair)


def _beyond_the_grid(
    evidence: Evidence, array: Array, last: Sequence[int], stored: int
) -> Sequence[int]:
    """An element that the grid stops short of, if the writes fill a corner as large as the grid."""
    corner = [index + 1 for index in last]
    extents = [
        blocks * threads for blocks, threads in zip(evidence.grid, evidence.block, strict=True)
    ]
    short = [axis for axis, length in enumerate(array.shape) if corner[axis] < length]
    fills_the_grid = all(corner[axis] > 1 and corner[axis] in extents for axis in short)
    if math.prod(corner) != stored or not fills_the_grid:
        return ()
    return [corner[axis] if axis in short[:1] else 0 for axis in range(len(corner))]
