"""The rules that every program keeps. They are checked after each pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.errors import KernelKitError
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Await,
    Barrier,
    Bind,
    Block,
    Break,
    Check,
    Commit,
    Continue,
    Copy,
    Expr,
    For,
    If,
    Launch,
    Level,
    Load,
    Map,
    Pick,
    Return,
    Select,
    Shuffle,
    Space,
    Stmt,
    Store,
    Transfer,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import headline, listed, text
from kernelkit.ir.program import Program
from kernelkit.ir.teams import shared_bytes
from kernelkit.ir.types import INT
from kernelkit.ir.uniformity import Same, Uniformity
from kernelkit.ir.walk import (
    blocks,
    contains,
    expressions,
    names_read,
    statements,
    subexpressions,
)


class InvalidProgram(KernelKitError):
    """A pass built IR that breaks a rule. This is a fault of the pass, not of the user's code."""


@dataclass(frozen=True)
class _Place:
    """What lies round a statement."""

    indices: frozenset[str] = frozenset()
    in_loop: bool = False  # the nearest loop is sequential, so `break` has somewhere to go
    in_map: bool = False
    in_kernel: bool = False
    in_team_map: bool = False


def verify(program: Program, after: str, arch: Arch = DEFAULT_ARCH) -> None:
    for stmt, fault in _faults(program, arch):
        raise invalid(after, stmt, fault)


def invalid(after: str, stmt: Stmt | None, fault: str) -> InvalidProgram:
    where = ""
    with suppress(IndexError, ValueError):  # an operation that lacks an operand has no text
        where = f" in `{headline(stmt)}`" if stmt else ""
    return InvalidProgram(f"{after} left invalid IR{where}: {fault}", stmt)


def _faults(program: Program, arch: Arch) -> Iterator[tuple[Stmt | None, str]]:
    seen = Counter(stmt.origin for stmt in statements(program.body))
    for stmt in statements(program.body):
        if seen[stmt.origin] > 1:
            yield stmt, "two statements have one origin"
    if unset := live_in(program.body) - {input.name for input in program.inputs}:
        yield _early_reader(program, unset), f"{listed(sorted(unset))} may be read before being set"
    yield from _block_faults(program.body, _Place())
    for stmt in statements(program.body):
        if isinstance(stmt, Launch):
            yield from _launch_faults(stmt, arch)


def _early_reader(program: Program, unset: frozenset[str]) -> Stmt | None:
    """The first statement that a path reaches with one of these names unset, and that reads it."""

    def search(block: Block, names: frozenset[str]) -> Stmt | None:
        for stmt in block:
            if names & names_read(stmt):
                return stmt
            if early := names & live_in((stmt,)):
                return next(filter(None, (search(inner, early) for inner in blocks(stmt))), stmt)
            names &= live_in((stmt,), after=names)
        return None

    return search(program.body, unset)


def _launch_faults(launch: Launch, arch: Arch) -> Iterator[tuple[Stmt, str]]:
    if fault := arch.block_fault(launch.block):
        yield launch, fault
    if (size := shared_bytes(launch.body)) > arch.max_static_shared_bytes:
        yield launch, f"{size} bytes of shared memory are more than a block has"
    for stmt in statements(launch.body):
        if fault := _hardware_fault(stmt, arch):
            yield stmt, fault
    if not contains(launch.body, Barrier, Shuffle):
        return
    uniformity = Uniformity.of(launch, arch)
    for stmt in statements(launch.body):
        if isinstance(stmt, Barrier | Shuffle):
            group = Same.BLOCK if isinstance(stmt, Barrier) else Same.WARP
            if uniformity.of_control(stmt) < group:
                yield stmt, f"only some threads of a {group.name.lower()} may reach it"


def _hardware_fault(stmt: Stmt, arch: Arch) -> str | None:
    far, near = arch.memory_of(Level.GRID), arch.memory_of(Level.BLOCK)
    match stmt:
        case Copy(to, _, Load(source), is_async=True) if (source.space, to.space) != (far, near):
            return "an asynchronous copy goes from global to shared memory"
        case Copy(target, count=count, is_async=is_async):
            return arch.copy_fault(count * target.dtype.itemsize, is_async)
        case Commit() | Await():
            return arch.copy_fault(arch.smallest_async_copy_bytes, is_async=True)
        case Shuffle() if arch.memory_of(Level.WARP) is not Space.LOCAL:
            return f"{arch.name} has no shuffles"
    return None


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
        case Map(index, level=level):
            place = replace(place, in_team_map=place.in_team_map or level is Level.TEAM)
            return replace(place, indices=place.indices | {index.name}, in_loop=False, in_map=True)
        case While():
            return replace(place, in_loop=True)
        case Launch():
            return replace(place, in_loop=False, in_kernel=True)
    return place


def _statement_fault(stmt: Stmt, place: _Place) -> str | None:
    match stmt:
        case Assign(var, value) | Shuffle(var, value) if var.type != value.type:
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
        case Return(None) if place.in_kernel:  # it ends one thread
            return None
        case Return() if place.in_kernel or place.in_map:
            return "a parallel loop cannot return"
        case Map(level=Level.GRID | Level.BLOCK) if not place.in_kernel:
            return "blocks and threads exist only in a launch"
        case Map(level=Level.TEAM) | Barrier() if not (place.in_map or place.in_kernel):
            return "there is no team of threads outside a parallel loop"
        case Barrier() if place.in_team_map:
            return "only some threads of a block may reach it"
        case Shuffle() | Copy() | Commit() | Await() if not place.in_kernel:
            return "only a kernel can do this"
        case Copy(value=value) if not isinstance(value, Load):
            return "a copy must start from an element"
        case Launch() | Transfer() | Bind() | Check() if place.in_kernel:
            return "only the host can do this"
        case Alloc(array) if place.in_kernel != (array.space in (Space.LOCAL, Space.SHARED)):
            return "kernels allocate local and shared arrays, and only those"
        case Alloc(_, shape, fill) if place.in_kernel and (fill or None in map(constant, shape)):
            return "a kernel's own arrays have constant shapes, and start uninitialised"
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
