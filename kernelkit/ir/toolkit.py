"""The five functions that `kernelkit.ir` gives a user's pass. They are forgiving forms of `walk`'s.

A *tree* is a program, a statement, a list of statements, a loop's range or an expression.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from kernelkit.ir import walk
from kernelkit.ir.arithmetic import simplified
from kernelkit.ir.coercion import Malformed, as_block, constant_of, described, formed
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Apply, Block, Dim, Expr, Range, Statement, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.signatures import operation_fault, result_type
from kernelkit.ir.types import INT, Scalar, is_number


def find(tree: Any, *kinds: type) -> list[Any]:
    """The statements and expressions of these kinds, to any depth: `find(loop.body, Break)`.

    With no kinds, all of them. A statement comes before what it holds.
    """
    for kind in kinds:
        if isinstance(kind, type) and not issubclass(kind, Expr | Statement):
            raise Malformed(
                f"find looks for statements and expressions, and {kind.__name__} is neither. "
                "Write find(tree, ir.For, ir.Load), and take a range or an array from those."
            )
    return [node for node in _nodes(_formed(tree)) if not kinds or isinstance(node, kinds)]


def rewrite(tree: Any, rule: Callable[[Any], Any]) -> Any:
    """A copy in which each statement and expression, innermost first, is what `rule` makes of it.

    The rule returns None to keep a node. For a statement it may return a list, even an empty one.
    What it returns is not visited again. A statement is rewritten to a tuple of statements.
    """

    def expression(expr: Expr) -> Expr:
        expr = walk.with_operands(expr, expression)
        new = rule(expr)
        return expr if new is None else _expression(new, expr.type, f"what replaces `{expr}`")

    def statement(stmt: Stmt) -> Block:
        stmt = walk.with_expressions(stmt, expression)
        if (new := rule(stmt)) is None:
            return (stmt,)
        block = as_block(new, f"what replaces {described(stmt)}")
        # New statements belong to the same line of the user's code.
        return walk.rewrite(block, lambda each: (replace(each, span=each.span or stmt.span),))

    return _changed(_formed(tree), expression, statement)


def substitute(tree: Any, values: Mapping[Any, Any]) -> Any:
    """A copy that reads other values for some variables: `substitute(loop.body, {loop.index: 3})`.

    All are replaced at once, and the integer arithmetic round them is simplified.
    """
    for old in values:
        if not isinstance(old, Var | Dim):
            raise Malformed(f"substitute replaces a Var or a Dim, and not {described(old)}")
    new = {old: _expression(value, old.type, f"`{old}`") for old, value in values.items()}

    def expression(expr: Expr) -> Expr:
        if isinstance(expr, Var | Dim):
            return new.get(expr, expr)
        changed = walk.with_operands(expr, expression)
        return simplified(changed) if expr.type == INT and changed != expr else changed

    return _changed(_formed(tree), expression, lambda s: (walk.with_expressions(s, expression),))


def apply(op: Op, *operands: Any) -> Expr:
    """An operation with its type worked out: `apply(Op.LT, i, 8)`, `apply(Op.SQRT, x)`.

    The operands must have one type, which any plain number among them takes.
    """
    formed(op, Op, "apply's first argument")
    types = [each.type for each in operands if isinstance(each, Expr)]
    common = min(types, key=lambda type: type.weak, default=None)
    args = tuple(_expression(each, common, f"an operand of {op.name}") for each in operands)
    if fault := operation_fault(op, args):
        raise Malformed(fault)
    expr = Apply(op, args, result_type(op, args))
    return simplified(expr) if expr.type == INT else expr


def fresh(program: Program, name: str, type: Scalar = INT) -> Var:
    """A variable that neither the program nor an earlier call has: `name`, or `name_2`…"""
    # They are kept on this very object, so that each run of a pass gives the same names.
    if "_names" not in vars(program):
        vars(program)["_names"] = Names.of(program)
    return Var(vars(program)["_names"].fresh(name), type)


def _expression(value: Any, type: Scalar | None, place: str) -> Expr:
    expr: Expr = constant_of(value, type) if is_number(value) else formed(value, Expr, place)
    return expr


def _formed(tree: Any) -> Any:
    match tree:
        case Program():
            return replace(tree, body=as_block(tree.body, "Program.body"))
        case Statement() | list() | tuple():
            return as_block(tree, "the list")
    return formed(tree, Range if isinstance(tree, Range) else Expr, "the tree")


def _nodes(tree: Program | Block | Range | Expr) -> Iterator[Stmt | Expr]:
    match tree:
        case Program():
            yield from _nodes(tree.body)
        case tuple():
            for stmt in walk.statements(tree):
                yield stmt
                yield from walk.subexpressions(*walk.expressions(stmt))
        case Range(start, stop, step):
            yield from walk.subexpressions(start, stop, step)
        case _:
            yield from walk.subexpressions(tree)


def _changed(tree: Any, expression: walk.Change, statement: Callable[[Stmt], Block]) -> Any:
    match tree:
        case Program():
            return replace(tree, body=walk.rewrite(tree.body, statement))
        case tuple():
            return walk.rewrite(tree, statement)
        case Range(start, stop, step):
            return Range(*map(expression, (start, stop, step)))
    return expression(tree)
