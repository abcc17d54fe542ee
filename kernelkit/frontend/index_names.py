"""Give a loop's index the user's name, even when that name is read after the loop.

    for i_index in range(n):              for i in range(n):
        i = i_index               ->          last_i = i
        a[i] = 0                              a[i] = 0
    return i                              return last_i

An index exists only inside its loop, so the front end copies it into a variable. Most of the reads
are inside the loop, and those should look as the user wrote them.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Assign, Block, For, Stmt, Var
from kernelkit.ir.walk import assigned, rewrite, statements, substituted


def with_users_indices(body: Block, inputs: Collection[str], names: Names) -> Block:
    """An input keeps its name, and so does the index that is copied into one."""
    copies = {stmt.origin: var for stmt in statements(body) if (var := _copy_of_index(stmt))}
    lasting = {
        var: replace(var, name=names.fresh(f"last_{var.name}"))
        for var in dict.fromkeys(copies.values())
        if var.name not in inputs
    }

    def with_variable(stmt: Stmt) -> Block:
        if isinstance(stmt, Assign) and stmt.var in lasting:
            return (replace(stmt, var=lasting[stmt.var]),)
        return (stmt,)

    def with_index(stmt: Stmt) -> Block:
        if not isinstance(stmt, For) or (var := copies.get(stmt.origin)) not in lasting:
            return (stmt,)
        inside = substituted(stmt.body, {stmt.index: var, lasting[var]: var})
        return (replace(stmt, index=var, body=inside),)

    renamed = substituted(rewrite(body, with_variable), dict(lasting.items()))
    return rewrite(renamed, with_index)


def _copy_of_index(loop: Stmt) -> Var | None:
    """The variable that the `for` line sets to the index, if the body leaves it alone."""
    match loop:
        case For(index, _, (Assign(var, value) as copy, *rest)) if copy.span == loop.span:
            return var if value == index and var.name not in assigned(tuple(rest)) else None
    return None
