"""Compile an answer's loops, or the exercise's programs with an answer's pass, and run them."""

from __future__ import annotations

import functools
import inspect
import linecache
import textwrap
import zlib
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

from kernelkit.codegen.host_loops import pieces
from kernelkit.frontend.source import syntax_of
from kernelkit.grading.cases import Case, Run
from kernelkit.grading.form import heading_of
from kernelkit.grading.verdict import Rejected
from kernelkit.grading.watchdog import blamed_on, watched
from kernelkit.ir.nodes import Block, Launch, Stmt, While
from kernelkit.ir.walk import blocks, contains
from kernelkit.passes.step import where
from kernelkit.runtime.checking.check import check
from kernelkit.runtime.kernel import Kernel, as_plain_python, prepared
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.references.reference import named_results
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.copies import Copies, arrays_in
from kernelkit.runtime.wording.counting import coverage_line, is_checked
from kernelkit.runtime.wording.steps import why_sequential


def as_plain_call(function: FunctionType, case: Case) -> dict[str, Any]:
    """The arrays and results after Python itself has run the function."""
    arguments = Copies.of(case.arguments).values
    with blamed_on(function), watched(function), as_plain_python():
        result = function(*arguments.values())
    return {**arrays_in(arguments), **named_results(result)}


def run_loops(kernel: Kernel, function: FunctionType, case: Case, may_use_host: bool) -> Run:
    arguments = Copies.of(case.arguments).values
    with blamed_on(function):
        call = prepared(kernel, tuple(arguments.values()), {}).for_reading()
        if contains(call.lowering.original.body, While):
            as_plain_call(function, case)  # on the CPU, compiled code has no limit on its steps
        checked = check(call.lowering, call.values, call.options, reference=None)
    _require_whole_check(checked.report, function)
    _require_on_the_grid(call.lowering, function, may_use_host)
    if not checked.finished:
        return checked.report, None
    # Only the arguments are taken, so an answer that writes to a global leaves it as it was.
    by_identity = {id(call.values[name]): value for name, value in checked.copies.values.items()}
    arrays = {name: by_identity.get(id(each), each) for name, each in arrays_in(arguments).items()}
    return checked.report, arrays | named_results(checked.result)


def _require_on_the_grid(lowering: Lowering, function: FunctionType, may_use_host: bool) -> None:
    """Loops that stay on the CPU count nothing, and so would be within any budget."""
    if not lowering.module.kernels:
        message = "No kernel comes of this function."
        raise Rejected("host-work", message, heading_of(function), why_sequential(lowering))
    if lowering.module.host_loops and not may_use_host:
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


def _host_loops(block: Block) -> Iterator[Stmt]:
    """The first of each stretch of loops that is compiled for the CPU."""
    for piece in pieces(block):
        if isinstance(piece, tuple):
            yield piece[0]
        elif not isinstance(piece, Launch):
            for inner in blocks(piece):
                yield from _host_loops(inner)


def watched_pass(function: FunctionType) -> Callable[..., Any]:
    @functools.wraps(function)
    def run(*args: Any, **named: Any) -> Any:
        with watched(function):
            return function(*args, **named)

    return run


def run_pass(function: FunctionType, options: Mapping[str, Any], case: Case) -> Run:
    """The usual check compares the program with Python's run of it, and names the pass at fault."""
    arguments = tuple(Copies.of(case.arguments).values.values())
    program = _numbered_from_one(case.reference)
    with blamed_on(function):
        call = prepared(Kernel(program, **options), arguments, {}).for_reading()
        checked = call.checked()
    _require_whole_check(checked.report, function)
    return checked.report, {**arrays_in(checked.copies.values), **named_results(checked.result)}


def listing(program: Callable[..., Any]) -> str:
    """Its source, with the numbers that findings give to its lines."""
    lines = linecache.getlines(_numbered_from_one(program).__code__.co_filename)
    return "\n".join(f"{number:4} | {line}".rstrip() for number, line in enumerate(lines, start=1))


@functools.cache
def _numbered_from_one(program: Callable[..., Any]) -> FunctionType:
    """A copy in a file of its own, since the learner never sees the file that it is in."""
    function: Any = getattr(program, "py_func", program)
    syntax_of(function)  # so that a missing source is refused, and not blamed on the answer
    text = textwrap.dedent(inspect.getsource(function.__code__))
    file = f"<program {zlib.crc32(text.encode()):x}>"
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    code = function.__code__.replace(co_filename=file, co_firstlineno=1)
    copy = FunctionType(code, function.__globals__, closure=function.__closure__)
    copy.__defaults__, copy.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return copy


def _require_whole_check(report: Report, function: FunctionType) -> None:
    if report.ok and not all(map(is_checked, report.launches)):
        raise Rejected(
            "unchecked",
            "This does too much work for all of it to be checked, so it cannot pass.",
            heading_of(function),
            coverage_line(report),
        )
