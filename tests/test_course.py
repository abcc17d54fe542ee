"""What every lesson has, as it is saved. nbval runs them."""

import re

import nbformat
import pytest

from kernelkit.cli.lab import COURSE

LESSONS = sorted(COURSE.glob("[0-9][0-9]-*.ipynb"))
INDEX = COURSE / "index.ipynb"
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name[:2])


def cells(path, kind):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == kind]


def prose(path):
    return "\n".join(cell.source for cell in cells(path, "markdown"))


def linked(path):
    return {COURSE / name for name in re.findall(r"\]\(([\w-]+\.ipynb)\)", prose(path))}


def test_the_index_lists_twelve_lessons():
    assert [int(lesson.name[:2]) for lesson in LESSONS] == list(range(1, 13))
    assert linked(INDEX) == set(LESSONS)


def test_the_course_is_small():
    assert sum(file.stat().st_size for file in COURSE.glob("*.*")) < 15e6


@each_lesson
def test_a_lesson_links_to_its_neighbours_and_the_index(lesson):
    at = LESSONS.index(lesson)
    neighbours = set(LESSONS[max(at - 1, 0) : at + 2]) - {lesson}
    assert {INDEX, *neighbours} <= linked(lesson) <= {INDEX, *LESSONS}


@each_lesson
def test_a_lesson_teaches(lesson):
    text, code = prose(lesson), [cell.source for cell in cells(lesson, "code")]
    assert len(text.partition("## Exercises")[0].split()) >= 700
    assert text.count("**Predict") >= 3
    assert all(f"## {title}" in text for title in ("Break it", "Repair it", "What to remember"))
    assert sum(source.startswith("%%kernelkit") for source in code) >= 3


@each_lesson
def test_a_lesson_is_saved_from_one_clean_run_on_any_machine(lesson):
    code = cells(lesson, "code")
    assert 'kk.configure(target="emulator", arch="sm_90")' in code[0].source
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        assert not any("widget" in mime for mime in output.get("data", ()))
