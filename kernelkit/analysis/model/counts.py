"""A number that says how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Count:
    value: int | None = 0  # None where data decides, with no bound
    is_bound: bool = False  # data decides, and it is at most this
    is_sampled: bool = False  # scaled up from a sample of the iterations

    @property
    def is_exact(self) -> bool:
        return self.value is not None and not self.is_bound and not self.is_sampled

    @property
    def doubt(self) -> str:
        """The signs that stand before it."""
        return "≤ " * self.is_bound + "≈ " * self.is_sampled

    def __add__(self, other: Count) -> Count:
        if self.value is None or other.value is None:
            return UNKNOWN
        doubts = self.is_bound or other.is_bound, self.is_sampled or other.is_sampled
        return Count(self.value + other.value, *doubts)

    def __mul__(self, factor: int) -> Count:
        if not factor:
            return Count()
        if self.value is None:
            return UNKNOWN
        return Count(self.value * factor, self.is_bound, self.is_sampled)

    def __repr__(self) -> str:
        """`4,096`, `≤ 4,096`, `≈ 4,100` or `unknown`"""
        if self.value is None:
            return "unknown"
        value = round(self.value, 2 - len(str(self.value))) if self.is_sampled else self.value
        return f"{self.doubt}{value:,}"


UNKNOWN = Count(None)
