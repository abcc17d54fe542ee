"""Guess sizes from those of this call. A guess may guide a choice, and proves nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from kernelkit.ir.arithmetic import shape_of, trip_count
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Alloc, Assign, Expr, Range
from kernelkit.ir.program import Program
from kernelkit.ir.walk import defined, statements

Sizes = Mapping[Expr, int]


def likely_sizes(program: Program) -> Sizes:
    """The value of each integer variable and shape that the inputs decide."""
    sizes = dict(program.sizes)
    times = Counter(target for stmt in statements(program.body) for target in defined(stmt))
    for stmt in statements(program.body):
        match stmt:
            case Assign(var, value) if var.type.is_integer and times[var] == 1:
                pairs: list[tuple[Expr, Expr]] = [(var, value)]
            case Alloc(array, shape):
                pairs = list(zip(shape_of(array), shape, strict=True))
            case _:
                continue
        for name, expr in pairs:
            if (size := value_at(expr, sizes)) is not None:
                sizes.setdefault(name, int(size))
    return sizes


def likely_count(bounds: Range, sizes: Sizes) -> int | None:
    """How many iterations a loop makes, if these sizes decide that."""
    count = value_at(trip_count(bounds), sizes)
    return None if count is None else max(0, count)
