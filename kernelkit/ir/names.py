"""Names that clash with no other."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from kernelkit.ir.program import Program
from kernelkit.ir.walk import mentioned


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    @staticmethod
    def of(program: Program) -> Names:
        inputs = (input.name for input in program.inputs)
        return Names([program.name, *inputs, *mentioned(program.body)])

    def fresh(self, hint: str) -> str:
        candidates = itertools.chain([hint], (f"{hint}_{count}" for count in itertools.count(2)))
        name = next(name for name in candidates if name not in self._taken)
        self._taken.add(name)
        return name

    def copy(self) -> Names:
        return Names(self._taken)
