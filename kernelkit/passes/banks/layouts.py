"""The ways to lay a shared array out, from the cheapest to the dearest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kernelkit.arch import Arch
from kernelkit.ir.ops import Op

Index = TypeVar("Index")


@dataclass(frozen=True)
class Layout:
    """Each is one to one, so two elements never share a place."""

    original: tuple[int, ...]
    is_transposed: bool = False  # the last two axes trade places
    padding: int = 0  # unused elements at the end of each row
    swizzle: tuple[int, int, int] | None = None  # the column is XORed with row // a % b * c
    gap_after: int = 0  # one unused element after every so many

    @property
    def shape(self) -> tuple[int, ...]:
        *rows, length = self._turned(self.original)
        gaps = (length - 1) // self.gap_after if self.gap_after else 0
        return (*rows, length + self.padding + gaps)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def computes(self) -> bool:
        """Whether it costs each access some arithmetic, which also breaks up a thread's runs."""
        return bool(self.swizzle or self.gap_after)

    def _turned(self, items: Sequence[Index]) -> tuple[Index, ...]:
        return (*items[:-2], items[-1], items[-2]) if self.is_transposed else tuple(items)

    def placed(
        self, indices: Sequence[Index], apply: Callable[[Op, Index, Index | int], Index]
    ) -> tuple[Index, ...]:
        """The new indices of an element. `apply` does arithmetic, on numbers or on the IR."""
        *rows, column = self._turned(indices)
        if self.swizzle:
            rows_alike, patterns, unit = self.swizzle
            pattern = apply(Op.MOD, apply(Op.FLOORDIV, rows[-1], rows_alike), patterns)
            column = apply(Op.BITXOR, column, apply(Op.MUL, pattern, unit))
        if self.gap_after:
            column = apply(Op.ADD, column, apply(Op.FLOORDIV, column, self.gap_after))
        return (*rows, column)

    @property
    def words(self) -> str:
        """What was done: `transposed and padded`."""
        done = {
            "transposed": self.is_transposed,
            "padded": self.padding or self.gap_after,
            "swizzled": self.swizzle,
        }
        return " and ".join(word for word, applies in done.items() if applies)


def layouts(shape: tuple[int, ...], element_bytes: int, arch: Arch) -> Iterator[Layout]:
    """First those whose rows can still be copied in wide pieces, and last those that compute."""
    slots = arch.banks * arch.bank_bytes // element_bytes  # the elements that fill the banks once
    wide = max(1, max(arch.copy_sizes, default=1) // element_bytes)
    yield Layout(shape)
    if len(shape) > 1:
        aligned = range(wide, slots, wide) if shape[-1] % wide == 0 else range(0)
        yield from (Layout(shape, padding=padding) for padding in aligned)
        for padding in range(slots):
            if padding and padding not in aligned:
                yield Layout(shape, padding=padding)
            yield Layout(shape, is_transposed=True, padding=padding)
        # XOR keeps a column within its group, if the groups are a power of two wide.
        if (group := math.gcd(shape[-1], slots)) > 1:
            rows = slots // group
            yield Layout(shape, swizzle=(rows, group, 1))
            if 1 < rows < group:  # a warp that spans so many rows reads as many columns at once
                yield Layout(shape, swizzle=(rows, group // rows, rows))
    if shape[-1] > slots:
        yield Layout(shape, gap_after=slots)
