"""Look inside nodes, and rebuild them with their parts changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Bind,
    Block,
    Cast,
    Check,
    Dim,
    Expr,
    For,
    If,
    Launch,
    Load,
    Map,
    Pick,
    Range,
    Result,
    Return,
    Select,
    Shuffle,
    Stmt,
    Store,
    Taken,
    Taking,
    Transfer,
    Var,
    View,
    While,
    new_origin,
)
from kernelkit.ir.remembering import remembered

Change = Callable[[Expr], Expr]

# Expressions


@remembered
def operands(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Load(_, parts) | Apply(_, parts):
            return parts
        case Cast(value):
            return (value,)
        case Select(condition, then, otherwise):
            return (condition, then, otherwise)
        case Pick(choices, position):
            return (*choices, position)
    return ()


def with_operands(expr: Expr, change: Change) -> Expr:
    parts = tuple(map(change, operands(expr)))
    match expr:
        case Load(array):
            return Load(array, parts)
        case Apply(op, _, type):
            return Apply(op, parts, type)
        case Cast(_, type):
            return Cast(parts[0], type)
        case Select():
            return Select(parts[0], parts[1], parts[2], expr.type)
        case Pick():
            return Pick(parts[:-1], parts[-1], expr.type)
    return expr


def subexpressions(*exprs: Expr) -> Iterator[Expr]:
    """Each expression and everything in it, operands first."""
    for expr in exprs:
        if inner := operands(expr):
            yield from subexpressions(*inner)
        yield expr


def size_of(*exprs: Expr) -> int:
    """How many nodes the expressions have."""
    return sum(1 for _ in subexpressions(*exprs))


def substitute(expr: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """Replace variables and shapes, all at once."""
    if isinstance(expr, Var | Dim):
        return values.get(expr, expr)
    return with_operands(expr, lambda part: substitute(part, values))


def names_in(*exprs: Expr) -> frozenset[str]:
    """The variables and arrays that the expressions mention."""
    return frozenset[str]().union(*map(_names_in, exprs))


@remembered
def _names_in(expr: Expr) -> frozenset[str]:
    match expr:
        case Var(name):
            return frozenset([name])
        case Dim(array) | Load(array):
            return names_in(*operands(expr)) | {array.name}
    return names_in(*operands(expr))


def reads_memory(*exprs: Expr) -> bool:
    return any(isinstance(part, Load) for part in subexpressions(*exprs))


def leaves(result: Result) -> Iterator[Expr | View]:
    """The numbers and arrays in what a function returns, out of their tuples."""
    if isinstance(result, tuple):
        for part in result:
            yield from leaves(part)
    elif result is not None:
        yield result


def with_arguments(takings: Iterable[Taking], change: Change) -> tuple[Taking, ...]:
    def changed(arg: Any) -> Any:
        return tuple(map(changed, arg)) if isinstance(arg, tuple) else arg and change(arg)

    return tuple(replace(each, args=changed(each.args)) for each in takings)


# One statement, without the blocks in it


@remembered
def expressions(stmt: Stmt) -> tuple[Expr, ...]:
    """What a statement evaluates itself, in order."""
    found: list[Expr] = []

    def keep(expr: Expr) -> Expr:
        found.append(expr)
        return expr

    with_expressions(stmt, keep)
    return tuple(found)


def with_expressions(stmt: Stmt, change: Change) -> Stmt:
    def each(exprs: Iterable[Expr]) -> tuple[Expr, ...]:
        return tuple(map(change, exprs))

    def result(value: Result) -> Result:
        match value:
            case None:
                return None
            case tuple():
                return tuple(map(result, value))
            case Taken(array, indices, takings):
                return Taken(array, each(indices), with_arguments(takings, change))
            case View(array, indices):
                return View(array, each(indices))
        return change(value)

    match stmt:
        case Assign(_, value):
            return replace(stmt, value=change(value))
        case Shuffle(_, value, distance):
            return replace(stmt, value=change(value), distance=change(distance))
        case Store(_, indices, value):
            return replace(stmt, value=change(value), indices=each(indices))
        case Alloc(_, shape, fill):
            return replace(stmt, shape=each(shape), fill=next(leaves(result(fill)), None))
        case If(condition) | While(condition):
            return replace(stmt, condition=change(condition))
        case For(_, bounds) | Map(_, bounds):
            return replace(stmt, range=Range(*each((bounds.start, bounds.stop, bounds.step))))
        case Return(returned):
            return replace(stmt, value=result(returned))
        case Check(condition, _, message):
            condition = change(condition)
            message = tuple(part if isinstance(part, str) else change(part) for part in message)
            return replace(stmt, condition=condition, message=message)
        case Launch(_, (x, y, z)):
            return replace(stmt, grid=(change(x), change(y), change(z)))
    return stmt


def whole_arrays(stmt: Stmt) -> tuple[Array, ...]:
    """The arrays that a statement names outside its expressions, other than those it defines."""
    match stmt:
        case Store(array) | Transfer(array) | Alloc(fill=View(array)):
            return (array,)
        case Bind(_, sources):
            return sources
        case Return(value):
            return tuple(leaf.array for leaf in leaves(value) if isinstance(leaf, View))
    return ()


def defined(stmt: Stmt) -> tuple[Var | Array, ...]:
    """The names that a statement gives a new value."""
    match stmt:
        case Assign(var) | Shuffle(var):
            return (var,)
        case Alloc(array):
            return (array,)
        case Bind(targets):
            return targets
    return ()


def names_read(stmt: Stmt) -> frozenset[str]:
    return names_in(*expressions(stmt)) | {array.name for array in whole_arrays(stmt)}


def named(stmt: Stmt) -> Iterator[Var | Array]:
    """Every variable, index and array, whether it is read or given a value."""
    for part in subexpressions(*expressions(stmt)):
        if isinstance(part, Var | Dim | Load):
            yield part if isinstance(part, Var) else part.array
    yield from (*whole_arrays(stmt), *defined(stmt))
    if isinstance(stmt, For | Map):
        yield stmt.index


def blocks(stmt: Stmt) -> tuple[Block, ...]:
    match stmt:
        case If(_, then, otherwise):
            return (then, otherwise)
        case For() | Map() | While() | Launch():
            return (stmt.body,)
    return ()


def with_blocks(stmt: Stmt, change: Callable[[Block], Block]) -> Stmt:
    match stmt:
        case If(_, then, otherwise):
            return replace(stmt, then=change(then), otherwise=change(otherwise))
        case For() | Map() | While() | Launch():
            return replace(stmt, body=change(stmt.body))
    return stmt


# Blocks, to any depth


def statements(block: Block) -> Iterator[Stmt]:
    """Every statement, in the order of the text."""
    for stmt in block:
        yield stmt
        for inner in blocks(stmt):
            yield from statements(inner)


def contains(block: Block, *kinds: type[Stmt]) -> bool:
    return any(isinstance(stmt, kinds) for stmt in statements(block))


def all_subexpressions(block: Block) -> Iterator[Expr]:
    for stmt in statements(block):
        yield from subexpressions(*expressions(stmt))


def loads_in(block: Block) -> Iterator[Load]:
    return (part for part in all_subexpressions(block) if isinstance(part, Load))


def assigned(block: Block) -> dict[str, Var | Array]:
    """The variables and array names that get a new value. A store gives none."""
    return {target.name: target for stmt in statements(block) for target in defined(stmt)}


def stored(block: Block) -> frozenset[str]:
    return frozenset(stmt.array.name for stmt in statements(block) if isinstance(stmt, Store))


def touched(block: Block) -> dict[str, Array]:
    """The arrays whose elements are loaded or stored."""
    stores = [stmt for stmt in statements(block) if isinstance(stmt, Store)]
    arrays = [load.array for load in loads_in(block)] + [store.array for store in stores]
    return {array.name: array for array in arrays}


def mentioned(block: Block) -> dict[str, Var | Array]:
    """Every variable, index and array, in order of first appearance."""
    return {each.name: each for stmt in statements(block) for each in named(stmt)}


def rewrite(block: Block, rule: Callable[[Stmt], Block]) -> Block:
    """Replace every statement by what `rule` makes of it, innermost first."""
    return tuple(
        new for stmt in block for new in rule(with_blocks(stmt, lambda inner: rewrite(inner, rule)))
    )


def rewrite_expressions(block: Block, change: Change) -> Block:
    return rewrite(block, lambda stmt: (with_expressions(stmt, change),))


def substituted(block: Block, values: Mapping[Expr, Expr]) -> Block:
    return rewrite_expressions(block, lambda expr: substitute(expr, values))


def copied(block: Block) -> Block:
    """Equal statements with origins of their own, so that both may stand in one program."""
    return rewrite(block, lambda stmt: (replace(stmt, origin=new_origin()),))
