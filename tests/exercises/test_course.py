"""What holds for every exercise, and takes no run to see."""

import ast
from pathlib import Path

import nbformat
import pytest

from kernelkit.cli.lab import COURSE
from kernelkit.grading.catalogue import by_lesson
from kernelkit.notebook.worksheets import lesson_cells

EXERCISES = [exercise for lesson in by_lesson().values() for exercise in lesson]


def saved_exercises(number):
    [lesson] = COURSE.glob(f"{number:02}-*.ipynb")
    count = len(lesson_cells(by_lesson()[number]))
    return nbformat.read(lesson, as_version=4).cells[-count:]


def test_twelve_lessons_have_at_least_36_exercises_and_each_is_tested():
    assert list(by_lesson()) == list(range(1, 13))
    assert len(EXERCISES) >= 36
    for number in by_lesson():
        assert Path(__file__).with_name(f"test_lesson_{number:02}.py").exists()


def test_names_are_unique():
    assert len({exercise.name for exercise in EXERCISES}) == len(EXERCISES)


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)
def test_exercise_is_complete(exercise):
    for part in ("title", "task", "starter", "solution", "explanation"):
        assert getattr(exercise, part), part
    assert len(exercise.hints) >= 2
    assert ast.dump(ast.parse(exercise.starter)) != ast.dump(ast.parse(exercise.solution))


@pytest.mark.parametrize("number", by_lesson())
def test_lesson_ends_with_its_exercises(number):
    """To mend a failure, edit kernelkit/exercises/ and run tests.update_lessons."""
    written = lesson_cells(by_lesson()[number])
    assert [cell.source for cell in saved_exercises(number)] == [cell.source for cell in written]
    assert len(by_lesson()[number]) >= 3


@pytest.mark.parametrize("number", by_lesson())
def test_no_starter_passes(number):
    """nbval holds these saved grades against a fresh run."""
    for cell in saved_exercises(number):
        if cell.id.endswith("-answer"):
            assert cell.outputs[-1].data["text/plain"].startswith("✗"), cell.id
