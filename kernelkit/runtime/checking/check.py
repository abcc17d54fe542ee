"""Run a lowering on copies, and compare its outcome with that of a reference."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from kernelkit.errors import KernelKitError, TargetError
from kernelkit.frontend.translate import Translation
from kernelkit.ir.program import Program
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.own import applied_own
from kernelkit.passes.pipeline import PIPELINE, planned
from kernelkit.passes.step import Step
from kernelkit.runtime.checking.answers import with_answers
from kernelkit.runtime.checking.blame import (
    FAULTS,
    MOST_ITERATIONS,
    Judge,
    blame_for,
    raised_by_a_pass,
    too_large,
    with_blame,
)
from kernelkit.runtime.checking.compare import Comparison, Values, compare
from kernelkit.runtime.checking.multiply_add import fusion_advice
from kernelkit.runtime.checking.places import first_place, places_of
from kernelkit.runtime.checking.reordering import in_order, reordered_in
from kernelkit.runtime.checking.rounding import rounding_advice
from kernelkit.runtime.checking.widening import hidden_by_rounding, widened
from kernelkit.runtime.lowering import Lowering, lower, own_loops
from kernelkit.runtime.references.progress import progress
from kernelkit.runtime.references.reference import NJIT, Expected, Reference, run_reference
from kernelkit.runtime.references.variants import Variant, inputs_for, is_telling
from kernelkit.runtime.references.workload import Nest, iterations_of, nests_of
from kernelkit.runtime.report import Blame, Finding, Report, without_repeats
from kernelkit.runtime.running.copies import Copies
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.locating import in_users_code
from kernelkit.runtime.running.overlap import require_safe_memory
from kernelkit.runtime.running.supervisor import Supervisor

MOST_PYTHON_ITERATIONS = 2_000_000
"""Longer loops are tried under numba.njit first."""


@dataclass(frozen=True)
class Checked:
    """A run that has changed nothing yet."""

    report: Report
    result: Any  # it may refer to the copies
    copies: Copies  # as the kernel left them
    written: tuple[str, ...]
    expected: Expected | None = None  # None if nothing was compared
    finished: bool = True  # False if a fault ended the run, which then has no outcome

    def commit(self) -> Any:
        """Write the outcome into the real arrays, and give the result."""
        self.copies.write_back(self.written)
        return self.copies.adopted(self.result)

    @property
    def leftovers(self) -> Any:
        """Those of the reference's plain run. Pass any arrays among them through `adopted`."""
        return self.expected.outcome.leftovers if self.expected else None

    def adopted(self, leftover: Any) -> Any:
        """A leftover, with the real arrays in place of the reference's copies."""
        inputs = self.expected.inputs if self.expected else {}
        return Copies(self.copies.originals, inputs).adopted(leftover)


def check(
    lowering: Lowering,
    values: Mapping[str, Any],
    options: Options,
    reference: Reference | None,
    supervisor: Supervisor | None = None,
) -> Checked:
    """With no reference, this only runs on copies. A cell's runs share a `supervisor`."""
    require_safe_memory(lowering, values)  # copies of device arrays would hide an overlap
    with nullcontext(supervisor) if supervisor else Supervisor() as supervising:
        try:
            checked = _run_on_copies(lowering, values, options, supervising)
        except FAULTS as error:
            if not (report := raised_by_a_pass(error, lowering, values, options)):
                raise
            return Checked(report, None, Copies.of(values), (), finished=False)
    if reference is None or not checked.finished:
        return _blamed(checked, lowering, values, lambda *_: False)
    judge = _Judge(lowering, values, reference, nests_of(lowering.original, values))
    actual = judge.actual(checked)
    trial = judge.quick_match(actual) or judge.trial(actual)
    findings = trial.findings
    if findings and checked.report.target == "gpu":
        # The emulator does not fuse, so it tells that kind of difference from a fault.
        with Supervisor(checks=False) as unchecked:
            emulated = judge.actual(
                _run_on_copies(lowering, values, Options("emulator"), unchecked)
            )
        if not compare(emulated, trial.comparison):
            findings = fusion_advice(lowering.program, actual, trial.comparison) or findings
    findings = (
        findings
        or judge.second_opinion(actual, trial.comparison, options)
        or rounding_advice(actual, trial.comparison)
    )
    named = functools.partial(_named_run, lowering, reference.named)
    checked = replace(checked, report=with_answers(checked.report, trial.comparison, named))
    timing = replace(checked.report.timing, reference=trial.expected.seconds)
    label = trial.comparison.label
    findings = without_repeats(checked.report.findings + findings)
    report = replace(checked.report, findings=findings, timing=timing, reference=label)
    checked = replace(checked, report=report, expected=trial.expected)
    return _blamed(checked, lowering, values, judge.of_steps(trial, options))


def _blamed(
    checked: Checked, lowering: Lowering, values: Mapping[str, Any], is_wrong: Judge
) -> Checked:
    findings = checked.report.findings
    findings = with_blame(findings, blame_for(findings, lowering, values, is_wrong))
    return replace(checked, report=replace(checked.report, findings=findings))


def blame_by_own_code(
    findings: Sequence[Finding], lowering: Lowering, values: Mapping[str, Any], own: Reference
) -> Blame | None:
    """For one of the runs of a cell that was compared as a whole, with other code.

    Long loops are run by numba here. That is fair, since a pass is blamed only if the program
    before it does match.
    """
    judge = _Judge(lowering, values, own, nests_of(lowering.original, values))
    in_python = iterations_of(nests_of(own_loops(lowering), values))
    options = lowering.recipe.options
    if in_python > MOST_ITERATIONS // 2:
        return too_large(lowering) if applied_own(lowering.steps) else None
    try:
        with Supervisor() as supervisor, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            actual = judge.actual(_run_on_copies(lowering, values, options, supervisor))
            trial = judge.trial(actual, compiled=in_python > MOST_PYTHON_ITERATIONS)
    except Exception:  # numba compiles less than we do, and the verdict stands without this
        return None
    is_wrong = judge.of_steps(trial, options)
    return blame_for(findings, lowering, values, is_wrong) if trial.findings else None


def _run_on_copies(
    lowering: Lowering, values: Mapping[str, Any], options: Options, supervisor: Supervisor
) -> Checked:
    copies = Copies.of(values)
    run = execute(lowering, copies.values, options, supervisor)
    return Checked(run.report, run.result, copies, tuple(lowering.written), finished=run.finished)


@dataclass(frozen=True)
class _Trial:
    expected: Expected
    comparison: Comparison
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Judge:
    lowering: Lowering
    values: Mapping[str, Any]
    reference: Reference
    nests: list[Nest]

    def actual(self, checked: Checked) -> dict[str, Any]:
        return self._named(checked.copies.values, self.reference.named(checked.result))

    def of_steps(self, trial: _Trial, options: Options) -> Judge:
        """The test that the whole pipeline failed, for a part of it."""

        def is_wrong(inputs: Mapping[str, Any], result: Any, steps: Sequence[Step]) -> bool:
            actual = self._named(inputs, self.reference.named(result))
            if (found := compare(actual, trial.comparison)) or trial.findings:
                return bool(found)
            others = planned(options).keys() - {step.name for step in steps}
            partial = replace(options, target="emulator", skip=options.skip | others)
            return bool(self.second_opinion(actual, trial.comparison, partial))

        return is_wrong

    def quick_match(self, actual: Mapping[str, Any]) -> _Trial | None:
        """numba's types are not NumPy's, so it can confirm a result but never reject one."""
        in_python = iterations_of(nests_of(own_loops(self.lowering), self.values))
        if not self.reference.compiled or in_python <= MOST_PYTHON_ITERATIONS:
            return None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                trial = self.trial(actual, compiled=True)
        except Exception:  # numba compiles less than we do, and fails in many ways
            return None
        return None if trial.findings else trial

    def trial(self, actual: Mapping[str, Any], compiled: bool = False) -> _Trial:
        program, reference = self.lowering.original, self.reference
        try:
            expected = self._run(Variant.PLAIN, compiled)
        except (ArithmeticError, LookupError, ValueError) as error:
            files = {stmt.span.file for stmt in statements(program.body) if stmt.span}
            if reference.is_same_code and (fault := in_users_code(error, files)):
                fault.add_note("Python raises this. Unchecked, compiled code would carry on.")
                raise fault from None
            raise
        # A result that only the kernel has is wrong, or at best has not been checked.
        wanted = dict.fromkeys(actual) | self._named(expected.inputs, expected.outcome.results)
        if not reference.is_same_code and len(actual) == len(program.input_arrays):
            wanted = self._named(expected.inputs, {})  # as in `lambda a, b: np.abs(a, out=b)`
        comparison = Comparison(
            wanted,
            NJIT if compiled else reference.label,
            lambda variant: self._rerun(variant, compiled),
            iterations_of(self.nests),
            reference.is_same_code,
            places_of(self.lowering, reference),
            first_place(program),
            reordered_in(self.lowering),
            self._in_order,
        )
        return _Trial(expected, comparison, compare(actual, comparison))

    def _run(self, variant: Variant, compiled: bool) -> Expected:
        if compiled and self.reference.compiled:
            return run_reference(self.reference.compiled, self.values, variant, compiled=True)
        doing = "Checking against" if variant is Variant.PLAIN else "Measuring the rounding of"
        with progress(f"{doing} {self.reference.label}", self.nests):
            return run_reference(self.reference.run, self.values, variant)

    def _rerun(self, variant: Variant, compiled: bool) -> Mapping[str, Any] | None:
        if not is_telling(variant, self.lowering.original, compiled):
            return None
        try:
            expected = self._run(variant, compiled)
        except Exception:  # other inputs may be out of bounds, or out of a function's domain
            return None
        return self._named(expected.inputs, expected.outcome.results)

    def _in_order(self, is_pushed: bool) -> Mapping[str, Any] | None:
        options = Options("emulator", self.lowering.arch, skip=frozenset(PIPELINE))
        return self._unchecked(in_order(self.lowering, is_pushed), self.values, options)

    def second_opinion(
        self, actual: Mapping[str, Any], comparison: Comparison, options: Options
    ) -> tuple[Finding, ...]:
        def in_float64() -> Mapping[str, Any] | None:
            values = inputs_for(Variant.WIDE, self.values)
            return self._unchecked(widened(self.lowering.original), values, options)

        # numba's types are not NumPy's, so only Python may reject a result.
        return (
            () if comparison.label == NJIT else hidden_by_rounding(actual, comparison, in_float64)
        )

    def _unchecked(
        self, program: Program, values: Mapping[str, Any], options: Options
    ) -> Mapping[str, Any] | None:
        try:
            lowering = lower(Translation(program, values, ()), options)
            with Supervisor(checks=False) as unchecked:
                return self.actual(_run_on_copies(lowering, values, options, unchecked))
        except (ArithmeticError, AssertionError, LookupError, ValueError):  # a test may tip over
            return None
        except KernelKitError as error:  # wider values may not fit, in shared memory for one
            if isinstance(error, TargetError) and not isinstance(error, MemoryError):
                raise
            return None

    def _named(self, inputs: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
        return _named_run(self.lowering, dict, inputs, results)


def _named_run(
    lowering: Lowering, parts: Callable[[Any], Values], inputs: Values, result: Any
) -> dict[str, Any]:
    named = {array.name: inputs[array.name] for array in lowering.original.input_arrays}
    for name, value in parts(result).items():
        named[f"{name} (afterwards)" if name in named else name] = value
    return named
