"""A grade, and its words. They hold no time, so they are the same on every run."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from kernelkit.errors import CheckFailed, Span
from kernelkit.runtime.report import Finding, Report
from kernelkit.runtime.wording.summary import Told, told_findings


class Rejected(BaseException):
    """Ends the grading. The learner's own `except Exception` must not swallow it."""

    def __init__(self, kind: str, message: str, span: Span | None = None, repair: str = "") -> None:
        self.finding = Finding("error", kind, message, span, repair=repair)


@dataclass(frozen=True, repr=False)
class Grade:
    exercise: str
    verdict: str
    findings: tuple[Finding, ...] = ()  # the first is what to mend next
    report: Report | None = None  # of the input that the verdict is about
    where: str = ""
    rows: tuple[tuple[str, ...], ...] = ()  # each input and its budgets, under headings
    notes: tuple[str, ...] = ()
    shown_in: int | None = field(default=None, compare=False)  # the cell, by its number

    @property
    def ok(self) -> bool:
        return not any(finding.severity == "error" for finding in self.findings)

    @property
    def told(self) -> Sequence[Told]:
        return [_told(finding) for finding in self.findings]

    def raise_if_failed(self) -> None:
        if not self.ok:
            first = self.findings[0]
            raise CheckFailed(f"{self.verdict.removeprefix('✗ ')} {first.headline}", first.span)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        head = "\n  ".join(filter(None, [self.verdict, self.where]))
        rest = (textwrap.indent(each, "  ") for each in (_table(self.rows), "\n".join(self.notes)))
        return "\n\n".join(filter(None, [head, *(told.text for told in self.told), *rest]))

    def _ipython_display_(self) -> None:
        """`grade` has shown it, so as that cell's value it is not shown again."""
        if self.shown_in != cell_number():
            self.show()

    def show(self) -> None:
        if cell_number() is None:
            print(self)
        else:
            import_module("kernelkit.notebook.grades").show_grade(self)


def cell_number() -> int | None:
    """None outside IPython, which this does not load."""
    shell: Any = sys.modules.get("IPython") and sys.modules["IPython"].get_ipython()
    return shell.execution_count if shell else None


def _told(finding: Finding) -> Told:
    """A report's verdict takes the title of its first fault. Ours does not."""
    told, *_ = told_findings(Report("emulator", "", (finding,)))  # less any blame of a pass
    has_parts = finding.others or finding.repair or finding.blame
    return replace(told, title=told.title or (finding.headline if has_parts else finding.message))


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
