"""Choose which of a cell's top-level statements to compile as whole-array code.

Statements that follow each other are compiled together, so that their loops can be fused. Python
is left those that only make data or take a view, and those that we do not cover.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernelkit.errors import KernelKitError
from kernelkit.frontend.cell.exposure import reads
from kernelkit.frontend.cell.loops import Loops, translate_statements
from kernelkit.frontend.mirrors import is_on_device
from kernelkit.frontend.source import bound_names


def array_statements(
    body: Sequence[ast.stmt], file: str, namespace: Mapping[str, Any]
) -> Loops | None:
    """The longest stretch from the first statement on. None if that one computes on no array.

    Raises the first statement's error, if it has one.
    """
    stretch = _working_on_arrays(body, namespace)
    first = translate_statements(stretch[:1], file, namespace) if stretch else None
    if not first or not first.translation.expanded:
        return None
    while len(stretch) > 1:
        try:
            if together := translate_statements(stretch, file, namespace):
                return together
            stretch = stretch[:-1]
        except KernelKitError as error:
            is_here = error.span is not None and error.span.file == file
            line = (error.line or 0) if is_here else stretch[-1].lineno
            stretch = [node for node in stretch[:-1] if (node.end_lineno or 0) < line]
    return first


def _working_on_arrays(body: Sequence[ast.stmt], namespace: Mapping[str, Any]) -> list[ast.stmt]:
    stretch: list[ast.stmt] = []
    made: set[str] = set()
    for node in body:
        names = (name.id for name in reads([node]))
        uses_array = any(n in made or isinstance(namespace.get(n), np.ndarray) for n in names)
        # CuPy and PyTorch run such statements on the device themselves, and keep the result there.
        is_theirs = any(is_on_device(namespace.get(name.id)) for name in reads([node]))
        if is_theirs or not (uses_array and has_effect(node)):
            break
        stretch.append(node)
        made.update(bound_names([node]))
    return stretch


def has_effect(node: ast.stmt) -> bool:
    """An expression by itself is there to be shown, unless it is a call that writes."""
    match node:
        case ast.Expr(ast.Call(ast.Attribute(_, "at" | "fill" | "fill_diagonal" | "copyto"))):
            return True
        case ast.Expr(ast.Call(keywords=keywords)):
            return any(keyword.arg == "out" for keyword in keywords)
    return isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign)
