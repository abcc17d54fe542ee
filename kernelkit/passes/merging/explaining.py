"""Say what lower-reductions did with each result, in a learner's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelkit.ir.nodes import Stmt
from kernelkit.ir.printing import listed
from kernelkit.passes.merging.groups import Groups
from kernelkit.passes.merging.operators import Partial
from kernelkit.passes.merging.strategies import ATOMIC, SHUFFLE, TREE, Choice
from kernelkit.passes.step import where

_WAYS = {
    ATOMIC: "one atomic for each thread",
    TREE: "a tree in shared memory",
    SHUFFLE: "warp shuffles",
}


@dataclass(frozen=True)
class Merged:
    partial: Partial
    choice: Choice
    groups: Groups
    at: Stmt
    in_team: bool = False

    @property
    def name(self) -> str:
        return self.partial.name

    @property
    def way(self) -> str:
        return _WAYS[self.choice.strategy]

    def sentence(self, names: str) -> str:
        groups, why = self.groups, self.choice.why
        who = "of a block" if groups.count == 1 else "that share an element"
        how = f"The {groups.size} threads {who} merge theirs by {self.way}"
        if self.in_team:
            then = ", and the rest of the iteration gets the finished value"
        elif not self.partial.has_atomic:
            then = ", and the host folds the blocks' results"
        elif self.choice.strategy == ATOMIC:
            how, then = f"They merge by {self.way}", ""
        else:
            then = ", and then one of them makes one atomic"
        chosen = f" That way is chosen because {why}." if why else ""
        return f"Each thread keeps its own partial of {names}. {how}{then}.{chosen}"


@dataclass(frozen=True)
class Scattered:
    name: str
    obstacle: str | None  # to private bins
    at: Stmt

    @property
    def way(self) -> str:
        return "an atomic for each update" if self.obstacle else "private bins in shared memory"

    def sentence(self, names: str) -> str:
        if self.obstacle:
            return f"Each update of {names} goes straight to its element, because {self.obstacle}."
        return (
            f"Each block fills its own copy of {names} in shared memory, and then makes one "
            "global atomic for each bin that it used."
        )


def reason(outcomes: Sequence[Merged | Scattered]) -> str:
    ways = list(dict.fromkeys(each.way for each in outcomes))
    alike: dict[tuple[str, str], list[Merged | Scattered]] = {}
    for each in outcomes:
        alike.setdefault((where(each.at), each.sentence("")), []).append(each)
    details = [
        line + group[0].sentence(listed(dict.fromkeys(each.name for each in group)))
        for (line, _), group in alike.items()
    ]
    summary = f"merges by {ways[0]}" if len(ways) == 1 else f"merges in {len(ways)} ways"
    legal = (
        "The operator gives the same result in any order, but for the rounding of floats. The "
        "partials start at a value that changes nothing, so the first value counts exactly once."
    )
    return "\n".join([summary, *details, legal])
