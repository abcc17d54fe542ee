"""Show the front end's expansion of whole-array statements as the first step of a lowering.

    c = a + b           ->          c = empty(float32[n])
                                    for i in range(n):
                                        c[i] = a[i] + b[i]

This is no pass: it cannot be skipped, and its `before` is only the user's text, line by line.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from kernelkit.ir.nodes import Block, For, Written
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, blocks, stored
from kernelkit.passes.common.wording import plural
from kernelkit.passes.step import Step, where

NAME = "expand-arrays"
_WHY = (
    "Each operation fills an array of its own, so a right side is read before anything is "
    "written. It fills the target itself where the two cannot overlap. Views need no loop."
)


def expansion_step(program: Program, written: str, expanded: Collection[int]) -> Step:
    by_statement: dict[str, list[For]] = {}
    for nest in _nests(program.body, expanded):
        code = f"`{nest.span.text.strip()}`" if nest.span else "a statement"
        by_statement.setdefault(where(nest) + code, []).append(nest)
    count = sum(map(len, by_statement.values()))
    summary = f"whole-array statements became {plural(count, 'loop nest')}"
    details = (
        f"{statement} became {plural(len(nests), 'loop nest')}, for {_results(nests)}."
        for statement, nests in by_statement.items()
    )
    before = replace(program, body=tuple(map(Written, written.splitlines())))
    return Step(NAME, True, "\n".join([summary, *details, _WHY]), before, program)


def _nests(block: Block, expanded: Collection[int]) -> Iterator[For]:
    for stmt in block:
        if isinstance(stmt, For) and stmt.origin in expanded:
            yield stmt
        else:
            for inner in blocks(stmt):
                yield from _nests(inner, expanded)


def _results(nests: list[For]) -> str:
    """The arrays that they fill, and the variables that they fold values into."""
    names = (sorted(stored(nest.body) or assigned(nest.body)) for nest in nests)
    return listed(dict.fromkeys(name for each in names for name in each))
