"""Measure a run's work against an exercise's limits, and find the line that spends the most."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields

from kernelkit.emulator import compile_kernel
from kernelkit.emulator.checks.results import Counters
from kernelkit.emulator.kernel import CompiledKernel
from kernelkit.errors import Span
from kernelkit.runtime.report import Finding, Launch, Report

_SUMS = {field.name: (field.name,) for field in fields(Counters)} | {
    "sectors": ("global_load_sectors", "global_store_sectors"),
    "atomics": ("global_atomics", "shared_atomics"),
}


def compiled_for(launch: Launch) -> CompiledKernel:
    """What the emulator ran. Only a kernel's first launches keep enough to tell."""
    replay = launch.replay
    assert replay
    return compile_kernel(replay.kernel, replay.args.get(), checked=True, arch=replay.arch)


def _shared_bytes(launch: Launch) -> int:
    if not launch.replay:
        return 0
    return int(compiled_for(launch).code.thread.layout.shared.size + launch.replay.shared_bytes)


_OF_THE_RUN: dict[str, Callable[[Report], int]] = {
    "launches": lambda report: len(report.launches),
    "blocks": lambda report: sum(math.prod(each.grid) for each in report.launches),
    "threads": lambda report: sum(math.prod(each.grid + each.block) for each in report.launches),
    "threads_per_block": lambda report: max(
        (math.prod(each.block) for each in report.launches), default=0
    ),
    "shared_bytes": lambda report: max(map(_shared_bytes, report.launches), default=0),
    "transfers": lambda report: len(report.transfers),
    "transferred_bytes": lambda report: sum(each.bytes for each in report.transfers),
    "host_loops": lambda report: sum(len(each.module.host_loops) for each in report.lowerings),
}
MEASURES = (*_SUMS, *_OF_THE_RUN)
_MOST_LINES = 2


@dataclass(frozen=True)
class Spending:
    measure: str
    spent: int
    limit: float
    is_floor: bool

    @staticmethod
    def of(report: Report, measure: str, limit: float, is_floor: bool) -> Spending:
        if measure in _OF_THE_RUN:
            return Spending(measure, _OF_THE_RUN[measure](report), limit, is_floor)
        known = (launch.counters for launch in report.launches if launch.counters)
        return Spending(measure, _count(sum(known, Counters()), measure), limit, is_floor)

    @property
    def is_met(self) -> bool:
        return self.spent >= self.limit if self.is_floor else self.spent <= self.limit

    @property
    def bound(self) -> str:
        if self.is_floor:
            return f"at least {math.ceil(self.limit):,}"
        return f"at most {math.floor(self.limit):,}"

    def finding(self, report: Report) -> Finding:
        name = self.measure.replace("_", " ").capitalize()
        message = f"{name}: {self.spent:,}, where the exercise asks for {self.bound}."
        lines = [] if self.is_floor else _by_line(report, self.measure).most_common(_MOST_LINES)
        others = tuple((span, f"{count:,} of them") for span, count in lines if count)
        return Finding("error", "budget", message, others[0][0] if others else None, others)


def _count(counters: Counters, measure: str) -> int:
    return sum(getattr(counters, name) for name in _SUMS.get(measure, ()))


def _by_line(report: Report, measure: str) -> Counter[Span]:
    spent: Counter[Span] = Counter()
    for launch in report.launches:
        spent.update({span: _count(counters, measure) for span, counters in launch.lines.items()})
    return spent
