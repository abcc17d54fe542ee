"""What a Python expression stands for while it is being translated."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.foreign import conversion_of, kind_of
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Array, Expr, Return, Taken, View
from kernelkit.ir.types import DTYPES, INT
from kernelkit.ir.walk import expressions, names_in, reads_memory


@dataclass(frozen=True)
class Static:
    """An object that is known now and takes no part in the run: a module, a dtype, None."""

    value: Any

    def __eq__(self, other: object) -> bool:
        # The types must match too, since NumPy holds that `np.dtype(float) == None`.
        if not isinstance(other, Static) or type(other.value) is not type(self.value):
            return False
        return self.value is other.value or bool(self.value == other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))


@dataclass(frozen=True)
class Method:
    """`a.copy`, before it is called."""

    owner: Value
    name: str


@dataclass(frozen=True)
class Slice:
    """`start:stop:step`"""

    start: Value
    stop: Value
    step: Value

    @property
    def parts(self) -> tuple[Value, Value, Value]:
        return (self.start, self.stop, self.step)


class Listed(tuple[Any, ...]):
    """A list. It differs from a tuple only as an index: `a[[0, 2]]` is not `a[0, 2]`."""


class Named(tuple[Any, ...]):
    """A named tuple. Each set of fields has a subclass, so `type(value)(items)` keeps them."""

    fields: tuple[str, ...]


@functools.cache
def named_tuple(fields: tuple[str, ...]) -> type[Named]:
    return type("Named", (Named,), {"fields": fields})


def plain_kind(items: tuple[Any, ...]) -> type[tuple[Any, ...]]:
    """A list or a tuple, with no names."""
    return Listed if isinstance(items, Listed) else tuple


def common_kind(choices: Sequence[Any]) -> type[tuple[Any, ...]]:
    """For what may be any of these tuples. It has names only if they all have the same."""
    first = choices[0]
    return type(first) if all(type(each) is type(first) for each in choices) else plain_kind(first)


Value: TypeAlias = "Expr | View | Window | Static | Method | Slice | tuple[Value, ...]"
NONE = Static(None)

ELEMENTWISE = "Write a loop over the elements."


class NeedsConstant(CompileError):
    """Something varies that must be known now. Writing out a loop around it may mend that."""


def is_array(value: Value) -> TypeGuard[View | Window]:
    return isinstance(value, View | Window)


def is_tuple(value: Value) -> TypeGuard[tuple[Value, ...]]:
    """And not a list."""
    return isinstance(value, tuple) and not isinstance(value, Listed)


def as_tuple(value: Value) -> tuple[Value, ...]:
    """For an argument such as `shape` or `axis`, which may be one item or several."""
    return value if isinstance(value, tuple) else (value,)


def describe(value: Value) -> str:
    match value:
        case View() | Window():
            return f"a {value.ndim}-D {value.dtype} array"
        case tuple():
            return f"a {'list' if isinstance(value, Listed) else 'tuple'} of {len(value)}"
        case Slice():
            return "a slice"
        case Method(_, name):
            return f"the method `{name}`"
        case Static(None):
            return "None"
        case Static(ModuleType() as module):
            return f"the module `{module.__name__}`"
        case Static(other):
            return "a string" if isinstance(other, str) else kind_of(other)
    return f"a number ({value.type})"


def _way_out(value: Value, otherwise: str) -> str:
    """For a value that is no array or number here, and may be one in another library."""
    return (isinstance(value, Static) and conversion_of(value.value)) or otherwise


def scalar(value: Value) -> Expr:
    if isinstance(value, Expr):
        return value
    if is_array(value):
        raise CompileError(
            f"this needs a number, not {describe(value)}. "
            "Take one element, or use NumPy's function, such as np.sum or np.sqrt."
        )
    instead = _way_out(value, "Pass a number instead.")
    raise CompileError(f"this needs a number, not {describe(value)}. {instead}")


def as_index(value: Value) -> Expr:
    index = scalar(value)
    if not index.type.is_integer:
        reason = f"an index must be an integer, not {index.type}. Divide with //, or use int(...)."
        raise located(IndexError)(reason)
    return cast(index, INT)


def as_size(value: Value) -> Expr:
    size = scalar(value)
    if size.type.is_inexact:
        raise CompileError(f"this needs an integer, not {size.type}. Use `//` or int(...).")
    return cast(size, INT)


def as_dtype(value: Value) -> np.dtype[Any]:
    try:
        dtype = np.dtype(value.value) if isinstance(value, Static) else None
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is None or dtype not in DTYPES:
        raise CompileError(
            f"{describe(value) if dtype is None else dtype} is not a supported dtype. "
            "Use bool, an integer, float32, float64 or complex."
        )
    return np.dtype(str(dtype.name))


def not_an_array(value: Value, problem: str = "this needs an array, not") -> CompileError:
    instead = _way_out(value, "Keep the data in a NumPy array.")
    return CompileError(f"{problem} {describe(value)}. {instead}")


def names_of(value: Value) -> frozenset[str]:
    """The variables and arrays that a value is made from."""
    names = ({part.name} if isinstance(part, Array) else names_in(part) for part in _parts(value))
    return frozenset[str]().union(*names)


def reads_elements(value: Value) -> bool:
    """Whether a store could change a number in it, or the place of a view."""
    return reads_memory(*(part for part in _parts(value) if isinstance(part, Expr)))


def _parts(value: Value) -> Iterator[Expr | Array]:
    match value:
        case tuple():
            for item in value:
                yield from _parts(item)
        case Slice():
            yield from _parts(value.parts)
        case Method(owner):
            yield from _parts(owner)
        case View(array, indices):
            yield from (array, *indices)
        case Window(array, shape, indices):
            yield from (array, *shape, *indices)
            yield from expressions(Return(Taken(array, (), value.takings or ())))
        case _ if isinstance(value, Expr):
            yield value


def with_scalars(value: Value, change: Callable[[Expr], Expr]) -> Value:
    match value:
        case tuple():
            return type(value)(with_scalars(part, change) for part in value)
        case Slice():
            return Slice(*(with_scalars(part, change) for part in value.parts))
        case View(array, indices):
            return View(array, tuple(map(change, indices)))
    return change(value) if isinstance(value, Expr) else value
