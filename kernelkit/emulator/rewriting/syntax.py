"""Questions about a syntax tree that many files ask."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from typing import TypeVar

from kernelkit.errors import CompileError, Span

Node = TypeVar("Node", bound=ast.AST)


def nodes_in(tree: ast.AST, kind: type[Node]) -> Iterator[Node]:
    return (node for node in ast.walk(tree) if isinstance(node, kind))


def contains(tree: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(node, kinds) for node in ast.walk(tree))


def is_starred(call: ast.Call) -> bool:
    return any(isinstance(arg, ast.Starred) for arg in call.args)


def dropped_values(tree: ast.AST) -> set[ast.expr]:
    """The expressions that are whole statements, so that nothing uses their results."""
    return {statement.value for statement in nodes_in(tree, ast.Expr)}


def own_returns(function: ast.FunctionDef) -> list[ast.Return]:
    """Its `return` statements, without those of the functions inside it."""
    inner = (each for each in nodes_in(function, ast.FunctionDef) if each is not function)
    others = {node for each in inner for node in nodes_in(each, ast.Return)}
    return [node for node in nodes_in(function, ast.Return) if node not in others]


def bound_arguments(
    call: ast.Call, declared: inspect.Signature, usage: str, at: Span
) -> list[ast.expr]:
    """The argument, or else the default, of each parameter. The call must have no `*`."""
    try:
        given = declared.bind(*call.args, **{str(each.arg): each.value for each in call.keywords})
    except TypeError as error:
        raise CompileError(f"{usage}: {error}", at) from None
    given.apply_defaults()
    return list(given.arguments.values())
