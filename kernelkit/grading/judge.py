"""From an answer to its grade: first its form, then its results on every input, then its cost."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from textwrap import indent
from types import FunctionType
from typing import Any

from kernelkit.codegen.loops import pieces
from kernelkit.cuda.session import Configuration, launch
from kernelkit.grading import hints
from kernelkit.grading.budgets import Spending
from kernelkit.grading.cases import (
    Case,
    cases_of,
    only_read,
    require_sound_reference,
    wrong_results,
)
from kernelkit.grading.catalogue import find
from kernelkit.grading.compiling import Outcome, as_plain_call, run_loops, run_pass, watched_pass
from kernelkit.grading.exercise import Exercise
from kernelkit.grading.form import function_of, heading_of, is_cuda_kernel, require_parameters
from kernelkit.grading.launching import Session
from kernelkit.grading.values import complaint_of, judge_value
from kernelkit.grading.verdict import Grade, Rejected, cell_number
from kernelkit.ir.nodes import Block, Launch, Stmt
from kernelkit.ir.walk import blocks
from kernelkit.options import Options
from kernelkit.passes.step import where
from kernelkit.runtime.kernel import Kernel, intercepted
from kernelkit.runtime.report import Finding, Report
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.settings import defaults, pinned
from kernelkit.runtime.wording.counting import counted
from kernelkit.runtime.wording.summary import launches_line, why_sequential

_PINNED = {"target": "emulator", "arch": "sm_90", "step_limit": None}
_WANTED = {
    "kernel": "a function that launches your kernels",
    "launched": "a kernel, with @cuda.jit above its `def`",
    "loops": "a function of plain Python and NumPy",
    "pass": "a pass, which is a function from a program to a program",
    "function": "a function",
}
_MOST_FINDINGS = 3
_NOTHING = Report("emulator", "")

Runner = Callable[[Case, Mapping[str, Any]], Outcome]
"""Takes a case and what is expected of it."""


def grade(exercise: Exercise | str, answer: Any, *, practice: bool = False) -> Grade:
    """Try an answer on several awkward inputs, show how it did, and raise CheckFailed if it failed.

    `exercise` is the name of one of the course's, or an `Exercise`. With `practice`, a wrong answer
    raises nothing. Grading always uses the emulator, and counts work but never time.
    """
    found = find(exercise)
    result = judged(found, answer)
    if not result.ok and found.hints and hints.are_on():
        note = f"For a hint, run `kk.hint({hints.argument_for(exercise)})`."
        result = replace(result, notes=(*result.notes, note))
    result.show()
    if not practice:
        result.raise_if_failed()
    return replace(result, shown_in=cell_number())


def judged(exercise: Exercise, answer: Any) -> Grade:
    options = Options().updated(**_fixed_options(exercise))
    # nbgrader fails a cell that writes to stderr, as a progress bar does on a busy machine.
    with pinned(options), intercepted(None), redirect_stderr(io.StringIO()):
        try:
            if exercise.kind == "value":
                judge_value(exercise, answer)
                return Grade(exercise.name, f"✓ {exercise.name}: right.")
            cases = list(cases_of(exercise))
            require_sound_reference(exercise, cases)
            run = _runner(exercise, answer, cases)
        except Rejected as rejected:
            state = "not finished" if rejected.finding.kind == "unfinished" else "not yet"
            return Grade(exercise.name, f"✗ {exercise.name}: {state}.", (rejected.finding,))
        trials: list[_Trial] = []
        for case in cases:
            trials.append(_tried(exercise, case, run))
            if trials[-1].faults:
                break
        return _concluded(exercise, trials, len(cases))


def _fixed_options(exercise: Exercise) -> dict[str, Any]:
    return {**_PINNED, **exercise.options, "target": "emulator"}


def _runner(exercise: Exercise, answer: Any, cases: list[Case]) -> Runner:
    wanted = _WANTED["launched" if exercise.launch else exercise.kind]
    function = function_of(answer, wanted)
    if is_cuda_kernel(answer) != bool(exercise.launch):
        what = "a @cuda.jit kernel" if is_cuda_kernel(answer) else "a plain function"
        message = f"The answer must be {wanted}, and `{function.__name__}` is {what}."
        raise Rejected("wrong-form", message, heading_of(function))
    if exercise.kind == "pass":
        require_parameters(function, ["program"])
        options = _fixed_options(exercise) | {"passes": exercise.pipeline(watched_pass(function))}
        return lambda case, _: run_pass(function, options, case)
    require_parameters(function, list(cases[0].arguments))
    if exercise.kind == "function":
        return lambda case, _: (_NOTHING, as_plain_call(function, case))
    if exercise.kind == "loops":
        chosen = answer._given if isinstance(answer, Kernel) else {}
        kernel = Kernel(function, **chosen | _fixed_options(exercise))
        return lambda case, _: _on_the_grid(exercise, function, run_loops(kernel, function, case))
    largest = max(cases, key=lambda case: case.bytes)

    def by_hand(case: Case, expected: Mapping[str, Any]) -> Outcome:
        host: Callable[..., Any] = function
        if exercise.launch:
            configuration = Configuration.of(*case.give_to(exercise.launch))
            host = lambda *args: launch(answer, configuration, *args)  # noqa: E731
        with Supervisor() as supervisor:
            session = Session(case, only_read(case, expected), supervisor)
            actual = session.run(host, function)
        if case is largest and session.report.ok:
            session.require_little_fetched(expected)
        return session.report, actual

    return by_hand


def _on_the_grid(exercise: Exercise, function: FunctionType, outcome: Outcome) -> Outcome:
    """Loops that stay on the CPU count nothing, and so would be within any budget."""
    lowering = outcome[0].lowering
    assert lowering
    if not lowering.module.kernels:
        message = "No kernel comes of this function."
        raise Rejected("host-work", message, heading_of(function), why_sequential(lowering))
    if lowering.module.host_loops and "host_loops" not in exercise.at_most:
        loop = next(_host_loops(lowering.program.body))
        lines = (
            line
            for step in lowering.steps
            if step.name in ("parallelize", "map-to-grid")
            for line in step.reason.splitlines()[1:]
        )
        why = "\n".join(line for line in lines if line.startswith(where(loop)))
        message = "This loop stays on the CPU, in order."
        raise Rejected("host-work", message, loop.span or heading_of(function), why)
    return outcome


def _host_loops(block: Block) -> Iterator[Stmt]:
    """The first of each stretch of loops that is compiled for the CPU."""
    for piece in pieces(block):
        if isinstance(piece, tuple):
            yield piece[0]
        elif not isinstance(piece, Launch):
            for inner in blocks(piece):
                yield from _host_loops(inner)


@dataclass(frozen=True)
class _Trial:
    label: str
    report: Report = _NOTHING
    faults: tuple[Finding, ...] = ()  # which make the answer wrong
    excesses: tuple[Finding, ...] = ()  # which leave it right, but not good enough
    spendings: tuple[Spending, ...] = ()


def _tried(exercise: Exercise, case: Case, run: Runner) -> _Trial:
    expected = case.expected()
    try:
        report, actual = run(case, expected)
    except Rejected as rejected:
        return _Trial(case.label, faults=(rejected.finding,))
    faults = tuple(each for each in report.findings if each.severity == "error")
    if not faults and actual is not None and exercise.kind != "pass":
        faults = wrong_results(case, expected, actual, report)
        findings = (*faults, *report.findings)
        report = replace(report, findings=findings, reference="the reference")
    if faults and exercise.kind == "pass" and report.lowering:  # the learner has not seen it
        program = f"The program, before any pass:\n{indent(str(report.lowering.original), '    ')}"
        faults = (replace(faults[0], repair=program), *faults[1:])
    if faults or actual is None:
        clues = (each for each in report.findings if each.kind in ("never-written", "early-exit"))
        return _Trial(case.label, report, (*faults[:_MOST_FINDINGS], *clues))
    spendings = tuple(
        Spending.of(report, measure, limit, budget is exercise.at_least)
        for budget in (exercise.at_most, exercise.at_least)
        for measure, given in budget.items()
        if (limit := case.give_to(given) if callable(given) else given) is not None
    )
    excesses = [each.finding(report) for each in spendings if not each.is_met]
    excesses += (replace(f, severity="error") for f in report.findings if f.kind in exercise.forbid)
    if exercise.check:
        known = {"result": None, **actual, "report": report}
        if complaint := complaint_of(case.give_to(exercise.check, **known)):
            excesses.append(Finding("error", "check", complaint))
    return _Trial(case.label, report, (), tuple(excesses), spendings)


def _concluded(exercise: Exercise, trials: list[_Trial], total: int) -> Grade:
    costly = [trial for trial in trials if trial.excesses]
    every = {1: "its input", 2: "both inputs"}.get(total, f"all {total} inputs")
    if trials[-1].faults:
        telling, findings = trials[-1], trials[-1].faults
        is_unfinished = findings[0].kind == "unfinished"
        verdict = "not finished" if is_unfinished else f"fails on {telling.label}"
    elif costly:
        telling = costly[0]
        advice = (each for each in telling.report.findings if each.kind in _advice_on(telling))
        findings = (*telling.excesses, *(a for a in advice if a.kind not in exercise.forbid))
        verdict = f"right on {every}, but not yet good enough on {telling.label}"
    else:
        telling, findings = trials[0], ()
        verdict = f"right on {every}{', and within budget' * any(t.spendings for t in trials)}"
    report, where = telling.report, ""
    if report.launches:
        where = f"CPU emulator, as {defaults().limits.name}"
        where += f" · {launches_line(report)}" * bool(findings)
    left = total - len(trials)
    notes = [f"Mend this, and {counted(left, 'more input')} will be tried."] if left else []
    return Grade(
        exercise.name,
        f"{'✗' if findings else '✓'} {exercise.name}: {verdict}.",
        findings,
        None if report is _NOTHING else report,
        where,
        _rows(trials) if trials[1:] or trials[0].spendings else (),
        tuple(notes),
    )


def _advice_on(trial: _Trial) -> set[str]:
    """The kinds of advice that explain the budgets that were passed."""
    over = " ".join(each.measure for each in trial.spendings if not each.is_met)
    causes = {"sectors": "uncoalesced", "bank_conflicts": "bank-conflicts"}
    return {kind for measure, kind in causes.items() if measure in over}


def _rows(trials: list[_Trial]) -> tuple[tuple[str, ...], ...]:
    measures = list(dict.fromkeys(each.measure for trial in trials for each in trial.spendings))

    def cell(trial: _Trial, measure: str) -> str:
        own = [each for each in trial.spendings if each.measure == measure]
        if not own:
            return ""
        mark = "" if all(each.is_met for each in own) else " ✗"
        return f"{own[0].spent:,} ({', '.join(each.bound for each in own)}){mark}"

    rows = [
        (f"{'✗' if t.faults or t.excesses else '✓'} {t.label}", *(cell(t, m) for m in measures))
        for t in trials
    ]
    return (("input", *(measure.replace("_", " ") for measure in measures)), *rows)
