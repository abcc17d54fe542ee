"""Assign through an array of indices, in parallel. Where an index repeats, the last one wins.

a[order] = b            ->          for i in range(n):
                                        winner[order[i]] = maximum(winner[order[i]], i)
                                    for i in prange(n):
                                        if winner[order[i]] == i:
                                            a[order[i]] = b[i]
"""

from __future__ import annotations

from collections.abc import Callable

from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.nests import Indices, loops, store, tabulated
from kernelkit.frontend.expand.shapes import ONE, element_count, ravelled
from kernelkit.frontend.promotion import INT64, cast, ufunc
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Const, Dim, Expr, Load
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import reads_memory

FEW_INDICES = 32  # no more than this go in order
MOST_IDLE = 1024  # entries of `winner` for each index, past which clearing it is the greater cost


def contest(builder: Builder, target: Window) -> Callable[[Indices], Expr] | None:
    """Find the winners, and give the test for being one. None if going in order is cheaper."""
    chosen = [axis for axis, index in enumerate(target.indices) if reads_memory(index)]
    along = [k for k in range(target.ndim) if any(_moves(target, axis, k) for axis in chosen)]
    others = (axis for axis in range(target.array.ndim) if axis not in chosen)
    if not along or any(_moves(target, axis, k) for axis in others for k in along):
        return None
    places = tuple(builder.steady(Dim(target.array, axis)) for axis in chosen)
    turns = [target.shape[k] for k in along]
    if not _pays(builder, element_count(turns), element_count(places)):
        return None
    winner = tabulated(builder, places, lambda _: Const(-1, INT64), "winner").array

    def entry_and_turn(indices: Indices) -> tuple[Load, Expr]:
        place = target.element(indices).indices
        turn = ravelled([indices[k] for k in along], turns)
        return Load(winner, tuple(place[axis] for axis in chosen)), cast(turn, INT64)

    with loops(builder, [n if k in along else ONE for k, n in enumerate(target.shape)]) as indices:
        entry, turn = entry_and_turn(indices)
        store(builder, entry, ufunc(Op.MAXIMUM, entry, turn))
    return lambda indices: ufunc(Op.EQ, *entry_and_turn(indices))


def _moves(target: Window, axis_of_array: int, axis: int) -> bool:
    return target.moves(target.indices[axis_of_array], axis)


def _pays(builder: Builder, turns: Expr, places: Expr) -> bool:
    count, entries = builder.sizes.now(turns), builder.sizes.now(places)
    if count is None:  # in a loop, such indices are mostly one short row of a sparse matrix
        return not builder.open_loops
    return count > FEW_INDICES and (entries or 0) <= MOST_IDLE * count
