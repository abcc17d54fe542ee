"""What a Python expression stands for while it is being translated."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.foreign import conversion_of, kind_of
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Expr, Return, Taken, View
from kernelkit.ir.types import DTYPES, INT
from kernelkit.ir.walk import expressions, names_in


@dataclass(frozen=True)
class Static:
    """An object that is known now and takes no part in the run: a module, a dtype, None."""

    value: Any


@dataclass(frozen=True)
class Method:
    """`a.copy`, before it is called."""

    owner: Expr | View | Window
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


Value: TypeAlias = "Expr | View | Window | Static | Method | Slice | tuple[Value, ...]"
NONE = Static(None)

ELEMENTWISE = "Write a loop over the elements."


class NeedsConstant(CompileError):
    """Something varies that must be known now. Writing out a loop around it may mend that."""


def is_array(value: Value) -> TypeGuard[View | Window]:
    return isinstance(value, View | Window)


def describe(value: Value) -> str:
    match value:
        case View() | Window():
            return f"a {value.ndim}-D {value.dtype} array"
        case tuple():
            return f"a tuple of {len(value)}"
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


def way_out(value: Value, otherwise: str) -> str:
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
    instead = way_out(value, "Pass a number instead.")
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
    except TypeError:
        dtype = None
    if dtype is None or dtype not in DTYPES:
        raise CompileError(
            f"{describe(value) if dtype is None else dtype} is not a supported dtype. "
            "Use bool, an integer, float32, float64 or complex."
        )
    return np.dtype(str(dtype.name))


def not_an_array(value: Value, problem: str = "this needs an array, not") -> CompileError:
    instead = way_out(value, "Keep the data in a NumPy array.")
    return CompileError(f"{problem} {describe(value)}. {instead}")


def names_of(value: Value) -> frozenset[str]:
    """The variables and arrays that a value is made from."""
    match value:
        case tuple():
            return frozenset().union(*map(names_of, value))
        case View(array, indices):
            return names_in(*indices) | {array.name}
        case Window(array, shape, indices):
            bounds = expressions(Return(Taken(array, (), value.takings or ())))
            return names_in(*shape, *indices, *bounds) | {array.name}
    return names_in(value) if isinstance(value, Expr) else frozenset()


def with_scalars(value: Value, change: Callable[[Expr], Expr]) -> Value:
    match value:
        case tuple():
            return type(value)(with_scalars(part, change) for part in value)
        case Slice():
            return Slice(*(with_scalars(part, change) for part in value.parts))
        case View(array, indices):
            return View(array, tuple(map(change, indices)))
    return change(value) if isinstance(value, Expr) else value
