"""The calls into numba that the rest of the package shares."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba import extending
from numba.core.errors import NumbaError

from kernelkit.emulator.source import whole_line
from kernelkit.errors import CompileError

Typed = tuple[Any, Callable[..., Any]] | None
"""An intrinsic's answer: its signature and a function that emits its LLVM, or None to refuse."""

DEVICE_OPTIONS = {
    "error_model": "numpy",  # division by zero gives a value, not an exception
    "_nrt": False,  # a GPU has no heap, and arrays without reference counts are quicker
    "no_cfunc_wrapper": True,
}


def intrinsic(typer: Callable[..., Typed]) -> Any:
    """A function for compiled code, written in LLVM. Constant arguments come as literal types."""
    return extending.intrinsic(prefer_literal=True)(typer)


def entry_point(dispatcher: Any, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile now. What comes back is quick to call because it does not check its arguments."""
    compiled: Callable[..., Any] = dispatcher.compile(argument_types)
    return compiled


def has_fixed_signature(dispatcher: object) -> bool:
    return not getattr(dispatcher, "_can_compile", True)


def type_of(value: object) -> Any:
    """numba's type for a value, or None if it has none."""
    try:
        return numba.typeof(value)
    except (NumbaError, ValueError, NotImplementedError):
        return None


@contextmanager
def located_errors(name: str, files: Collection[str]) -> Iterator[None]:
    """Turn numba's long report into its first reason, at the innermost line in one of `files`."""
    try:
        yield
    except NumbaError as error:
        report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        places = re.findall(r'File "(.+)", line (\d+)', report)
        spans = (whole_line(f, int(line)) for shown, line in places for f in _named(shown, files))
        reason = re.split(r"\nDuring:|\nFile \"|\nThere are \d+ candidate", report)[0]
        reason = " ".join(re.sub(r"Failed in \w+ mode pipeline.*", "", reason).split())
        raise CompileError(f"numba cannot compile {name}: {reason}", next(spans, None)) from error


def _named(shown: str, files: Collection[str]) -> list[str]:
    """The files that a path in a report may mean: numba shows it relative to where we are."""
    return [file for file in files if file.endswith(shown.lstrip("./\\"))]
