"""When a proof fails for some sizes, find little to assume about them that makes it go through."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence

from kernelkit.analysis.solver import NoExample, obstacle
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.nodes import Apply, Cast, Const, Dim, Expr, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT
from kernelkit.ir.walk import subexpressions

MOST_RELATED = 8  # sizes. Their pairs are tried, so this bounds the work.
PATIENCE = 3  # questions too hard for z3, after which the exact sizes will do


def sizes_in(conditions: Sequence[Expr], sizes: Sizes) -> Sizes:
    parts = (part for part in subexpressions(*conditions) if isinstance(part, Var | Dim))
    return {part: sizes[part] for part in parts if part in sizes}


def exactly(sizes: Sizes) -> list[Expr]:
    return [Apply(Op.EQ, (size, Const(value, size.type)), BOOL) for size, value in sizes.items()]


def ruling_out(conditions: Sequence[Expr], sizes: Sizes) -> tuple[Expr, ...]:
    """Facts about these sizes that make the conditions impossible, as their exact values do.

    A relation such as `k >= n` is better than `k == 500`, since more calls will meet it.
    """
    values = exactly(sizes)
    relations = list(relations_of(dict(itertools.islice(sizes.items(), MOST_RELATED))))

    answers: list[NoExample | None] = []

    def suffice(facts: Sequence[Expr]) -> bool:
        if answers.count(NoExample.GAVE_UP) >= PATIENCE:
            return False
        pinned_first = sorted(facts, key=lambda fact: fact not in values)
        answers.append(obstacle([*pinned_first, *conditions]))
        return answers[-1] is NoExample.IMPOSSIBLE

    candidates = relations
    if not suffice(relations):
        candidates = values if answers == [NoExample.GAVE_UP] else relations + values
    needed = fewest([], candidates, suffice)
    # The search is misled where z3 gives up, so its result is proved once more.
    return tuple(needed if suffice(needed) else values)


def relations_of(sizes: Sizes) -> Iterator[Expr]:
    """What holds now, the more general first."""
    numbers = {
        size if size.type == INT else Cast(size, INT): value
        for size, value in sizes.items()
        if value in INT.limits
    }
    for op in (Op.GE, Op.LE, Op.GT, Op.LT):
        for size, value in numbers.items():
            if op.value(value, 0) and not (isinstance(size, Dim) and op is Op.GE):
                yield compare(size, op, 0)
    for op in (Op.GE, Op.GT):
        for (one, a), (other, b) in itertools.permutations(numbers.items(), 2):
            if op.value(a, b):
                yield compare(one, op, other)


def fewest(
    kept: list[Expr], candidates: list[Expr], suffice: Callable[[Sequence[Expr]], bool]
) -> list[Expr]:
    """A few candidates that suffice along with `kept`, from as early in the list as can be.

    This is Junker's QuickXplain, which halves the list instead of trying each fact in turn.
    """
    if kept and suffice(kept):
        return []
    if len(candidates) <= 1:
        return candidates
    half = len(candidates) // 2
    late = fewest(kept + candidates[:half], candidates[half:], suffice)
    return fewest(kept + late, candidates[:half], suffice) + late
