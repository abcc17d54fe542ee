"""Compile an answer's loops, or the exercise's programs with an answer's pass, and run them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from kernelkit.grading.cases import Case
from kernelkit.grading.form import heading_of
from kernelkit.grading.verdict import Rejected
from kernelkit.grading.watchdog import blamed_on, watched
from kernelkit.ir.nodes import While
from kernelkit.ir.walk import contains
from kernelkit.runtime.checking.check import check
from kernelkit.runtime.kernel import Kernel, as_plain_python, prepared
from kernelkit.runtime.references.reference import named_results
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.copies import Copies, arrays_in
from kernelkit.runtime.wording.counting import coverage_line, is_checked

Outcome = tuple[Report, dict[str, Any] | None]
"""The arrays and results are None if a fault ended the run."""


def as_plain_call(function: FunctionType, case: Case) -> dict[str, Any]:
    """The arrays and results after Python itself has run the function."""
    arguments = Copies.of(case.arguments).values
    with blamed_on(function), watched(function), as_plain_python():
        result = function(*arguments.values())
    return {**arrays_in(arguments), **named_results(result)}


def run_loops(kernel: Kernel, function: FunctionType, case: Case) -> Outcome:
    arguments = Copies.of(case.arguments).values
    with blamed_on(function):
        call = prepared(kernel, tuple(arguments.values()), {}).for_reading()
        if contains(call.lowering.original.body, While):
            as_plain_call(function, case)  # on the CPU, compiled code has no limit on its steps
        checked = check(call.lowering, call.values, call.options, reference=None)
    _require_whole_check(checked.report, function)
    if not checked.finished:
        return checked.report, None
    # Only the arguments are taken, so an answer that writes to a global leaves it as it was.
    by_identity = {id(call.values[name]): value for name, value in checked.copies.values.items()}
    arrays = {name: by_identity.get(id(each), each) for name, each in arrays_in(arguments).items()}
    return checked.report, arrays | named_results(checked.result)


def watched_pass(function: FunctionType) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*args: Any, **named: Any) -> Any:
        with watched(function):
            return function(*args, **named)

    return run


def run_pass(function: FunctionType, options: Mapping[str, Any], case: Case) -> Outcome:
    """The usual check compares the program with Python's run of it, and names the pass at fault."""
    arguments = tuple(Copies.of(case.arguments).values.values())
    with blamed_on(function):
        call = prepared(Kernel(case.reference, **options), arguments, {}).for_reading()
        checked = call.checked()
    _require_whole_check(checked.report, function)
    return checked.report, {**arrays_in(checked.copies.values), **named_results(checked.result)}


def _require_whole_check(report: Report, function: FunctionType) -> None:
    if report.ok and not all(map(is_checked, report.launches)):
        raise Rejected(
            "unchecked",
            "This does too much work for all of it to be checked, so it cannot pass.",
            heading_of(function),
            coverage_line(report),
        )
