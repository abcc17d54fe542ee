"""What a checked run found, did and took."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from kernelkit.arch import Dim3
from kernelkit.codegen.module import Module
from kernelkit.emulator.checks.results import Access, Collision, Counters
from kernelkit.errors import CheckFailed, Span
from kernelkit.runtime.checking.mismatch import Mismatch
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.running.keeping import Kept
from kernelkit.runtime.running.replay import Replay

if TYPE_CHECKING:
    from kernelkit.runtime.checking.answers import Answers

KINDS = (  # of findings: the errors, the advice on kernels, and the advice on a comparison
    *("wrong-result", "race", "out-of-bounds", "uninitialized-read", "divergent-barrier", "hang"),
    *("uncoalesced", "bank-conflicts", "negative-index", "early-exit", "never-written", "float64"),
    *("fused-multiply-add", "rounding"),
)


@dataclass(frozen=True)
class Blame:
    """What the search for the pass behind an error found."""

    passes: tuple[str, ...]  # the first to break the program, or those that it may have been
    text: str
    module: Module  # of the lowering that has those steps


@dataclass(frozen=True)
class Finding:
    """`message` is the whole story. For a kernel's fault it ends with `others` and `repair`."""

    severity: Literal["error", "advice"]
    kind: str
    message: str
    span: Span | None = field(default=None, repr=False)
    others: tuple[tuple[Span, str], ...] = field(default=(), repr=False)  # who does what, and where
    repair: str = field(default="", repr=False)
    count: int = field(default=1, repr=False)  # of the repeats that were merged into it
    evidence: Collision | Mismatch | None = field(default=None, compare=False, repr=False)
    blame: Blame | None = field(default=None, compare=False, repr=False)  # `message` ends with it

    @property
    def culprit(self) -> str | None:
        """The name of the first pass that broke the program, if one did and that is certain."""
        return self.blame.passes[0] if self.blame and len(self.blame.passes) == 1 else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True, slots=True)
class Launch:
    name: str
    grid: Dim3
    block: Dim3
    counters: Counters | None = None  # None unless the launch was checked as far as it ran
    checked_blocks: int = 0
    lines: Mapping[Span, Counters] = field(default_factory=dict, compare=False, repr=False)
    accesses: Sequence[Access] = field(default=(), compare=False, repr=False)  # of one block
    exact: bool = True  # False if some requests were too long to hold, and were counted in parts
    replay: Replay | None = field(default=None, compare=False, repr=False)
    # `lines`, by the lines of the generated source
    emitted_lines: Mapping[Span, Counters] = field(default_factory=dict, compare=False, repr=False)
    is_too_large: bool = field(default=False, repr=False)  # to check a hand-written one in full


@dataclass(frozen=True, slots=True)
class Transfer:
    name: str
    to: Literal["device", "host"]
    bytes: int


@dataclass(frozen=True)
class Timing:
    """Seconds. On the emulator these are CPU times, and say nothing about a GPU."""

    compile: float = 0.0
    copy: float = 0.0
    kernel: float = 0.0
    host: float = 0.0  # sequential loops, compiled for the CPU
    reference: float | None = None


@dataclass(frozen=True, repr=False)
class Report:
    """Its repr has no times in it, so that a notebook's saved text is stable. `str` adds them."""

    target: str  # "gpu" or "emulator"
    device: str  # the card's name, or why the emulator ran
    findings: tuple[Finding, ...] = ()
    launches: tuple[Launch, ...] = ()
    transfers: tuple[Transfer, ...] = ()
    timing: Timing = Timing()
    lowerings: tuple[Lowering, ...] = ()
    reference: str | None = None  # what the results were compared with, if they were
    compiled_lines: tuple[range, ...] = ()  # in a cell; its other lines ran as Python
    hand_written: frozenset[str] = frozenset()  # the names of the launches that are
    # For each lowering's module, the inputs of its first run
    inputs: Mapping[Module, Kept[Mapping[str, Any]]] = field(default_factory=dict, compare=False)
    uncovered: tuple[str, ...] = ()  # why each whole-array statement that ran as Python did so
    # What the reference made of `inputs`
    answers: Mapping[Module, Kept[Answers]] = field(default_factory=dict, compare=False)

    @property
    def ok(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)

    @property
    def lowering(self) -> Lowering | None:
        return self.lowerings[-1] if self.lowerings else None

    def raise_if_failed(self) -> None:
        for finding in self.findings:
            if finding.severity == "error":
                raise CheckFailed(finding.message, finding.span)

    def __repr__(self) -> str:
        return str(importlib.import_module("kernelkit.runtime.wording.summary").report_text(self))

    def __str__(self) -> str:
        timing = importlib.import_module("kernelkit.runtime.wording.summary").timing_line(self)
        return f"{self!r}\n\n  {timing}"

    def _repr_mimebundle_(self, **_: object) -> object:
        return importlib.import_module("kernelkit.notebook.display").report_bundle(self)


def merged(reports: Sequence[Report]) -> Report:
    """One report that covers one or more runs, such as all those of a cell."""
    last = next((report for report in reversed(reports) if report.target == "gpu"), reports[-1])
    timings = [report.timing for report in reports]
    compared = [timing.reference for timing in timings if timing.reference is not None]
    timing = Timing(
        sum(timing.compile for timing in timings),
        sum(timing.copy for timing in timings),
        sum(timing.kernel for timing in timings),
        sum(timing.host for timing in timings),
        sum(compared) if compared else None,
    )
    lowerings = {each.source: each for report in reports for each in report.lowerings}
    labels = dict.fromkeys(report.reference for report in reports if report.reference)
    return Report(
        last.target,
        last.device,
        findings=without_repeats(each for report in reports for each in report.findings),
        launches=tuple(each for report in reports for each in report.launches),
        transfers=tuple(each for report in reports for each in report.transfers),
        timing=timing,
        lowerings=tuple(lowerings.values()),
        reference=" and ".join(labels) or None,
        compiled_lines=tuple(dict.fromkeys(each for r in reports for each in r.compiled_lines)),
        hand_written=frozenset().union(*(report.hand_written for report in reports)),
        inputs={module: kept for report in reports for module, kept in report.inputs.items()},
        uncovered=tuple(each for report in reports for each in report.uncovered),
        answers={module: kept for report in reports for module, kept in report.answers.items()},
    )


def without_repeats(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """A fault that many launches have on the same lines is told once, as it was first met.

    Errors come before advice.
    """
    first: dict[object, Finding] = {}
    for finding in findings:
        places = frozenset([finding.span, *(span for span, _ in finding.others)])
        key = (finding.kind, finding.message if finding.kind == "wrong-result" else "", places)
        earlier = first.get(key)
        first[key] = replace(earlier, count=earlier.count + finding.count) if earlier else finding
    return tuple(sorted(first.values(), key=lambda finding: finding.severity != "error"))
