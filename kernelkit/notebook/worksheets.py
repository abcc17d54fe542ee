"""Write exercises as notebook cells: for the end of a lesson, and as an nbgrader assignment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from kernelkit.grading.exercise import Exercise

HEADING = "## Exercises"
IMPORTS = """\
import math

import numpy as np
from numba import float32, int32

import kernelkit as kk
from kernelkit import cuda, prange"""
"""All that a starter or a solution may use without importing it."""

_IN_A_LESSON = f"""\
{HEADING}

Run the next cell once. Then edit each exercise's cell until its grade starts with ✓. The grader \
tries your answer on awkward inputs, and says what to look at next. If you are stuck, \
`kk.hint("{{name}}")` gives one hint at a time, and `kk.solution("{{name}}")` shows a solution and \
explains it."""
_IN_AN_ASSIGNMENT = """\
Edit the cell below each task, and keep the name and the parameters of your answer. Delete the \
`raise NotImplementedError()` at its end when you have started. The cell after it grades your \
answer, and says what to look at next."""
_KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def lesson_cells(exercises: Sequence[Exercise]) -> list[NotebookNode]:
    cells = [
        new_markdown_cell(_IN_A_LESSON.format(name=exercises[0].name), id="exercises"),
        new_code_cell(IMPORTS, id="exercises-imports"),
    ]
    for number, each in enumerate(exercises, start=1):
        grading = f'kk.grade("{each.name}", {each.answer}, practice=True)'
        cells += (
            new_markdown_cell(_task(number, each), id=f"{each.name}-task"),
            new_code_cell(f"{each.starter}\n\n\n{grading}", id=f"{each.name}-answer"),
        )
    return cells


def assignment(title: str, exercises: Sequence[Exercise]) -> NotebookNode:
    """The instructor's copy. Each solution follows its starter, so a release keeps the starter."""
    cells = [
        _for_nbgrader(new_markdown_cell(f"# {title}\n\n{_IN_AN_ASSIGNMENT}"), "introduction"),
        _for_nbgrader(new_code_cell(f"%load_ext kernelkit\n{IMPORTS}"), "imports"),
    ]
    for number, each in enumerate(exercises, start=1):
        magic = "%%kernelkit\n" * (each.kind in ("kernel", "loops"))
        answer = f"{magic}{each.starter}\n\n\n### BEGIN SOLUTION\n{each.solution}\n### END SOLUTION"
        grading = f'kk.grade("{each.name}", {each.answer})'
        cells += (
            _for_nbgrader(new_markdown_cell(_task(number, each)), f"{each.name}-task"),
            _for_nbgrader(new_code_cell(answer), f"{each.name}-answer", solution=True),
            _for_nbgrader(new_code_cell(grading), each.name, grade=True, points=1),
        )
    notebook: NotebookNode = new_notebook(cells=cells, metadata={"kernelspec": _KERNELSPEC})
    return notebook


def _task(number: int, exercise: Exercise) -> str:
    return f"### {number}. {exercise.title or exercise.name}\n\n{exercise.task}"


def _for_nbgrader(cell: NotebookNode, name: str, **role: Any) -> NotebookNode:
    plain = {"grade": False, "solution": False, "task": False, "locked": "solution" not in role}
    cell.id = name
    cell.metadata.nbgrader = {"schema_version": 3, "grade_id": name, **plain, **role}
    return cell
