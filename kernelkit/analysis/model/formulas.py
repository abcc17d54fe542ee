"""Operations, bytes and their ratio as formulas in the sizes.

`places` finds the loops and guards around each statement, and `algebra` counts their iterations.
Only kernels count, unless the program has none.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

from kernelkit.analysis import algebra
from kernelkit.analysis.algebra import Counting, Term
from kernelkit.analysis.model.places import Place, Walk
from kernelkit.analysis.model.variables import key
from kernelkit.ir.nodes import Assign, Dim, Launch, Var
from kernelkit.ir.printing import text
from kernelkit.ir.program import Program
from kernelkit.ir.walk import all_subexpressions, contains

PROVISO = "for sizes that are large, and that the tiles divide"
_LETTERS = "mnkpqrstuvw"


@dataclass(frozen=True)
class Formula:
    text: str = "unknown"
    latex: str = r"\text{unknown}"
    value: float | None = None  # at this call's sizes
    is_bound: bool = False  # it is at most this, since a guard could not be counted

    def __str__(self) -> str:
        return f"{'at most ' * self.is_bound}{self.text}"


@dataclass(frozen=True, repr=False)
class Formulas:
    operations: Formula
    bytes: Formula  # that threads load from global memory or store there
    intensity: Formula
    symbols: Mapping[str, str]  # what each letter stands for

    @property
    def rows(self) -> dict[str, Formula]:
        names = "operations", "bytes asked for", "operations a byte"
        return dict(zip(names, (self.operations, self.bytes, self.intensity), strict=True))

    @property
    def legend(self) -> str:
        letters = ", ".join(f"{letter} = {size}" for letter, size in self.symbols.items())
        return f"with {letters}, {PROVISO}" if letters else PROVISO

    def __repr__(self) -> str:
        return "\n".join([*(f"{name}: {each}" for name, each in self.rows.items()), self.legend])

    def _repr_latex_(self) -> str:
        signs = {True: r"\le", False: "="}
        rows = (
            rf"\text{{{name}}} &{signs[each.is_bound]} {each.latex}"
            for name, each in self.rows.items()
        )
        lines = r" \\ ".join(rows)
        return rf"$$\begin{{aligned}} {lines} \end{{aligned}}$$ {self.legend}"


def formulas_of(program: Program) -> Formulas:
    sizes = {name: int(at) for name, at in program.sizes.items() if isinstance(name, Var | Dim)}
    counting = Counting({algebra.size(text(name)): at for name, at in sizes.items()})
    walk = Walk(counting, {key(name): algebra.size(text(name)) for name in sizes})
    walk.block(program.body, Place(is_counted=not contains(program.body, Launch)))
    (operations, may_do_less), (moved, may_move_less) = map(walk.total, (walk.flops, walk.bytes))
    ratio = None
    if operations is not None and moved and not (may_do_less or may_move_less):
        ratio = operations / moved
    used = algebra.sizes_in(*(each for each in (operations, moved) if each is not None))
    letters = _letters([name for name in sizes if text(name) in used], program)

    def formula(term: Term | None, is_bound: bool) -> Formula:
        if term is None:
            return Formula()
        short = algebra.tidied(algebra.renamed(term, letters))
        value = counting.value(term)
        number = float(value) if value.is_finite else None
        return Formula(algebra.text(short), algebra.latex(short), number, is_bound)

    return Formulas(
        formula(operations, may_do_less),
        formula(moved, may_move_less),
        formula(ratio, False),
        {letter: size for size, letter in letters.items()},
    )


def _letters(sizes: list[Var | Dim], program: Program) -> dict[str, str]:
    """For each shape, the user's own name for it or else a free letter."""
    named = {each.value: each.var.name for each in program.body if isinstance(each, Assign)}
    taken = {*(named[each] for each in sizes if each in named), *map(text, sizes)}
    # In the order of the loops, so that a product of matrices is m by n by k.
    order = dict.fromkeys(
        text(each) for each in all_subexpressions(program.body) if isinstance(each, Dim)
    )
    sizes = sorted(sizes, key=lambda each: [*order, text(each)].index(text(each)))
    candidates = itertools.chain(
        _LETTERS if sizes[1:] else "n", (f"n{count}" for count in itertools.count(1))
    )
    free = (letter for letter in candidates if letter not in taken)
    return {text(each): named.get(each) or next(free) for each in sizes if isinstance(each, Dim)}
