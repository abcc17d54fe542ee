"""Which variables a stretch of Python may read before it has assigned them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

from kernelkit.frontend.source import bound_names, own_nodes

Assigned = frozenset[str]
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def reads(nodes: Iterable[ast.AST]) -> Iterator[ast.Name]:
    """Every read of a variable, less those of an inner function's own variables."""
    for node in nodes:
        inner = reads(ast.iter_child_nodes(node))
        match node:
            case ast.Name(_, ast.Load()):
                yield node
            case ast.AugAssign(ast.Name() as target):
                yield from (target, *inner)
            case _ if isinstance(node, _SCOPES):
                parts = list(own_nodes(ast.iter_child_nodes(node)))
                own = {*bound_names(parts), *(p.arg for p in parts if isinstance(p, ast.arg))}
                yield from (name for name in inner if name.id not in own)
                if isinstance(node, ast.FunctionDef | ast.Lambda):
                    yield from reads(node.args.defaults)
            case _:
                yield from inner


def exposed_reads(body: Sequence[ast.stmt], loops_run: bool = False) -> dict[str, ast.Name]:
    """The first read of each variable that may still hold its value from before `body`.

    `loops_run` supposes that every loop makes at least one whole iteration.
    """
    found: dict[str, ast.Name] = {}

    def read(nodes: Iterable[ast.AST], assigned: Assigned) -> None:
        for name in reads(nodes):
            if name.id not in assigned:
                found.setdefault(name.id, name)

    def through(block: Sequence[ast.stmt], assigned: Assigned) -> Assigned | None:
        """What is surely assigned at the end of a block. None if the end is never reached."""
        for node in block:
            match node:
                case ast.If(test, then, otherwise):
                    read([test], assigned)
                    sides = (through(then, assigned), through(otherwise, assigned))
                    if not (ends := [side for side in sides if side is not None]):
                        return None
                    assigned = ends[0].intersection(*ends)
                case ast.For() | ast.While():
                    head = [node.iter, node.target] if isinstance(node, ast.For) else [node.test]
                    read(head, assigned)
                    entered = assigned.union(bound_names(head))
                    ended = through(node.body, entered) or entered
                    through(node.orelse, assigned)
                    assigned = ended if loops_run else assigned
                case ast.With(items, inner):
                    read(items, assigned)
                    through(inner, assigned.union(bound_names(items)))
                case ast.Break() | ast.Continue():
                    return None
                case ast.AnnAssign(value=None):
                    pass
                case _:
                    read([node], assigned)
                    assigned = assigned.union(bound_names([node]))
        return assigned

    through(body, frozenset())
    return found
