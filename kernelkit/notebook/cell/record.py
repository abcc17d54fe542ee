"""Run what a cell compiles, its loops and its calls of kernels, and gather one report."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from kernelkit.codegen.module import Module
from kernelkit.errors import CheckFailed, KernelKitError
from kernelkit.frontend.cell.loops import Loops, carried_by_name
from kernelkit.notebook.cell.compiled_lines import CompiledLines
from kernelkit.notebook.cell.hand_written import HandWritten
from kernelkit.notebook.cell.loops import committed_variables, python_reference
from kernelkit.notebook.cell.reference import CellReference, Naming
from kernelkit.notebook.cell.text import CellText
from kernelkit.notebook.cell.undo import Undo
from kernelkit.notebook.flags import Flags
from kernelkit.options import Options
from kernelkit.passes.own import applied_own
from kernelkit.runtime.checking.blame import too_large, with_blame
from kernelkit.runtime.checking.check import blame_by_own_code, check
from kernelkit.runtime.checking.compare import Values
from kernelkit.runtime.devices.targets import target_for
from kernelkit.runtime.kernel import Call, Kernel, as_plain_python, intercepted, prepared
from kernelkit.runtime.lowering import Lowering, lower
from kernelkit.runtime.references.functions import own_reference
from kernelkit.runtime.references.reference import Reference
from kernelkit.runtime.report import Blame, Finding, Report, Timing, merged
from kernelkit.runtime.running.copies import arrays_in
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.sanitizing import Halted
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.settings import resolved

# A check runs the loops in Python, so a driver's thousand calls cannot all have one.
MOST_CHECKS_PER_SHAPE = 3
MOST_CHECKS_PER_LOWERING = 10


class Record:
    def __init__(self, namespace: dict[str, Any], text: CellText, flags: Flags) -> None:
        self.undo = Undo(namespace)
        self.uncovered: list[str] = []  # why each piece of whole-array code ran as Python
        self._namespace, self._flags = namespace, flags
        self._reference = None
        if flags.reference is not None:
            self._reference = CellReference(flags.reference, namespace, self.undo)
        self._checks_each_run = self._reference is None and not flags.no_check
        self._supervisor = Supervisor(checks=not flags.no_check)
        self._hand_written = HandWritten(
            self._options, self._supervisor, self.undo, self._reference, self._add_launch
        )

        self._reports: list[Report] = []
        self._lowerings: dict[Module, Lowering] = {}
        self._own_code: dict[Module, Callable[[], Reference]] = {}  # to find a pass to blame
        self._lines = CompiledLines(text)
        self._checks: Counter[Hashable] = Counter()
        self._calls = self._checked_calls = 0
        self._statement: ast.stmt | None = None  # the one that is running
        self._statement_has_call = False

    @property
    def _options(self) -> Options:
        """Not kept, since the cell itself may call `configure`."""
        return resolved(**self._flags.options)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Hear of every call of a kernel, and every launch of a hand-written one."""
        with self._supervisor, self._hand_written.active(), intercepted(self._hear_call):
            yield

    def run_loops(self, loops: Loops) -> None:
        with self._hand_written.paused():
            options, values = self._options, loops.translation.values
            lowering = lower(loops.translation, options)
            self._before(lowering, values)
            self._own_code.setdefault(lowering.module, partial(python_reference, loops))
            with as_plain_python():
                reference = python_reference(loops) if self._checks_each_run else None
                checked = check(lowering, values, options, reference, self._supervisor)
            self._lines.add_statements(loops.definition.body)
            self._add(checked.report, checked.finished)
            self.undo.assign(committed_variables(loops, checked, options))
            if self._reference:
                self._reference.note_outcome(partial(carried_by_name, loops.carried))

    def _hear_call(self, kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._hand_written.paused():
            call = prepared(kernel, args, named, **self._flags.options)
            self._before(call.lowering, call.values)
            if call.lowering.module not in self._lowerings:  # the report keeps only the first
                call = call.for_reading()
                self._lines.add_functions([kernel.__name__])
            own_code = partial(own_reference, call.function, call.lowering.program.signature)
            self._own_code.setdefault(call.lowering.module, own_code)
            self._calls += 1
            self._statement_has_call = True
            return self._run_call(call)

    def _run_call(self, call: Call) -> Any:
        if self._flags.no_check or not self._take_a_check(call):
            run = execute(call.lowering, call.values, call.options, self._supervisor)
            report = run.report
            if self._checks_each_run:  # the times that are compared must be those of the same calls
                report = replace(report, timing=Timing(report.timing.compile))
            self._add(report, run.finished)
            return run.result
        if self._reference:  # it compares at the end. This runs on copies, so a fault can be traced
            checked = check(call.lowering, call.values, call.options, None, self._supervisor)
        else:
            checked = call.checked(supervisor=self._supervisor)
            self._checked_calls += 1
        self._add(checked.report, checked.finished)
        return checked.commit()

    def _take_a_check(self, call: Call) -> bool:
        """Count one more check of this call, unless it has had its share."""
        shapes = tuple(array.shape for array in arrays_in(call.values).values())
        module = call.lowering.module
        limits = {module: MOST_CHECKS_PER_LOWERING, (module, shapes): MOST_CHECKS_PER_SHAPE}
        if any(self._checks[key] >= limit for key, limit in limits.items()):
            return False
        self._checks.update(limits.keys())
        return True

    def _before(self, lowering: Lowering, values: Mapping[str, Any]) -> None:
        if self._reference:
            self._reference.before(lowering, values)
        self.undo.before_writing(values[name] for name in lowering.written)

    def _add_launch(self, kernel: Any, report: Report) -> None:
        self._lines.add_hand_written(kernel.py_func.__code__)
        self._add(report)

    def _add(self, report: Report, finished: bool = True) -> None:
        for lowering in report.lowerings:
            self._lowerings.setdefault(lowering.module, lowering)
        self._reports.append(replace(report, lowerings=()))
        # A lesson that expects this fault goes on, so that it can show what came of it.
        is_expected = any(finding.kind == self._flags.expect for finding in report.findings)
        # So does a race under --reference: whether the numbers matched is half of that lesson.
        is_race = all(each.kind == "race" or each.severity == "advice" for each in report.findings)
        if not (is_expected or (is_race and self._reference)):
            raise_briefly(report)
        if not finished:
            raise Halted

    def begin_statement(self, node: ast.stmt) -> None:
        self._hand_written.begin_statement(node)
        self._statement = node

    def end_statement(self) -> None:
        """What a call returns reaches the notebook's variables only when its statement ends."""
        self._hand_written.end_statement()
        if self._statement_has_call and self._reference:
            self._reference.note_outcome(_results_of_call(self._statement, self._namespace))
        self._statement_has_call = False

    def report(self) -> Report:
        """Of all that has run so far."""
        if not self._reports:
            target = target_for(self._options)
            return Report(target.name, target.device)
        whole = self._hand_written.completed(merged(self._reports))
        return replace(
            whole,
            reference=self._compared_with(whole),
            lowerings=tuple(self._lowerings.values()),
            compiled_lines=self._lines.ranges,
            uncovered=tuple(self.uncovered),
        )

    def _compared_with(self, whole: Report) -> str | None:
        """No match may seem to cover a run that was not compared."""
        faulty = [report for report in self._reports if not report.ok]
        if not whole.reference or (faulty and not any(report.reference for report in faulty)):
            return None
        scopes = ["not the hand-written kernels"] if whole.hand_written else []
        if self._checked_calls < self._calls:
            scopes.insert(0, f"{self._checked_calls:,} of {self._calls:,} calls")
        return f"{whole.reference} ({'; '.join(scopes)})" if scopes else whole.reference

    def final_report(self) -> Report:
        if not self._reference:
            return self.report()
        report = self._reference.judged(self.report())
        errors = [finding for finding in report.findings if finding.severity == "error"]
        if not errors or any(finding.kind != "wrong-result" for finding in errors):
            return report  # a kernel's fault explains it, and has been traced already
        with as_plain_python():
            blames = (self._blame(errors, each, report) for each in report.lowerings)
            blame = next(filter(None, blames), None)
        return replace(report, findings=with_blame(report.findings, blame))

    def _blame(self, errors: list[Finding], lowering: Lowering, report: Report) -> Blame | None:
        """Try the lowering's first run again, against its own loops."""
        try:
            values = report.inputs[lowering.module].get()
        except (KeyError, KernelKitError):  # its inputs were not kept
            return too_large(lowering) if applied_own(lowering.steps) else None
        return blame_by_own_code(errors, lowering, values, self._own_code[lowering.module]())


def raise_briefly(report: Report) -> None:
    """The report stands just above the error, and has the details."""
    for finding in report.findings:
        if finding.severity == "error":
            by = f" The first pass to break it is `{finding.culprit}`." * bool(finding.culprit)
            raise CheckFailed(finding.headline + by, finding.span)


def _results_of_call(node: ast.stmt | None, namespace: Values) -> Naming | None:
    """None if Python does more with the kernel's result than store it."""

    def is_kernel(name: str) -> bool:
        return isinstance(namespace.get(name), Kernel)

    match node:
        case ast.Expr(ast.Call(ast.Name(called))) if is_kernel(called):
            return lambda _: {}
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name(called))) if is_kernel(called):
            return lambda result: {name: result}
    return None
