"""Which box of an array a block of threads reads, while a loop goes through one tile.

    A[i0 + thread_y, k0 + dk]        corner (i0, k0), shape (16, 16)

Each *coordinate* of the box is a sum in an index, and most often the whole index. Its *moving*
terms are the indices of the threads and of short loops. Its other terms must be the same for the
whole block, and give the corner.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from kernelkit.analysis.reads import Read
from kernelkit.ir.arithmetic import Linear, add, constant, mul, simplified
from kernelkit.ir.nodes import Apply, Array, Const, Expr, For, Load, Range, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import names_in, reads_memory, subexpressions, substitute, with_operands

Spans = Mapping[Expr, range]  # the values that each moving variable takes


def constant_range(bounds: Range) -> range | None:
    start, stop, step = map(constant, (bounds.start, bounds.stop, bounds.step))
    return None if start is None or stop is None or not step else range(start, stop, step)


@dataclass(frozen=True)
class Member:
    """One read of a footprint."""

    read: Read
    moving: tuple[Linear, ...]  # each coordinate, less the terms of the corner
    each_thread: int  # how many elements one thread reads through it


@dataclass(frozen=True)
class Footprint:
    """Its coordinates are in the order of memory: the last is the contiguous one."""

    pattern: Load  # the element, in terms of the coordinates
    scope: For | None  # the loop through one tile. None stands for the whole kernel.
    base: tuple[Linear, ...]
    box: tuple[range, ...]  # from the base
    members: tuple[Member, ...]

    @property
    def array(self) -> Array:
        return self.pattern.array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.box))

    @property
    def volume(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.volume * self.array.dtype.itemsize

    def element(self, place: Sequence[Expr]) -> tuple[Expr, ...]:
        """The array's indices at a place in the box."""
        coordinates = {
            _coordinate(number): add(replace(base, offset=side.start).expr(), mul(at, side.step))
            for number, (base, side, at) in enumerate(zip(self.base, self.box, place, strict=True))
        }
        return tuple(simplified(substitute(index, coordinates)) for index in self.pattern.indices)

    def place(self, member: Member) -> tuple[Expr, ...]:
        """Where in the box a read's element is."""
        return tuple(
            Linear(
                {term: by // side.step for term, by in at.terms.items()},
                (at.offset - side.start) // side.step,
            ).expr()
            for at, side in zip(member.moving, self.box, strict=True)
        )

    def sharing(self, threads: int) -> float:
        """How many threads read an element of the box, on average."""
        distinct = {self.place(member): member.each_thread for member in self.members}
        return sum(distinct.values()) * threads / self.volume


@dataclass(frozen=True)
class Motion:
    """What changes while a block goes through a tile."""

    threads: Spans
    depths: Mapping[int, int]  # of each loop that goes a tile at a time, by origin
    private: Collection[str]  # the variables in which the threads may differ


def footprints(
    reads: Sequence[Read], motion: Motion, column_major: Collection[str]
) -> list[Footprint]:
    """The boxes of those reads that have one. Reads whose boxes overlap share theirs."""
    alike: dict[object, list[Footprint]] = defaultdict(list)
    for read in reads:
        if found := _footprint(read, motion, read.array.name in column_major):
            scope, moving = found.scope, found.members[0].moving
            drift = scope and (scope.origin, *(at.terms.get(scope.index) for at in moving))
            corner = tuple(frozenset(base.terms.items()) for base in found.base)
            alike[found.pattern, drift, corner].append(found)
    return [each for group in alike.values() for each in _merged(group)]


def _footprint(read: Read, motion: Motion, is_column_major: bool) -> Footprint | None:
    loops = [loop for loop in read.loops if read.follows(loop.index)]
    tiled = [loop for loop in loops if isinstance(loop, For) and loop.origin in motion.depths]
    scope, indices, inner = tiled[-1] if tiled else None, read.indices, dict[Expr, range]()
    if scope:  # its index now counts the steps through one tile
        loops = loops[loops.index(scope) + 1 :]
        inner[scope.index] = range(motion.depths[scope.origin])
        scaled: dict[Expr, Expr] = {scope.index: mul(scope.index, scope.range.step)}
        indices = tuple(substitute(index, scaled) for index in indices)
    for loop in loops:
        if not (span := constant_range(loop.range)):
            return None
        inner[loop.index] = span
    spans = {**motion.threads, **inner}
    in_corner = names_in(*indices) - names_in(*spans)
    if reads_memory(*indices) or not in_corner.isdisjoint(motion.private):
        return None
    order, found = -1 if is_column_major else 1, _Coordinates(spans)
    pattern = Load(read.array, tuple(map(found.of_index, indices[::order]))[::order])
    member = Member(read, tuple(found.moving), math.prod(map(len, inner.values())))
    box = tuple(_reach(moving, spans) for moving in found.moving)
    return Footprint(pattern, scope, tuple(found.base), box, (member,))


def _coordinate(number: int) -> Expr:
    return Var(f"coordinate {number}", INT)


@dataclass
class _Coordinates:
    """Finds the sums in indices. `min(i + d, n - 1)` has one, and `i * n + k` has two."""

    spans: Spans
    base: list[Linear] = field(default_factory=list)
    moving: list[Linear] = field(default_factory=list)

    def of_index(self, index: Expr) -> Expr:
        if self._is_fixed(index):  # a coordinate all the same, so that `a[j, 0]` meets `a[j, 1]`
            return self._new(Linear.of(index))
        return self._pattern(index, {})

    def _pattern(self, expr: Expr, known: dict[Expr, Expr]) -> Expr:
        if self._is_fixed(expr):
            return expr
        if expr.type != INT:
            return with_operands(expr, lambda part: self._pattern(part, known))
        if expr not in known:
            whole, parts, plain = Linear.of(expr), list[Expr](), dict[Expr, int]()
            for term, by in whole.terms.items():
                if self._is_fixed(term) or self._is_bounded(term):
                    plain[term] = by
                else:
                    parts.append(mul(with_operands(term, lambda e: self._pattern(e, known)), by))
            rest = Linear(plain, whole.offset)
            last = rest.expr() if all(map(self._is_fixed, plain)) else self._new(rest)
            known[expr] = reduce(add, parts, last)
        return known[expr]

    def _new(self, whole: Linear) -> Expr:
        fixed = {term: by for term, by in whole.terms.items() if self._is_fixed(term)}
        moving = {term: by for term, by in whole.terms.items() if term not in fixed}
        self.base.append(Linear(fixed, 0))
        self.moving.append(Linear(moving, whole.offset))
        return _coordinate(len(self.base) - 1)

    def _is_fixed(self, expr: Expr) -> bool:
        return not any(part in self.spans for part in subexpressions(expr))

    def _is_bounded(self, term: Expr) -> bool:
        match term:
            case Apply(Op.FLOORDIV | Op.MOD, (dividend, Const(int(by)))):
                return by > 0 and dividend in self.spans
        return term in self.spans


def _reach(moving: Linear, spans: Spans) -> range:
    """From the least value to the greatest."""
    low = high = moving.offset
    for term, by in moving.terms.items():
        least, most = sorted(by * end for end in _ends(term, spans))
        low, high = low + least, high + most
    return range(low, high + 1, _common_step(moving.terms.values()))


def _ends(term: Expr, spans: Spans) -> tuple[int, int]:
    match term:
        case Apply(Op.MOD, (_, Const(int(by)))):
            return 0, by - 1
        case Apply(Op.FLOORDIV, (dividend, Const(int(by)))):
            return spans[dividend][0] // by, spans[dividend][-1] // by
    return spans[term][0], spans[term][-1]


def _common_step(strides: Iterable[int]) -> int:
    """A box leaves out what lies between the elements of `a[2 * i]`."""
    return math.gcd(*strides) or 1


def _merged(alike: Sequence[Footprint]) -> list[Footprint]:
    merged: list[Footprint] = []
    for new in sorted(alike, key=lambda each: [side.start for side in each.box]):
        if merged:
            last = merged[-1]
            box = tuple(map(_union, last.box, new.box))
            both = replace(last, box=box, members=last.members + new.members)
            if both.volume <= last.volume + new.volume:
                merged[-1] = both
                continue
        merged.append(new)
    return merged


def _union(one: range, other: range) -> range:
    step = _common_step([one.step, other.step, one.start - other.start])
    return range(min(one.start, other.start), max(one.stop, other.stop), step)
