"""What a pass did to each statement, followed by its origin."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from enum import Enum
from typing import TypeAlias

from kernelkit.ir.nodes import Block, For, Map, Transfer
from kernelkit.ir.printing import headline
from kernelkit.ir.program import Program
from kernelkit.ir.walk import blocks, statements


class Change(Enum):
    ADDED = "added"
    REMOVED = "removed"
    CHANGED = "changed"


Marks: TypeAlias = Mapping[int, Change]


def changes(before: Program, after: Program) -> Marks:
    old, new = ({stmt.origin for stmt in statements(each.body)} for each in (before, after))
    kept = old & new
    was, now = _looks(before.body, kept), _looks(after.body, kept)
    gone, come = _transfers(before.body, kept), _transfers(after.body, kept)
    remade = {copies[place] for place in gone.keys() & come.keys() for copies in (gone, come)}
    return {
        **dict.fromkeys(old - new - remade, Change.REMOVED),
        **dict.fromkeys(new - old - remade, Change.ADDED),
        **{origin: Change.CHANGED for origin in kept if was[origin] != now[origin]},
    }


def _transfers(body: Block, kept: set[int]) -> dict[tuple[object, ...], int]:
    """The origins of the transfers, by their text and the scopes round them and before them.

    A pass may take them all out and put some back where they were, which is no change.
    """
    found: dict[tuple[object, ...], int] = {}

    def visit(block: Block, around: tuple[int, ...]) -> None:
        last = None
        for stmt in block:
            if isinstance(stmt, Transfer) and stmt.origin not in kept:
                found[headline(stmt), around, last] = stmt.origin
            for inner in blocks(stmt):
                visit(inner, (*around, stmt.origin))
                last = stmt.origin

    visit(body, ())
    return found


def _looks(body: Block, kept: set[int]) -> dict[int, set[tuple[str, frozenset[int]]]]:
    """Each statement's text. For a loop, also the loops round it, to see two trade places."""
    found = defaultdict(set)

    def visit(block: Block, around: frozenset[int]) -> None:
        for stmt in block:
            is_loop = isinstance(stmt, For | Map) and stmt.origin in kept
            found[stmt.origin].add((headline(stmt), around if is_loop else frozenset()))
            for inner in blocks(stmt):
                visit(inner, around | {stmt.origin} if is_loop else around)

    visit(body, frozenset())
    return found
