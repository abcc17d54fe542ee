"""Sort a loop's iterations into classes that cost the same, so that one can stand for each.

Two iterations cost the same if every guard and inner loop goes the same way in both, and their
addresses differ by whole sectors (or whole banks). So the 4,096 rows of a matrix need only a few
classes: one for each alignment, and those at the edges.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kernelkit.analysis.model.lanes import MOST_ELEMENTS, Known, TooMany, Values
from kernelkit.analysis.model.trends import ANY, EITHER, ONE, Course, Stretch, Trend, Uneven, fixed
from kernelkit.analysis.model.variables import axes_in_memory, changed_keys, key, new_shapes
from kernelkit.arch import Arch
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Bind,
    Block,
    Cast,
    Const,
    Dim,
    Expr,
    For,
    If,
    Load,
    Map,
    Pick,
    Select,
    Shuffle,
    Space,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import blocks, expressions

FEW = 4  # so few iterations are counted sooner than they are sorted
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples scatter samples, so that they miss no alignment
_SCATTER = 8  # iterations


@dataclass(frozen=True)
class Setting:
    arch: Arch
    column_major: frozenset[str]
    most_classes: int | None = None  # in one stretch of a loop. Beyond that, take a sample.
    whole_tiles: bool = False  # visit every shared index, for one who will try other layouts


@dataclass(frozen=True)
class Classes:
    iterations: Values  # the number of one iteration from each class
    weights: Values  # how many that one stands for
    is_sampled: bool


def classes_of(
    loop: For | Map, start: Values, step: Values, counts: range, known: Known, setting: Setting
) -> Classes:
    """The threads run the loop from `counts.start` to `counts.stop` times."""
    stride = _bounds(step).constant

    def stretches(first: int, stop: int) -> Iterator[tuple[int, int, int]]:
        """The first iteration of each, its stop and its period. At an edge, nothing repeats."""
        if stop - first <= FEW or stride is None:
            yield first, stop, stop - first
            return
        survey = _Survey(Stretch(first, stop), known, setting)
        survey.courses[loop.index.name] = _bounds(start) + Trend(stride, 0, 0)
        survey.block(loop.body)
        if not survey.edges:
            yield first, stop, survey.stretch.period
            return
        if any(begin >= stop for begin, _ in survey.edges):  # cutting there would gain nothing
            yield first, stop, stop - first
            return
        for begin, end in sorted(survey.edges):
            yield from stretches(first, max(first, begin))
            yield max(first, begin), max(first, end), stop
            first = max(first, end)
        yield from stretches(first, stop)

    found = [*stretches(0, counts.start), (counts.start, counts.stop, counts.stop)]
    parts = [_chosen(*each, setting.most_classes) for each in found if each[0] < each[1]]
    return Classes(
        np.concatenate([part.iterations for part in parts]),
        np.concatenate([part.weights for part in parts]),
        any(part.is_sampled for part in parts),
    )


def _chosen(first: int, stop: int, period: int, most: int | None) -> Classes:
    length = stop - first
    count = min(length, period)
    if most is None and count > MOST_ELEMENTS:
        raise TooMany
    if most is None or count <= most:
        offsets = np.arange(count)
        return Classes(first + offsets, (length - offsets + count - 1) // count, False)
    borders = np.array([length * part // most for part in range(most + 1)])
    weights = np.diff(borders)
    # Near the middle of each part, which is right on average for a cost that grows steadily.
    scatter = np.minimum(weights, _SCATTER) * ((np.arange(most) * _GOLDEN + 0.5) % 1 - 0.5)
    return Classes(first + borders[:-1] + (weights / 2 + scatter).astype(np.int64), weights, True)


def steady_keys(keys: set[str], body: Block, known: Known, setting: Setting) -> set[str]:
    """Those that the body leaves as they were, as a swap of two equal arrays does their shapes."""
    while keys:
        others = dict.fromkeys(set(changed_keys(body)) - keys)
        survey = _Survey(Stretch(0, 1), known | others, setting)
        before = {name: survey.read(name) for name in keys}
        survey.block(body)
        kept = {
            name
            for name, was in before.items()
            if isinstance(was, Trend) and was.constant is not None and survey.read(name) == was
        }
        if kept == keys:
            break
        keys = kept
    return keys


def _bounds(values: Values) -> Trend:
    return Trend(0, int(values.min()), int(values.max())) if values.ndim else fixed(int(values))


@dataclass
class _Survey:
    """One walk over a loop's body, which finds its edges and its period."""

    stretch: Stretch
    known: Known
    setting: Setting
    courses: dict[str, Course] = field(default_factory=dict)
    edges: set[tuple[int, int]] = field(default_factory=set)

    def read(self, name: str) -> Course:
        if name not in self.courses and (values := self.known.get(name)) is not None:
            self.courses[name] = _bounds(values)
        return self.courses.get(name)

    def use(self, course: Course) -> Course:
        """The cost depends on this."""
        if isinstance(course, Trend) and course.slope:
            course = self.stretch.irregular
        if isinstance(course, Uneven):
            self.edges |= course.edges
        return course

    def block(self, block: Block) -> None:
        for stmt in block:
            match stmt:
                case Assign(var, value):
                    self.courses[var.name] = self.value(value)
                case Shuffle(var, value):
                    self.value(value)
                    self.courses[var.name] = None
                case Store(array, indices, value):
                    self.value(value)
                    self._access(array, indices)
                case Alloc() | Bind():
                    self.courses |= {name: self.value(x) for name, x in new_shapes(stmt).items()}
                case If():
                    self._branch(stmt)
                case For() | Map() | While():
                    self._loop(stmt)
                case _:
                    for expr in expressions(stmt):
                        self.value(expr)
                    self.block(sum(blocks(stmt), ()))

    def _branch(self, branch: If) -> None:
        test = self.use(self.value(branch.condition))
        if isinstance(test, Trend) and test.constant is not None:
            return self.block(branch.then if test.constant else branch.otherwise)
        changed = changed_keys((branch,))
        before = {name: self.read(name) for name in changed}
        fresh = [name for name in changed if name not in self.courses]
        self.block(branch.then)
        then = {name: self.read(name) for name in changed}
        self.courses |= {name: was for name, was in before.items() if name not in fresh}
        self.block(branch.otherwise)
        for name in changed:
            self.courses[name] = self.stretch.either(test, then[name], self.read(name))
        return None

    def _loop(self, loop: For | Map | While) -> None:
        if not isinstance(loop, While):
            self.courses[loop.index.name] = self._index(loop)
        carried = {name: was for name in changed_keys(loop.body) if (was := self.read(name))}
        for _ in range(len(carried) + 2):
            if isinstance(loop, While):
                self.use(self.value(loop.condition))
            self.block(loop.body)
            widened = {name: self._widened(was, self.read(name)) for name, was in carried.items()}
            self.courses |= widened
            if widened == carried:
                break
            carried = {name: course for name, course in widened.items() if course}

    def _widened(self, before: Course, after: Course) -> Course:
        if after is None or after == before:
            return after
        both = self.stretch.either(EITHER, before, after)
        return both + ANY if isinstance(both, Trend) else self.stretch.irregular

    def _index(self, loop: For | Map) -> Course:
        apply, bounds = self.stretch.apply, loop.range
        start, stop, step = map(self.value, (bounds.start, bounds.stop, bounds.step))
        span = apply(Op.SUB, stop, start)
        if not isinstance(step, Trend) or not step.constant:
            self.use(step)
            return apply(Op.ADD, start, apply(Op.MUL, self.use(span), ANY))
        forward = apply(Op.MUL, span, fixed(1 if step.constant > 0 else -1))
        last = self.use(apply(Op.FLOORDIV, apply(Op.SUB, forward, ONE), fixed(abs(step.constant))))
        if not isinstance(last, Trend) or not isinstance(start, Trend):
            return apply(Op.ADD, start, last)
        index = start + Trend(0, 0, max(0, last.high)) * step.constant
        if isinstance(stop, Trend) and stop.slope == index.slope and step.constant > 0:
            return Trend(index.slope, index.low, max(index.low, min(index.high, stop.high - 1)))
        return index

    def value(self, expr: Expr) -> Course:
        match expr:
            case Var() | Dim():
                return self.read(key(expr))
            case Const(int(number)):
                return fixed(int(number))
            case Load(array, indices):
                self._access(array, indices)
            case Apply(Op.AND | Op.OR as op, (left, right)):
                test, decisive = self.use(self.value(left)), fixed(int(op is Op.OR))
                if test == decisive or (second := self.use(self.value(right))) == decisive:
                    return decisive
                sides = (second, decisive) if op is Op.AND else (decisive, second)
                return self.stretch.either(test, *sides)
            case Apply(op, args):
                operands = [self.value(arg) for arg in args]
                return self._typed(self.stretch.apply(op, *operands), expr)
            case Cast(operand):
                course = self.value(operand)
                if expr.type.kind == "b":
                    return self.stretch.apply(Op.NE, course, fixed(0))
                return self._typed(course, expr)
            case Select(condition, then, otherwise):
                test = self.use(self.value(condition))
                return self.stretch.either(test, self.value(then), self.value(otherwise))
            case Pick(choices, position):
                courses = [self.value(part) for part in (*choices, position)]
                if None not in courses:
                    is_level = all(isinstance(each, Trend) and not each.slope for each in courses)
                    return ANY if is_level else self.stretch.irregular
        return None

    def _typed(self, course: Course, expr: Expr) -> Course:
        """A narrow integer wraps around."""
        if expr.type.is_inexact:
            return None
        if isinstance(course, Trend) and expr.type.is_integer and expr.type.dtype.itemsize < 8:
            (least, most), limits = self.stretch.extremes(course), expr.type.limits
            if least < limits.start or most >= limits.stop:
                return self.stretch.irregular if course.slope else ANY
        return course

    def _access(self, array: Array, indices: tuple[Expr, ...]) -> None:
        courses = [self.value(index) for index in indices]
        if array.space not in (Space.GLOBAL, Space.SHARED) or None in courses:
            return
        apply, arch = self.stretch.apply, self.setting.arch
        offset: Course = fixed(0)
        for axis in axes_in_memory(array, self.setting.column_major):
            self.use(apply(Op.LT, courses[axis], fixed(0)))  # a negative index counts from the end
            offset = apply(
                Op.ADD, apply(Op.MUL, offset, self.value(Dim(array, axis))), courses[axis]
            )
            if self.setting.whole_tiles and array.space is Space.SHARED:
                self.use(courses[axis])
        if isinstance(offset, Trend):
            unit = arch.sector_bytes if array.space is Space.GLOBAL else arch.bank_bytes
            self.stretch.repeat_when(offset.slope * array.dtype.itemsize, unit)
        else:
            self.use(offset)
