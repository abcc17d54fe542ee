"""The copies that fill a block's shared tiles, and what happens between them and a barrier."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeGuard, TypeVar

from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Atomic,
    Barrier,
    Block,
    Copy,
    For,
    If,
    Load,
    Map,
    Space,
    Stmt,
    Store,
    While,
)
from kernelkit.ir.teams import is_team_map, team_chain
from kernelkit.ir.walk import blocks, expressions, rewrite, statements, touched
from kernelkit.passes.common.trees import own_accesses, own_loads

Item = TypeVar("Item")


def is_tile_copy(stmt: Stmt) -> TypeGuard[Map]:
    """Whether the team does nothing here but fill one shared array from global memory."""
    if not is_team_map(stmt) or stmt.reductions:
        return False
    chain = team_chain(stmt)
    inside = list(statements(chain[-1].body))
    stores = [each for each in inside if isinstance(each, Store)]
    filled = {each.array for each in stores if each.array.space is not Space.LOCAL}
    read = {load.array.space for each in inside for load in own_loads(each)}
    return (
        all(constant(bound) is not None for loop in chain for bound in expressions(loop))
        and all(isinstance(each, Assign | If | For | Alloc | Store) for each in inside)
        and not any(isinstance(each, Atomic) for each in stores)
        and [array.space for array in filled] == [Space.SHARED]
        and read - {Space.LOCAL} == {Space.GLOBAL}
    )


def tile_copies(block: Block) -> Iterator[Map]:
    """Those that the whole team shares out, and not the maps inside them."""
    for stmt in block:
        if is_tile_copy(stmt):
            yield stmt
        elif not is_team_map(stmt):
            yield from itertools.chain.from_iterable(map(tile_copies, blocks(stmt)))


def tile_of(copy: Map) -> Array:
    return next(stmt.array for stmt in statements(copy.body) if stores_to_shared(stmt))


def is_fetch(stmt: Stmt) -> TypeGuard[Store]:
    """Whether a statement moves elements from global to shared memory, just as they are."""
    match stmt:
        case Store(target, _, Load(source)):
            return (source.space, target.space) == (Space.GLOBAL, Space.SHARED)
    return False


def since_a_barrier(
    block: Block, after: Callable[[Stmt, frozenset[Item]], frozenset[Item]]
) -> dict[int, frozenset[Item]]:
    """What may have gathered before each statement, by its origin, if a barrier clears it all.

    `after` is asked about each statement. A map of the team counts as one, with its body.
    """
    before: dict[int, frozenset[Item]] = {}

    def through(part: Block, items: frozenset[Item]) -> frozenset[Item]:
        for stmt in part:
            before[stmt.origin] = before.get(stmt.origin, frozenset()) | items
            items = frozenset() if isinstance(stmt, Barrier) else inside(stmt, after(stmt, items))
        return items

    def inside(stmt: Stmt, items: frozenset[Item]) -> frozenset[Item]:
        if isinstance(stmt, If):
            return through(stmt.then, items) | through(stmt.otherwise, items)
        if isinstance(stmt, For | While):
            while not (more := through(stmt.body, items) | at_jumps(stmt.body)) <= items:
                items |= more
        return items

    def at_jumps(body: Block) -> frozenset[Item]:
        return frozenset[Item]().union(*(before.get(jump.origin, ()) for jump in jumps_out(body)))

    through(block, frozenset())
    return before


def without_unused_arrays(block: Block) -> Block:
    used = touched(block)
    return rewrite(
        block, lambda s: () if isinstance(s, Alloc) and s.array.name not in used else (s,)
    )


def count_of(store: Store) -> int:
    return store.count if isinstance(store, Copy) else 1


def bytes_moved(store: Store) -> int:
    return count_of(store) * store.array.dtype.itemsize


def async_obstacle(copy: Map, arch: Arch) -> str | None:
    """Why `cp.async` could not do a tile copy's work, if it could not."""
    fetches = list(filter(is_fetch, statements(copy.body)))
    if not fetches:
        return "its elements pass through registers on the way"
    if not _stores_once(team_chain(copy)[-1].body):
        return "an element may be stored again while it is on its way"
    faults = (arch.copy_fault(bytes_moved(fetch), is_async=True) for fetch in fetches)
    return next(filter(None, faults), None)


def _stores_once(block: Block) -> bool:
    """Whether no path that fetches has another store to shared memory."""
    storing = [stmt for stmt in block if any(map(stores_to_shared, statements((stmt,))))]
    match storing:
        case [If(_, then, otherwise)]:
            return _stores_once(then) and _stores_once(otherwise)
        case [Store()]:
            return True
    return not any(map(is_fetch, statements(block)))


def stores_to_shared(stmt: Stmt) -> TypeGuard[Store]:
    return isinstance(stmt, Store) and stmt.array.space is Space.SHARED


def fenced_copies(body: Block) -> set[int]:
    """The origins of the tile copies that barriers keep apart from all other use of their arrays.

    Only there does it not matter which thread moves which element.
    """

    def after(stmt: Stmt, used: frozenset[_Use]) -> frozenset[_Use]:
        return used | _uses(stmt)

    before = since_a_barrier(body, after)
    copies = {copy.origin for copy in tile_copies(body)}
    clashes = (
        (earlier.origin, later.origin)
        for stmt in statements(body)
        if stmt.origin in before
        for later in _uses(stmt)
        for earlier in before[stmt.origin]
        if earlier.array == later.array and (earlier.is_store or later.is_store)
    )
    return copies - set(itertools.chain.from_iterable(clashes))


class _Use(NamedTuple):
    origin: int
    array: Array
    is_store: bool


def _uses(stmt: Stmt) -> frozenset[_Use]:
    """Of memory that other threads can reach. A map of the team counts with its body."""
    parts = statements((stmt,)) if is_team_map(stmt) else (stmt,)
    return frozenset(
        _Use(stmt.origin, access.array, isinstance(part, Store) and access.array == part.array)
        for part in parts
        for access in own_accesses(part)
        if access.array.space is not Space.LOCAL
    )
