"""The calls into numba that the rest of the package shares."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite.binding import ffi, newpassmanagers
from numba import types
from numba.core import sigutils
from numba.core.errors import NumbaError
from numba.core.typing import templates
from numba.np.numpy_support import as_dtype

_Function = TypeVar("_Function", bound=Callable[..., Any])

DEVICE_OPTIONS = {
    "error_model": "numpy",  # division by zero gives a value, not an exception
    "_nrt": False,  # a GPU has no heap, and arrays without reference counts are quicker
    "no_cfunc_wrapper": True,
}

# llvmlite 0.50's pass managers inherit an empty `_dispose` ahead of their own, and are never freed.
# That would cost a quarter of a megabyte each time that a cell is edited and run.
for _manager in (newpassmanagers.ModulePassManager, newpassmanagers.FunctionPassManager):
    if _manager._dispose is ffi.ObjectRef._dispose:  # a release that mends this is left alone
        _manager._dispose = newpassmanagers.NewPassManager._dispose


def helper(function: _Function) -> _Function:
    """Compile a function that only other compiled code calls."""
    compiled: _Function = numba.njit(function, no_cpython_wrapper=True, **DEVICE_OPTIONS)
    return compiled


def entry_point(dispatcher: Any, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile now. What comes back is quick to call because it does not check its arguments."""
    compiled: Callable[..., Any] = dispatcher.compile(argument_types)
    return compiled


def declared_signatures(dispatcher: Any) -> tuple[Any, ...]:
    """Those that its decorator was given. A result type of None is left to inference."""
    if hasattr(dispatcher, "declared_signatures"):  # kernelkit.cuda's, which needs no driver
        return tuple(map(as_signature, dispatcher.declared_signatures))
    # numba's own compiles them at once, and then nothing more.
    return (
        () if getattr(dispatcher, "_can_compile", True) else tuple(dispatcher.nopython_signatures)
    )


def as_signature(declared: Any) -> Any:
    """From any of the ways to write one: a string, `void(int32[:])`, or a tuple of types."""
    if hasattr(declared, "args"):
        return declared
    arguments, result = sigutils.normalize_signature(declared)
    return templates.signature(result, *arguments)


def type_of(value: object) -> Any:
    """numba's type for a value, or None if it has none."""
    try:
        return numba.typeof(value)
    except (NumbaError, ValueError, NotImplementedError):
        return None


def is_element(type_: Any) -> bool:
    """Whether the emulator has arrays of this type."""
    if isinstance(type_, types.Record):
        return all(is_element(getattr(kind, "dtype", kind)) for _, kind in type_.members)
    return isinstance(type_, types.Number | types.Boolean) and type_ != types.float16


def item_size(element: Any) -> int:
    return int(as_dtype(element).itemsize)
