"""Run what a cell compiles, its loops and its calls of kernels, and gather one report."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from kernelkit.codegen.module import Module
from kernelkit.errors import CheckFailed, KernelKitError
from kernelkit.frontend.cell import Loops, carried_by_name
from kernelkit.frontend.exposure import reads
from kernelkit.notebook.cell.hand_written import HandWritten
from kernelkit.notebook.cell.loops import committed_variables, python_reference
from kernelkit.notebook.cell.reference import CellReference
from kernelkit.notebook.cell.text import CellText
from kernelkit.notebook.cell.undo import Undo
from kernelkit.notebook.flags import Flags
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
        self._text, self._flags = text, flags
        self._reference = None
        if flags.reference is not None:
            self._reference = CellReference(flags.reference, namespace, self.undo)
        self._checks_each_run = self._reference is None and not flags.no_check
        self._reports: list[Report] = []
        self._lowerings: dict[Module, Lowering] = {}
        self._own_code: dict[Module, Callable[[], Reference]] = {}
        self._lines: set[range] = set()
        self.uncovered: list[str] = []
        self._marked_kernels: set[Hashable] = set()
        self._checks: Counter[Hashable] = Counter()
        self._calls = self._checked_calls = 0
        self._is_in_statement = False  # one that has called a kernel
        self._namespace = namespace
        self._statement: ast.stmt | None = None
        self._supervisor = Supervisor(checks=not flags.no_check)
        self._hand_written = HandWritten(
            resolved(**flags.options),
            self._supervisor,
            self.undo,
            self._reference,
            self._add_launch,
        )

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Hear of every call of a kernel, and every launch of a hand-written one."""
        with self._supervisor, self._hand_written.active(), intercepted(self._hear_call):
            yield

    def run_loops(self, loops: Loops) -> None:
        with self._hand_written.paused():
            self._run_loops(loops)

    def _hear_call(self, kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with self._hand_written.paused():
            return self._run_call(kernel, args, named)

    def _run_loops(self, loops: Loops) -> None:
        options, values = resolved(**self._flags.options), loops.translation.values
        lowering = lower(loops.translation, options)
        self._before(lowering, values)
        self._own_code.setdefault(lowering.module, partial(python_reference, loops))
        with as_plain_python():
            reference = python_reference(loops) if self._checks_each_run else None
            checked = check(lowering, values, options, reference, self._supervisor)
        body = loops.definition.body
        self._lines.add(range(body[0].lineno, _lines_of(body[-1]).stop))
        self._mark_functions(name.id for name in reads(body))
        self._add(checked.report, checked.finished)
        self.undo.assign(committed_variables(loops, checked, options))
        if self._reference:
            self._reference.results = functools.partial(carried_by_name, loops.carried)
            self._reference.note_outcome()

    def _run_call(self, kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        call = prepared(kernel, args, named, **self._flags.options)
        self._before(call.lowering, call.values)
        if call.lowering.module not in self._lowerings:  # the report keeps only the first
            call = call.for_reading()
            self._mark_functions([kernel.__name__])
        own_code = partial(own_reference, call.function, call.lowering.program.signature)
        self._own_code.setdefault(call.lowering.module, own_code)
        self._calls += 1
        self._is_in_statement = True
        if self._checks_each_run and self._has_check_left(call):
            checked = call.checked(supervisor=self._supervisor)
            self._checked_calls += 1
            self._add(checked.report, checked.finished)
            return checked.commit()
        if self._reference and self._has_check_left(call):  # on copies, so a fault can be traced
            checked = check(call.lowering, call.values, call.options, None, self._supervisor)
            self._add(checked.report, checked.finished)
            return checked.commit()
        run = execute(call.lowering, call.values, call.options, self._supervisor)
        # The times that are compared must be those of the same calls.
        timing = Timing(run.report.timing.compile) if self._checks_each_run else run.report.timing
        self._add(replace(run.report, timing=timing), run.finished)
        return run.result

    def _has_check_left(self, call: Call) -> bool:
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
        code = kernel.py_func.__code__
        if code.co_filename == self._text.file and code not in self._marked_kernels:
            self._marked_kernels.add(code)
            for node in ast.walk(ast.Module(self._text.body, [])):  # it may be inside a function
                if isinstance(node, ast.FunctionDef) and _first_line(node) == code.co_firstlineno:
                    self._lines.add(_lines_of(node))
                    self._mark_functions(name.id for name in reads([node]))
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

    def _mark_functions(self, names: Iterable[str]) -> None:
        """Count the lines of these functions and their helpers, if this cell defines them."""
        for node in self._text.functions(names):
            if (lines := _lines_of(node)) not in self._lines:
                self._lines.add(lines)
                self._mark_functions(name.id for name in reads([node]))

    def begin_statement(self, node: ast.stmt) -> None:
        self._hand_written.begin_statement(node)
        self._statement = node

    def end_statement(self) -> None:
        """What a call returns reaches the notebook's variables only when its statement ends."""
        self._hand_written.end_statement()
        if self._is_in_statement and self._reference:
            self._reference.results = _results_of_call(self._statement, self._namespace)
            self._reference.note_outcome()
        self._is_in_statement = False

    def report(self) -> Report:
        """Of all that has run so far."""
        if not self._reports:
            target = target_for(resolved(**self._flags.options))
            return Report(target.name, target.device)
        whole = self._hand_written.completed(merged(self._reports))
        label = self._compared_with(whole)
        lines = tuple(sorted(self._lines, key=lambda lines: lines.start))
        lowerings = tuple(self._lowerings.values())
        whole = replace(whole, uncovered=tuple(self.uncovered))
        return replace(whole, reference=label, lowerings=lowerings, compiled_lines=lines)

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


def _results_of_call(node: ast.stmt | None, namespace: Values) -> Callable[[Any], Values] | None:
    """The variables that a kernel's result becomes. None if Python does more than store it."""
    match node:
        case ast.Expr(ast.Call(ast.Name(called))) if isinstance(namespace.get(called), Kernel):
            return lambda _: {}
        case ast.Assign([ast.Name(name)], ast.Call(ast.Name(called))) if isinstance(
            namespace.get(called), Kernel
        ):
            return lambda result: {name: result}
    return None


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno


def _lines_of(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
