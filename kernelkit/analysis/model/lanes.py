"""Many threads at once, as NumPy arrays.

The last axis of an array is the lanes of a warp, and the one before it the warps of a block. Each
loop adds an axis in front. A value has length 1 along the axes that it does not depend on, so
`A[i, k]` is worked out once for all j.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from kernelkit.analysis.model.counts import Count

Values: TypeAlias = Any  # integers or bools: a NumPy array or a scalar
Known: TypeAlias = dict[str, Values | None]  # None where data decides

MOST_ELEMENTS = 1 << 19


class TooMany(Exception):
    """There are too many different cases to count them all."""


def require_room(*operands: Values) -> None:
    if (
        math.prod(each.size for each in operands) > MOST_ELEMENTS
        and math.prod(np.broadcast_shapes(*(each.shape for each in operands))) > MOST_ELEMENTS
    ):
        raise TooMany


@dataclass(frozen=True, eq=False)
class Lanes:
    """The threads that reach a statement."""

    mask: Values = np.True_
    weights: tuple[Values, ...] = ()  # for each loop, how many iterations each entry stands for
    warps: int = 1
    width: int = 1
    trust: Count = Count(1)  # noqa: RUF009  # what a count of one is worth here

    def where(self, condition: Values) -> Lanes | None:
        """Those that meet a condition, if there are any."""
        if condition.all():
            return self
        require_room(self.mask, condition)
        mask = self.mask & condition
        return replace(self, mask=mask) if mask.any() else None

    def at_most(self) -> Lanes:
        """These, or any part of them."""
        return replace(self, trust=replace(self.trust, is_bound=True))

    def joined(self, other: Lanes | None) -> Lanes:
        if other is None:
            return self
        both = replace(self, mask=self.mask | other.mask)
        return both.at_most() if other.trust.is_bound else both

    def repeated(self, weights: Values, is_sampled: bool) -> Lanes:
        """These, inside one more loop."""
        trust = replace(self.trust, is_sampled=True) if is_sampled else self.trust
        return replace(self, weights=(*self.weights, weights), trust=trust)

    def on_next_axis(self, values: Values) -> Values:
        return values.reshape(-1, *[1] * (len(self.weights) + 2))

    def spread(self, values: Values, idle: int) -> Values:
        """A value for each lane of each warp, and `idle` for the lanes that are not here."""
        full = np.empty((1, self.width), np.int8)
        require_room(values, self.mask, full)
        values = np.where(self.mask, values, idle)
        return np.broadcast_to(values, np.broadcast_shapes(values.shape, full.shape))

    def total(self, for_each_warp: Values) -> Count:
        """The sum over the warps and over the iterations that each entry stands for."""
        values = np.asarray(for_each_warp, np.int64)
        factor = 1
        for weights in (np.ones(self.warps, np.int64), *self.weights):
            if values.ndim and values.shape[-1] > 1:
                values = values @ weights
            else:
                values, factor = values.reshape(values.shape[:-1]), factor * int(weights.sum())
        return self.trust * (factor * int(values))

    @functools.cached_property
    def active(self) -> Values:
        """How many lanes of each warp are here."""
        return self.spread(np.True_, False).sum(axis=-1)

    @functools.cached_property
    def threads(self) -> Count:
        return self.total(self.active)

    @functools.cached_property
    def requests(self) -> Count:
        return self.total(self.active > 0)

    @property
    def blocks(self) -> Count:
        return replace(self, warps=1).total(self.active.any(axis=-1, keepdims=True))
