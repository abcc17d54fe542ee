"""Put "can two iterations touch the same element, and one of them write it?" as conditions.

One iteration, the *writer*, performs one of some writes. The *other* has its own copy of every
private variable, and performs one of some accesses. So one question covers all pairs, and its size
grows with their sum rather than their product.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernelkit.analysis.accesses import Access, Accesses
from kernelkit.analysis.knowledge import in_range
from kernelkit.analysis.solver import Example
from kernelkit.ir.arithmetic import add, all_of, any_of, compare, constant, shape_of, sub
from kernelkit.ir.evaluate import convert, value_at
from kernelkit.ir.nodes import Apply, Expr, For, Map, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import substitute

WHICH_WRITE, WHICH_OTHER = Var("#write", INT), Var("#other", INT)


@dataclass(frozen=True)
class Witness:
    """Two iterations, by their indices, that touch one element."""

    write: Access
    writer: int
    access: Access
    other: int
    element: tuple[int, ...]
    writer_is_first: bool

    def text(self, index: str) -> str:
        element = f"{self.access.array.name}[{', '.join(map(str, self.element))}]"
        writer, other = f"{index}={self.writer}", f"{index}={self.other}"
        if self.access.is_write:
            first, second = (writer, other) if self.writer_is_first else (other, writer)
            return f"iterations {first} and {second} both write {element}"
        writes = "writes" if self.writer_is_first else "later overwrites"
        return f"iteration {other} reads {element}, which iteration {writer} {writes}"


def _twin(var: Var) -> Var:
    return Var(f"{var.name}'", var.type)


def _distance(one: Expr, other: Expr) -> Expr:
    return Apply(Op.ABS, (sub(one, other),), INT)


def two_iterations(loop: For | Map) -> tuple[Expr, ...]:
    one, other = loop.index, _twin(loop.index)
    conditions = [compare(one, Op.NE, other)]
    for index in (one, other):
        conditions += in_range(index, loop.range)
        conditions += (compare(index, Op.GE, INT.limits[0]), compare(index, Op.LE, INT.limits[-1]))
    if constant(loop.range.step) is None:  # this follows, but only by reasoning about products
        step = Apply(Op.ABS, (loop.range.step,), INT)
        conditions.append(compare(_distance(one, other), Op.GE, step))
    return tuple(conditions)


@dataclass(frozen=True)
class Collision:
    """The writes are all to one array. The others are to that array, or to an alias of it."""

    body: Accesses
    writes: tuple[Access, ...]
    others: tuple[Access, ...]
    is_sure: bool = False  # ask for accesses that do happen, not those that may
    wraps: bool = True  # count a negative index that meets a positive one

    @cached_property
    def conditions(self) -> tuple[Expr, ...]:
        """Both accesses are taken to be in bounds: one that is not raises IndexError."""
        inside = [
            bound
            for at, length in zip(self._element, self._shape, strict=True)
            for bound in (compare(at, Op.GE, 0), compare(at, Op.LT, length))
        ]
        return (
            *two_iterations(self.body.loop),
            *inside,
            *_one_of(WHICH_WRITE, [self._touching(write, {}) for write in self.writes]),
            *_one_of(WHICH_OTHER, [self._touching(other, self._twins) for other in self.others]),
        )

    @property
    def goals(self) -> tuple[Expr, ...]:
        """What makes a witness small: early iterations, then early statements and elements."""
        loop = self.body.loop
        writer, other = (_distance(i, loop.range.start) for i in (loop.index, _twin(loop.index)))
        return (add(writer, other), writer, WHICH_OTHER, WHICH_WRITE, *self._element, loop.index)

    def pair(self, example: Example) -> tuple[Access, Access]:
        return self.writes[example[WHICH_WRITE]], self.others[example[WHICH_OTHER]]

    def witness(self, example: Example, question: Sequence[Expr]) -> Witness | None:
        """The example, if NumPy agrees with it. z3 only guesses at floats and bit operations."""
        loop, (write, access) = self.body.loop, self.pair(example)
        if any(name.type == INT and value not in INT.limits for name, value in example.items()):
            return None
        values = {name: convert(value, name.type) for name, value in example.items()}
        claims = (self._touching(write, {}), self._touching(access, self._twins))
        if not all(value_at(claim, values) for claim in claims):
            return None
        if not all(value_at(condition, values) in (None, True) for condition in question):
            return None
        writer, other = example[loop.index], example[_twin(loop.index)]
        is_rising = (value_at(loop.range.step, values) or 1) > 0
        element = tuple(example[at] for at in self._element)
        return Witness(write, writer, access, other, element, (writer < other) == is_rising)

    @property
    def _shape(self) -> tuple[Expr, ...]:
        return shape_of(self.writes[0].array)

    @property
    def _element(self) -> tuple[Var, ...]:
        return tuple(Var(f"#element {axis}", INT) for axis in range(len(self._shape)))

    @cached_property
    def _twins(self) -> Mapping[Expr, Expr]:
        return {var: _twin(var) for var in self.body.private}

    def _touching(self, access: Access, names: Mapping[Expr, Expr]) -> Expr:
        conditions = [*access.conditions, *(access.surely if self.is_sure else ())]
        for index, at, length in zip(access.indices, self._element, self._shape, strict=True):
            from_the_end = Apply(Op.ADD, (index, length), INT)
            ways = [index, from_the_end] if self.wraps else [index]
            conditions.append(any_of(compare(way, Op.EQ, at) for way in ways))
        return substitute(_balanced(conditions), names)


def _one_of(which: Var, choices: Sequence[Expr]) -> Iterator[Expr]:
    yield compare(which, Op.GE, 0)
    yield compare(which, Op.LT, len(choices))
    for number, choice in enumerate(choices):
        is_another = compare(which, Op.NE, number)
        yield Apply(Op.OR, (is_another, choice), is_another.type)


def _balanced(conditions: Sequence[Expr]) -> Expr:
    """All of them, in a tree shallow enough for recursion."""
    if len(conditions) < 8:
        return all_of(conditions)
    half = len(conditions) // 2
    return all_of([_balanced(conditions[:half]), _balanced(conditions[half:])])
