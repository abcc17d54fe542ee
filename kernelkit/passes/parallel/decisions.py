"""What `parallelize` decides about each loop, and how that is put into words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelkit.analysis.folds import NOUNS
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import Assign, Bind, Break, Expr, For, Reduction, Return, Var, While
from kernelkit.ir.printing import headline, listed
from kernelkit.ir.walk import statements
from kernelkit.passes.common.wording import LONGEST_SUMMARY, plural
from kernelkit.passes.step import where

CAN, MUST, MAY = VERBS = ("can run in parallel", "must run in order", "will stay in order")


@dataclass(frozen=True)
class Decision:
    loop: For | While
    is_parallel: bool
    why: str
    provided: tuple[Expr, ...] = ()  # what the host function must check
    is_by_choice: bool = False  # a reduction that could run in parallel, and had better not

    @property
    def verb(self) -> str:
        return CAN if self.is_parallel else MAY if self.is_by_choice else MUST


def control_obstacle(loop: For) -> str | None:
    for jump in jumps_out(loop.body):
        if isinstance(jump, Break | Return):
            word = "break" if isinstance(jump, Break) else "return"
            place = f" on line {jump.span.line}" if jump.span else ""
            return f"the `{word}`{place} decides whether later iterations run at all"
    for stmt in statements(loop.body):
        if isinstance(stmt, Bind):
            return f"`{headline(stmt)}` changes which array a name stands for"
    return None


def described(reductions: Iterable[Reduction]) -> str:
    """`total is a sum and out holds a minimum`"""
    phrases: dict[str, list[str]] = {}
    for each in reductions:
        subject = f"{each.target.name} {'is' if isinstance(each.target, Var) else 'holds'}"
        along = f" (with {listed(var.name for var in each.along)})" if each.along else ""
        phrases.setdefault(subject, []).append(f"a {NOUNS[each.op]}{along}")
    return listed(f"{subject} {listed(folds)}" for subject, folds in phrases.items())


def explained(decisions: Sequence[Decision]) -> str:
    """A summary, and then a line for each loop. Loops of which the same is true share one."""
    alike = Counter((where(each.loop), title(each.loop), each.verb, each.why) for each in decisions)
    lines = (
        f"{line}{_counted(subject, count)} {verb}: {why}."
        for (line, subject, verb, why), count in alike.items()
    )
    return "\n".join([_summary(decisions), *lines])


def index_name(loop: For) -> str:
    """An index that the body assigns to is a copy of the loop's own, and has the user's name."""
    copies = (stmt.var.name for stmt in _targets(loop) if stmt.value == loop.index)
    return next((name for name in copies if _spelling(name, loop)), loop.index.name)


def title(loop: For | While) -> str:
    if name := _written_name(loop):
        return f"the loop over {name}"
    return "the while loop" if isinstance(loop, While) else "the loop"


def _targets(loop: For) -> list[Assign]:
    """The assignments that the `for` line itself stands for."""
    return [stmt for stmt in loop.body if isinstance(stmt, Assign) and stmt.span == loop.span]


def _written_name(loop: For | While) -> str | None:
    """What the user calls the loop's variable: `for value in a` has an index of our making."""
    if isinstance(loop, While):
        return None
    names = (index_name(loop), *(stmt.var.name for stmt in _targets(loop)))
    return next(filter(None, (_spelling(name, loop) for name in names)), None)


def _spelling(name: str, loop: For) -> str | None:
    """How the `for` line has a name. One that was taken, say by a helper's caller, has a number."""
    if loop.span is None:
        return name
    written = set(re.findall(r"\w+", loop.span.code)) - {"_"}
    return next((each for each in (name, re.sub(r"_\d+$", "", name)) if each in written), None)


def _counted(title: str, count: int) -> str:
    """One whole-array statement becomes several loops, which no name tells apart."""
    loops = title.removeprefix("the ").replace("loop", "loops", 1)
    return title if count == 1 else f"each of {count} {loops}"


def _summary(decisions: Sequence[Decision]) -> str:
    """The loops by name if that is short and clear, and otherwise by number."""
    names = [short_name(decision.loop) for decision in decisions]
    groups: dict[str, list[str]] = {verb: [] for verb in VERBS}
    for name, decision in zip(names, decisions, strict=True):
        groups[decision.verb].append(name)
    groups = {verb: group for verb, group in groups.items() if group}
    named = "; ".join(f"{listed(group)} {verb}" for verb, group in groups.items())
    if len(named) <= LONGEST_SUMMARY and len(set(names)) == len(names):
        return named
    return "; ".join(f"{plural(len(group), 'loop')} {verb}" for verb, group in groups.items())


def short_name(loop: For | While) -> str:
    if isinstance(loop, While) or loop.span is None:
        return _written_name(loop) or title(loop)
    return _written_name(loop) or f"the loop on line {loop.span.line}"
