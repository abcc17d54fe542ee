"""The value of a slice, a transpose or a reshape: an array seen through a map of indices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kernelkit.ir.arithmetic import Linear, shape_of, simplified
from kernelkit.ir.nodes import Array, Expr, Load, Var, View
from kernelkit.ir.types import INT
from kernelkit.ir.walk import names_in, substitute


def own_indices(ndim: int) -> tuple[Var, ...]:
    """What stands for a window's indices in its map. No variable can have such a name."""
    return tuple(Var(f"axis {axis}", INT) for axis in range(ndim))


@dataclass(frozen=True)
class Window:
    array: Array
    shape: tuple[Expr, ...]
    indices: tuple[Expr, ...]  # of the array, in terms of `own_indices`
    is_contiguous: bool = False  # row by row, it walks along one stretch of the array
    is_read_only: bool = False
    may_repeat: bool = False  # two of its elements may be one of the array's

    @staticmethod
    def of(view: View | Window) -> Window:
        if isinstance(view, Window):
            return view
        shape = shape_of(view.array)[len(view.indices) :]
        return Window(view.array, shape, (*view.indices, *own_indices(view.ndim)), True)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def at(self, indices: Sequence[Expr]) -> Load:
        values: dict[Expr, Expr] = dict(zip(own_indices(self.ndim), indices, strict=True))
        mapped = (values.get(each) or simplified(substitute(each, values)) for each in self.indices)
        return Load(self.array, tuple(mapped))

    def through(
        self, shape: tuple[Expr, ...], indices: Sequence[Expr], is_contiguous: bool = False
    ) -> Window:
        """A view of this view. `indices` are this one's, in terms of the new one's own."""
        mapped = self.at(indices).indices
        return replace(self, shape=shape, indices=mapped, is_contiguous=is_contiguous)

    def resized(self, shape: tuple[Expr, ...]) -> Window:
        """With other words for the same lengths."""
        return replace(self, shape=shape)

    def transposed(self, order: Sequence[int]) -> Window:
        own, shape = own_indices(self.ndim), tuple(self.shape[axis] for axis in order)
        indices = [own[order.index(axis)] for axis in range(self.ndim)]
        return self.through(shape, indices, self.is_contiguous and list(order) == sorted(order))

    def fixing(self, chosen: Mapping[int, Expr]) -> Window:
        """Without some axes, on each of which one index is chosen."""
        own = iter(own_indices(self.ndim))
        shape = tuple(length for axis, length in enumerate(self.shape) if axis not in chosen)
        return self.through(shape, [chosen.get(axis) or next(own) for axis in range(self.ndim)])

    def with_sizes(self, change: Callable[[Expr], Expr]) -> Window:
        shape, indices = (tuple(map(change, each)) for each in (self.shape, self.indices))
        return replace(self, shape=shape, indices=indices)

    def moves(self, index: Expr, axis: int | None = None) -> bool:
        """Whether an index changes along this axis of the window, or along any."""
        own = own_indices(self.ndim)
        return not names_in(index).isdisjoint(names_in(*(own if axis is None else [own[axis]])))

    @property
    def keeps_order(self) -> bool:
        """Whether its axes come in the order of the array's."""
        axes = [k for index in self.indices for k in range(self.ndim) if self.moves(index, k)]
        return axes == sorted(axes)

    @property
    def parts(self) -> tuple[tuple[Expr, ...], tuple[Expr, ...]]:
        """Each index as a sum of two: the part that moves, and the offset."""
        moving, offsets = [], []
        for line in map(Linear.of, self.indices):
            terms = {term: by for term, by in line.terms.items() if self.moves(term)}
            rest = {term: by for term, by in line.terms.items() if term not in terms}
            moving.append(Linear(terms, 0).expr())
            offsets.append(Linear(rest, line.offset).expr())
        return tuple(moving), tuple(offsets)

    @property
    def pattern(self) -> object:
        """Windows with one pattern differ only in array, lengths and offsets. Some have none."""
        moving = self.parts[0]
        is_fixed = all(Linear.of(each).terms.keys() <= {*own_indices(self.ndim)} for each in moving)
        return (self.array.dtype, self.ndim, moving, self.is_read_only) if is_fixed else None

    def viewing(self, whole: NDArray[Any], shape: list[int], offsets: list[int]) -> NDArray[Any]:
        """NumPy's view of a real array, for a window with a pattern."""
        lines = list(map(Linear.of, self.parts[0]))
        strides = [
            sum(
                line.terms.get(own, 0) * step
                for line, step in zip(lines, whole.strides, strict=True)
            )
            for own in own_indices(self.ndim)
        ]
        corner = whole[tuple(slice(offset, None) for offset in offsets)]
        return as_strided(corner, shape, strides, writeable=not self.is_read_only)
