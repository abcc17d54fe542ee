"""Collect the statements of a program as they are made."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from kernelkit.errors import KernelKitError, Span
from kernelkit.frontend.budget import Budget
from kernelkit.frontend.outside import Outside
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.sizes import Sizes
from kernelkit.frontend.source import Definition
from kernelkit.frontend.values import Method, Value, with_scalars
from kernelkit.frontend.webs import Assignment, Webs
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import TRUE, shape_of, simplified
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Bind,
    Block,
    Check,
    Const,
    Dim,
    Expr,
    Stmt,
    Store,
    Var,
    View,
)
from kernelkit.ir.program import Assumption
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    names_in,
    reads_memory,
    size_of,
    statements,
    stored,
    subexpressions,
    substitute,
)
from kernelkit.limits import OPERATIONS, TooLarge

LARGEST_KNOWN = 40  # nodes, in what a variable is known to equal
_INDEX_NAMES = "ijklmpqrs"


@dataclass(frozen=True)
class StandIn:
    """A copy, where NumPy has a view or may have one."""

    copy: Array
    original: Array
    filling: Store  # the one store to it that is allowed
    way_out: str


@dataclass
class Builder:
    """The state of one round of translation. `webs` and `definitions` outlast it."""

    webs: Webs
    definitions: dict[Hashable, Definition]  # by function, or by its node
    names: Names
    outside: Outside = field(default_factory=Outside)
    assumptions: list[Assumption] = field(default_factory=list)
    errors: list[KernelKitError] = field(default_factory=list)
    span: Span | None = None  # of the statement in hand
    block: list[Stmt] = field(default_factory=list)
    changing: set[str] = field(default_factory=set)  # names that may be given a second value
    column_major: set[str] = field(default_factory=set)
    unnamed: Array | None = None  # just allocated, and still to be named after its variable
    budget: Budget = field(default_factory=Budget)
    _named: dict[Hashable, str] = field(default_factory=dict)

    # For whole-array statements
    has_whole_arrays: bool = False
    sizes: Sizes = field(init=False)
    expanded: set[int] = field(default_factory=set)  # the origins of the loops that they became
    reordered: set[str] = field(default_factory=set)  # NumPy may not hold these row after row
    stand_ins: list[StandIn] = field(default_factory=list)
    selections: dict[Window, tuple[View, ...]] = field(default_factory=dict)  # by mask
    numbers: dict[str, frozenset[Assignment]] = field(default_factory=dict)  # by array: see zeros
    open_loops: int = 0  # of the user's
    _bound: set[str] = field(default_factory=set)  # names that were given another's array
    _recent: set[str] = field(default_factory=set)  # arrays that this statement has made
    _snapshots: dict[Expr, Expr] = field(default_factory=dict)  # that this statement has taken
    _indices: list[Var] = field(default_factory=list)
    _depth: int = 0

    def __post_init__(self) -> None:
        self.sizes = Sizes(self.outside.sizes)

    def emit(self, *stmts: Stmt) -> None:
        self.block += (stmt if stmt.span else replace(stmt, span=self.span) for stmt in stmts)

    @property
    def new_array(self) -> View | None:
        return View(self.unnamed) if self.unnamed else None

    def allocate(self, alloc: Alloc) -> None:
        self.emit(alloc)
        self.unnamed = alloc.array
        self._recent.add(alloc.array.name)
        self.learn_shape(alloc.array, alloc.shape)

    def bind(self, target: Array, source: Array) -> None:
        self.emit(Bind((target,), (source,)))
        self._bound.add(target.name)
        self.inherit(target, source)

    def inherit(self, target: Array, source: Array) -> None:
        """What is known of an array holds under its new name."""
        self.learn_shape(target, shape_of(source))
        if self.may_be_reordered(source):
            self.reordered.add(target.name)
        if source.name in self.numbers:
            self.numbers[target.name] = self.numbers[source.name]

    def may_be_number(self, value: Value) -> bool:
        """Whether Python may have a number where we have this array."""
        return isinstance(value, View) and not value.indices and value.array.name in self.numbers

    def allocation_of(self, array: Array) -> int | None:
        """Where the block in hand makes this array."""
        places = reversed(range(len(self.block)))
        made = ((at, self.block[at]) for at in places)
        return next((at for at, s in made if isinstance(s, Alloc) and s.array == array), None)

    def filling(self, array: Array) -> Store:
        """The store with which the latest statement fills this array."""
        stores = (stmt for stmt in statements(tuple(self.block[-1:])) if isinstance(stmt, Store))
        return next(store for store in stores if store.array == array)

    def require(self, condition: Expr, error: type[Exception], *message: str | Expr) -> None:
        if condition != TRUE:
            self.emit(Check(condition, error, message))

    @contextmanager
    def nested(self) -> Iterator[list[Stmt]]:
        """Send statements to a new block for a while."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    @contextmanager
    def recovering(self, span: Span | None) -> Iterator[None]:
        """Note an error and go on: a later round may know enough to translate this."""
        outer, self.span = self.span, span
        try:
            yield
        except TooLarge:
            raise
        except RecursionError:  # as in `max` of thousands of numbers, before its chain is measured
            raise OPERATIONS.passed(span) from None
        except KernelKitError as error:
            error.span = error.span or span
            self.errors.append(error)
        finally:
            self.span = outer

    def name(self, key: Hashable, choose: Callable[[], str]) -> str:
        """The name that was chosen for this key, the first time that it was asked for."""
        if key not in self._named:
            self._named[key] = choose()
        return self._named[key]

    def temporary(self, value: Expr, hint: str = "value") -> Var:
        var = Var(self.names.fresh(hint), value.type)
        self.emit(Assign(var, cast(value, var.type)))
        return var

    def shared(self, value: Expr) -> Expr:
        """Something short that stands for a value which is about to be used twice."""
        return value if isinstance(value, Const | Var | Dim) else self.temporary(value)

    def held(self, value: Value, hint: str = "value") -> Value:
        """The value as it is now, whatever is assigned or stored later."""
        if isinstance(value, tuple):
            return type(value)(self.held(part, hint) for part in value)
        if isinstance(value, Method):
            return Method(self.held(value.owner, hint), value.name)
        if isinstance(value, View | Window) and value.array.name in self.changing:
            snapshot = replace(value.array, name=self.names.fresh(hint))
            self.bind(snapshot, value.array)
            value = replace(value, array=snapshot)
        if isinstance(value, Window):
            return value.with_sizes(self.steady)
        return with_scalars(value, lambda part: self.held_scalar(part, hint))

    def held_scalar(self, value: Expr, hint: str = "value") -> Expr:
        may_change = reads_memory(value) or names_in(value) & self.changing
        if not may_change:
            return value
        var = self.temporary(value, hint)
        if exact := self.exact(value):
            self.sizes.known[var] = exact
        return var

    def in_order(self, steps: Iterable[Callable[[], Value]]) -> list[Value]:
        """Evaluate from left to right, though a helper on the right writes what the left reads."""
        values: list[Value] = []
        for step in steps:
            with self.nested() as effects:
                value = step()
            if changes_older_arrays(tuple(effects)):
                values = [self.held(earlier) for earlier in values]
            self.emit(*effects)
            values.append(value)
        return values

    # Lengths and offsets

    def exact(self, size: Expr) -> Expr | None:
        """An integer in terms of what never changes, if it is known that way."""
        if not size.type.is_integer or reads_memory(size) or self._changing_parts(size):
            return None
        known = substitute(size, self.sizes.known)
        if self.unnamed and self.unnamed.name in names_in(known):  # it is about to be renamed
            return None
        return known if size_of(known) <= LARGEST_KNOWN else None

    def steady(self, size: Expr) -> Expr:
        """An integer as it is now, in terms of what never changes."""
        if reads_memory(size):
            return self.temporary(size, "bound")
        for part in self._changing_parts(size):
            if part not in self._snapshots:
                hint = f"{part.name}_now" if isinstance(part, Var) else "length"
                self._snapshots[part] = self.temporary(part, hint)
        known = substitute(size, self._snapshots | self.sizes.known)
        return size if isinstance(size, Const | Var | Dim) and known == size else simplified(known)

    def _changing_parts(self, size: Expr) -> list[Expr]:
        parts = (part for part in subexpressions(size) if isinstance(part, Var | Dim))
        return [p for p in parts if p not in self.sizes.known and names_in(p) & self.changing]

    def learn_shape(self, array: Array, shape: Iterable[Expr]) -> None:
        for dim, length in zip(shape_of(array), shape, strict=True):
            if array.name not in self.changing and (exact := self.exact(length)):
                self.sizes.known[dim] = simplified(exact)

    def forget_recent(self) -> None:
        """Reuse nothing from before: a name may now change, or control take another path."""
        self._recent.clear()
        self._snapshots.clear()
        self.selections.clear()

    @contextmanager
    def next_index(self) -> Iterator[Var]:
        """An index for a loop that the user did not write. Loops side by side share one."""
        if self._depth == len(self._indices):
            free = (name for name in _INDEX_NAMES if self.names.copy().fresh(name) == name)
            self._indices.append(Var(self.names.fresh(next(itertools.chain(free, "i"))), INT))
        self._depth += 1
        try:
            yield self._indices[self._depth - 1]
        finally:
            self._depth -= 1

    # Memory

    def may_share(self, one: Array, other: Array) -> bool:
        """Whether the two names may stand for one array here."""
        names = {one.name, other.name}
        is_alike = (one.dtype, one.ndim) == (other.dtype, other.ndim)
        is_rebound = not names.isdisjoint(self.changing | self._bound)
        return one == other or (is_alike and is_rebound and names.isdisjoint(self._recent))

    def lay_out_like(self, new: Array, models: Iterable[Window]) -> None:
        """Many of NumPy's functions give their result the order in memory of their operands."""
        is_unsure = (not each.keeps_order or self.may_be_reordered(each.array) for each in models)
        if new.ndim > 1 and any(is_unsure):
            self.reordered.add(new.name)

    def may_be_reordered(self, array: Array) -> bool:
        """Whether NumPy may not hold it row after row. Then a reshape of it may be a copy."""
        values = self.outside.values.items()
        strided = {
            name for name, v in values if isinstance(v, np.ndarray) and not v.flags.c_contiguous
        }
        others = self.reordered | self.column_major | strided
        return array.name in others or (bool(others) and array.name in self.changing)


def changes_older_arrays(effects: Block) -> bool:
    """Whether these statements may store to an array that they did not make themselves."""
    made = {stmt.array.name for stmt in statements(effects) if isinstance(stmt, Alloc)}
    bound = {t.name for s in statements(effects) if isinstance(s, Bind) for t in s.targets}
    return bool(stored(effects) - (made - bound))
