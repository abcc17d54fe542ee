"""Take in the program that a user's pass returns: mend what is only ceremony, and verify the rest.

This looks for mistakes that the built-in passes do not make, and then runs their verifier too.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.coercion import Malformed, as_block, formed
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Block,
    Dim,
    Expr,
    For,
    Map,
    Space,
    Stmt,
    Var,
    Written,
    new_origin,
)
from kernelkit.ir.program import Assumption, Fixed, Program
from kernelkit.ir.signatures import operation_fault, result_type
from kernelkit.ir.verify import InvalidProgram, invalid, verify
from kernelkit.ir.walk import (
    expressions,
    named,
    rewrite,
    statements,
    subexpressions,
)


def admitted(program: Program, before: Program, after: str, arch: Arch) -> Program:
    """`before` is what the pass was given, and `after` is its name."""
    try:
        body = as_block(program.body, "Program.body")
        assumptions = formed(program.assumptions, tuple[Assumption, ...], "Program.assumptions")
    except Malformed as error:
        raise InvalidProgram(f"{after} left invalid IR: {error}", error.span) from None
    for part in ("name", "signature", "inputs", "column_major"):
        if getattr(program, part) != getattr(before, part):
            raise invalid(after, None, f"it changed the program's {part}, which callers rely on")
    program = replace(before, body=_with_distinct_origins(body), assumptions=assumptions)
    known = {fault for _, fault in _faults(before)}  # these are not this pass's doing
    for stmt, fault in _faults(program):
        if fault not in known:
            raise invalid(after, stmt, fault)
    verify(program, after, arch)
    return program


def _with_distinct_origins(block: Block) -> Block:
    """A statement that stands in several places is followed to the first of them."""
    seen = set()

    def distinct(stmt: Stmt) -> Block:
        if stmt.origin in seen:
            stmt = replace(stmt, origin=new_origin())
        seen.add(stmt.origin)
        return (stmt,)

    return rewrite(block, distinct)


def _faults(program: Program) -> Iterator[tuple[Stmt, str]]:
    bindings = (each.binding for each in program.inputs)
    meanings = {each.name: _meaning(each) for each in bindings if not isinstance(each, Fixed)}
    for stmt in statements(program.body):
        for each in named(stmt):
            first, here = meanings.setdefault(each.name, _meaning(each)), _meaning(each)
            if first != here:
                yield stmt, f"{each.name} is {here} here, and {first} elsewhere"
        parts = subexpressions(*expressions(stmt))
        yield from ((stmt, fault) for fault in map(_expression_fault, parts) if fault)
        match stmt:
            case For(_, bounds) | Map(_, bounds) if constant(bounds.step) == 0:
                yield stmt, "the step of a range cannot be zero"
            case Written():
                yield stmt, "it is only text"


def _meaning(thing: Var | Array) -> str:
    if isinstance(thing, Var):
        return f"of type {thing.type}"
    own = f" in {thing.space.value} memory" * (thing.space in (Space.LOCAL, Space.SHARED))
    return f"a {thing.ndim}-D array of {thing.dtype}{own}"


def _expression_fault(expr: Expr) -> str | None:
    match expr:
        case Dim(array, axis) if not 0 <= axis < array.ndim:
            return f"{array.name} has no axis {axis}"
        case Apply(op, args) if fault := operation_fault(op, args):
            return fault
        case Apply(op, args, type) if (given := result_type(op, args)).dtype != type.dtype:
            return f"{op.name} of {args[0].type} gives {given}, and is marked as {type}"
    return None
