"""The table of a lowering's steps, and why no kernel came of them if none did."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Sequence

from kernelkit.ir.nodes import For, Map, While
from kernelkit.ir.walk import contains
from kernelkit.passes.step import Step
from kernelkit.runtime.lowering import Lowering, step_named
from kernelkit.runtime.wording.costs import cost_columns
from kernelkit.runtime.wording.units import counted


def lowering_text(lowering: Lowering) -> str:
    kernels = counted(len(lowering.module.kernels), "kernel")
    heading = f"{lowering.name}: {kernels} for {lowering.arch.name}"
    steps = steps_text(lowering, is_folded=False)
    return "\n\n".join([heading, textwrap.indent(steps, "  "), lowering.source.rstrip()])


def steps_text(lowering: Lowering, named: bool = False, is_folded: bool = True) -> str:
    steps, columns = lowering.steps, cost_columns(lowering.steps)
    rows = [
        (step.name, step_headline(step), *(column[at] for column in columns.values()))
        for at, step in enumerate(steps)
    ]
    runs = idle_runs(steps) if is_folded else []
    folds = {run.start: idle_row(steps[run.start : run.stop]) for run in runs}
    hidden = {at for run in runs for at in run}
    heading = f"what changed in {lowering.name}" if named else "what changed"
    shown = [("step", heading, *columns)]
    shown += (folds.get(at, row) for at, row in enumerate(rows) if at in folds or at not in hidden)
    table = _steps_table(shown)
    why = why_sequential(lowering)
    return f"{table}\n\n{why}" if why else table


def idle_runs(steps: Sequence[Step], but: int | None = None) -> list[range]:
    """The runs of two or more steps that had nothing to do. A table gives each run one row.

    The step at `but` keeps a row of its own, so that opening it unfolds no others.
    """

    def is_idle(at: int) -> bool:
        step = steps[at]
        is_skipped = step.reason.startswith("skipped")
        return not (step.applied or is_skipped or step.function or at == but)

    runs = (list(run) for idle, run in itertools.groupby(range(len(steps)), is_idle) if idle)
    return [range(run[0], run[-1] + 1) for run in runs if run[1:]]


def idle_row(steps: Sequence[Step]) -> tuple[str, str]:
    return f"{len(steps)} steps", f"not applied: {', '.join(step.name for step in steps)}"


def step_headline(step: Step) -> str:
    is_clear = step.applied or step.summary.startswith(("not ", "skipped"))
    return step.summary if is_clear else f"not applied: {step.summary}"


def _steps_table(rows: list[tuple[str, ...]]) -> str:
    """The words of a row with no numbers may run on beneath them."""
    numbered = [rows[0], *(row for row in rows if any(row[2:]))]
    widths = [max(map(len, column)) for column in zip(*numbered, strict=True)]
    widths[0] = max(len(row[0]) for row in rows)
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < 2 else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=False))
        ).rstrip()
        for row in rows
    )


def telling_step(lowering: Lowering) -> Step:
    """The one that made the loops parallel, or the one that says why no kernel came of them."""
    is_stuck = step_named(lowering, "parallelize").applied and not lowering.module.kernels
    return step_named(lowering, "map-to-grid" if is_stuck else "parallelize")


def why_sequential(lowering: Lowering) -> str:
    """Why no kernel came of the code. Empty if one did."""
    if lowering.module.kernels:
        return ""
    if not contains(lowering.original.body, For, Map, While):
        return "There is no loop here, so there is nothing to run in parallel."
    step = telling_step(lowering)
    lead = "Nothing runs in parallel, so the loops were compiled for the CPU."
    return f"{lead}\n{step.name}: {step.reason}"
