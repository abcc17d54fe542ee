"""What a pass gives back, and how the pipeline records it.

A reason is one or more lines. The first is a summary that fits in a table.
"""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field

from kernelkit.analysis.model.cost import Cost
from kernelkit.arch import DEFAULT_ARCH
from kernelkit.ir.nodes import Statement
from kernelkit.ir.program import Program
from kernelkit.passes.flatten.picture import Box


@dataclass(frozen=True)
class Rewrite:
    program: Program
    reason: str  # what changed, and why that is legal
    boxes: tuple[Box, ...] = ()


def where(stmt: Statement) -> str:
    """How a line of a reason starts, when it is about one statement."""
    return f"line {stmt.span.line}: " if stmt.span else ""


@dataclass(frozen=True, repr=False)
class Step:
    name: str
    applied: bool
    reason: str
    before: Program
    after: Program
    boxes: tuple[Box, ...] = ()  # which thread runs what, where a pass merged inner loops
    function: Callable[..., object] | None = field(default=None, kw_only=True)  # a user's own
    _costing: Callable[[], Cost] | None = field(default=None, compare=False, kw_only=True)

    @property
    def cost(self) -> Cost:
        """What the kernels would do after this step, by a model.

        Before map-to-grid, that is of the kernels which map-to-grid would make at this point.
        """
        return self._costing() if self._costing else Cost(self.after, DEFAULT_ARCH)

    @property
    def summary(self) -> str:
        return self.reason.partition("\n")[0]

    def diff(self) -> list[str]:
        """The lines of both programs, each after `- `, `+ ` or two spaces."""
        before, after = str(self.before).splitlines(), str(self.after).splitlines()
        # A line that only moved deeper into a nest has not changed.
        old, new = ([line.lstrip() for line in side] for side in (before, after))
        lines = []
        matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
        for tag, i, j, k, m in matcher.get_opcodes():
            if tag != "equal":
                lines += [f"- {line}" for line in before[i:j]]
            lines += [f"{' ' if tag == 'equal' else '+'} {line}" for line in after[k:m]]
        return lines

    def __repr__(self) -> str:
        if not self.applied:
            return f"{self.name} (not applied): {self.reason}"
        return "\n".join([f"{self.name}: {self.reason}", "", *self.diff()])

    def _repr_mimebundle_(self, **_: object) -> dict[str, object]:
        return dict(importlib.import_module("kernelkit.notebook.display").step_bundle(self))
