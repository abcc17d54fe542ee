"""Try a rewrite on each kernel of a program, and gather what it says."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from kernelkit.errors import Refusal
from kernelkit.ir.nodes import Block, Launch, Stmt
from kernelkit.ir.program import Program
from kernelkit.ir.walk import with_blocks
from kernelkit.passes.step import Rewrite, where


@dataclass(frozen=True)
class Changed:
    launch: Launch
    summary: str
    details: str


def each_kernel(program: Program, change: Callable[[Launch], Changed], legal: str) -> Rewrite:
    """`change` may raise a Refusal: a summary, and then perhaps more lines."""
    applied, declined, lines = list[str](), list[str](), list[str]()

    def visit(block: Block) -> Block:
        return tuple(tried(s) if isinstance(s, Launch) else with_blocks(s, visit) for s in block)

    def tried(launch: Launch) -> Stmt:
        try:
            changed = change(launch)
        except Refusal as refusal:
            summary, _, details = refusal.reason.partition("\n")
            declined.append(summary)
            lines.append(f"{where(launch)}{launch.name} stays as it is. {details}".rstrip())
            return launch
        applied.append(changed.summary)
        lines.append(f"{where(launch)}in {launch.name}, {changed.details}")
        return changed.launch

    body = visit(program.body)
    if not applied:
        raise Refusal("\n".join([*(declined[:1] or ["there is no kernel"]), *lines]))
    summary = applied[0] + (", and more" if len(set(applied)) > 1 else "")
    return Rewrite(replace(program, body=body), "\n".join([summary, *lines, legal]))
