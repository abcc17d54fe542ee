"""Run a cell's statements in order: loops compiled, functions as kernels, the rest as Python.

Python itself runs the cell, and calls `runs_as_python` and `make_kernel` through the hooks.
"""

from __future__ import annotations

import ast
import itertools
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from kernelkit.cuda.dispatch import kernel_class
from kernelkit.errors import CheckFailed, CompileError, KernelKitError, OptionError, TargetError
from kernelkit.frontend.cell.arrays import array_statements
from kernelkit.frontend.cell.exposure import reads
from kernelkit.frontend.cell.loops import Loops, translate_loops
from kernelkit.grading.verdict import Grade
from kernelkit.ir.names import Names
from kernelkit.ir.verify import InvalidProgram
from kernelkit.limits import TooLarge
from kernelkit.notebook.cell.drivers import Loop, Scope, calls_per_element
from kernelkit.notebook.cell.hooks import HOOK, with_hooks
from kernelkit.notebook.cell.kernels import as_array_kernel, as_kernel
from kernelkit.notebook.cell.record import Record, raise_briefly
from kernelkit.notebook.cell.text import CellText
from kernelkit.notebook.display import show
from kernelkit.notebook.flags import Flags
from kernelkit.passes.own import is_from_a_pass
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.sanitizing import Halted

_WAY_OUT = "To run this as plain Python, put it in a cell without %%kernelkit."


class CellRun:
    def __init__(self, shell: InteractiveShell, text: CellText, flags: Flags) -> None:
        self._shell, self._text, self._flags = shell, text, flags
        self._namespace: dict[str, Any] = shell.user_ns
        self._record = Record(self._namespace, text, flags)
        self._hooked = with_hooks(text)
        self._done_early = 0  # how many of the next statements have run with an earlier one
        self._kernels: list[str] = []
        self._first_driver: ast.stmt | None = None
        self._failure: Exception | None = None  # of a compiled statement

    def run(self) -> Any:
        """Gives the value that the cell displays."""
        try:
            return self._run()
        except KeyboardInterrupt:  # even while the report is drawn: the cell will be run again
            self._record.undo.restore()
            raise

    def _run(self) -> Any:
        try:
            with self._hooked_up():
                value = self._run_statements()
            report = self._record.final_report()
        except Halted:  # by the fault that --expect names
            value, report = None, self._record.report()
        except (Exception, KeyboardInterrupt) as error:
            self._stop(error)
            raise
        self._conclude(report)
        if not _has_runs(report) and not isinstance(value, Grade):
            display({"text/plain": self._nothing_ran()}, raw=True)
        return value

    def _stop(self, error: BaseException) -> None:
        """As in Python, an error of an ordinary statement keeps what ran before it."""
        report = self._record.report()
        is_ordinary = not (self._failure or isinstance(error, KernelKitError | KeyboardInterrupt))
        if not (is_ordinary and report.ok):
            self._record.undo.restore()
        if type(error) in (CompileError, TooLarge) and not _is_from_hand_written(error):
            error.add_note(_WAY_OUT)
        if is_ordinary or not report.ok:  # a tick for undone work would mislead
            self._show(report)

    @contextmanager
    def _hooked_up(self) -> Iterator[None]:
        outer = self._namespace.get(HOOK)  # one cell may run another
        self._namespace[HOOK] = self
        try:
            with self._record.listening():
                yield
        finally:
            self._namespace.pop(HOOK, None)
            if outer:
                self._namespace[HOOK] = outer

    def _run_statements(self) -> Any:
        value, shown = None, self._text.shown_last
        for node in self._hooked.body:
            self._record.begin_statement(node)
            if shown and node is shown:
                value = self._value_of(shown)
            else:
                self._evaluate(ast.Module([node], []), "exec")
            if self._failure:  # the cell's own `except` caught it, and the statement has not run
                raise self._failure
            self._record.end_statement()
            if self._flags.report and _has_runs(report := self._record.report()):
                self._store(report)  # for the cell's own later statements
        return value

    def _evaluate(self, tree: ast.mod, mode: str) -> Any:
        compiler: Any = self._shell.compile  # it remembers `from __future__` imports
        return eval(compiler(tree, self._text.file, mode), self._namespace)

    def _value_of(self, shown: ast.Expr) -> Any:
        """It is compiled, as an assignment to a spare name, if it is whole-array code."""
        if not (self._text.has_loop_or_def or Scope(self._namespace).shows(shown)):
            name = Names([*self._namespace, *(each.id for each in reads([shown]))]).fresh("result")
            assignment = ast.Assign([ast.Name(name, ast.Store())], shown.value)
            if self._run_arrays([ast.fix_missing_locations(ast.copy_location(assignment, shown))]):
                return self._namespace.pop(name)
        return self._evaluate(ast.Expression(shown.value), "eval")

    def runs_as_python(self, question: int) -> bool:
        """If not, run the statement now, with as many of those after it as make one program."""
        if self._done_early:
            self._done_early -= 1
            return False
        rest = self._hooked.questions[question]
        try:
            done = self._run_loops(rest) if isinstance(rest[0], Loop) else self._run_arrays(rest)
        except Exception as error:
            self._failure = error
            raise
        self._done_early = max(done - 1, 0)
        return not done

    def _run_arrays(self, rest: list[ast.stmt]) -> int:
        """Run the whole-array statements that these begin with, and say how many there were."""
        if any(map(Scope(self._namespace).runs_kernels, self._text.body)):
            return 0
        try:
            if compiled := array_statements(rest, self._text.file, self._namespace):
                self._record.run_loops(compiled)
        except (CheckFailed, Halted, InvalidProgram, OptionError, TargetError):
            raise
        except Exception as error:
            if is_from_a_pass(error):
                raise
            # Nothing has changed yet. If the statement is at fault, Python will now say so.
            _note_uncovered(self._record.uncovered, f"Line {rest[0].lineno}", error)
            return 0
        return len(compiled.definition.body) if compiled else 0

    def _run_loops(self, rest: list[ast.stmt]) -> int:
        """Run the loops that these begin with, up to any driver, and say how many there were."""
        loops = list(itertools.takewhile(self._is_compiled_loop, rest))
        if not loops:
            self._first_driver = self._first_driver or rest[0]
            return 0
        try:
            self._record.run_loops(self._translated(loops))
        except UnboundLocalError:  # nothing has changed, and the notebook may have the value
            self._record.run_loops(self._translated(loops, loops_run=False))
        return len(loops)

    def _is_compiled_loop(self, node: ast.stmt) -> bool:
        scope = Scope(self._namespace)
        if not isinstance(node, Loop):
            return False
        if scope.runs_kernels(node):
            return calls_per_element(node, scope) and self._can_translate(node)
        if scope.only_shows(node):
            return False
        return not scope.uses_device_arrays(node) or self._can_translate(node)

    def _can_translate(self, loop: Loop) -> bool:
        try:
            self._translated([loop])
        except CompileError:
            return False
        return True

    def _translated(self, loops: list[ast.stmt], loops_run: bool = True) -> Loops:
        return translate_loops(loops, self._text.file, self._namespace, loops_run)

    def make_kernel(self, name: str) -> None:
        function, options = self._namespace[name], self._flags.options
        on_refusal = partial(_note_uncovered, self._record.uncovered, f"`{name}`")
        kernel = as_kernel(function, options)
        kernel = kernel or as_array_kernel(function, self._text.body, options, on_refusal)
        if kernel:
            self._namespace[name] = kernel
            self._kernels.append(name)

    def _store(self, report: Report) -> None:
        if self._flags.report:
            self._namespace[self._flags.report] = report

    def _show(self, report: Report) -> None:
        self._store(report)
        if _has_runs(report):
            show(report, static=self._flags.static)

    def _conclude(self, report: Report) -> None:
        expected, kinds = self._flags.expect, sorted({each.kind for each in report.findings})
        is_missing = expected is not None and expected not in kinds
        if is_missing or not report.ok:
            self._record.undo.restore()
        self._show(report)
        if is_missing:
            found = f"only {', '.join(kinds)}" if kinds else "none at all"
            raise CheckFailed(f"--expect asks for a finding of kind {expected!r}, and got {found}.")
        if expected is None:
            raise_briefly(report)

    def _nothing_ran(self) -> str:
        kernels = (
            name for name, value in self._namespace.items() if isinstance(value, kernel_class())
        )
        if names := ", ".join(node.name for node in self._text.functions(kernels)):
            return f"Defined {names}. A launch in a %%kernelkit cell is checked and reported."
        if self._first_driver and not self._kernels:
            return (
                f"Nothing was compiled: the loop on line {self._first_driver.lineno} ran as "
                "Python, like any that only prints, plots or launches kernels."
            )
        if self._record.uncovered:
            return " ".join(["Nothing was compiled.", *self._record.uncovered])
        if not self._kernels:
            return "Nothing was compiled: this cell has no loop that computes, and calls no kernel."
        names = ", ".join(dict.fromkeys(self._kernels))
        return f"Defined {names}. A call in a %%kernelkit cell is checked and reported."


def _note_uncovered(notes: list[str], what: str, error: Exception) -> None:
    reason = getattr(error, "reason", str(error)).partition(". ")[0].rstrip(".")
    if (note := f"{what} ran as Python: {reason}.") not in notes:
        notes.append(note)


def _has_runs(report: Report) -> bool:
    return bool(report.lowerings or report.launches)


def _is_from_hand_written(error: BaseException) -> bool:
    """Plain Python is no way out for a @cuda.jit kernel."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__package__") == "kernelkit.cuda" for frame, _ in frames)
