"""Which of a cell's lines were compiled, for its report to say."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from types import CodeType

from kernelkit.frontend.cell.exposure import reads
from kernelkit.notebook.cell.text import CellText


class CompiledLines:
    """Compiled code takes with it the lines of its helpers, if this cell defines them."""

    def __init__(self, text: CellText) -> None:
        self._text = text
        self._ranges: set[range] = set()
        self._launched: set[CodeType] = set()  # a driver launches the same kernel many times

    @property
    def ranges(self) -> tuple[range, ...]:
        return tuple(sorted(self._ranges, key=lambda lines: lines.start))

    def add_statements(self, body: Sequence[ast.stmt]) -> None:
        lines = range(body[0].lineno, (body[-1].end_lineno or body[-1].lineno) + 1)
        if lines not in self._ranges:
            self._ranges.add(lines)
            self.add_functions(name.id for name in reads(body))

    def add_functions(self, names: Iterable[str]) -> None:
        for node in self._text.functions(names):
            self.add_statements([node])

    def add_hand_written(self, code: CodeType) -> None:
        """It goes by its place and not its name, since it may be defined inside a function."""
        if code.co_filename == self._text.file and code not in self._launched:
            self._launched.add(code)
            for node in ast.walk(ast.Module(self._text.body, [])):
                if isinstance(node, ast.FunctionDef) and _first_line(node) == code.co_firstlineno:
                    self.add_statements([node])


def _first_line(node: ast.FunctionDef) -> int:
    return node.decorator_list[0].lineno if node.decorator_list else node.lineno
