"""Hold a program to the limits while helpers are inlined and loops are written out.

Twenty helpers that each call the next twice take forty lines, and make a million statements.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelkit.errors import Span
from kernelkit.ir.nodes import Block, Cast, For, Stmt, While
from kernelkit.ir.walk import blocks, expressions, operands
from kernelkit.limits import BLOCKS, LOOPS, OPERATIONS, Limit


class Budget:
    """What one round of translation has used."""

    def __init__(self) -> None:
        self._used: Counter[Limit] = Counter()

    def spend(self, limit: Limit, at: Callable[[], Span]) -> None:
        self._used[limit] += 1
        if self._used[limit] > limit.most:
            raise limit.passed(at())

    @contextmanager
    def inside(self, limit: Limit, at: Callable[[], Span]) -> Iterator[None]:
        """For a limit on depth: the level is given back."""
        self.spend(limit, at)
        try:
            yield
        finally:
            self._used[limit] -= 1


def require_shallow(block: Block, depth: int = 0, loops: int = 0) -> None:
    """The IR can be deeper than its text: `x in primes` is a chain, and axes become loops."""
    for stmt in block:
        inner_loops = loops + isinstance(stmt, For | While)
        if inner_loops > LOOPS.most:
            raise LOOPS.passed(stmt.span)
        if blocks(stmt) and depth >= BLOCKS.most:
            raise BLOCKS.passed(stmt.span)
        if _has_long_chain(stmt):
            raise OPERATIONS.passed(stmt.span)
        for inner in blocks(stmt):
            require_shallow(inner, depth + 1, inner_loops)


def _has_long_chain(stmt: Stmt) -> bool:
    """Of operations that each need the one before. Such a tree may be too deep for recursion."""
    waiting = [(expr, 0) for expr in expressions(stmt)]
    while waiting:
        expr, above = waiting.pop()
        if above > OPERATIONS.most:
            return True
        waiting += ((part, above + (not isinstance(expr, Cast))) for part in operands(expr))
    return False
