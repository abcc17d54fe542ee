"""`kernelkit assignment`: write the course's exercises as an nbgrader source notebook."""

from __future__ import annotations

import sys
from pathlib import Path

import nbformat

from kernelkit.errors import OptionError
from kernelkit.grading.catalogue import by_lesson, find
from kernelkit.grading.exercise import Exercise
from kernelkit.notebook.worksheets import assignment


def run(notebook: Path, wanted: list[str]) -> int:
    try:
        if notebook.suffix != ".ipynb":
            raise OptionError(f"name a notebook first, such as source/lab1/lab1.ipynb: {notebook}")
        exercises = dict.fromkeys(each for word in wanted for each in _named_by(word))
        text = nbformat.writes(assignment(notebook.stem, list(exercises)))
        notebook.parent.mkdir(parents=True, exist_ok=True)
        with notebook.open("x", encoding="utf-8") as file:  # it may hold an instructor's edits
            file.write(text)
    except (OptionError, OSError) as error:
        print(f"kernelkit assignment: {error}", file=sys.stderr)
        return 1
    print(f"Wrote {notebook}: {', '.join(each.name for each in exercises)}")
    return 0


def _named_by(word: str) -> tuple[Exercise, ...]:
    if not word.isdecimal():
        return (find(word),)
    if int(word) not in by_lesson():
        raise OptionError(f"there is no lesson {word}. They go up to {max(by_lesson())}.")
    return by_lesson()[int(word)]
