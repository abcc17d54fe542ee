"""The IR as Python-like text, for people to read."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import assert_never

from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Atomic,
    Await,
    Barrier,
    Bind,
    Block,
    Break,
    Cast,
    Check,
    Commit,
    Const,
    Continue,
    Copy,
    Expr,
    For,
    Form,
    If,
    Launch,
    Level,
    Load,
    Map,
    Range,
    Reduction,
    Result,
    Return,
    Shuffle,
    Space,
    Stmt,
    Store,
    Taken,
    Taking,
    Transfer,
    View,
    While,
    Written,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.syntax import subscript, syntax
from kernelkit.ir.walk import blocks, with_operands

INDENT = "    "
REDUCTION_WORDS = {
    Op.ADD: "sum",
    Op.MUL: "product",
    Op.MIN: "min",
    Op.MAX: "max",
    Op.MINIMUM: "minimum",
    Op.MAXIMUM: "maximum",
    Op.AND: "all",
    Op.OR: "any",
    Op.BITAND: "bit_and",
    Op.BITOR: "bit_or",
    Op.BITXOR: "bit_xor",
}
Speller = Callable[[Expr], ast.expr]


def _tree(expr: Expr) -> ast.expr:
    if isinstance(expr, Cast) and expr.type.dtype == expr.value.type.dtype:
        return _tree(expr.value)  # between `int` and int64, say, no bit changes
    return syntax(expr, _tree, lambda array: array.name)


def text(expr: Expr) -> str:
    return ast.unparse(_tree(expr))


def as_written(expr: Expr) -> str:
    """Without the casts between integers. The front end adds most, and the user never saw them."""

    def bare(part: Expr) -> Expr:
        if isinstance(part, Cast) and part.type.is_integer and part.value.type.is_integer:
            return bare(part.value)
        return with_operands(part, bare)

    return text(bare(expr))


def listed(items: Iterable[object]) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def range_arguments(bounds: Range, spell: Callable[[Expr], str] = text) -> str:
    """What goes between the parentheses of `range`, without the defaults."""
    match bounds:
        case Range(Const(0), stop, Const(1)):
            return spell(stop)
        case Range(start, stop, Const(1)):
            return f"{spell(start)}, {spell(stop)}"
    return ", ".join(map(spell, (bounds.start, bounds.stop, bounds.step)))


def assignment(target: ast.expr, value: ast.expr) -> str:
    """`x = x + y` is written `x += y`."""
    if isinstance(value, ast.BinOp) and ast.dump(value.left) == ast.dump(target):
        return ast.unparse(ast.AugAssign(target, value.op, value.right))  # type: ignore[arg-type]
    return f"{ast.unparse(target)} = {ast.unparse(value)}"


def result_text(result: Result, spell: Speller, name: Callable[[Array], str]) -> str:
    def tree(value: Result) -> ast.expr:
        match value:
            case None:
                return ast.Constant(None)
            case tuple():
                return ast.Tuple(list(map(tree, value)))
            case Taken(array, indices, takings):
                return reduce(taken, takings, tree(View(array, indices)))
            case View(array, indices):
                return subscript(ast.Name(name(array)), map(spell, indices))
        return spell(value)

    def taken(view: ast.expr, taking: Taking) -> ast.expr:
        args = [
            ast.Slice(*(spell(end) if end else None for end in arg))
            if isinstance(arg, tuple)
            else tree(arg)
            for arg in taking.args
        ]
        if taking.name == "__getitem__":
            return subscript(view, args)
        member = ast.Attribute(view, taking.name)
        return ast.Call(member, args, []) if args else member

    spelled = ast.unparse(tree(result))
    return spelled[1:-1] if isinstance(result, tuple) and len(result) > 1 else spelled


def _placed(array: Array) -> str:
    return f"device({array.name})" if array.space is Space.GLOBAL else array.name


def _allocation(alloc: Alloc) -> str:
    shape = ", ".join(map(text, alloc.shape))
    layout = f"{alloc.array.dtype.name}[{shape}]"
    if alloc.array.space is Space.SHARED:
        return f"shared({layout}{f', alignment={alloc.alignment}' * bool(alloc.alignment)})"
    match alloc.fill:
        case View():
            return f"copy({result_text(alloc.fill, _tree, _placed)})"
        case None:
            return f"empty({layout})"
        case Const(0):
            return f"zeros({layout})"
    return f"full({layout}, {text(alloc.fill)})"


def _reduction(reduction: Reduction) -> str:
    """`sum=total`, or `argmin=(least, where)`."""
    logical = {Op.BITAND: Op.AND, Op.BITOR: Op.OR} if reduction.dtype.kind == "b" else {}
    word = REDUCTION_WORDS[logical.get(reduction.op, reduction.op)]
    names = (reduction.target, *reduction.along)
    joined = ", ".join(each.name for each in names)
    return f"arg{word}=({joined})" if reduction.along else f"{word}={joined}"


def _loop_arguments(loop: For | Map) -> str:
    return ", ".join([range_arguments(loop.range), *map(_reduction, loop.reductions)])


def _iterations(loop: Map) -> str:
    arguments = _loop_arguments(loop)
    if loop.level is Level.TEAM:
        return f"together({arguments})"
    if loop.axis is None:
        return f"parallel({arguments})"
    axis = loop.axis.name.lower()
    if loop.level is None:
        return f"parallel({arguments}, axis={axis})"
    return f"{'blocks' if loop.level is Level.GRID else 'threads'}.{axis}({arguments})"


def headline(stmt: Stmt) -> str:
    """A statement on one line, without the blocks in it."""
    match stmt:
        case Assign(var, value):
            return assignment(_tree(var), _tree(value))
        case Shuffle(var, value, distance):
            return f"{var.name} = shuffle_down({text(value)}, {text(distance)})"
        case Atomic(array, indices, value, op):
            return f"atomic_{op.name.lower()}({text(Load(array, indices))}, {text(value)})"
        case Copy(array, indices, value, count, is_async):
            ends = f"{text(Load(array, indices))}, {text(value)}"
            return f"copy{'_async' * is_async}({ends}{f', count={count}' * (count > 1)})"
        case Store(array, indices, value):
            return assignment(_tree(Load(array, indices)), _tree(value))
        case Alloc(array):
            return f"{_placed(array)} = {_allocation(stmt)}"
        case Bind(targets, sources):
            return f"{', '.join(map(_placed, targets))} = {', '.join(map(_placed, sources))}"
        case If(condition):
            return f"if {text(condition)}"
        case While(condition):
            return f"while {text(condition)}"
        case For(index, promised=promised, form=form):
            values = "prange" if promised and form is Form.RANGE else form.value
            return f"for {index.name} in {values}({_loop_arguments(stmt)})"
        case Map(index):
            return f"for {index.name} in {_iterations(stmt)}"
        case Barrier():
            return "barrier()"
        case Commit():
            return "commit_copies()"
        case Await(pending):
            return f"await_copies({f'pending={pending}' * bool(pending)})"
        case Break():
            return "break"
        case Continue():
            return "continue"
        case Return(value):
            return "return" if value is None else f"return {result_text(value, _tree, _placed)}"
        case Check(Const(False), error):
            return f"raise {error.__name__}"
        case Check(condition, error):
            return f"check {text(condition)} else {error.__name__}"
        case Launch(name, unsigned=unsigned):
            return f"launch {name}" + f" with unsigned({', '.join(unsigned)})" * bool(unsigned)
        case Transfer(array, to):
            return f"copy {array.name} to the {'host' if to is Space.HOST else 'device'}"
        case Written(line):
            return line
    assert_never(stmt)


def _lines(block: Block, depth: int = 0) -> Iterator[str]:
    if not block:
        yield INDENT * depth + "pass"
    for stmt in block:
        inner = blocks(stmt)
        yield INDENT * depth + headline(stmt) + ":" * bool(inner)
        if inner:
            yield from _lines(inner[0], depth + 1)
        if isinstance(stmt, If) and stmt.otherwise:
            yield INDENT * depth + "else:"
            yield from _lines(stmt.otherwise, depth + 1)


def block_text(block: Block) -> str:
    return "\n".join(_lines(block))
