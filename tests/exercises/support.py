"""What every lesson's exercises are tested for. Each lesson has a file, so they share the cores."""

import linecache
import textwrap
import zlib
from dataclasses import dataclass

import pytest

from kernelkit.grading.catalogue import by_lesson, find
from kernelkit.grading.judge import judged
from kernelkit.notebook.worksheets import IMPORTS


@dataclass(frozen=True)
class Wrong:
    """A plausible answer, the kind of finding that it must fail with, and words of its grade."""

    exercise: str
    code: str | dict[str, str]  # all of it, or what to replace in the solution
    kind: str
    says: str

    @property
    def source(self):
        if isinstance(self.code, str):
            return textwrap.dedent(self.code).strip()
        source = find(self.exercise).solution
        for old, new in self.code.items():
            assert old in source
            source = source.replace(old, new)
        return source


def defined(source):
    """The variables after running this as a cell, below the exercises' imports."""
    source = textwrap.dedent(source).strip() + "\n"
    file, namespace = f"<cell {zlib.crc32(source.encode())}>", {"__name__": "cell"}
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(IMPORTS, namespace)
    exec(compile(source, file, "exec"), namespace)
    return namespace


def grade_of(exercise, source):
    exercise = find(exercise)
    return judged(exercise, defined(source)[exercise.answer])


def checks_of(lesson, *wrong_answers):
    """The two tests of a lesson's file."""
    names = [exercise.name for exercise in by_lesson()[lesson]]
    assert {wrong.exercise for wrong in wrong_answers} == set(names), "each needs a wrong answer"

    @pytest.mark.parametrize("name", names)
    def test_solution_passes(name):
        grade = grade_of(name, find(name).solution)
        assert grade.ok, repr(grade)

    @pytest.mark.parametrize("wrong", wrong_answers, ids=lambda w: f"{w.exercise}-{w.kind}")
    def test_wrong_answer_fails(wrong):
        grade = grade_of(wrong.exercise, wrong.source)
        assert not grade.ok, repr(grade)
        assert grade.findings[0].kind == wrong.kind, repr(grade)
        assert wrong.says in repr(grade), repr(grade)

    return test_solution_passes, test_wrong_answer_fails
