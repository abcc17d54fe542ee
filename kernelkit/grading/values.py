"""Judge an answer that is not code. What is said of a wrong one never gives the right one away."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kernelkit.grading.exercise import Exercise
from kernelkit.grading.verdict import Rejected

# What a `check` raises when it is given a value of another kind than it expects
_ERRORS_OF_FORM = (TypeError, ValueError, LookupError, AttributeError, NameError, ArithmeticError)


def judge_value(exercise: Exercise, answer: Any) -> None:
    if _has_blank(answer):
        raise Rejected("unfinished", "Put your answer in the place of each `...`.")
    if exercise.check:
        try:
            complaint = exercise.check(answer)
        except _ERRORS_OF_FORM as error:
            message = f"The answer does not have the form that the task asks for ({error})."
            raise Rejected("wrong-form", message) from error
        if complaint := complaint_of(complaint):
            raise Rejected("check", complaint)
    if exercise.reference:
        _require_equal(answer, exercise.reference())


def complaint_of(returned: Any) -> str:
    """A check that gave False for "wrong" would otherwise pass everything."""
    if returned is not None and not isinstance(returned, str):
        raise TypeError(f"an exercise's `check` gives a complaint or None, not {returned!r:.40}")
    return returned or ""


def _has_blank(value: Any) -> bool:
    parts = value.values() if isinstance(value, Mapping) else value
    if isinstance(value, Mapping | list | tuple | set):
        return any(map(_has_blank, parts))
    return value is ...


def _require_equal(answer: Any, expected: Any) -> None:
    if not isinstance(expected, Mapping):
        if not _equal(answer, expected):
            raise Rejected("wrong-result", f"{answer!r:.80} is not right.")
    elif not isinstance(answer, Mapping) or answer.keys() != expected.keys():
        keys = ", ".join(map(repr, expected))
        raise Rejected("wrong-form", f"The answer must be a dict with the keys {keys}.")
    elif wrong := [key for key in expected if not _equal(answer[key], expected[key])]:
        right = f"You have {len(expected) - len(wrong)} of {len(expected)} right."
        raise Rejected("wrong-result", f"{right} Think again about {', '.join(map(repr, wrong))}.")


def _equal(answer: Any, expected: Any) -> bool:
    """A list is as good as a tuple, and a float may be off by a millionth."""
    answer, expected = (v.tolist() if hasattr(v, "tolist") else v for v in (answer, expected))
    if isinstance(expected, list | tuple):
        is_alike = isinstance(answer, list | tuple) and len(answer) == len(expected)
        return is_alike and all(map(_equal, answer, expected))
    if isinstance(expected, Mapping):
        is_alike = isinstance(answer, Mapping) and answer.keys() == expected.keys()
        return is_alike and all(_equal(answer[key], expected[key]) for key in expected)
    if isinstance(expected, float) and isinstance(answer, int | float):
        slack = 1e-6 * abs(expected)  # a difference would overflow for a huge integer
        return answer == expected or expected - slack < answer < expected + slack
    return bool(answer == expected)
