"""Move an error from the line of generated code that raised it to the user's own line."""

from __future__ import annotations

import ast
import traceback
from collections.abc import Collection
from typing import Any

from kernelkit.codegen.module import Module
from kernelkit.emulator import OutOfBounds
from kernelkit.errors import KernelKitError, Span, TargetError, located

FAULTS = (ArithmeticError, AssertionError, LookupError, NameError, ValueError)
"""What generated code may raise."""


def in_generated_code(error: Exception, module: Module) -> KernelKitError | None:
    """The error on the user's line, if it is of a kind that Python would raise there."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 0 for frame in frames if frame.filename == module.file]
    if isinstance(error, OutOfBounds):
        lines.append(_def_line(module, lines[-1]) + error.lines_below_def)
        error = IndexError(str(error))
    innermost = next((module.spans[line] for line in reversed(lines) if line in module.spans), None)
    if isinstance(error, TargetError):
        error.span = error.span or innermost
    return _relocated(error, innermost) if lines else None


def _def_line(module: Module, call_line: int) -> int:
    """Where the @njit loop starts that is called on this line."""
    tree = ast.parse(module.source)
    starts = {node.name: node.lineno for node in tree.body if isinstance(node, ast.FunctionDef)}
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return next(starts[n.id] for n in names if n.id in module.host_loops and n.lineno == call_line)


def in_users_code(error: Exception, files: Collection[str]) -> KernelKitError | None:
    """The error on the innermost line that it passed through in one of these files."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files and frame.lineno:
            return _relocated(error, Span.of_line(frame.filename, frame.lineno))
    return None


def _relocated(error: Exception, span: Span | None) -> KernelKitError | None:
    if isinstance(error, KernelKitError | MemoryError):
        return None
    kind: Any = type(error)
    if_silent = "this assertion is false" if kind is AssertionError else "this line raises it"
    return located(kind)(str(error) or if_silent, span)
