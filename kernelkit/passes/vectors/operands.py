"""Fetch a thread's operands from a shared tile in runs.

    for p in range(4):
        part[p] = tile[k, x * 4 + p]      ->      copy(part[0], tile[k, x * 4], count=4)

One element at a time, neighbouring threads would be four words apart and meet in the banks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import Linear, add, constant, integer, simplified, upto
from kernelkit.ir.nodes import Array, Copy, Expr, For, Load, Space, Store
from kernelkit.ir.walk import names_in, substitute


def in_runs(
    loop: For, rows: Mapping[Array, int | None], is_natural: Callable[[Expr], bool], arch: Arch
) -> tuple[Copy, ...]:
    """`rows` has the length of each shared array's rows."""
    match loop.body:
        case (Store(part, (place,), Load(tile, indices)) as move,) if type(move) is Store:
            length = constant(loop.range.stop) or 0
        case _:
            return ()
    if part.space is not Space.LOCAL or place != loop.index or tile not in rows:
        return ()
    if not length or loop.range != upto(length) or part.name in names_in(*indices):
        return ()

    def element(at: int) -> tuple[Expr, ...]:
        return tuple(simplified(substitute(each, {loop.index: integer(at)})) for each in indices)

    def is_run(first: int, count: int) -> bool:
        *row, column = element(first)
        start = Linear.of(column)
        is_aligned = all(each % count == 0 for each in (start.offset, *start.terms.values()))
        following = ((*row, add(column, at)) for at in range(count))
        is_whole = all(element(first + at) == each for at, each in enumerate(following))
        return is_aligned and is_whole and is_natural(column)

    for count in (size // tile.dtype.itemsize for size in arch.copy_sizes):
        if count > 1 and length % count == 0 and (rows[tile] or 1) % count == 0:
            firsts = range(0, length, count)
            if all(is_run(first, count) for first in firsts):
                return tuple(
                    Copy(part, (integer(at),), Load(tile, element(at)), count, span=move.span)
                    for at in firsts
                )
    return ()
