"""The value of a slice, a transpose or a reshape: an array seen through a map of indices.

    b = a[1:, ::2].T                b[i, j] stands for a[j + 1, 2 * i]

So a window costs nothing at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kernelkit.ir.arithmetic import Linear, integer, shape_of, simplified
from kernelkit.ir.nodes import Apply, Array, Expr, Load, Taking, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import names_in, substitute, with_arguments


def own_indices(ndim: int) -> tuple[Var, ...]:
    """What stands for a window's indices in its map. No variable can have such a name."""
    return tuple(Var(f"axis {axis}", INT) for axis in range(ndim))


@dataclass(frozen=True)
class Window:
    """The IR has no such node: wherever an element is needed, `at` gives a load from the array."""

    array: Array
    shape: tuple[Expr, ...]
    indices: tuple[Expr, ...]  # of the array, in terms of `own_indices`
    is_contiguous: bool = False  # row by row, it walks along one stretch of the array
    is_read_only: bool = False
    may_repeat: bool = False  # two of its elements may be one of the array's
    part: Op | None = None  # it shows only the real or the imaginary parts
    # How NumPy would take it from the array, should it be returned. Not every window can say.
    takings: tuple[Taking, ...] | None = field(default=None, compare=False)

    @staticmethod
    def of(view: View | Window) -> Window:
        if isinstance(view, Window):
            return view
        shape = shape_of(view.array)[len(view.indices) :]
        indices = (*view.indices, *own_indices(view.ndim))
        takings = (Taking("__getitem__", view.indices),) if view.indices else ()
        return Window(view.array, shape, indices, is_contiguous=True, takings=takings)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.finfo(self.array.dtype).dtype if self.part else self.array.dtype

    def at(self, indices: Sequence[Expr]) -> Expr:
        element = self.element(indices)
        return Apply(self.part, (element,), Scalar(self.dtype)) if self.part else element

    def element(self, indices: Sequence[Expr]) -> Load:
        """The array's element that lies there, with both its parts."""
        values: dict[Expr, Expr] = dict(zip(own_indices(self.ndim), indices, strict=True))
        mapped = (values.get(each) or simplified(substitute(each, values)) for each in self.indices)
        return Load(self.array, tuple(mapped))

    def through(
        self, shape: tuple[Expr, ...], indices: Sequence[Expr], is_contiguous: bool = False
    ) -> Window:
        """A view of this view. `indices` are this one's, in terms of the new one's own."""
        mapped = self.element(indices).indices
        return replace(self, shape=shape, indices=mapped, is_contiguous=is_contiguous, takings=None)

    def taken_from(self, source: Window, name: str, *args: Any) -> Window:
        """With a note of how NumPy takes it from that window."""
        if source.takings is None:
            return self
        return replace(self, takings=(*source.takings, Taking(name, args)))

    def resized(self, shape: tuple[Expr, ...]) -> Window:
        """With other expressions for its lengths, which are known to have the same values."""
        return replace(self, shape=shape)

    def transposed(self, order: Sequence[int]) -> Window:
        own, shape = own_indices(self.ndim), tuple(self.shape[axis] for axis in order)
        indices = [own[order.index(axis)] for axis in range(self.ndim)]
        result = self.through(shape, indices, self.is_contiguous and list(order) == sorted(order))
        if list(order) == sorted(order, reverse=True):
            return result.taken_from(self, "T")
        return result.taken_from(self, "transpose", *map(integer, order))

    def fixing(self, chosen: Mapping[int, Expr]) -> Window:
        """Without some axes, on each of which one index is chosen."""
        own = iter(own_indices(self.ndim))
        shape = tuple(length for axis, length in enumerate(self.shape) if axis not in chosen)
        return self.through(shape, [chosen.get(axis) or next(own) for axis in range(self.ndim)])

    def with_sizes(self, change: Callable[[Expr], Expr]) -> Window:
        shape, indices = (tuple(map(change, each)) for each in (self.shape, self.indices))
        takings = self.takings and with_arguments(self.takings, change)
        return replace(self, shape=shape, indices=indices, takings=takings)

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
        form = (self.array.dtype, self.part, self.ndim, moving, self.is_read_only)
        return form if is_fixed else None

    def viewing(self, whole: NDArray[Any], shape: list[int], offsets: list[int]) -> NDArray[Any]:
        """NumPy's view of a real array, for a window with a pattern."""
        whole = getattr(whole, self.part.name.lower()) if self.part else whole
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
