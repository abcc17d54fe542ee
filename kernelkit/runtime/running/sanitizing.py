"""Give generated kernels the checks that hand-written ones get, on the user's own lines.

Each launch is inspected on copies of its arrays. On the emulator those copies are then its result.
A generated kernel stays inside its arrays, so where the work is too much it can run unchecked.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kernelkit.emulator.checks.results import Counters, Fault, Inspection
from kernelkit.errors import Span
from kernelkit.ir.nodes import While
from kernelkit.ir.walk import contains
from kernelkit.options import Options
from kernelkit.passes.own import applied_own
from kernelkit.runtime.devices.device import Clock, Device
from kernelkit.runtime.devices.emulated import Emulated
from kernelkit.runtime.lowering import Lowering, may_stray
from kernelkit.runtime.report import Finding, Launch
from kernelkit.runtime.running.supervisor import Job, Supervisor, finding_of, is_unsafe

_REPAIRS = {
    "race": "`prange` promises that no iteration touches what another one writes, and on this "
    "input one does. Use `range`, or mend the indices.",
    "uninitialized-read": "Give the array its values first: use np.zeros in place of np.empty.",
    "float64": "NumPy widens float32 that meets an int64 or a float64. Wrap that in np.float32().",
    "uncoalesced": "Neighbouring threads should touch neighbouring elements. Another order of the "
    "array's axes may allow that.",
}


class Halted(Exception):
    """A launch did not come to its end, so nothing after it can run."""


@dataclass
class Sanitizer:
    """Serves one run of a lowering."""

    lowering: Lowering
    options: Options
    device: Device
    clock: Clock
    supervisor: Supervisor
    findings: list[Finding] = field(default_factory=list)
    is_halted: bool = False

    def launch(self, job: Job) -> Launch:
        """The job's arrays are the device's buffers."""
        if not self.supervisor.can_afford(job):
            self._run(job)
            return job.record()
        copies = {place: self.device.peek(buffer) for place, buffer in job.arrays.items()}
        clock, on_copies = Clock(), replace(job, args=[copies.get(id(a), a) for a in job.args])
        on_copies = self.supervisor.replayable(on_copies, self.options, clock)
        emitted = self.supervisor.sample(on_copies, self.options, clock)
        inspection = self._for_the_user(emitted)
        launch = on_copies.record(inspection)
        if launch.lines:
            launch = replace(launch, emitted_lines=emitted.lines)
        self.findings += map(finding_of, inspection.faults)
        if isinstance(self.device, Emulated):
            self.clock.seconds["compile"] += clock.seconds["compile"]
            if inspection.finished:
                self.clock.seconds["kernel"] += clock.seconds["kernel"]
                for place, buffer in job.arrays.items():
                    np.copyto(buffer, copies[place])
                return launch
        self.is_halted = any(map(is_unsafe, inspection.faults))
        if not self.is_halted:
            self._run(job, is_inspected=inspection.finished)
        return launch

    def _run(self, job: Job, is_inspected: bool = False) -> None:
        if isinstance(self.device, Emulated):
            self.supervisor.run(job, self.options, self.clock, may_stray(self.lowering))
        else:
            self.device.launch(job.kernel, job.grid, job.block, job.args)
            if not is_inspected:
                job.forget_unwritten()

    def _for_the_user(self, inspection: Inspection) -> Inspection:
        # The advice on grids and guards is for those who write them.
        dropped = {"never-written", "early-exit"}
        written = (self.lowering.original, *(s.after for s in applied_own(self.lowering.steps)))
        if not any(contains(program.body, While) for program in written):
            dropped.add("hang")  # any other loop is merely long
        faults = (fault for fault in inspection.faults if fault.kind not in dropped)
        return replace(
            inspection, faults=tuple(map(self._moved, faults)), lines=self._lines(inspection.lines)
        )

    def _moved(self, fault: Fault) -> Fault:
        return replace(
            fault,
            span=self._users_span(fault.span),
            others=tuple((self._users_span(span), words) for span, words in fault.others),
            repair=_REPAIRS.get(fault.kind, fault.repair),
        )

    def _users_span(self, span: Span) -> Span:
        """The user's statement, narrowed to the same expression if it has that just once."""
        statement = self.lowering.module.spans.get(span.line, span)
        if statement.code.count(span.code) != 1:
            return statement
        start = statement.start + statement.code.index(span.code)
        return replace(statement, start=start, end=start + len(span.code))

    def _lines(self, lines: Mapping[Span, Counters]) -> dict[Span, Counters]:
        moved: dict[Span, Counters] = {}
        for span, counters in lines.items():
            line = _whole_line(self.lowering.module.spans.get(span.line, span))
            earlier = moved.get(line, Counters())
            threads = max(earlier.active_threads, counters.active_threads)
            moved[line] = replace(earlier + counters, active_threads=threads)
        return moved


def _whole_line(span: Span) -> Span:
    return replace(span, start=len(span.text) - len(span.text.lstrip()), end=len(span.text))
