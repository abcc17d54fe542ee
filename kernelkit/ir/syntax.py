"""Expressions as Python syntax trees, which `ast.unparse` prints with the right parentheses."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from kernelkit.ir.nodes import Apply, Array, Cast, Const, Dim, Expr, Load, Pick, Select, Var
from kernelkit.ir.ops import Op

BINARY: dict[Op, type[ast.operator]] = {
    Op.ADD: ast.Add,
    Op.SUB: ast.Sub,
    Op.MUL: ast.Mult,
    Op.DIV: ast.Div,
    Op.FLOORDIV: ast.FloorDiv,
    Op.MOD: ast.Mod,
    Op.POW: ast.Pow,
    Op.BITAND: ast.BitAnd,
    Op.BITOR: ast.BitOr,
    Op.BITXOR: ast.BitXor,
    Op.LSHIFT: ast.LShift,
    Op.RSHIFT: ast.RShift,
}
COMPARE: dict[Op, type[ast.cmpop]] = {
    Op.LT: ast.Lt,
    Op.LE: ast.LtE,
    Op.GT: ast.Gt,
    Op.GE: ast.GtE,
    Op.EQ: ast.Eq,
    Op.NE: ast.NotEq,
}
UNARY: dict[Op, type[ast.unaryop]] = {Op.NEG: ast.USub, Op.INVERT: ast.Invert, Op.NOT: ast.Not}
BOOLEAN: dict[Op, type[ast.boolop]] = {Op.AND: ast.And, Op.OR: ast.Or}


def parsed(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def call(function: str, *args: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(function), list(args), [])


def subscript(value: ast.expr, indices: Iterable[ast.expr]) -> ast.expr:
    match list(indices):
        case []:
            return value
        case [only]:
            return ast.Subscript(value, only)
        case several:
            return ast.Subscript(value, ast.Tuple(several))


def syntax(expr: Expr, part: Callable[[Expr], ast.expr], name: Callable[[Array], str]) -> ast.expr:
    """The plain spelling of one node. `part` spells its operands, and `name` its array."""
    match expr:
        case Const(value):
            return parsed(repr(value))
        case Var():
            return ast.Name(expr.name)
        case Dim(array, axis):
            return subscript(ast.Attribute(ast.Name(name(array)), "shape"), [ast.Constant(axis)])
        case Load(array, indices):
            return subscript(ast.Name(name(array)), map(part, indices))
        case Cast(value, type):
            return call(str(type), part(value))
        case Select(condition, then, otherwise):
            return ast.IfExp(part(condition), part(then), part(otherwise))
        case Pick(choices, position):
            return ast.Subscript(ast.Tuple(list(map(part, choices))), part(position))
        case Apply(op, args):
            return operation(op, list(map(part, args)))


def operation(op: Op, args: list[ast.expr]) -> ast.expr:
    if op in BINARY:
        return ast.BinOp(args[0], BINARY[op](), args[1])
    if op in COMPARE:
        return ast.Compare(args[0], [COMPARE[op]()], [args[1]])
    if op in UNARY:
        return ast.UnaryOp(UNARY[op](), args[0])
    if op in BOOLEAN:
        return _chain(BOOLEAN[op], args)
    if op in (Op.REAL, Op.IMAG):
        return ast.Attribute(args[0], op.name.lower())
    return call(op.name.lower(), *args)


def _chain(kind: type[ast.boolop], args: list[ast.expr]) -> ast.expr:
    """`(a and b) and c` as `a and b and c`, and `a <= b and b < c` as `a <= b < c`."""
    values: list[ast.expr] = []
    for arg in args:
        values += arg.values if isinstance(arg, ast.BoolOp) and type(arg.op) is kind else [arg]
    match values:
        case [
            ast.Compare(low, [ast.LtE() | ast.Lt() as first], [middle]),
            ast.Compare(again, [ast.LtE() | ast.Lt() as second], [high]),
        ] if kind is ast.And and ast.dump(middle) == ast.dump(again):
            return ast.Compare(low, [first, second], [middle, high])
    while len(values) > 2:  # ast.unparse would put the third and later ones in parentheses
        values[:2] = [ast.Name(ast.unparse(ast.BoolOp(kind(), values[:2])))]
    return ast.BoolOp(kind(), values)
