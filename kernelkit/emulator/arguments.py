"""The types of a call's arguments, found quickly enough to do it before every launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from kernelkit.emulator.native import type_of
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


def _is_supported(type_: Any) -> bool:
    if isinstance(type_, types.BaseTuple):
        return all(map(_is_supported, type_))
    element = type_.dtype if isinstance(type_, types.Array) else type_
    return isinstance(element, types.Number | types.Boolean) and element != types.float16
