"""Rewrite a cell so that Python, as it runs it, lets us take over the statements that we compile.

Each loop outside a function, even one under an `if` or a `with`, is wrapped in a question, and each
`def` is followed by a call:

    if __kernelkit__.runs_as_python(0):        def blur(image): ...
        for i in range(n): ...                 __kernelkit__.make_kernel("blur")

In a cell with neither, each assignment gets such a question, as it may be whole-array code.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass

from kernelkit.frontend.cell.arrays import has_effect
from kernelkit.notebook.cell.text import CellText

HOOK = "__kernelkit__"


@dataclass(frozen=True)
class Hooked:
    body: list[ast.stmt]
    questions: list[list[ast.stmt]]  # by number: the statement, and then the rest of its block


def with_hooks(text: CellText) -> Hooked:
    """The displayed expression is left out of every question, since it runs for its value."""
    questions: list[list[ast.stmt]] = []
    shown, may_hold_arrays = text.shown_last, not text.has_loop_or_def

    def asked(rest: list[ast.stmt]) -> ast.stmt:
        questions.append([node for node in rest if node is not shown])
        question = _call("runs_as_python", len(questions) - 1, rest[0])
        return ast.copy_location(ast.If(question, [rest[0]], []), rest[0])

    def hooked(block: list[ast.stmt]) -> list[ast.stmt]:
        new: list[ast.stmt] = []
        for at, node in enumerate(block):
            match node:
                case ast.For() | ast.While():
                    new.append(asked(block[at:]))
                case ast.FunctionDef(name, decorator_list=[]):  # else the decorator decides
                    call = ast.Expr(_call("make_kernel", name, node))
                    new += node, ast.copy_location(call, node)
                case ast.If() | ast.With() | ast.Try() | ast.TryStar() | ast.Match():
                    for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                        for field in {"body", "orelse", "finalbody"}.intersection(part._fields):
                            setattr(part, field, hooked(getattr(part, field)))
                    new.append(node)
                case _ if may_hold_arrays and has_effect(node) and node is not shown:
                    new.append(asked(block[at:]))
                case _:
                    new.append(node)
        return new

    return Hooked(hooked(text.body), questions)


def _call(method: str, argument: int | str, place: ast.stmt) -> ast.expr:
    call = ast.parse(f"{HOOK}.{method}({argument!r})", mode="eval").body
    for node in ast.walk(call):
        ast.copy_location(node, place)
    return call
