"""The variables of one call of a function: what reading and assigning a name comes to."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeGuard

from kernelkit.errors import CompileError, Span
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.moves import move
from kernelkit.frontend.promotion import common_type, literal, numpy_type
from kernelkit.frontend.source import Definition
from kernelkit.frontend.values import Static, Value, common_kind, describe, is_array, plain_kind
from kernelkit.frontend.webs import UNASSIGNED, Assignment, CallPath, Reaching
from kernelkit.frontend.window import Window
from kernelkit.frontend.zeros import numbers_in, with_numbers
from kernelkit.ir.arithmetic import add, compare, integer
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Array, Assign, Const, Expr, Return, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption
from kernelkit.ir.types import INT, Scalar
from kernelkit.limits import Limit


@dataclass
class LoopExits:
    top: Reaching | None = None  # where the loop's own test ends it, if it has one
    breaks: list[Reaching | None] = field(default_factory=list)
    continues: list[Reaching | None] = field(default_factory=list)


@dataclass(frozen=True)
class Closure:
    """A function that is defined inside compiled code. Its defaults are values already."""

    definition: Definition
    path: CallPath  # of the enclosing frame: each call of a helper makes another function
    signature: inspect.Signature = field(compare=False)
    enclosing: Frame = field(compare=False)


def holds_closure(value: Value) -> bool:
    if isinstance(value, tuple):
        return any(map(holds_closure, value))
    return isinstance(value, Static) and isinstance(value.value, Closure)


@dataclass
class Frame:
    builder: Builder
    definition: Definition
    # Statements hold calls, and calls hold statements. This closes the circle.
    translate: Callable[[Frame, Sequence[ast.stmt]], None]
    parameters: Sequence[str] = ()
    path: CallPath = ()
    caller: Frame | None = None
    enclosing: Frame | None = None  # for a function that is defined inside another
    blame: Span | None = None  # where errors point, in code that the user did not write
    reaching: Reaching | None = field(default_factory=dict)  # None where control cannot be
    loops: list[LoopExits] = field(default_factory=list)
    returns: list[tuple[Return, Reaching | None]] = field(default_factory=list)
    tail: Value | None = None  # what a helper returns, if only its last line does
    open_indices: list[str] = field(default_factory=list)  # of the loops being translated
    slots: dict[Assignment, Value] = field(default_factory=dict)  # where each value was put
    variants: dict[str, list[Value]] = field(default_factory=dict)  # the slots of marked names
    exact: dict[Assignment, Expr | None] = field(default_factory=dict)  # see Builder.exact
    is_tail_new: bool = False  # it is an array that no name has
    in_advance: dict[ast.expr, Value] = field(default_factory=dict)  # parts already translated
    _own_names: Names = field(default_factory=Names)

    def span(self, node: ast.stmt | ast.expr) -> Span:
        return self.blame or Span.of(node, self.definition.file)

    def spend(self, limit: Limit, node: ast.stmt | ast.expr) -> None:
        """Only the user's own code counts."""
        if not self.blame:
            self.builder.budget.spend(limit, partial(self.span, node))

    def inside(self, limit: Limit, node: ast.stmt | ast.expr) -> AbstractContextManager[None]:
        if self.blame:
            return nullcontext()
        return self.builder.budget.inside(limit, partial(self.span, node))

    def ir_name(self, name: str, key: Hashable) -> str:
        """The user's own name where that is free. The outermost function has first choice."""

        def choose() -> str:
            is_ours = name in self.definition.assigned or name in self.parameters
            if self.caller is None and is_ours and self._own_names.fresh(name) == name:
                return name
            return self.builder.names.fresh(name)

        return self.builder.name((self.path, name, key), choose)

    # Reading

    def read(self, name: str) -> Value:
        if name not in self.parameters and name not in self.definition.assigned:
            return self.enclosing.read(name) if self.enclosing else self._outer(name)
        reaching = (self.reaching or {}).get(name, UNASSIGNED)
        assignments = [assignment for assignment in reaching if assignment]
        if not assignments:
            raise CompileError(f"`{name}` is read before it has a value. Assign it earlier.")
        if len(reaching) > 1:
            # One that an earlier iteration made would read this iteration's variables.
            if any(holds_closure(self.builder.webs.values[each]) for each in assignments):
                raise CompileError(
                    f"which inner function `{name}` holds depends on a branch or a loop. "
                    "Define it once, and pass in what varies."
                )
            self.builder.webs.join(assignments)
        if None in reaching:
            self.builder.webs.mark(self.path, name)
            is_set = compare(self.marker(name), Op.NE, 0)
            self.builder.require(is_set, UnboundLocalError, f"{name} has not been given a value")
        slot, known = self.slot(assignments[0]), self.builder.sizes.known
        is_own = assignments[0] in self.exact or self.caller is None  # not borrowed from a caller
        if isinstance(slot, Var) and is_own:
            known.pop(slot, None)  # which was about another assignment, perhaps
            is_single = assignments[0] not in self.builder.webs.members
            if is_single and (exact := self.exact.get(assignments[0])):
                known[slot] = exact
        return self.as_read(name, slot)

    def as_read(self, name: str, slot: Value) -> Value:
        """Tell the builder whether Python may have a number for this name's array just now."""
        if _is_whole(slot):
            self.builder.numbers.pop(slot.array.name, None)
            if made := numbers_in(self.reaching, name):
                self.builder.numbers[slot.array.name] = made
        return slot

    def _numbers(self, assignment: Assignment, value: Value, slot: Value) -> frozenset[Assignment]:
        """Who made the number that Python may assign here, where we assign an array."""
        if _is_whole(value) and self.builder.may_be_number(value):
            return self.builder.numbers[value.array.name] or frozenset([assignment])
        return frozenset([assignment] if isinstance(value, Expr) and is_array(slot) else [])

    def _outer(self, name: str) -> Value:
        scope = self.definition.closure.get(name, self.definition.globals)
        read = partial(self.definition.outer, name)
        try:
            read()
        except LookupError:
            raise CompileError(f"`{name}` is not defined. Define or import it first.") from None
        fresh = partial(self.builder.names.fresh, name)
        return self.builder.outside.captured((id(scope), name), read, fresh)

    def marker(self, name: str) -> Var:
        """0 until `name` is assigned, and then which of its variants holds the value, from 1."""
        return Var(self.ir_name(f"{name}_is_set", "marker"), INT)

    def slot(self, assignment: Assignment) -> Value:
        """Where this assignment's value is kept. All those of one web share their variables."""
        webs = self.builder.webs
        if assignment not in webs.members:
            return self.slots.get(assignment, webs.values[assignment])
        web = webs.members[assignment]
        values = [self._narrowed(each, webs.values[each], list(web)) for each in web]
        sizes, arrays = self.builder.sizes, list(filter(is_array, values))
        # After `total = 0` and `total += row`, the zero is an array of zeros from the start.
        if arrays and all(_is_whole(each) or _is_zero(each) for each in values):
            axes = range(arrays[0].ndim)
            if all(webs.common_length(assignment, axis, sizes) for axis in axes):
                values = [*arrays]
        slot = self.variables(assignment.name, values, key=webs.leader(assignment))
        for axis, length in enumerate(Window.of(slot).shape if is_array(slot) else ()):
            sizes.known.pop(length, None)
            if common := webs.common_length(assignment, axis, sizes):
                sizes.known[length] = common
        return slot

    def _narrowed(self, assignment: Assignment, value: Value, web: list[Assignment]) -> Value:
        """An input `total = 0` takes the type of what is added to it, as the literal would."""
        if assignment.node or self.caller or not isinstance(value, Var):
            return value
        others = [self.builder.webs.values[each] for each in web if each != assignment]
        if arrays := list(filter(is_array, others)):  # it will fill one, if that can hold it
            fits = value.type.weak and numpy_type(value, arrays[0].dtype).dtype == arrays[0].dtype
            return literal(self.builder.outside.values[value.name]) if fits else value
        if value.type != INT:
            return value
        given = Const(self.builder.outside.values[value.name], INT)
        type = common_type([given, *(other for other in others if isinstance(other, Expr))])
        if type.is_integer and type.dtype.itemsize < 8:
            why = f"{value.name} is kept as {type}"
            self.builder.assumptions += (
                Assumption(compare(value, Op.GE, type.limits[0]), why),
                Assumption(compare(value, Op.LE, type.limits[-1]), why),
            )
        return given

    def variables(self, name: str, values: Sequence[Value], key: Hashable) -> Value:
        """Run-time variables that can hold any of the values."""
        first = values[0]
        for other in values:
            if not _same_kind(first, other):
                kinds = " and ".join(sorted({describe(first), describe(other)}))
                way_out = "Give it one kind of value on every path, or use two names."
                if is_array(first) and is_array(other) and first.ndim == other.ndim:
                    way_out = "Give it one dtype from the start, with `.astype`."
                raise CompileError(f"`{name}` holds {kinds} by turns. {way_out}")
        match first:
            case tuple():
                parts = enumerate(zip(*values, strict=True))
                kind = common_kind(values)
                return kind(self.variables(f"{name}_{at}", part, key) for at, part in parts)
            case View() | Window():
                return self._array_variables(name, list(filter(is_array, values)), key)
        scalars = [value for value in values if isinstance(value, Expr)]
        return self._var(name, common_type(scalars)) if scalars else first

    def _array_variables(self, name: str, values: Sequence[View | Window], key: Hashable) -> Value:
        """One name for the array, and variables for where in it the value lies."""
        first = Window.of(values[0])
        whole = replace(first.array, name=self.ir_name(name, key))
        self.builder.changing.add(whole.name)

        def several(word: str, count: int) -> tuple[Var, ...]:
            return tuple(self._var(f"{name}_{word}{at}", INT) for at in range(count))

        if all(isinstance(each, View) and each.array.ndim == whole.ndim for each in values):
            return View(whole, several("at", whole.ndim - first.ndim))
        if not first.pattern or any(Window.of(each).pattern != first.pattern for each in values):
            return View(Array(whole.name, first.dtype, first.ndim))  # views will have to be copied
        indices = tuple(map(add, first.parts[0], several("at", whole.ndim)))
        shape = several("length", first.ndim)
        return Window(whole, shape, indices, is_read_only=first.is_read_only, part=first.part)

    def _var(self, name: str, type: Scalar) -> Var:
        var = Var(self.ir_name(name, type), type)
        self.builder.changing.add(var.name)
        return var

    # Assigning

    def is_variable(self, name: str, node: ast.AST | None) -> bool:
        """Whether this assignment's value must be kept in a run-time variable."""
        return Assignment(self.path, name, node) in self.builder.webs.members

    def holds_windows(self, name: str, node: ast.AST) -> bool:
        webs = self.builder.webs
        web = webs.members.get(Assignment(self.path, name, node), ())
        return any(isinstance(webs.values[each], Window) for each in web)

    def assign(self, name: str, value: Value, node: ast.AST | None, borrow: bool = False) -> None:
        """`borrow` says that the value cannot change while the name is in use."""
        webs, assignment = self.builder.webs, Assignment(self.path, name, node)
        webs.assign(assignment, value)
        if is_array(value):
            webs.note_shape(assignment, tuple(map(self.builder.exact, Window.of(value).shape)))
        elif isinstance(value, Expr) and (not borrow or assignment in webs.members):
            self.exact[assignment] = self.builder.exact(value)
        self.reaching = {**(self.reaching or {}), name: frozenset([assignment])}
        if assignment in webs.members:
            slot = self.slot(assignment)
        elif borrow:
            slot = value
        elif isinstance(value, Expr):
            slot = self._var(name, value.type)
        elif isinstance(value, View) and value == self.builder.new_array:
            slot = View(replace(value.array, name=self.ir_name(name, assignment)))
        else:
            slot = value = self.builder.held(value, name)
        self.slots[assignment] = slot
        self.reaching = with_numbers(self.reaching, name, self._numbers(assignment, value, slot))
        move(self.builder, slot, value)
        self.builder.forget_recent()
        if (self.path, name) in webs.marked:
            variants = self.variants.setdefault(name, [])
            if slot not in variants:
                variants.append(slot)
            self.builder.emit(Assign(self.marker(name), integer(variants.index(slot) + 1)))


def _is_whole(value: Value) -> TypeGuard[View]:
    return isinstance(value, View) and not value.indices


def _is_zero(value: Value) -> bool:
    return isinstance(value, Const) and value.type.weak and value.value == 0


def _same_kind(one: Value, other: Value) -> bool:
    match one, other:
        case tuple() as these, tuple() as those:
            return plain_kind(these) is plain_kind(those) and len(these) == len(those)
        case (View() | Window()) as a, (View() | Window()) as b:
            return (a.dtype, a.ndim) == (b.dtype, b.ndim)
        case Static(), Static():
            return one == other
    return isinstance(one, Expr) and isinstance(other, Expr)
