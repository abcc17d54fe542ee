"""Spell `a ** b` as a call of `pow`, so that a variant can replace it like any other function.

Compiled code multiplies out `x ** 3`, which rounds twice where Python rounds once.
"""

from __future__ import annotations

import ast
import copy
from types import CodeType, FunctionType
from typing import TypeVar

from kernelkit.errors import CompileError
from kernelkit.frontend.source import syntax_of

POW = "__pow__"  # the user's code may have a `pow` of its own
Tree = TypeVar("Tree", bound=ast.AST)


def with_pow_calls(tree: Tree) -> Tree:
    rewritten: Tree = ast.fix_missing_locations(_Powers().visit(copy.deepcopy(tree)))
    return rewritten


def code_with_pow_calls(function: FunctionType) -> CodeType:
    """Code that can take the place of the function's own, or that code if its source is lost."""
    old = function.__code__
    try:
        node = syntax_of(function)
    except CompileError:
        return old
    # Inside a function with these parameters, it has the same closure as before.
    module = ast.parse(f"def outer({', '.join(old.co_freevars)}): pass")
    [outer] = module.body
    assert isinstance(outer, ast.FunctionDef)
    outer.body = [node if isinstance(node, ast.FunctionDef) else ast.Expr(node)]
    [outer_code] = _inner(compile(with_pow_calls(module), old.co_filename, "exec"))
    new = _inner(outer_code)[-1]  # any others are lambdas in its defaults or decorators
    return new if new.co_freevars == old.co_freevars else old


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


class _Powers(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        call = ast.Call(ast.Name(POW, ast.Load()), [node.left, node.right], [])
        return ast.copy_location(call, node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        before = copy.copy(node.target)
        before.ctx = ast.Load()
        call = ast.Call(ast.Name(POW, ast.Load()), [before, node.value], [])
        return ast.copy_location(ast.Assign([node.target], call), node)
