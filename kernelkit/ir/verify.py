"""The rules that every program keeps. They are checked after each pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelkit.errors import KernelKitError
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Bind,
    Block,
    Break,
    Check,
    Continue,
    Expr,
    For,
    If,
    Launch,
    Load,
    Map,
    Pick,
    Return,
    Select,
    Space,
    Stmt,
    Store,
    Transfer,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import headline, listed, text
from kernelkit.ir.program import Program
from kernelkit.ir.types import INT
from kernelkit.ir.walk import blocks, expressions, statements, subexpressions


class InvalidProgram(KernelKitError):
    """A pass built IR that breaks a rule. This is a fault of the pass, not of the user's code."""


@dataclass(frozen=True)
class _Place:
    indices: frozenset[str] = frozenset()
    in_loop: bool = False  # the nearest loop is sequential, so `break` has somewhere to go
    in_map: bool = False
    in_kernel: bool = False


def verify(program: Program, after: str) -> None:
    for stmt, fault in _faults(program):
        where = f" in `{headline(stmt)}`" if stmt else ""
        raise InvalidProgram(f"{after} left invalid IR{where}: {fault}", stmt)


def _faults(program: Program) -> Iterator[tuple[Stmt | None, str]]:
    seen = Counter(stmt.origin for stmt in statements(program.body))
    for stmt in statements(program.body):
        if seen[stmt.origin] > 1:
            yield stmt, "two statements have one origin"
    if unset := live_in(program.body) - {input.name for input in program.inputs}:
        yield None, f"{listed(sorted(unset))} may be read before being set"
    yield from _block_faults(program.body, _Place())


def _block_faults(block: Block, place: _Place) -> Iterator[tuple[Stmt, str]]:
    for stmt in block:
        parts = list(subexpressions(*expressions(stmt)))
        if isinstance(stmt, Store):
            parts.append(Load(stmt.array, stmt.indices))
        faults = [_statement_fault(stmt, place), *(_expression_fault(p, place) for p in parts)]
        yield from ((stmt, fault) for fault in faults if fault)
        for inner in blocks(stmt):
            yield from _block_faults(inner, _inside(stmt, place))


def _inside(stmt: Stmt, place: _Place) -> _Place:
    match stmt:
        case For(index):
            return replace(place, indices=place.indices | {index.name}, in_loop=True)
        case Map(index):
            return replace(place, indices=place.indices | {index.name}, in_loop=False, in_map=True)
        case While():
            return replace(place, in_loop=True)
        case Launch():
            return replace(place, in_loop=False, in_kernel=True)
    return place


def _statement_fault(stmt: Stmt, place: _Place) -> str | None:
    match stmt:
        case Assign(var, value) if var.type != value.type:
            return f"a {value.type} is assigned to a {var.type} with no cast"
        case Assign(var) | For(var) | Map(var) if var.name in place.indices:
            return f"{var.name} is the index of a loop around it"
        case Store(array, _, value) if value.type.dtype != array.dtype:
            return f"a {value.type} is stored as a {array.dtype} with no cast"
        case If(condition) | While(condition) | Check(condition) if condition.type.kind != "b":
            return "the condition is not a bool"
        case For() | Map() | Alloc() if any(e.type != INT for e in _sizes(stmt)):
            return "a size or a bound is not a Python integer"
        case Break() | Continue() if not place.in_loop:
            return "there is no sequential loop to jump in"
        case Return(value) if (value is not None) if place.in_kernel else place.in_map:
            return "a parallel loop cannot return"
        case Map(level=level) if level and not place.in_kernel:
            return "blocks and threads exist only in a launch"
        case Launch() | Transfer() | Bind() | Check() if place.in_kernel:
            return "only the host can do this"
        case Alloc(array) if place.in_kernel != (array.space is Space.LOCAL):
            return "kernels allocate local arrays, and only those"
        case Store(array) if array.space is Space.GLOBAL and not place.in_kernel:
            return "the host cannot store to the device"
    return None


def _sizes(stmt: For | Map | Alloc) -> tuple[Expr, ...]:
    return stmt.shape if isinstance(stmt, Alloc) else expressions(stmt)


def _expression_fault(expr: Expr, place: _Place) -> str | None:
    match expr:
        case Load(array, indices) if [index.type for index in indices] != [INT] * array.ndim:
            return f"{text(expr)} needs {array.ndim} Python integers as indices"
        case Load(array) if place.in_kernel and array.space is Space.HOST:
            return f"a kernel cannot reach {array.name} in host memory"
        case Apply(op, args) if op is not Op.POW and len({arg.type.dtype for arg in args}) > 1:
            return f"the operands of {text(expr)} differ in type"
        case Select(_, then, otherwise) if {then.type, otherwise.type} != {expr.type}:
            return f"the branches of {text(expr)} differ in type"
        case Pick(choices) if {choice.type for choice in choices} != {expr.type}:
            return f"the choices of {text(expr)} differ in type"
    return None
