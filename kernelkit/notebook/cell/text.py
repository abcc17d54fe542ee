"""Parse a cell's body, keeping the lines and columns that it has in the editor."""

from __future__ import annotations

import ast
import io
import linecache
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from IPython.core.interactiveshell import InteractiveShell

from kernelkit.errors import Span
from kernelkit.frontend.source import own_nodes, parse_block
from kernelkit.limits import LINES, require_walkable

_INVISIBLE = " \t\r\n\f\xa0\ufeff\u200b"  # the last three come with text from a web page
_MAGIC = re.compile(rf"[{_INVISIBLE}]*%%kernelkit(?=\s|$)")


@dataclass(frozen=True)
class CellText:
    file: str
    body: list[ast.stmt]

    def functions(self, names: Iterable[str]) -> list[ast.FunctionDef]:
        """The cell's definitions of any of these names."""
        wanted, nodes = set(names), own_nodes(self.body)
        return [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name in wanted]

    @cached_property
    def has_loop_or_def(self) -> bool:
        """Whole-array statements are compiled only in a cell that has neither."""
        kinds = ast.For | ast.While | ast.FunctionDef
        return any(isinstance(node, kinds) for node in own_nodes(self.body))

    @property
    def shown_last(self) -> ast.Expr | None:
        """The last statement, if a notebook would display its value."""
        last = self.body[-1] if self.body else None
        if not isinstance(last, ast.Expr):
            return None
        line = linecache.getline(self.file, last.end_lineno or last.lineno)
        return None if line.encode()[last.end_col_offset :].lstrip().startswith(b";") else last


def parse_cell(shell: InteractiveShell, line: str, body: str, number: int) -> CellText:
    """`number` is that of the cell's `In[...]`. The magic is on line 1."""
    lines = io.StringIO(body.rstrip() + "\n", newline=None).readlines()
    if len(lines) <= LINES.most:  # or reading it would take long, and to no purpose
        lines = _as_python(shell, lines)
    whole = [f"# %%kernelkit {line.strip()}\n", *lines]
    text = "".join(whole)
    file = shell.compile.cache(text, number)
    # IPython would also end lines at a form feed and the like, which Python does not.
    linecache.cache[file] = (len(text), None, whole, file)
    if len(lines) > LINES.most:
        raise LINES.passed(Span.of_line(file, LINES.most + 2))
    try:
        with warnings.catch_warnings(action="ignore"):  # the statements warn when they run
            statements = parse_block("".join(lines), file, first_line=2)
            require_walkable(statements, file)
            # Some faults, such as a `return` outside a function, show only in compiling.
            compile(ast.Module(statements, []), file, "exec", dont_inherit=True)
    except SyntaxError as error:
        error.text = error.text or linecache.getline(file, error.lineno or 0)
        raise
    return CellText(file, statements)


def _as_python(shell: InteractiveShell, lines: list[str]) -> list[str]:
    """`%time` and `!ls` become calls, on the same lines."""
    while True:
        changed, new = shell.input_transformer_manager.do_one_token_transform(lines)
        if not changed:
            return lines
        # A command that is continued with a backslash has been joined into one line.
        after = 1 + next(at for at, line in enumerate(new) if line != lines[at])
        lines = [*new[:after], *["\n"] * (len(lines) - len(new)), *new[after:]]


def keep_line_numbers(lines: list[str]) -> list[str]:
    """An input transformer. A magic must come first, so move blank lines and comments below it."""
    bare = (line.strip(_INVISIBLE) for line in lines)
    at = next((at for at, line in enumerate(bare) if line and not line.startswith("#")), None)
    if at is None or not (magic := _MAGIC.match(lines[at])):
        return lines
    indent = re.sub(r"[^ \t]", "", magic[0])
    # With no body at all, IPython would refuse the cell, and `--help` could not be asked for.
    body = ["\n"] * at + lines[at + 1 :] or ["\n"]
    return [f"{indent}%%kernelkit {lines[at][magic.end() :].strip()}\n", *body]


@dataclass(frozen=True)
class SyntaxCheck:
    """An input transformer. A SyntaxError from a magic would show IPython's own frames."""

    shell: InteractiveShell
    has_side_effects = True  # so it is left out when IPython asks whether a cell is complete

    def __call__(self, lines: list[str]) -> list[str]:
        if lines and (magic := _MAGIC.match(lines[0])):
            flags, body = lines[0][magic.end() :], "".join(lines[1:])
            parse_cell(self.shell, flags, body, self.shell.execution_count)
        return lines
