"""Try an answer on one input, and sum up all such trials in a grade."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kernelkit.grading.budgets import Spending
from kernelkit.grading.cases import Case, Run, wrong_results
from kernelkit.grading.compiling import listing
from kernelkit.grading.exercise import Exercise
from kernelkit.grading.values import complaint_of
from kernelkit.grading.verdict import Grade, Rejected
from kernelkit.runtime.report import Finding, Report
from kernelkit.runtime.settings import defaults
from kernelkit.runtime.wording.summary import launches_line
from kernelkit.runtime.wording.units import counted

Runner = Callable[[Case, Mapping[str, Any]], Run]
"""Takes a case and what is expected of it."""

NO_LAUNCHES = Report("emulator", "")
_MOST_FINDINGS = 3


@dataclass(frozen=True)
class Trial:
    label: str
    report: Report = NO_LAUNCHES
    faults: tuple[Finding, ...] = ()  # which make the answer wrong
    excesses: tuple[Finding, ...] = ()  # which leave it right, but not good enough
    spendings: tuple[Spending, ...] = ()


def tried(exercise: Exercise, case: Case, run: Runner) -> Trial:
    expected = case.expected()
    try:
        report, actual = run(case, expected)
    except Rejected as rejected:
        return Trial(case.label, faults=(rejected.finding,))
    faults = tuple(each for each in report.findings if each.severity == "error")
    if not faults and actual is not None and exercise.kind != "pass":
        faults = wrong_results(case, expected, actual, report)
        findings = (*faults, *report.findings)
        report = replace(report, findings=findings, reference="the reference")
    if faults and exercise.kind == "pass":  # the learner has not seen the program
        program = f"The program, before any pass:\n{listing(case.reference)}"
        faults = (replace(faults[0], repair=program), *faults[1:])
    if faults or actual is None:
        clues = (each for each in report.findings if each.kind in ("never-written", "early-exit"))
        return Trial(case.label, report, (*faults[:_MOST_FINDINGS], *clues))
    return _costed(exercise, case, report, actual)


def _costed(exercise: Exercise, case: Case, report: Report, actual: Mapping[str, Any]) -> Trial:
    """The trial of an answer that is right."""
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
    return Trial(case.label, report, (), tuple(excesses), spendings)


def concluded(exercise: Exercise, trials: list[Trial], total: int) -> Grade:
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
        None if report is NO_LAUNCHES else report,
        where,
        _rows(trials) if trials[1:] or trials[0].spendings else (),
        tuple(notes),
    )


def _advice_on(trial: Trial) -> set[str]:
    """The kinds of advice that explain the budgets that were overspent."""
    over = " ".join(each.measure for each in trial.spendings if not each.is_met)
    causes = {"sectors": "uncoalesced", "bank_conflicts": "bank-conflicts"}
    return {kind for measure, kind in causes.items() if measure in over}


def _rows(trials: list[Trial]) -> tuple[tuple[str, ...], ...]:
    measures = list(dict.fromkeys(each.measure for trial in trials for each in trial.spendings))

    def cell(trial: Trial, measure: str) -> str:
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
