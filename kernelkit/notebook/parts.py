"""The parts of a view. view.py fills them in, and static.py and saved_form.py write them out."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelkit.errors import Span
from kernelkit.notebook.graph.changes import Marks
from kernelkit.notebook.graph.documents import MARKS, document
from kernelkit.notebook.graph.figures import Figure
from kernelkit.runtime.wording.summary import Told


@dataclass(frozen=True)
class Graph:
    title: str
    figure: Figure
    marks: Marks = field(default_factory=dict)

    @functools.cached_property
    def svg(self) -> str:
        return document(self.figure, self.marks)

    @property
    def key(self) -> str:
        """The key to the signs that this graph uses."""
        used = {self.marks.get(spot.origin) for spot in self.figure.spots}
        signs = [f"{sign} {change.value}" for change, (_, sign) in MARKS.items() if change in used]
        return f" ({', '.join(signs)})" if signs else ""


@dataclass(frozen=True)
class StepView:
    name: str
    applied: bool
    summary: str
    detail: str
    graphs: tuple[Graph, ...]
    diff: tuple[str, ...]
    numbers: tuple[str, ...] = ()  # one for each of the lowering's headings
    cost: tuple[str, ...] = ()
    is_blamed: bool = False  # for the report's error


@dataclass(frozen=True)
class Fold:
    """One row that stands for the steps from `start` up to `stop`, which had nothing to do."""

    start: int
    stop: int
    name: str
    summary: str


@dataclass(frozen=True)
class LoweringView:
    name: str
    steps: tuple[StepView, ...]
    opened: int = 0
    source: str = ""
    headings: tuple[str, ...] = ()  # of the columns of numbers
    folds: tuple[Fold, ...] = ()
    roofline: Graph | None = None
    spans: Mapping[int, Span] = field(default_factory=dict)  # the user's code, by origin
    origins: Mapping[int, int] = field(default_factory=dict)  # by line of `source`


@dataclass(frozen=True)
class Mark:
    """What the cell's editor underlines, and says on hover."""

    severity: str
    message: str
    span: Span


@dataclass(frozen=True)
class Table:
    title: str
    rows: tuple[tuple[str, ...], ...]  # the headings first
    is_open: bool = False
    has_code: bool = False  # in its second column, with numbers in all the others


@dataclass(frozen=True)
class View:
    lowerings: tuple[LoweringView, ...]
    status: str = "unchecked"  # or "passed" or "failed"
    verdict: str = ""
    where: str = ""
    facts: tuple[str, ...] = ()
    findings: tuple[Told, ...] = ()
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    panels: tuple[dict[str, Any], ...] = ()  # the inspector's
