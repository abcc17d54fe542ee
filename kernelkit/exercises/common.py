"""What the exercises of several lessons share."""

import re
from typing import Any, TypedDict

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[Any]
Inputs = dict[str, Any]  # an answer's arguments, in order
Complaint = str | None  # what a `check` finds wrong


class Texts(TypedDict):
    starter: str
    solution: str


def starter_and_solution(diff: str) -> Texts:
    """Both at once. A line with `-` in its margin is only the starter's, and `+` the solution's."""

    def without(sign: str) -> str:
        kept = re.sub(rf"(?m)^    [{sign}].*\n", "", diff)
        return re.sub(r"(?m)^    [-+]", "     ", kept)

    return {"starter": without("+"), "solution": without("-")}


def samples(rng: Generator, n: int) -> Inputs:
    return {"x": rng.random(n, np.float32), "out": np.empty(n, np.float32)}


def whole_numbers(rng: Generator, *shape: int) -> Array:
    """Their sums are exact in any order, and none is a zero that would hide a lost term."""
    return rng.integers(1, 100, shape).astype(np.float32)


def factors(rng: Generator, rows: int, depth: int, columns: int) -> Inputs:
    A, B = whole_numbers(rng, rows, depth), whole_numbers(rng, depth, columns)
    return {"A": A, "B": B, "C": np.empty((rows, columns), np.float32)}
