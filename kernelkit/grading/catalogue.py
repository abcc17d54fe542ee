"""Find the course's exercises. Each lesson has a module in kernelkit/exercises/."""

from __future__ import annotations

import difflib
import functools
import importlib
import pkgutil

from kernelkit.errors import OptionError
from kernelkit.grading.exercise import Exercise


@functools.cache
def by_lesson() -> dict[int, tuple[Exercise, ...]]:
    exercises = importlib.import_module("kernelkit.exercises")
    names = sorted(module.name for module in pkgutil.iter_modules(exercises.__path__))
    return {
        int(name.removeprefix("lesson_")): tuple(
            importlib.import_module(f"{exercises.__name__}.{name}").EXERCISES
        )
        for name in names
        if name.removeprefix("lesson_").isdigit()
    }


def find(exercise: Exercise | str) -> Exercise:
    if isinstance(exercise, Exercise):
        return exercise
    if not isinstance(exercise, str):
        raise OptionError('name the exercise first, as in kk.grade("any-size", answer).')
    known = {each.name: each for lesson in by_lesson().values() for each in lesson}
    if exercise not in known:
        near = difflib.get_close_matches(exercise, known)
        way_out = f"Did you mean {near[0]!r}?" if near else f"It has {', '.join(known)}."
        raise OptionError(f"the course has no exercise {exercise!r}. {way_out}")
    return known[exercise]
