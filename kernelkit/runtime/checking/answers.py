"""Judge another lowering of a call by what the reference gave when that call was checked.

The user's code never runs again: by now its globals may have changed, and it might write to them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernelkit.errors import KernelKitError
from kernelkit.frontend.translate import Translation
from kernelkit.ir.nodes import While
from kernelkit.ir.program import Program
from kernelkit.ir.walk import contains
from kernelkit.runtime.checking.compare import Comparison, Values, compare
from kernelkit.runtime.checking.reordering import in_order, reordered_in
from kernelkit.runtime.checking.widening import widened
from kernelkit.runtime.lowering import Lowering, lower, without_passes
from kernelkit.runtime.references.variants import Variant, inputs_for
from kernelkit.runtime.report import Report, without_repeats
from kernelkit.runtime.running.copies import Copies
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.keeping import keep
from kernelkit.runtime.running.locating import FAULTS
from kernelkit.runtime.running.supervisor import Supervisor

Naming = Callable[[Values, Any], Values]
"""From a run's inputs as it left them, and its result, to the names that the reference uses."""


@dataclass(frozen=True)
class Answers:
    comparison: Comparison  # it reruns nothing
    named: Naming


def with_answers(report: Report, comparison: Comparison, named: Naming) -> Report:
    """The report of one run, with the reference's results if it has kept the run's inputs too."""
    modules = [module for module, kept in report.inputs.items() if not kept.is_too_large]
    if len(modules) != 1:
        return report
    runs = [comparison.expected, *filter(None, comparison.reruns.values())]
    arrays = [value for run in runs for value in run.values() if isinstance(value, np.ndarray)]
    settled = replace(comparison, rerun=dict(comparison.reruns).get, in_order=lambda _: None)
    return replace(report, answers={modules[0]: keep(arrays, lambda: Answers(settled, named))})


def run_again(first: Lowering, other: Lowering, report: Report) -> Report:
    """Run `other` on the emulator, on copies of what `first` was given in the report's run."""
    values = report.inputs[first.module].get()
    options, copies = other.recipe.options.updated(target="emulator"), Copies.of(values).values
    with Supervisor() as supervisor:
        run = execute(other, copies, options, supervisor)
    if not run.finished or not (answers := _answers(report, first)):
        return run.report
    actual = answers.named(copies, run.result)
    if not actual.keys() >= answers.comparison.expected.keys():
        return run.report  # Python made some of those values, outside the compiled code
    findings = run.report.findings + compare(actual, _comparison(answers, other, values))
    label = answers.comparison.label
    return replace(run.report, findings=without_repeats(findings), reference=label)


def _answers(report: Report, lowering: Lowering) -> Answers | None:
    try:
        return report.answers[lowering.module].get()
    except (KeyError, KernelKitError):  # the verdict then says that nothing was compared
        return None


def _comparison(answers: Answers, lowering: Lowering, values: Values) -> Comparison:
    """Other settings may round more than the first did, and so need variants that it did not.

    The program with no pass applied stands in for those. They only set the tolerance.
    """

    def outcome(program: Program, inputs: Values) -> Values | None:
        options = without_passes(lowering)
        try:
            run = execute(lower(Translation(program, inputs, ()), options), inputs, options)
        except (*FAULTS, KernelKitError):
            return None  # other inputs may be out of bounds, or tip a test over
        return answers.named(inputs, run.result)

    def rerun(variant: Variant) -> Values | None:
        if (known := answers.comparison.rerun(variant)) is not None:
            return known
        if variant is Variant.WIDE:
            return outcome(widened(lowering.original), inputs_for(variant, values))
        if variant is Variant.SHAKEN and not contains(lowering.original.body, While):
            return outcome(lowering.original, inputs_for(variant, values))
        return None

    return replace(
        answers.comparison,
        rerun=rerun,
        reordered=reordered_in(lowering),
        in_order=lambda pushed: outcome(in_order(lowering, pushed), Copies.of(values).values),
    )
