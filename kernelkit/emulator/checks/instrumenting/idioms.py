"""What the checks can tell from a kernel's syntax alone. `values` are a Function's globals."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator, Mapping

import numpy as np

from kernelkit.emulator.checks.monitor.state import LOG_ROOM
from kernelkit.emulator.device.atomics import Atomic
from kernelkit.emulator.device.copies import End
from kernelkit.emulator.device.memory import Declaration
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.syntax import contains, is_starred, nodes_in

Values = Mapping[str, object]

SWAPS = ("cas", "compare_and_swap")
# Whether a comparison waits for a counter to rise or to fall, and whether an operator makes it so
_WAYS: dict[type, int] = {ast.Lt: 1, ast.LtE: 1, ast.Add: 1, ast.Gt: -1, ast.GtE: -1, ast.Sub: -1}


def callee_of(node: ast.AST, values: Values) -> object:
    match node:
        case ast.Call(ast.Name(name)):
            return values.get(name)
    return None


def _callees(node: ast.AST, values: Values) -> Iterator[Function]:
    called = (callee_of(inner, values) for inner in ast.walk(node))
    return (function for function in called if isinstance(function, Function))


def _constant(node: ast.expr, values: Values) -> int | None:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
        case ast.Name(name) if isinstance(known := values.get(name), int):
            return known
    return None


def _names(node: ast.AST, use: type[ast.expr_context] = ast.expr_context) -> list[str]:
    return [name.id for name in nodes_in(node, ast.Name) if isinstance(name.ctx, use)]


def is_short(loop: ast.For | ast.While, values: Values) -> bool:
    """Whether all that it logs is sure to fit, so that it need not be able to yield."""
    return _most_events(loop, values) <= LOG_ROOM // 4


def _most_events(node: ast.AST, values: Values) -> float:
    inner = sum(_most_events(child, values) for child in ast.iter_child_nodes(node))
    match node:
        case ast.For(iter=ast.Tuple(items)):
            return len(items) * (inner + 1)
        case ast.For(iter=ast.Call(args=args) as call) if callee_of(call, values) is range:
            bounds = [bound for arg in args if (bound := _constant(arg, values)) is not None]
            if 1 <= len(bounds) == len(args) <= 3 and bounds[2:] != [0]:
                turns = len(range(*bounds)[:LOG_ROOM])  # len fails on a huge range
                return max(1, turns) * (inner + 1)
        case ast.Call() if isinstance(function := callee_of(node, values), Function):
            return inner + 1 + _most_events(function.tree, function.values)
    if isinstance(node, ast.For | ast.While):
        return math.inf
    is_copy = isinstance(callee_of(node, values), End)
    return inner + is_copy + 2 * isinstance(node, ast.Subscript | ast.If | ast.IfExp | ast.BoolOp)


def endless_loops(tree: ast.AST, values: Values) -> Iterator[ast.While]:
    """The `while` loops, but for those that plainly count toward a bound."""
    return (loop for loop in nodes_in(tree, ast.While) if not _counts(loop, values))


def _counts(loop: ast.While, values: Values) -> bool:
    match loop.test:
        case ast.Compare(ast.Name(counter), [comparison], [bound]):
            assigned, way = _names(loop, ast.Store), _WAYS.get(type(comparison), 0)
            return (
                assigned.count(counter) == 1
                and not set(assigned) & set(_names(bound))
                and not contains(loop, ast.Continue)
                and any(way * _increment(each, counter, values) > 0 for each in loop.body)
            )
    return False


def _increment(statement: ast.stmt, counter: str, values: Values) -> int:
    """The constant that this statement adds to the counter, or else 0."""
    match statement:
        case ast.AugAssign(ast.Name(name), operator, step):
            old = name
        case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), operator, step)):
            pass
        case _:
            return 0
    return (name == old == counter) * _WAYS.get(type(operator), 0) * (_constant(step, values) or 0)


def called_endlessly(function: Function, endless: bool = False) -> set[Function]:
    """The functions that may be called from a loop that never ends."""
    loops = endless_loops(function.tree, function.values)
    inside = {callee for loop in loops for callee in _callees(loop, function.values)}
    found = {function} if endless else set()
    for callee in set(_callees(function.tree, function.values)):
        found |= called_endlessly(callee, endless or callee in inside)
    return found


def unable_to_yield(function: Function, unable: bool = False) -> set[Function]:
    """numba inlines no call with a `*`, and np.nditer does not survive a resume point."""
    tree, values = function.tree, function.values
    unable |= tree.args.vararg is not None or any(value is np.nditer for value in values.values())
    starred = [callee_of(call, values) for call in nodes_in(tree, ast.Call) if is_starred(call)]
    found = {function} if unable else set()
    for callee in set(_callees(tree, values)):
        found |= unable_to_yield(callee, unable or any(callee is each for each in starred))
    return found


def may_part_lanes(node: ast.expr) -> bool:
    """Whether the lanes of a warp may go different ways within this argument."""
    branching = (ast.Call, ast.IfExp, ast.BoolOp, ast.Compare)
    return not isinstance(node, ast.Starred) and contains(node, *branching)


def counted_from_the_end(index: ast.expr) -> int:
    """A bit for each index like the -1 in a[i, -1], which is negative on purpose."""
    parts = index.elts if isinstance(index, ast.Tuple) else [index]
    return sum(isinstance(part, ast.UnaryOp) << place for place, part in enumerate(parts))


def atomic_name(node: ast.AST, values: Values) -> str:
    return atomic.name if isinstance(atomic := callee_of(node, values), Atomic) else ""


def peeks(tree: ast.FunctionDef, values: Values) -> set[ast.AST]:
    """The plain reads that only give a compare-and-swap its first guess. A stale one is harmless.

    old = a[i]
    while (seen := cuda.atomic.cas(a, i, old, f(old))) != old:
        old = seen
    """
    assignments = list(nodes_in(tree, ast.Assign))

    def sources(node: ast.expr) -> set[str]:
        """The names in it, and those that they are made from."""
        names = set(_names(node))
        for _ in assignments:
            names.update(*(_names(a.value) for a in assignments if names & {*_names(a, ast.Store)}))
        return names - set(values)

    found: set[ast.AST] = set()
    for loop in nodes_in(tree, ast.While):
        for call in nodes_in(loop, ast.Call):
            if atomic_name(call, values) not in SWAPS:
                continue
            operands = call.args[-1]
            assert isinstance(operands, ast.Tuple)
            arrays, guesses = sources(call.args[1]), sources(operands.elts[0])
            guessing = [a.value for a in assignments if guesses & {*_names(a, ast.Store)}]
            found.update(
                read
                for value in (operands.elts[0], *guessing)
                for read in nodes_in(value, ast.Subscript)
                if arrays & {*_names(read.value)}
            )
    return found


def declared_names(tree: ast.FunctionDef, values: Values) -> dict[Declaration, str]:
    """The names of shared and local arrays."""
    pairs: list[tuple[ast.expr, ast.expr]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(parts)):
                pairs += zip(targets, parts, strict=False)
            case ast.Assign([target, *_], value):
                pairs.append((target, value))
    return {
        declaration: target.id
        for target, value in pairs
        if isinstance(declaration := callee_of(value, values), Declaration)
        and isinstance(target, ast.Name)
    }
