"""Words that the reasons of the passes share."""

from __future__ import annotations

from collections.abc import Sequence

from kernelkit.ir.nodes import Map
from kernelkit.ir.printing import listed

MOST_LISTED = 4
LONGEST_SUMMARY = 70  # characters, to fit in a table


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"


def loops_named(loops: Sequence[Map]) -> str:
    """`the loop over j`, or `the loops on lines 3 and 5`."""
    if len(loops) == 1:
        return f"the loop over {loops[0].index.name}"
    lines = dict.fromkeys(loop.span.line for loop in loops if loop.span)
    if len(lines) == len(loops) <= MOST_LISTED:
        return f"the loops on lines {listed(lines)}"
    return f"the {len(loops)} inner loops"


def summed_up(summaries: Sequence[str], otherwise: str) -> str:
    joined = "; ".join(dict.fromkeys(summaries))
    return joined if len(joined) < LONGEST_SUMMARY else otherwise


def indices_named(maps: Sequence[Map]) -> str:
    """`i`, or `(i, j)`."""
    names = ", ".join(loop.index.name for loop in maps)
    return names if len(maps) == 1 else f"({names})"
