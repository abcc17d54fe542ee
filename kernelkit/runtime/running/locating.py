"""Move an error from the line of generated code that raised it to the user's own line."""

from __future__ import annotations

import ast
import linecache
import traceback
from collections.abc import Iterable
from typing import Any

from kernelkit.codegen.module import Module
from kernelkit.emulator import OutOfBounds
from kernelkit.errors import KernelKitError, Span, TargetError, located


def in_generated_code(error: Exception, module: Module) -> KernelKitError | None:
    """The error on the user's line, if it is of a kind that Python would raise there."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 0 for frame in frames if frame.filename == module.file]
    if isinstance(error, OutOfBounds):
        lines.append(_def_line(module, lines[-1]) + error.lines_below_def)
        error = IndexError(str(error))
    spans = [module.spans[line] for line in lines if line in module.spans]
    if isinstance(error, TargetError) and spans:
        error.span = error.span or spans[-1]
    return _relocated(error, reversed(spans)) if lines else None


def _def_line(module: Module, call_line: int) -> int:
    """Where the @njit loop starts that is called on this line."""
    tree = ast.parse(module.source)
    starts = {node.name: node.lineno for node in tree.body if isinstance(node, ast.FunctionDef)}
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    return next(starts[n.id] for n in names if n.id in module.host_loops and n.lineno == call_line)


def in_users_code(error: Exception, files: Iterable[str]) -> KernelKitError | None:
    """The error on the innermost line that it passed through in one of these files."""
    files, spans = set(files), []
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in files and frame.lineno:
            text = linecache.getline(frame.filename, frame.lineno).rstrip()
            indent = len(text) - len(text.lstrip())
            spans.append(Span(frame.filename, frame.lineno, text, indent, len(text)))
    return _relocated(error, spans) if spans else None


def _relocated(error: Exception, spans: Iterable[Span]) -> KernelKitError | None:
    if isinstance(error, KernelKitError | MemoryError):
        return None
    kind: Any = type(error)
    return located(kind)(str(error) or "this assertion is false", next(iter(spans), None))
