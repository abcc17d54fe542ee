"""The types of a call's arguments, found quickly enough to do it before every launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from kernelkit.emulator.native import is_element, type_of
from kernelkit.errors import KernelKitError

_INT64 = range(-(2**63), 2**63)


def kinds(args: Sequence[Any]) -> tuple[object, ...]:
    """Arguments of equal kinds have equal types. This is many times quicker than numba.typeof."""
    return tuple(
        [
            (arg.dtype, arg.ndim, arg.flags.num) if type(arg) is np.ndarray else _kind(arg)
            for arg in args
        ]
    )


def _kind(arg: object) -> object:
    if type(arg) is int:
        return int if arg in _INT64 else arg
    if isinstance(arg, float | complex | bool | np.number | np.bool_):
        return type(arg)
    return type_of(arg)


def argument_types(args: Sequence[object]) -> tuple[Any, ...]:
    found = tuple(type_of(arg) for arg in args)
    for position, (arg, type_) in enumerate(zip(args, found, strict=True), start=1):
        if not _is_supported(type_):
            what = f"an array of {arg.dtype}" if isinstance(arg, np.ndarray) else f"{arg!r:.40}"
            raise KernelKitError(
                f"argument {position} is {what}, which the emulator cannot take. Pass NumPy arrays "
                "and numbers: bool, integers up to 64 bits, float32, float64 or complex."
            )
    return found


def converted(arg: Any, type_: Any) -> Any:
    """A number as this type, wrapping as C does. Arrays stay as they are."""
    if isinstance(type_, types.BaseTuple) and not isinstance(type_, types.BaseNamedTuple):
        return tuple(converted(*pair) for pair in zip(arg, type_, strict=True))
    if isinstance(type_, types.Number | types.Boolean):
        return np.asarray(arg).astype(as_dtype(type_))[()]
    return arg


def _is_supported(type_: Any) -> bool:
    if isinstance(type_, types.BaseTuple):
        return all(map(_is_supported, type_))
    if isinstance(type_, types.Array):
        return is_element(type_.dtype)
    return is_element(type_) and not isinstance(type_, types.Record)
