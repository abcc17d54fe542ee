"""Group the assignments to a name by the reads that they share.

A Python name may hold a float32 here and an array there. Only assignments that can reach the same
read, a *web*, must agree on a type. A loop brings later assignments to earlier reads, so the front
end translates a function again until what it has learnt here stops changing.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from kernelkit.frontend.sizes import Sizes
from kernelkit.frontend.values import Value
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Const, Expr, View

CallPath = tuple[ast.AST, ...]  # the calls that led to a helper's body


@dataclass(frozen=True)
class Assignment:
    path: CallPath
    name: str
    node: ast.AST | None  # None for the value that the name has on entry


# The assignments that may have given each name its value. None stands for "not yet assigned".
Reaching = Mapping[str, frozenset[Assignment | None]]
UNASSIGNED: frozenset[Assignment | None] = frozenset([None])


def merged(*paths: Reaching | None) -> Reaching | None:
    """Where paths of control meet. A path that cannot be taken is None."""
    taken = [path for path in paths if path is not None]
    if len(taken) < 2:
        return taken[0] if taken else None
    names = {name for path in taken for name in path}
    return {name: frozenset().union(*(p.get(name, UNASSIGNED) for p in taken)) for name in names}


@dataclass
class Webs:
    """What the rounds of a translation have learnt about its variables."""

    values: dict[Assignment, Value] = field(default_factory=dict)
    # A web that is listed here lives in run-time variables. Any other is one assignment,
    # whose value is simply passed on to its reads.
    members: dict[Assignment, dict[Assignment, None]] = field(default_factory=dict)
    # The names that may be read unset. Each gets a marker, which records that it was assigned.
    marked: set[tuple[CallPath, str]] = field(default_factory=set)
    # What reaches the top of each loop from its end.
    back_edges: dict[tuple[CallPath, ast.AST], Reaching | None] = field(default_factory=dict)
    changed: bool = False  # in this round, so that another is needed
    # The shape of each array that is assigned. None is a length that is not known.
    shapes: dict[Assignment, tuple[Expr | None, ...]] = field(default_factory=dict)
    varying: set[tuple[Assignment, int]] = field(default_factory=set)  # axes with no one length
    reshaped: bool = False  # like `changed`, but it matters only to whole-array statements
    # The loops that are written out. Each iteration has a copy, and so assignments of its own.
    unrolled: dict[tuple[CallPath, ast.For], list[ast.For]] = field(default_factory=dict)

    def assign(self, assignment: Assignment, value: Value) -> None:
        if assignment in self.members and _form(value) != _form(self.values[assignment]):
            self.changed = True
        self.values[assignment] = value

    def note_shape(self, assignment: Assignment, shape: tuple[Expr | None, ...]) -> None:
        self.reshaped |= assignment in self.members and self.shapes.get(assignment) != shape
        self.shapes[assignment] = shape

    def common_length(self, assignment: Assignment, axis: int, sizes: Sizes) -> Expr | None:
        """The length that all the arrays of a web have on this axis, until one proves otherwise."""
        web = self.members[assignment]
        if any((each, axis) in self.varying for each in web):
            return None
        shapes = (shape for each, shape in self.shapes.items() if each in web)
        lengths = [shape[axis] if axis < len(shape) else None for shape in shapes]
        first = next(iter(lengths), None)
        values = {sizes.now(length) if length else None for length in lengths}
        is_alike = len(values) == 1 and None not in values
        if first and is_alike and all(each and sizes.are_equal(first, each) for each in lengths):
            return first
        self.varying.add((assignment, axis))
        self.reshaped = True
        return None

    def join(self, assignments: Iterable[Assignment]) -> None:
        """Put these in one web, since they reach one read."""
        webs = {id(web): web for each in assignments if (web := self._web(each))}
        whole, *others = sorted(webs.values(), key=len, reverse=True)
        for web in others:
            whole.update(web)
            self.members.update(dict.fromkeys(web, whole))
            self.changed = True

    def leader(self, assignment: Assignment) -> Assignment:
        """One member of a web that stands for it."""
        return next(iter(self.members.get(assignment, [assignment])))

    def _web(self, assignment: Assignment) -> dict[Assignment, None]:
        self.changed |= assignment not in self.members
        return self.members.setdefault(assignment, {assignment: None})

    def mark(self, path: CallPath, name: str) -> None:
        self.changed |= (path, name) not in self.marked
        self.marked.add((path, name))

    def loop_back(self, path: CallPath, loop: ast.AST, reaching: Reaching | None) -> None:
        known = self.back_edges.get((path, loop))
        self.back_edges[path, loop] = grown = merged(known, reaching)
        self.changed |= grown != known


def _form(value: Value) -> object:
    """All that matters about a value when a web's type is chosen."""
    match value:
        case tuple():
            return (type(value), *map(_form, value))
        case View(array, indices):
            return (array.dtype, array.ndim, len(indices))
        case Window():
            return (value.dtype, value.ndim, value.pattern)
        case Const():
            return value
    return value.type if isinstance(value, Expr) else type(value)
