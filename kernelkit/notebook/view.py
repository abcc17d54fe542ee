"""Everything that an output shows, as plain data. static.py and the widget only arrange it.

labextension/src/view.ts mirrors these classes.
"""

from __future__ import annotations

import functools
import itertools
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from kernelkit.analysis.model.cost import Cost
from kernelkit.arch import Dim3
from kernelkit.notebook.graph.boxes import figure_of_box
from kernelkit.notebook.graph.changes import Marks, changes
from kernelkit.notebook.graph.flow import figure_of
from kernelkit.notebook.graph.shapes import MARGIN, MARKS, Figure, document
from kernelkit.notebook.roofline import roofline_figure
from kernelkit.passes.step import Step
from kernelkit.runtime import costs, counting, summary
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report
from kernelkit.runtime.units import size_text

MOST_ROWS = 20
TILING_STEPS = ("stage-shared", "register-tile")
TOKEN_KINDS = {
    Token.Keyword: "keyword",
    Token.Operator.Word: "keyword",
    Token.Comment: "comment",
    Token.String: "string",
    Token.Number: "number",
    Token.Name.Function: "function",
    Token.Name.Decorator: "decorator",
}


@dataclass(frozen=True)
class Graph:
    title: str
    svg: str
    width: float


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
    source: tuple[tuple[str, str], ...] = ()  # each piece of text, after its kind
    headings: tuple[str, ...] = ()  # of the columns of numbers
    folds: tuple[Fold, ...] = ()
    roofline: Graph | None = None


@dataclass(frozen=True)
class Finding:
    severity: str
    title: str
    quote: str
    repair: str = ""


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
    findings: tuple[Finding, ...] = ()
    tables: tuple[Table, ...] = ()
    notes: tuple[str, ...] = ()


def report_view(report: Report) -> View:
    where = (summary.where_it_ran(report), summary.compiled_lines_line(report))
    facts = (counting.coverage_line(report), summary.leading_counters(report))
    findings = (Finding(**vars(told)) for told in summary.told_findings(report))
    tables = (*_by_line(report), _launches(report), _transfers(report))
    was_checked = report.reference or counting.any_checked(report)
    return View(
        tuple(map(_lowering, report.lowerings)),
        "failed" if not report.ok else "passed" if was_checked else "unchecked",
        summary.verdict(report),
        " · ".join(filter(None, where)),
        tuple(filter(None, facts)),
        tuple(findings),
        tuple(table for table in tables if len(table.rows) > 1),
        (summary.timing_line(report),),
    )


def lowering_view(lowering: Lowering) -> View:
    kernels = counting.counted(len(lowering.module.kernels), "kernel")
    return View((_lowering(lowering),), verdict=f"{lowering.name}: {kernels}")


def step_view(step: Step) -> View:
    return View((LoweringView(step.name, _steps([step], {}, with_formulas=True)),))


def cost_view(cost: Cost) -> View:
    lines = costs.cost_lines(cost) or [costs.NO_KERNEL]
    rows = (("counter", "by the model"), *costs.counter_rows(cost))
    tables = (Table("Counters", rows, is_open=True),) if rows[1:] else ()
    return View((), facts=(*lines, *costs.formula_lines(cost)), tables=tables)


# Steps

_shown: WeakKeyDictionary[Lowering, LoweringView] = WeakKeyDictionary()


def _lowering(lowering: Lowering) -> LoweringView:
    if lowering not in _shown:
        steps = lowering.steps
        opened = steps.index(summary.telling_step(lowering))
        source = _highlighted(lowering.source)
        columns = costs.cost_columns(steps)
        # Formulas tell most where tiles change them, and a small cell should not wait for sympy.
        is_tiled = any(step.applied and step.name in TILING_STEPS for step in steps)
        folds = tuple(
            Fold(run.start, run.stop, *costs.idle_row(steps[run.start : run.stop]))
            for run in costs.idle_runs(steps)
        )
        _shown[lowering] = LoweringView(
            lowering.name,
            _steps(steps, columns, with_formulas=is_tiled),
            opened,
            source,
            tuple(columns),
            folds,
            _roofline({step.name: step.cost for step in steps if step.applied}),
        )
    return _shown[lowering]


def _steps(
    steps: Sequence[Step], columns: Mapping[str, Sequence[str]], with_formulas: bool
) -> tuple[StepView, ...]:
    # One step's `after` is the next one's `before`: draw it once, and mark it twice.
    programs = {id(each): each for step in steps for each in (step.before, step.after)}
    figures = {key: figure_of(program) for key, program in programs.items()}

    views = []
    for at, step in enumerate(steps):
        sides = {"Before": step.before, "After": step.after}
        marks = changes(step.before, step.after) if step.applied else {}
        graphs = tuple(
            _graph(title, figures[id(program)], marks)
            for title, program in (sides if step.applied else {"Unchanged": step.after}).items()
        )
        graphs = (
            *(_graph("Which thread runs what", figure_of_box(b), {}) for b in step.boxes),
            *graphs,
        )
        detail = textwrap.dedent(step.reason.partition("\n")[2]).strip("\n")
        diff = tuple(step.diff()) if step.applied else ()
        numbers = tuple(column[at] for column in columns.values())
        cost = _cost_lines(step.cost, with_formulas) if step.applied else ()
        headline = summary.headline(step)
        views.append(
            StepView(step.name, step.applied, headline, detail, graphs, diff, numbers, cost)
        )
    return tuple(views)


def _cost_lines(cost: Cost, with_formulas: bool) -> tuple[str, ...]:
    lines = costs.cost_lines(cost)
    return (*lines, *(costs.formula_lines(cost) if lines and with_formulas else ()))


def _roofline(named: Mapping[str, Cost]) -> Graph | None:
    figure = roofline_figure(named)
    return _graph("The roofline, by the model", figure, {}) if figure else None


def _graph(title: str, figure: Figure, marks: Marks) -> Graph:
    """The title has a key to the signs that the graph uses."""
    used = {marks.get(spot.origin) for spot in figure.spots}
    key = [f"{sign} {change.value}" for change, (_, sign) in MARKS.items() if change in used]
    title += f" ({', '.join(key)})" if key else ""
    return Graph(title, document(figure, marks), figure.width + 2 * MARGIN)


@functools.lru_cache(maxsize=64)
def _highlighted(source: str) -> tuple[tuple[str, str], ...]:
    pieces = (
        (next((kind for family, kind in TOKEN_KINDS.items() if token in family), ""), text)
        for _, token, text in PythonLexer().get_tokens_unprocessed(source)
    )
    runs = itertools.groupby(pieces, key=lambda piece: piece[0])
    return tuple((kind, "".join(text for _, text in run)) for kind, run in runs)


# What ran


def _by_line(report: Report) -> list[Table]:
    """Open for a hand-written kernel, which has no steps, unless a fault takes its place."""
    tables = counting.line_tables(report, (launch.name for launch in report.launches))
    return [
        Table(
            f"Counters of {name}, by line",
            tuple(rows),
            report.ok and name in report.hand_written,
            True,
        )
        for name, rows in tables.items()
    ]


def _launches(report: Report) -> Table:
    def extent(sizes: Dim3) -> str:
        return " × ".join(map(str, sizes))

    counts = Counter((each.name, each.grid, each.block) for each in report.launches)
    rows = [
        (name, extent(grid), extent(block), f"{n:,}") for (name, grid, block), n in counts.items()
    ]
    title = f"{len(report.launches):,} {'launch' if len(report.launches) == 1 else 'launches'}"
    return _table(title, ("kernel", "blocks (x, y, z)", "threads in a block", "times"), rows)


def _transfers(report: Report) -> Table:
    rows = [
        (each.name, each.to, size_text(each.bytes), f"{n:,}")
        for each, n in Counter(report.transfers).items()
    ]
    return _table(summary.transfers_line(report), ("array", "to", "size", "times"), rows)


def _table(title: str, headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> Table:
    rest = [(f"… and {len(rows) - MOST_ROWS:,} more",)] if len(rows) > MOST_ROWS else []
    return Table(title, (headings, *rows[:MOST_ROWS], *rest))
