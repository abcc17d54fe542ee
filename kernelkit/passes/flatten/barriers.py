"""Put a barrier wherever an element passes from one thread of a team to another, and only there.

    for t in range(steps):
        for j in together(m): b[j] = a[j - 1] + a[j + 1]
        barrier()                       a neighbour has yet to read a[j]
        for j in together(m): a[j] = b[j]
        barrier()                       the next turn reads a neighbour's a[j]

Every thread of the team runs the loops and the conditions around the maps alike, so all of them
reach each barrier.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import Barrier, Block, Continue, For, If, Map, Stmt, While
from kernelkit.ir.printing import listed
from kernelkit.ir.walk import contains, copied, rewrite, statements
from kernelkit.passes.flatten.crossings import Crossings, Touches


@dataclass(frozen=True)
class _Placed:
    block: Block
    first: Touches  # what may be touched before any barrier
    last: Touches  # and after the last one
    is_open: bool = True  # some way through meets no barrier


def with_barriers(body: Block, crossings: Crossings) -> Block:
    return _sequence(body, (), crossings).block


def _sequence(block: Block, opening: Touches, crossings: Crossings) -> _Placed:
    """`opening` is what the condition or the range above the block has read."""
    new: list[Stmt] = []
    first, pending, is_open = opening, opening, True
    for stmt in block:
        placed = _statement(stmt, crossings)
        if arrays := crossings.between(pending, placed.first):
            new.append(_barrier(arrays, stmt))
            pending, is_open = (), False
        new += placed.block
        first += placed.first if is_open else ()
        pending = (pending if placed.is_open else ()) + placed.last
        is_open &= placed.is_open
    return _Placed(tuple(new), first, pending, is_open)


def _statement(stmt: Stmt, crossings: Crossings) -> _Placed:
    own = crossings.made_by([stmt])
    match stmt if contains((stmt,), Map) else None:
        case If(_, then, otherwise) as branch:
            one, other = (_sequence(side, own, crossings) for side in (then, otherwise))
            branch = replace(branch, then=one.block, otherwise=other.block)
            ends = (one.first + other.first, one.last + other.last)
            return _Placed((branch,), *ends, one.is_open or other.is_open)
        case For() | While() as loop:
            return _loop(loop, own, crossings)
    touches = crossings.made_by(statements((stmt,)))
    return _Placed((stmt,), touches, touches)


def _loop(loop: For | While, own: Touches, crossings: Crossings) -> _Placed:
    placed, jumps = _sequence(loop.body, own, crossings), list(jumps_out(loop.body))
    body = placed.block
    # A jump may leave from anywhere, and skip the barriers after it.
    last = crossings.made_by(statements(loop.body)) if jumps else placed.last
    if arrays := crossings.between(last, placed.first):
        waiting = _barrier(arrays, loop)
        skips = {jump.origin for jump in jumps if isinstance(jump, Continue)}
        body = rewrite(body, lambda s: (*copied((waiting,)), s) if s.origin in skips else (s,))
        body = (*body, waiting)
        last = last if len(jumps) > len(skips) else ()  # a `break` misses the new barrier
    return _Placed((replace(loop, body=body),), placed.first, own + last)


def _barrier(arrays: list[str], before: Stmt) -> Barrier:
    return Barrier(span=before.span, note=f"wait until every thread is done with {listed(arrays)}")
