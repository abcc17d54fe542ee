"""Hints, one stage at a time, and solutions."""

from __future__ import annotations

import os
from collections import Counter
from importlib import import_module

from kernelkit.cuda.callers import callers_name_for
from kernelkit.grading.catalogue import find
from kernelkit.grading.exercise import Exercise
from kernelkit.grading.verdict import cell_number
from kernelkit.runtime.settings import wants_hints

SWITCH = "KERNELKIT_HINTS"
_OFF = "Hints and solutions are turned off here."
_stages_seen: Counter[str] = Counter()


def are_on() -> bool:
    """`configure` cannot undo the switch. Any value but a plain yes is off, so a slip is safe."""
    return wants_hints() and os.environ.get(SWITCH, "on").lower() in ("on", "1", "true", "yes", "")


def hint(exercise: Exercise | str) -> None:
    """Show the next hint for an exercise, after those that have been shown already."""
    found = find(exercise)
    if not are_on():
        return _say(_OFF)
    _stages_seen[found.name] += 1
    shown, total = found.hints[: _stages_seen[found.name]], len(found.hints)
    parts = [f"**Hint {number} of {total}.** {text}" for number, text in enumerate(shown, start=1)]
    if len(shown) < total:
        parts.append("*Run this again for the next.*")
    else:
        way_out = f" `kk.solution({argument_for(exercise)})` shows a solution."
        end = f"There are no {'more ' * bool(total)}hints.{way_out * bool(found.solution)}"
        parts.append(f"*{end}*")
    return _say(*parts)


def solution(exercise: Exercise | str) -> None:
    """Show a solution to an exercise, and why it works."""
    found = find(exercise)
    if not are_on():
        return _say(_OFF)
    if not found.solution:
        return _say("This exercise comes with no solution.")
    return _say(f"```python\n{found.solution}\n```", found.explanation)


def argument_for(exercise: Exercise | str) -> str:
    """As the learner would type it."""
    if isinstance(exercise, str):
        return f'"{exercise}"'
    name = callers_name_for(exercise)
    return name if name.isidentifier() else "exercise"


def _say(*paragraphs: str) -> None:
    markdown = "\n\n".join(filter(None, paragraphs))
    if cell_number() is None:
        print(markdown)
    else:
        import_module("kernelkit.notebook.grades").show_markdown(markdown)
