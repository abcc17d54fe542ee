"""Lay out the monitor's memory for one launch, and read what it has found afterwards."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from kernelkit.arch import Arch, Dim3
from kernelkit.emulator.checks import arrays
from kernelkit.emulator.checks.findings.advice import advice
from kernelkit.emulator.checks.findings.evidence import Evidence, indent_of
from kernelkit.emulator.checks.findings.faults import errors
from kernelkit.emulator.checks.instrumenting.marking import Marked
from kernelkit.emulator.checks.instrumenting.probes import Survey
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.monitor.entry import monitor_code
from kernelkit.emulator.checks.monitor.state import (
    Flight,
    Knowledge,
    Lane,
    LastFence,
    Note,
    Queue,
    Region,
    Site,
    State,
)
from kernelkit.emulator.checks.results import Counters, Inspection, Watch
from kernelkit.emulator.checks.trace import Trace
from kernelkit.emulator.device.memory import Space, c_strides
from kernelkit.emulator.running.launching import Code, Launch
from kernelkit.errors import Span

_COUNTERS = [each.name for each in fields(Counters)]
_MOST_PUBLISHED = 1 << 20  # threads whose fences are told apart; later blocks share their rows


@dataclass(frozen=True)
class Instrumented:
    """All that the checks know of a compiled kernel."""

    marked: Marked
    code: Code
    survey: Survey

    @cached_property
    def spans(self) -> list[Span]:
        """Of each site. The first are the translation's, which the scheduler tells of."""
        own = self.marked.translation.sites
        return [*own, *(self.marked.marks[s.node].span for s in self.survey.sites[len(own) :])]

    @cached_property
    def lines(self) -> dict[Span, list[int]]:
        """The sites on each line."""
        found = defaultdict(list)
        for site, span in sorted(enumerate(self.spans), key=lambda s: (s[1].file, s[1].line)):
            found[replace(span, start=indent_of(span), end=len(span.text))].append(site)
        return dict(found)

    @cached_property
    def site_table(self) -> NDArray[Any]:
        sites, marks = self.survey.sites, self.marked.marks
        table = Site.table(len(sites))
        table["action"], table["size"] = [s.action for s in sites], [s.size for s in sites]
        table["asynchrony"] = [site.asynchrony for site in sites]
        table["position"] = [site.node * state.SITES + n for n, site in enumerate(sites)]
        weights = np.where(table["action"] == state.BRANCH, state.BRANCH_STEP, state.FULL_STEP)
        table["step_weight"] = np.where([marks[site.node].endless for site in sites], weights, 1)
        for row, on_line in enumerate(self.lines.values(), start=1):
            table["line"][on_line] = row
        return table

    @cached_property
    def actions(self) -> set[int]:
        return {site.action for site in self.survey.sites}


class Monitor:
    """Compiled code takes `address`. The memory there lasts as long as this object."""

    def __init__(self, kernel: Instrumented, launch: Launch, arch: Arch, watch: Watch) -> None:
        self._kernel, self._launch, self._arch, self._watch = kernel, launch, arch, watch
        self._memory = State.table(1)
        self._state = self._memory[0]
        self._tables: dict[str, NDArray[Any]] = {}
        self.address = self._memory.ctypes.data
        names = kernel.marked.translation.function.parameters
        self._buffers = arrays.buffers(names, launch.args, watch, arch.allocation_alignment)
        self._threads = math.prod(launch.block)
        self._set(code=monitor_code()[0], threads=self._threads, warp_size=arch.warp_size)
        self._lay_out_shadows()
        self._lay_out_time()
        self._lay_out_flights()
        self._lay_out_requests()
        self._lay_out_notes()

    @property
    def blocks(self) -> range:
        """The numbers of those that are to run."""
        traced = int(self._state["traced_block"])
        everything = range(math.prod(self._launch.grid))
        return everything[traced : traced + 1] if self._watch.only_traced else everything

    def _set(self, **values: int | NDArray[Any]) -> None:
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                self._tables[name] = value
            self._state[name] = value.ctypes.data if isinstance(value, np.ndarray) else value

    def _lay_out_shadows(self) -> None:
        survey, code = self._kernel.survey, self._kernel.code
        has_atomics = bool(self._kernel.actions & state.ATOMICS)
        words = state.UPDATER + has_atomics
        regions = Region.table(1 + len(self._buffers))

        def describe(region: Any, cells: NDArray[np.int64], grain: int) -> None:
            region["cells"], region["has_cells"] = cells.ctypes.data, cells.size > 0
            region["grain_shift"], region["origin"] = grain.bit_length() - 1, state.TICK

        shared = [each for each in self._declared() if each.home == "shared"]
        grain = arrays.grain(
            [a.dtype for a in shared], [*(a.start for a in shared), *survey.narrowed_sizes]
        )
        size = regions["end"][0] = code.dynamic_offset + self._launch.dynamic_bytes if shared else 0
        cells = np.zeros((-(-size // grain), words), np.int64)
        describe(regions[0], cells, grain)
        self._set(shared_cells=cells, shared_bytes=size, shared_grain=grain)
        for region, buffer in zip(regions[1:], self._buffers, strict=True):
            # The hidden first parameter makes each position one higher.
            if any(
                a.position + 1 in survey.kernel_writes or a.written is not None
                for a in buffer.arguments
            ):
                buffer.shadow(words, survey.narrowed_sizes)
            region["start"], region["end"] = buffer.start, buffer.end
            region["to_device"] = buffer.to_device
            describe(region, buffer.cells, buffer.grain)
        sites = self._kernel.site_table.copy()
        sites["region"] = regions.ctypes.data
        self._set(regions=regions, region_count=len(regions), cell_words=words)
        self._set(sites=sites, site_count=len(sites), frame_bytes=code.frame_bytes)
        self._set(local_written=np.zeros(self._threads * code.frame_bytes, np.uint8))

    def _lay_out_time(self) -> None:
        threads, blocks = self._threads, math.prod(self._launch.grid)
        ticks_in_a_block = max(2, state.TIME_BITS - (blocks + 1).bit_length() - 1)
        self._set(block_shift=state.TICK.bit_length() - 1 + ticks_in_a_block)
        self._set(started=_words(threads), known=_words(threads * self._arch.warp_size))
        has_fences = self._kernel.survey.has_fences
        if has_fences or state.FETCHING_ATOMIC in self._kernel.actions:
            rows = min(blocks, _MOST_PUBLISHED // threads) if has_fences else 1
            self._set(synchronises=1, has_fences=has_fences)
            self._set(flags=_words(state.FLAGS), published_rows=rows)
            self._set(published=Knowledge.table((1 + rows) * (threads + 1)))
            self._set(
                acquired=Knowledge.table(threads + 2), fences=LastFence.table(2 * (threads + 2))
            )

    def _lay_out_flights(self) -> None:
        if self._kernel.marked.translation.copies:
            smallest = self._arch.smallest_async_copy_bytes
            flights = Flight.table(2 + int(self._state["shared_bytes"]) // smallest)
            self._set(flights=flights, flight_bytes=smallest, queues=Queue.table(self._threads))

    def _lay_out_requests(self) -> None:
        arch, size = self._arch, self._arch.warp_size
        lanes = Lane.table(size)
        log = self._tables["log"] = np.empty((size, state.LOG_ROOM), np.int64)
        lanes["start"] = lanes["tail"] = log.ctypes.data + np.arange(size) * log.strides[0]
        lanes["full"] = lanes["start"] + state.LOG_FULL * log.itemsize
        lanes["end"] = lanes["start"] + (state.LOG_ROOM - 1) * log.itemsize
        self._set(lanes=lanes)
        self._set(**{name: _words(size) for name in ("heads", "head_lanes", "events", "distinct")})
        self._set(banks=arch.banks, bank_loads=_words(arch.banks))
        self._set(bank_shift=arch.bank_bytes.bit_length() - 1)
        self._set(sector_shift=arch.sector_bytes.bit_length() - 1)
        warps, rows = -(-self._threads // size), 1 + len(self._kernel.lines)
        self._set(warps=warps, active_rows=rows, active=_words(rows * warps))
        most = self._watch.most_requests
        self._set(requests_left=np.iinfo(np.int64).max if most is None else most)
        self._set(traced_block=_number(self._watch.traced_block, self._launch.grid))
        room = self._watch.most_traced
        self._set(trace=np.empty((room, 4), np.int64), trace_room=room)

    def _lay_out_notes(self) -> None:
        sites = self._kernel.survey.sites
        room, index_words = 4 * len(sites) + 256, 3 * max(len(site.axes) for site in sites)
        self._set(notes=Note.table(room), note_room=room, note_count=1)
        self._set(last_sites=_words(self._threads))
        self._set(indices=np.zeros((room, index_words), np.int64), index_words=index_words)
        widest = self._kernel.survey.widest
        self._set(zeros=np.zeros(widest, np.uint8), sink=np.zeros(widest, np.uint8))
        self._set(step_limit=min(self._watch.step_limit, 2**54) * state.FULL_STEP)

    def _declared(self) -> list[arrays.Array]:
        found = []
        for placed in self._kernel.code.thread.layout.arrays:
            name = self._kernel.marked.array_names.get(placed.site, "array")
            start, shape = placed.offset, placed.shape
            if is_dynamic := placed.space is Space.DYNAMIC:
                start = self._kernel.code.dynamic_offset
                shape = (self._launch.dynamic_bytes // placed.dtype.itemsize,)
            home: arrays.Home = "local" if placed.space is Space.FRAME else "shared"
            layout = (shape, c_strides(shape, placed.dtype.itemsize), placed.dtype)
            found.append(arrays.Array(name, home, start, *layout, is_dynamic=is_dynamic))
        return found

    def inspection(self) -> Inspection:
        """Call it after the run. It also updates the watch's `written`."""
        now, tables, kernel = self._state, self._tables, self._kernel
        blocks = int(now["blocks_finished"])
        finished = blocks == len(self.blocks)
        for buffer in self._buffers:
            buffer.update_written()
        evidence = Evidence(
            kernel.marked,
            kernel.survey,
            kernel.spans,
            self._launch.grid,
            self._launch.block,
            self._arch,
            [*self._declared(), *(array for buffer in self._buffers for array in buffer.arrays())],
            now,
            tables["sites"],
            tables["notes"][: now["note_count"]],
            tables["indices"],
        )
        faults = errors(evidence)
        watched = zip(self._buffers, tables["regions"][1:], strict=True)
        is_whole = finished and not faults and not self._watch.only_traced
        faults += advice(evidence, list(watched) if is_whole else [])
        counts = structured_to_unstructured(tables["sites"][_COUNTERS])
        by_line = {line: counts[sites].sum(axis=0).tolist() for line, sites in kernel.lines.items()}
        totals = dict(zip(_COUNTERS, counts.sum(axis=0).tolist(), strict=True))
        return Inspection(
            tuple(faults),
            Counters(**totals | {"active_threads": int(now["active_threads"])}),
            {line: Counters(*row) for line, row in by_line.items() if any(row)},
            Trace(evidence.places(), tables["trace"][: now["trace_length"]].copy()),
            finished,
            all_accesses=not now["trace_is_cut"],
            blocks=blocks,
            exact=not now["inexact"],
            local_work=int(now["local_accesses"]) // state.LOCAL_ACCESSES_PER_REQUEST,
        )


def _words(length: int) -> NDArray[np.int64]:
    return np.zeros(length, np.int64)


def _number(block: Dim3 | None, grid: Dim3) -> int:
    if block is None or not all(0 <= at < size for at, size in zip(block, grid, strict=True)):
        return -1
    return block[0] + grid[0] * (block[1] + grid[1] * block[2])
