"""Everything that an output shows. static.py and the explorer only arrange it."""

from __future__ import annotations

import itertools
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from kernelkit.analysis.model.cost import Cost
from kernelkit.arch import Dim3
from kernelkit.errors import Span
from kernelkit.ir.program import Program
from kernelkit.ir.walk import statements
from kernelkit.notebook.graph.boxes import figure_of_box
from kernelkit.notebook.graph.changes import changes
from kernelkit.notebook.graph.figures import Figure
from kernelkit.notebook.graph.flow import figure_of
from kernelkit.notebook.graph.shapes import caption
from kernelkit.notebook.parts import Fold, Graph, LoweringView, Mark, StepView, Table, View
from kernelkit.notebook.roofline import roofline_figure
from kernelkit.notebook.saved_form import saved_form
from kernelkit.passes.own import applied_own
from kernelkit.passes.step import Step
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report
from kernelkit.runtime.wording import costs, counting, summary
from kernelkit.runtime.wording.steps import idle_row, idle_runs, step_headline, telling_step
from kernelkit.runtime.wording.units import counted, size_text

MOST_ROWS = 20
MOST_COLUMNS = 100  # of code, that a notebook shows without scrolling
TILING_STEPS = ("stage-shared", "register-tile")
CONTEXT = 4  # unchanged lines of a diff, on each side of a change


def saved(subject: Report | Lowering) -> dict[str, Any]:
    """Its view in the saved form, with no panels."""
    return saved_form(
        report_view(subject) if isinstance(subject, Report) else lowering_view(subject)
    )


def fault_text(what: str, error: Exception) -> str:
    return f"{what} could not be drawn, which is a bug in kernelkit ({error!r:.200})."


def verdict_view(report: Report) -> View:
    """The part that needs no drawing and no model."""
    where = (summary.where_it_ran(report), summary.compiled_lines_line(report))
    facts = (counting.coverage_line(report), summary.leading_counters(report))
    was_checked = report.reference or counting.any_checked(report)
    return View(
        (),
        "failed" if not report.ok else "passed" if was_checked else "unchecked",
        summary.verdict(report),
        " · ".join(filter(None, where)),
        tuple(filter(None, facts)),
        tuple(map(finding_view, summary.told_findings(report))),
        notes=(summary.timing_line(report),),
        marks=tuple(_marks(report)),
    )


def finding_view(told: summary.Told) -> summary.Told:
    return replace(told, quote=_with_labels_in_sight(told.quote))


def report_view(report: Report) -> View:
    tables = (*_by_line(report), _launches(report), _transfers(report))
    return replace(
        verdict_view(report),
        lowerings=tuple(_with_blame(lowering, report) for lowering in report.lowerings),
        tables=tuple(table for table in tables if len(table.rows) > 1),
    )


def lowering_view(lowering: Lowering) -> View:
    kernels = counted(len(lowering.module.kernels), "kernel")
    return View((_lowering(lowering),), verdict=f"{lowering.name}: {kernels}")


def step_view(step: Step) -> View:
    steps = _steps([step], {}, with_formulas=[step.name])
    return View((LoweringView(step.name, steps, spans=_spans([step])),))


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
        columns = costs.cost_columns(steps)
        # Formulas tell most where tiles change them, and a small cell should not wait for sympy.
        is_tiled = any(step.applied and step.name in TILING_STEPS for step in steps)
        opened = _opened(lowering)
        folds = tuple(
            Fold(run.start, run.stop, *idle_row(steps[run.start : run.stop]))
            for run in idle_runs(steps, but=opened)
        )
        _shown[lowering] = LoweringView(
            lowering.name,
            _steps(steps, columns, with_formulas=("map-to-grid", *TILING_STEPS) * is_tiled),
            opened,
            lowering.source,
            tuple(columns),
            folds,
            _roofline({step.name: step.cost for step in steps if step.applied}),
            _spans(steps),
            lowering.origins,
        )
    return _shown[lowering]


def _with_blame(lowering: Lowering, report: Report) -> LoweringView:
    """Mark the step that broke the program, and open it."""
    shown = _lowering(lowering)
    blames = (each for each in summary.blames(report) if each.module == lowering.module)
    if not (blame := next(blames, None)) or not blame.passes:
        return shown
    mark = "✗ may have broken it" if blame.passes[1:] else "✗ the first to break it"
    steps = tuple(
        replace(step, summary=f"{mark}: {step.summary}", is_blamed=True)
        if step.name in blame.passes
        else step
        for step in shown.steps
    )
    return replace(shown, steps=steps, opened=[step.is_blamed for step in steps].index(True))


def _opened(lowering: Lowering) -> int:
    """The step that a reader most likely came for. The static HTML has only its graphs."""
    steps = lowering.steps
    applied = {step.name: step for step in steps if step.applied and lowering.module.kernels}
    special = [applied[name] for name in ("stage-shared", "fuse") if name in applied]
    special += (step for step in applied.values() if step.boxes)
    wanted = (step.name for step in (*applied_own(steps), *special, telling_step(lowering)))
    positions = {step.name: at for at, step in enumerate(steps)}
    return positions.get(next(wanted), 0)


def _steps(
    steps: Sequence[Step], columns: Mapping[str, Sequence[str]], with_formulas: Collection[str]
) -> tuple[StepView, ...]:
    # One step's `after` is the next one's `before`: draw it once, and mark it twice.
    figures = {id(program): _figure(program) for program in _programs(steps)}

    views = []
    for at, step in enumerate(steps):
        graphs = [Graph("Which thread runs what", figure_of_box(box)) for box in step.boxes]
        before, after = figures[id(step.before)], figures[id(step.after)]
        if step.applied:
            marks = changes(step.before, step.after)
            graphs += Graph("Before", before, marks), Graph("After", after, marks)
        else:
            graphs.append(Graph("Unchanged", after))
        detail = textwrap.dedent(step.reason.partition("\n")[2]).strip("\n")
        diff = tuple(_shortened(step.diff())) if step.applied else ()
        numbers = tuple(column[at] for column in columns.values())
        cost = _cost_lines(step.cost, step.name in with_formulas) if step.applied else ()
        headline = step_headline(step)
        views.append(
            StepView(step.name, step.applied, headline, detail, tuple(graphs), diff, numbers, cost)
        )
    return tuple(views)


def _cost_lines(cost: Cost, with_formulas: bool) -> tuple[str, ...]:
    lines = costs.cost_lines(cost)
    return (*lines, *(costs.formula_lines(cost) if lines and with_formulas else ()))


def _roofline(named: Mapping[str, Cost]) -> Graph | None:
    figure = roofline_figure(named)
    return Graph("The roofline, by the model", figure) if figure else None


def _programs(steps: Sequence[Step]) -> list[Program]:
    return list({id(each): each for step in steps for each in (step.before, step.after)}.values())


def _figure(program: Program) -> Figure:
    try:
        return figure_of(program)
    except Exception as error:  # the step's text is still worth showing
        return caption([fault_text("This graph", error)])


def _spans(steps: Sequence[Step]) -> dict[int, Span]:
    found = (stmt for program in _programs(steps) for stmt in statements(program.body))
    return {stmt.origin: stmt.span for stmt in found if stmt.span}


def _shortened(diff: Sequence[str]) -> Iterator[str]:
    for is_same, group in itertools.groupby(diff, lambda line: line.startswith(" ")):
        lines = list(group)
        if is_same and len(lines) > 3 * CONTEXT:
            lines[CONTEXT:-CONTEXT] = [f"… {len(lines) - 2 * CONTEXT} lines are unchanged"]
        yield from lines


# What ran


def _with_labels_in_sight(quote: str) -> str:
    """Words that would be cut off after their carets go below them."""

    def fitted(line: re.Match[str]) -> str:
        margin, gap, carets, words = line.groups()
        indent = gap[: max(0, MOST_COLUMNS - len(margin + words))]
        below = f"{margin}{gap}{carets}\n{margin}{indent}{words}"
        return below if len(line[0]) > MOST_COLUMNS else line[0]

    return re.sub(r"^( +\| )( *)(\^+) (.+)", fitted, quote, flags=re.MULTILINE)


def _marks(report: Report) -> Iterator[Mark]:
    for finding in report.findings:
        roles = dict.fromkeys(filter(None, [finding.span]), "") | dict(finding.others)
        for span, role in roles.items():
            here = f"Here, {role}." if role else ""
            message = "\n".join(filter(None, (finding.headline, here, finding.repair)))
            yield Mark(finding.severity, message, span)


def _by_line(report: Report) -> list[Table]:
    """Open for a hand-written kernel, which has no steps, unless a fault takes its place."""
    tables = counting.line_tables(report, (launch.name for launch in report.launches))
    return [
        Table(
            f"Counters of {name}, by line",
            tuple(rows),
            is_open=report.ok and name in report.hand_written,
            has_code=True,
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
    title = counted(len(report.launches), "launch", "launches")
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
