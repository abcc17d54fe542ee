"""Fill shared tiles with `cp.async`, which passes through no register and stalls no thread.

    for r, c in together(...):              for r, c in together(...):
        tile[r, c] = A[i + r, k + c]            copy_async(tile[r, c], A[i + r, k + c])
    ...                              ->     commit_copies()
                                            ...
                                            await_copies()
    barrier()                               barrier()

Legal because nothing uses what is copied before the next barrier, and each thread waits for its own
copies before it goes there.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import add, constant
from kernelkit.ir.inlining import set_in
from kernelkit.ir.nodes import (
    Array,
    Await,
    Barrier,
    Block,
    Commit,
    Copy,
    Expr,
    Launch,
    Load,
    Map,
    Stmt,
    Store,
)
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.teams import is_team_map, thread_body, with_thread_body
from kernelkit.ir.walk import defined, names_in, rewrite, statements, touched, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import every, own_accesses
from kernelkit.passes.pipelining.tile_copies import (
    async_obstacle,
    bytes_moved,
    count_of,
    is_fetch,
    since_a_barrier,
    tile_copies,
    tile_of,
)
from kernelkit.passes.step import Rewrite, where


class _Flight(NamedTuple):
    """A copy that may be under way."""

    origin: int
    tile: Array
    sources: frozenset[str]
    buffer: Expr | None  # the first index of all that it fills, while that keeps its value


def async_copy(program: Program, options: Options) -> Rewrite:
    arch, proofs = options.limits, Proofs(program)
    if not any(tile_copies(program.body)):
        raise Refusal("no tile is copied to shared memory")
    if not arch.async_copy_sizes:
        raise Refusal(f"{arch.name} has no asynchronous copies, which came with sm_80")
    started: dict[str, int] = {}
    declined: dict[str, None] = {}

    def in_kernel(stmt: Stmt) -> Block:
        if not isinstance(stmt, Launch):
            return (stmt,)
        body = thread_body(stmt)
        copies = list(tile_copies(body))
        early = _used_early(body, copies)
        chosen = []
        for copy in copies:
            name = tile_of(copy).name
            if obstacle := _obstacle(copy, early, arch, proofs):
                declined[f"{where(copy)}{name} is filled as before, since {obstacle}."] = None
            else:
                chosen.append(copy)
                started[name] = max(map(bytes_moved, filter(is_fetch, statements(copy.body))))
        origins = {copy.origin for copy in chosen}
        return (with_thread_body(stmt, _asynchronous(body, origins, _flights(body, chosen))),)

    body = rewrite(program.body, in_kernel)
    if not started:
        raise Refusal("\n".join(["no copy to shared memory can be asynchronous", *declined]))
    sizes = listed(f"{name} in pieces of {size} bytes" for name, size in started.items())
    reason = [
        f"cp.async fills {listed(started)}" if len(started) <= 3 else "cp.async fills the tiles",
        f"Each thread starts its copies and goes on, with no register to hold them: {sizes}.",
        *declined,
        "Nothing uses what is copied before the next barrier, and each thread waits for its own "
        "copies before it goes there.",
    ]
    return Rewrite(replace(program, body=body), "\n".join(reason))


def _obstacle(copy: Map, early: Collection[int], arch: Arch, proofs: Proofs) -> str | None:
    if obstacle := async_obstacle(copy, arch):
        return obstacle
    if copy.origin in early:
        return "it is used before the next barrier"
    for fetch in filter(is_fetch, statements(copy.body)):
        indices = (index for access in own_accesses(fetch) for index in access.indices)
        if not all(proofs.is_at_least(index, 0, fetch) for index in indices):
            return "an index may count from the end"
    return None


def _flights(body: Block, copies: Collection[Map]) -> Mapping[int, frozenset[_Flight]]:
    """Which of these copies may be under way before each statement."""
    starts = {copy.origin: _flight_of(copy) for copy in copies}

    def after(stmt: Stmt, flights: frozenset[_Flight]) -> frozenset[_Flight]:
        changed = {each.name for each in defined(stmt)}
        kept = frozenset(
            each._replace(buffer=None) if each.buffer and changed & names_in(each.buffer) else each
            for each in flights
        )
        return kept | {starts[stmt.origin]} if stmt.origin in starts else kept

    return since_a_barrier(body, after)


def _flight_of(copy: Map) -> _Flight:
    tile = tile_of(copy)
    [buffer, *others] = {each.indices[0] for each in every(Store, copy.body) if each.array == tile}
    is_steady = not others and names_in(buffer).isdisjoint(set_in((copy,)))
    sources = frozenset(touched((copy,)).keys() - {tile.name})
    return _Flight(copy.origin, tile, sources, buffer if is_steady else None)


def _used_early(body: Block, copies: Collection[Map]) -> set[int]:
    """The copies that would still be under way when their thread uses one of their ends."""
    flights = _flights(body, copies)
    return {
        flight.origin
        for stmt in statements(body)
        for flight in flights.get(stmt.origin, ())
        for part in (statements((stmt,)) if is_team_map(stmt) else (stmt,))
        if _disturbs(part, flight)
    }


def _disturbs(stmt: Stmt, flight: _Flight) -> bool:
    def is_other_buffer(access: Load) -> bool:  # as `now` is to `1 - now`
        return flight.buffer is not None and constant(add(access.indices[0], flight.buffer)) == 1

    if isinstance(stmt, Store) and stmt.array.name in flight.sources:
        return True
    return any(a.array == flight.tile and not is_other_buffer(a) for a in own_accesses(stmt))


def _asynchronous(
    block: Block, chosen: Collection[int], flights: Mapping[int, frozenset[_Flight]]
) -> Block:
    new: list[Stmt] = []
    for stmt in block:
        if stmt.origin in chosen:
            if new and isinstance(new[-1], Commit):  # copies in a row share a group
                new.pop()
            new += (*rewrite((stmt,), _started), Commit(span=stmt.span))
        elif isinstance(stmt, Barrier) and flights[stmt.origin]:
            new += (Await(span=stmt.span, note="a barrier does not wait for copies"), stmt)
        else:
            new.append(with_blocks(stmt, lambda inner: _asynchronous(inner, chosen, flights)))
    return tuple(new)


def _started(stmt: Stmt) -> Block:
    if not is_fetch(stmt):
        return (stmt,)
    copy = Copy(stmt.array, stmt.indices, stmt.value, count_of(stmt), is_async=True)
    return (replace(copy, span=stmt.span, origin=stmt.origin, note=stmt.note),)
