"""A function that runs as part of a thread, and the pieces of syntax that it is given."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from types import FunctionType

from kernelkit.emulator.rewriting.bounds import bounded_access, bounded_at_site
from kernelkit.emulator.rewriting.rewrite import Function, Rewriter
from kernelkit.emulator.thread import Wait, wait
from kernelkit.errors import Span


@dataclass(frozen=True)
class Unit:
    """What a kernel and its device functions have in common. It fills up as they are rewritten."""

    checked: bool  # then `marking` makes long loops yield, and they need no polls
    bounded: bool
    mask_bits: int
    sites: list[Span] = field(default_factory=list)
    waits: dict[int, Wait] = field(default_factory=dict)
    callees: dict[object, Function] = field(default_factory=dict)


class Caller(Rewriter):
    """Its context is a `Thread`."""

    def __init__(
        self, function: FunctionType, callers: tuple[FunctionType, ...], unit: Unit
    ) -> None:
        super().__init__(function, callers)
        self.unit = unit

    def own(self, *fields: str) -> ast.expr:
        """The context, or a field of it."""
        node: ast.expr = ast.Name(self.context, ast.Load())
        for name in fields:
            node = ast.Attribute(node, name, ast.Load())
        return node

    def flag(self) -> ast.expr:
        return self.own("flag")

    def new_site(self, node: ast.expr | ast.stmt) -> int:
        """A number by which compiled code can tell of this place."""
        self.unit.sites.append(self.span(node))
        return len(self.unit.sites) - 1

    def wait(self, site: int, kind: Wait, sent: ast.expr) -> ast.expr:
        self.unit.waits[site] = kind
        return self.call(wait, ast.Constant(site), ast.Constant(int(kind)), sent)

    def access(self, array: ast.expr, index: ast.expr, at: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Rewrite an array and an index into it."""
        shown, array, index = ast.unparse(array), self.visit(array), self.visit(index)
        if not self.unit.bounded:
            return array, index
        return bounded_access(array, index, shown, self, bounded_at_site, self.new_site(at))
