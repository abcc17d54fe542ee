"""Program slicing: keep only the statements that some variables depend on."""

from __future__ import annotations

from collections.abc import Iterable

from kernelkit.ir.nodes import Assign, Block, Break, Continue, If, Loop, Stmt
from kernelkit.ir.walk import blocks, contains, expressions, names_in, rewrite, statements


def sliced(block: Block, wanted: Iterable[str]) -> Block:
    """The assignments and the control that give `wanted` their values. No store is kept."""
    names = frozenset(wanted)

    def keep(stmt: Stmt) -> Block:
        match stmt:
            case Assign(var):
                return (stmt,) if var.name in names else ()
            case If():
                return (stmt,) if any(blocks(stmt)) else ()
            case Break() | Continue():
                return (stmt,)
        return (stmt,) if isinstance(stmt, Loop) and contains((stmt,), Assign) else ()

    while True:
        kept = rewrite(block, keep)
        read = names_in(*(expr for stmt in statements(kept) for expr in expressions(stmt)))
        if read <= names:
            return kept
        names |= read
