"""Attributes that are more than a stored value: properties, and the fields of named tuples."""

from collections import namedtuple
from fractions import Fraction

import numpy as np

from tests.frontend.expand.support import assert_like_numpy, interpreted

Point = namedtuple("Point", ["row", "column"])
Flipped = namedtuple("Flipped", ["column", "row"])


class Field:
    def __init__(self):
        self.u = np.arange(4.0)

    @property
    def mean(self):
        return self.u.mean()


def test_a_property_sees_what_the_loop_has_written():
    def centre(field):
        for i in range(4):
            field.u[i] -= field.mean

    ours, theirs = Field(), Field()
    interpreted(centre, [ours])
    centre(theirs)
    assert ours.u.tolist() == theirs.u.tolist()


def test_a_librarys_property_is_only_read():
    def top(ratio):
        return ratio.numerator

    assert interpreted(top, [Fraction(3, 4)]) == 3


def test_a_named_tuple_has_its_fields_and_is_still_a_tuple():
    def walk(A, points, other):
        at = (0, 0)
        for point in points:
            A[point] += point.row + A[at] + other.row
            at = point
        return at == (2, 1), points[0] == other, at[1:] + other

    points = (Point(0, 1), Point(2, 1))
    assert_like_numpy(walk, np.ones((3, 3)), points, Flipped(0, 1))
