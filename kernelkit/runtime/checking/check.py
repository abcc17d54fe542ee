"""Run a lowering on copies, and compare its outcome with that of a reference."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from kernelkit.errors import KernelKitError, TargetError
from kernelkit.frontend.translate import Translation
from kernelkit.ir.program import Program
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes.own import applied_own
from kernelkit.passes.pipeline import planned
from kernelkit.passes.step import Step
from kernelkit.runtime.checking.answers import with_answers
from kernelkit.runtime.checking.blame import (
    MOST_ITERATIONS,
    IsWrong,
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
from kernelkit.runtime.lowering import Lowering, lower, own_loops, without_passes
from kernelkit.runtime.references.progress import progress
from kernelkit.runtime.references.reference import (
    NJIT,
    Expected,
    Reference,
    gathered,
    run_reference,
)
from kernelkit.runtime.references.variants import Variant, inputs_for, is_telling
from kernelkit.runtime.references.workload import Nest, iterations_of, nests_of
from kernelkit.runtime.report import Blame, Finding, Report, without_repeats
from kernelkit.runtime.running.copies import Copies
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.locating import FAULTS, in_users_code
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
    values: Values,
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
    judge = _Judge(lowering, values, reference)
    actual = judge.actual(checked)
    trial = judge.quick_match(actual) or judge.trial(actual)
    comparison, findings = trial.comparison, trial.findings
    if findings and checked.report.target == "gpu":
        findings = judge.only_on_the_gpu(actual, comparison) or findings
    findings = findings or judge.second_opinion(actual, comparison, options)
    findings = findings or rounding_advice(actual, comparison)
    report = replace(
        with_answers(checked.report, comparison, partial(_named_run, lowering, reference.named)),
        findings=without_repeats(checked.report.findings + findings),
        timing=replace(checked.report.timing, reference=trial.expected.seconds),
        reference=comparison.label,
    )
    checked = replace(checked, report=report, expected=trial.expected)
    return _blamed(checked, lowering, values, judge.of_steps(trial, options))


def _blamed(checked: Checked, lowering: Lowering, values: Values, is_wrong: IsWrong) -> Checked:
    findings = checked.report.findings
    findings = with_blame(findings, blame_for(findings, lowering, values, is_wrong))
    return replace(checked, report=replace(checked.report, findings=findings))


def blame_by_own_code(
    findings: Sequence[Finding], lowering: Lowering, values: Values, own: Reference
) -> Blame | None:
    """For one of the runs of a cell that was compared as a whole, with other code.

    Long loops are run by numba here. That is fair, since a pass is blamed only if the program
    before it does match.
    """
    judge, options = _Judge(lowering, values, own), lowering.recipe.options
    if judge.python_iterations > MOST_ITERATIONS // 2:
        return too_large(lowering) if applied_own(lowering.steps) else None
    try:
        with Supervisor() as supervisor, warnings.catch_warnings(action="ignore"):
            actual = judge.actual(_run_on_copies(lowering, values, options, supervisor))
            trial = judge.trial(actual, compiled=judge.python_iterations > MOST_PYTHON_ITERATIONS)
    except Exception:  # numba compiles less than we do, and the verdict stands without this
        return None
    is_wrong = judge.of_steps(trial, options)
    return blame_for(findings, lowering, values, is_wrong) if trial.findings else None


def _run_on_copies(
    lowering: Lowering, values: Values, options: Options, supervisor: Supervisor
) -> Checked:
    copies = Copies.of(values)
    run = execute(lowering, copies.values, options, supervisor)
    return Checked(run.report, run.result, copies, tuple(lowering.written), finished=run.finished)


@dataclass(frozen=True)
class _Trial:
    """A run of the reference, and how the kernel's outcome differs from it."""

    expected: Expected
    comparison: Comparison
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class _Judge:
    """Runs the reference for one call, as often as it takes to judge the kernel's outcome."""

    lowering: Lowering
    values: Values
    reference: Reference

    @cached_property
    def nests(self) -> list[Nest]:
        return nests_of(self.lowering.original, self.values)

    @cached_property
    def python_iterations(self) -> int:
        """Less those of whole-array statements, which NumPy runs."""
        return iterations_of(nests_of(own_loops(self.lowering), self.values))

    def actual(self, checked: Checked) -> dict[str, Any]:
        return _named(self.lowering, checked.copies.values, self.reference.named(checked.result))

    def of_steps(self, trial: _Trial, options: Options) -> IsWrong:
        """The test that the whole pipeline failed, for a part of it."""

        def is_wrong(inputs: Values, result: Any, steps: Sequence[Step]) -> bool:
            actual = _named(self.lowering, inputs, self.reference.named(result))
            if (found := compare(actual, trial.comparison)) or trial.findings:
                return bool(found)
            others = planned(options).keys() - {step.name for step in steps}
            so_far = replace(options, target="emulator", skip=options.skip | others)
            return bool(self.second_opinion(actual, trial.comparison, so_far))

        return is_wrong

    def quick_match(self, actual: Values) -> _Trial | None:
        """numba's types are not NumPy's, so it can confirm a result but never reject one."""
        if not self.reference.compiled or self.python_iterations <= MOST_PYTHON_ITERATIONS:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                trial = self.trial(actual, compiled=True)
        except Exception:  # numba compiles less than we do, and fails in many ways
            return None
        return None if trial.findings else trial

    def trial(self, actual: Values, compiled: bool = False) -> _Trial:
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
        wanted = dict.fromkeys(actual) | self._left_by(expected, actual)
        returns_nothing = len(actual) == len(program.input_arrays)
        if returns_nothing and not reference.is_same_code and expected.is_in_place(self.values):
            # Only the reference returns something, as `lambda a, b: np.abs(a, out=b)` does.
            wanted = _named(self.lowering, expected.inputs, {})
        comparison = Comparison(
            wanted,
            label=NJIT if compiled else reference.label,
            rerun=lambda variant: self._rerun(variant, compiled, actual),
            iterations=iterations_of(self.nests),
            same_dtypes=reference.is_same_code,
            places=places_of(self.lowering, reference),
            place=first_place(program),
            reordered=reordered_in(self.lowering),
            in_order=self._in_order,
        )
        return _Trial(expected, comparison, compare(actual, comparison))

    def _run(self, variant: Variant, compiled: bool) -> Expected:
        if compiled and self.reference.compiled:
            return run_reference(self.reference.compiled, self.values, variant, compiled=True)
        doing = "Checking against" if variant is Variant.PLAIN else "Measuring the rounding of"
        with progress(f"{doing} {self.reference.label}", self.nests):
            return run_reference(self.reference.run, self.values, variant)

    def _rerun(self, variant: Variant, compiled: bool, actual: Values) -> Values | None:
        if variant is Variant.PLAIN and self.reference.is_same_code:
            return None  # code that compiles draws no random numbers
        if not is_telling(variant, self.lowering.original, compiled):
            return None
        try:
            return self._left_by(self._run(variant, compiled), actual)
        except Exception:  # other inputs may be out of bounds, or out of a function's domain
            return None

    def _left_by(self, expected: Expected, actual: Values) -> dict[str, Any]:
        return gathered(_named(self.lowering, expected.inputs, expected.outcome.results), actual)

    def _in_order(self, is_pushed: bool) -> Values | None:
        program = in_order(self.lowering, is_pushed)
        return self._unchecked(program, self.values, without_passes(self.lowering))

    def only_on_the_gpu(self, actual: Values, comparison: Comparison) -> tuple[Finding, ...]:
        """The emulator does not fuse multiply-adds, so it tells their effect from a fault."""
        with Supervisor(checks=False) as unchecked:
            emulated = _run_on_copies(self.lowering, self.values, Options("emulator"), unchecked)
        if compare(self.actual(emulated), comparison):
            return ()
        return fusion_advice(self.lowering.program, actual, comparison)

    def second_opinion(
        self, actual: Values, comparison: Comparison, options: Options
    ) -> tuple[Finding, ...]:
        """For values that match: whether they still do when both sides run in float64."""

        def in_float64() -> Values | None:
            values = inputs_for(Variant.WIDE, self.values)
            return self._unchecked(widened(self.lowering.original), values, options)

        if comparison.label == NJIT:  # only Python may reject a result
            return ()
        return hidden_by_rounding(actual, comparison, in_float64)

    def _unchecked(self, program: Program, values: Values, options: Options) -> Values | None:
        try:
            lowering = lower(Translation(program, values, ()), options)
            with Supervisor(checks=False) as unchecked:
                return self.actual(_run_on_copies(lowering, values, options, unchecked))
        except FAULTS:  # other roundings may tip a test over
            return None
        except KernelKitError as error:  # wider values may not fit, in shared memory for one
            if isinstance(error, TargetError) and not isinstance(error, MemoryError):
                raise
            return None


def _named_run(
    lowering: Lowering, parts: Callable[[Any], Values], inputs: Values, result: Any
) -> dict[str, Any]:
    """A report keeps this, so unlike a `_Judge` it holds none of the caller's arrays."""
    return _named(lowering, inputs, parts(result))


def _named(lowering: Lowering, inputs: Values, results: Values) -> dict[str, Any]:
    """All that a run leaves behind, by the names that findings use."""
    named = {array.name: inputs[array.name] for array in lowering.original.input_arrays}
    for name, value in results.items():
        named[f"{name} (afterwards)" if name in named else name] = value
    return named
