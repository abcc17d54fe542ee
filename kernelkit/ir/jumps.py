"""Replace jumps to the end of a block with plain branches.

    if x < 0:                  if x < 0:
        continue        ->         pass
    y[i] = x                   else:
                                   y[i] = x

A jump from inside a loop, or from a branch that may also fall through, sets a flag instead.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from kernelkit.ir.arithmetic import FALSE, TRUE, integer, negated, zero
from kernelkit.ir.liveness import NOTHING, Live, live_in
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Block,
    Break,
    Check,
    Continue,
    For,
    If,
    Jump,
    Map,
    Return,
    Stmt,
    Var,
    While,
)
from kernelkit.ir.walk import assigned, blocks, statements, with_blocks


def jumps_out(block: Block) -> Iterator[Jump]:
    """The jumps that leave a block, rather than a loop inside it."""
    for stmt in block:
        match stmt:
            case Break() | Continue() | Return():
                yield stmt
            case If():
                yield from jumps_out(stmt.then + stmt.otherwise)
            case For() | Map() | While():
                yield from (jump for jump in jumps_out(stmt.body) if isinstance(jump, Return))


def falls_through(block: Block) -> bool:
    match block[-1] if block else None:
        case Break() | Continue() | Return():
            return False
        case Check(condition):
            return condition != FALSE
        case If(_, then, otherwise):
            return falls_through(then) or falls_through(otherwise)
    return True


def placeholders(targets: Iterable[Var | Array]) -> Block:
    """Give values that nothing will read to names that only seem to be read before they are set."""
    return tuple(
        Assign(target, zero(target.type))
        if isinstance(target, Var)
        else Alloc(target, (integer(0),) * target.ndim)
        for target in targets
    )


def placeholders_for(
    block: Block, given: Collection[str] = (), read_later: Live = NOTHING
) -> Block:
    """Those for each name that the block assigns, and that may be read before it has done so."""
    exposed = live_in(block, read_later).difference(given)
    return placeholders(target for name, target in assigned(block).items() if name in exposed)


def without_jumps(block: Block, jumps: Iterable[Stmt], new_flag: Callable[[], Var]) -> Block:
    """The same block, where `jumps` went to its end."""
    origins = {jump.origin for jump in jumps}
    flags: list[Var] = []

    def has_jump(part: Block) -> bool:
        return any(stmt.origin in origins for stmt in statements(part))

    def flag() -> Var:
        if not flags:
            flags.append(new_flag())
        return flags[0]

    def to_end(part: Block, tell: bool) -> Block:
        """`tell` says that code outside `part` must learn of a jump."""
        position = next((at for at, stmt in enumerate(part) if has_jump((stmt,))), None)
        if position is None:
            return part
        head, stmt, rest = part[:position], part[position], part[position + 1 :]
        match stmt:
            case If(_, then, otherwise) if not (
                rest and falls_through(then) and falls_through(otherwise)
            ):
                grown = with_blocks(stmt, lambda side: side + rest if falls_through(side) else side)
                return (*head, _tidy(with_blocks(grown, lambda side: to_end(side, tell))))
            case If():
                stmt = _tidy(with_blocks(stmt, lambda side: to_end(side, tell=True)))
            case For() | While():
                stmt = with_blocks(stmt, breaking)
            case _:
                return (*head, Assign(flag(), TRUE, span=stmt.span)) if tell else head
        unless_done = If(negated(flag()), to_end(rest, tell), span=stmt.span)
        return (*head, stmt, unless_done) if rest else (*head, stmt)

    def breaking(part: Block) -> Block:
        """Inside a loop, a jump becomes a `break` out of every loop around it."""
        new: list[Stmt] = []
        for stmt in part:
            if stmt.origin in origins:
                new += (Assign(flag(), TRUE, span=stmt.span), Break(span=stmt.span))
                continue
            new.append(with_blocks(stmt, breaking))
            if isinstance(stmt, For | While) and has_jump(blocks(stmt)[0]):
                new.append(If(flag(), (Break(span=stmt.span),), span=stmt.span))
        return tuple(new)

    structured = to_end(block, tell=False)
    if not flags:
        return structured
    # A flag hides from liveness that some paths cannot be taken.
    hidden = live_in(structured) - live_in(block)
    seeming = (target for name, target in assigned(block).items() if name in hidden)
    return (Assign(flags[0], FALSE), *placeholders(seeming), *structured)


def _tidy(branch: Stmt) -> Stmt:
    if isinstance(branch, If) and not branch.then:
        condition = negated(branch.condition)
        return replace(branch, condition=condition, then=branch.otherwise, otherwise=())
    return branch
