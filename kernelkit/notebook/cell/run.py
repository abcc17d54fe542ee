"""Run a cell's statements in order: loops compiled, functions as kernels, the rest as Python.

Python itself runs the cell. Each loop outside a function, even one under an `if` or a `with`, is
wrapped in a question, and each `def` is followed by a call:

    if __kernelkit__.runs_as_python(0):        def blur(image): ...
        for i in range(n): ...                 __kernelkit__.make_kernel("blur")

In a cell with neither, each simple statement gets such a question, as it may be whole-array code.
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
from kernelkit.frontend.cell import Loops, translate_loops
from kernelkit.frontend.cell_arrays import array_statements, has_effect
from kernelkit.frontend.exposure import reads
from kernelkit.frontend.source import own_nodes
from kernelkit.grading.verdict import Grade
from kernelkit.ir.names import Names
from kernelkit.ir.verify import InvalidProgram
from kernelkit.limits import TooLarge
from kernelkit.notebook.cell.drivers import Loop, Scope, calls_per_element
from kernelkit.notebook.cell.kernels import as_array_kernel, as_kernel
from kernelkit.notebook.cell.record import Record, raise_briefly
from kernelkit.notebook.cell.text import CellText
from kernelkit.notebook.display import show
from kernelkit.notebook.flags import Flags
from kernelkit.passes.own import is_from_a_pass
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.sanitizing import Halted

_HOOK = "__kernelkit__"
_WAY_OUT = "To run this as plain Python, put it in a cell without %%kernelkit."


class CellRun:
    def __init__(self, shell: InteractiveShell, text: CellText, flags: Flags) -> None:
        self._shell, self._text, self._flags = shell, text, flags
        self._namespace: dict[str, Any] = shell.user_ns
        self._record = Record(self._namespace, text, flags)
        self._sequels: list[list[Loop]] = []  # each loop, and those that follow it directly
        self._rests: list[list[ast.stmt]] = []  # each simple statement, and the rest of its block
        nodes = own_nodes(text.body)
        self._is_plain = not any(isinstance(node, Loop | ast.FunctionDef) for node in nodes)
        self._done_early = 0  # how many of the next statements have run with an earlier one
        self._kernels: list[str] = []
        self._first_driver: Loop | None = None
        self._refusal: KernelKitError | None = None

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
        except (KernelKitError, KeyboardInterrupt) as error:
            self._record.undo.restore()
            if type(error) in (CompileError, TooLarge) and not self._is_in_hand_written(error):
                error.add_note(_WAY_OUT)
            if not (report := self._record.report()).ok:  # a tick for undone work would mislead
                self._show(report)
            raise
        except Exception:
            if not (report := self._record.report()).ok:
                self._record.undo.restore()
            self._show(report)
            raise
        self._conclude(report)
        if not _has_runs(report) and not isinstance(value, Grade):
            display({"text/plain": self._nothing_ran()}, raw=True)
        return value

    def _is_in_hand_written(self, error: BaseException) -> bool:
        """Plain Python is no way out for a @cuda.jit kernel."""
        frames = traceback.walk_tb(error.__traceback__)
        return any(frame.f_globals.get("__package__") == "kernelkit.cuda" for frame, _ in frames)

    @contextmanager
    def _hooked_up(self) -> Iterator[None]:
        outer = self._namespace.get(_HOOK)  # one cell may run another
        self._namespace[_HOOK] = self
        try:
            with self._record.listening():
                yield
        finally:
            self._namespace.pop(_HOOK, None)
            if outer:
                self._namespace[_HOOK] = outer

    def _run_statements(self) -> Any:
        value, shown = None, self._text.shown_last
        compiler: Any = self._shell.compile  # it remembers `from __future__` imports
        for node in self._with_hooks(self._text.body):
            self._record.begin_statement(node)
            if shown and node is shown:
                code = compiler(ast.Expression(shown.value), self._text.file, "eval")
            else:
                code = compiler(ast.Module([node], []), self._text.file, "exec")
            compiled = self._compiled_value(shown) if shown and node is shown else ()
            value = compiled[0] if compiled else eval(code, self._namespace)
            if self._refusal:  # the cell's own `except` caught it, and the loop has not run
                raise self._refusal
            self._record.end_statement()
            if self._flags.report and _has_runs(report := self._record.report()):
                self._store(report)  # for the cell's own later statements
        return value

    def _compiled_value(self, shown: ast.Expr) -> tuple[Any, ...]:
        """The value to display, alone in a tuple, if it is whole-array code that we cover."""
        if not self._is_plain or Scope(self._namespace).shows(shown):
            return ()
        name = Names([*self._namespace, *(each.id for each in reads([shown]))]).fresh("result")
        assignment = ast.copy_location(
            ast.Assign([ast.Name(name, ast.Store())], shown.value), shown
        )
        has_run = self._run_arrays([ast.fix_missing_locations(assignment)])
        return (self._namespace.pop(name),) if has_run else ()

    def _with_hooks(self, block: list[ast.stmt]) -> list[ast.stmt]:
        hooked: list[ast.stmt] = []
        for at, node in enumerate(block):
            match node:
                case ast.For() | ast.While():
                    sequel = itertools.takewhile(lambda each: isinstance(each, Loop), block[at:])
                    self._sequels.append([each for each in sequel if isinstance(each, Loop)])
                    question = _hook("runs_as_python", len(self._sequels) - 1, node)
                    hooked.append(ast.copy_location(ast.If(question, [node], []), node))
                case ast.FunctionDef(name, decorator_list=[]):  # else the decorator decides
                    hooked += (
                        node,
                        ast.copy_location(ast.Expr(_hook("make_kernel", name, node)), node),
                    )
                case ast.If() | ast.With() | ast.Try() | ast.TryStar() | ast.Match():
                    for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                        for field in {"body", "orelse", "finalbody"}.intersection(part._fields):
                            setattr(part, field, self._with_hooks(getattr(part, field)))
                    hooked.append(node)
                case _ if self._is_plain and has_effect(node) and node is not self._text.shown_last:
                    self._rests.append(block[at:])
                    question = _hook("is_left_to_python", len(self._rests) - 1, node)
                    hooked.append(ast.copy_location(ast.If(question, [node], []), node))
                case _:
                    hooked.append(node)
        return hooked

    def runs_as_python(self, position: int) -> bool:
        """Whether this loop is a driver. If not, run it now, with the loops that follow it."""
        if self._done_early:
            self._done_early -= 1
            return False
        together = list(itertools.takewhile(self._is_compiled, self._sequels[position]))
        if together:
            try:
                self._run_loops(together)
            except (CompileError, TargetError) as error:
                self._refusal = error
                raise
            self._done_early = len(together) - 1
        else:
            self._first_driver = self._first_driver or self._sequels[position][0]
        return not together

    def is_left_to_python(self, position: int) -> bool:
        """If not, run this statement now, with the whole-array statements that follow it."""
        if self._done_early:
            self._done_early -= 1
            return False
        return not self._run_arrays(self._rests[position])

    def _run_arrays(self, rest: list[ast.stmt]) -> bool:
        """Run as many of these statements as are whole-array code, and say whether any was."""
        if any(map(Scope(self._namespace).runs_kernels, self._text.body)):
            return False
        try:
            if compiled := array_statements(rest, self._text.file, self._namespace):
                self._record.run_loops(compiled)
                self._done_early = len(compiled.definition.body) - 1
        except (CheckFailed, Halted, InvalidProgram, OptionError, TargetError):
            raise
        except Exception as error:
            if is_from_a_pass(error):
                raise
            # Nothing has changed yet. If the statement is at fault, Python will now say so.
            _note_uncovered(self._record.uncovered, f"Line {rest[0].lineno}", error)
            return False
        return compiled is not None

    def _run_loops(self, loops: list[Loop]) -> None:
        try:
            self._record.run_loops(self._translated(loops))
        except UnboundLocalError:  # nothing has changed, and the notebook may have the value
            self._record.run_loops(self._translated(loops, loops_run=False))

    def _is_compiled(self, loop: Loop) -> bool:
        scope = Scope(self._namespace)
        if scope.runs_kernels(loop):
            if not calls_per_element(loop, scope):
                return False
        elif scope.only_shows(loop) or not scope.uses_device_arrays(loop):
            return not scope.only_shows(loop)
        try:  # such a loop is a driver if it cannot be compiled
            return bool(self._translated([loop]))
        except CompileError:
            return False

    def _translated(self, loops: list[Loop], loops_run: bool = True) -> Loops:
        return translate_loops(list(loops), self._text.file, self._namespace, loops_run)

    def make_kernel(self, name: str) -> None:
        function, options, notes = (
            self._namespace[name],
            self._flags.options,
            self._record.uncovered,
        )
        kernel = as_kernel(function, options) or as_array_kernel(
            function, self._text.body, options, partial(_note_uncovered, notes, f"`{name}`")
        )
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


def _hook(method: str, argument: int | str, place: ast.stmt) -> ast.expr:
    call = ast.parse(f"{_HOOK}.{method}({argument!r})", mode="eval").body
    for node in ast.walk(call):
        ast.copy_location(node, place)
    return call
