"""The calls into numba that the rest of the package shares."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
from llvmlite.binding import newpassmanagers
from numba import extending, types
from numba.core import sigutils
from numba.core.errors import NumbaError, TypingError
from numba.core.typing import templates

from kernelkit.errors import CompileError, Span

Typed = tuple[Any, Callable[..., Any]] | None
"""An intrinsic's answer: its signature and a function that emits its LLVM, or None to refuse."""

_Function = TypeVar("_Function", bound=Callable[..., Any])

DEVICE_OPTIONS = {
    "error_model": "numpy",  # division by zero gives a value, not an exception
    "_nrt": False,  # a GPU has no heap, and arrays without reference counts are quicker
    "no_cfunc_wrapper": True,
}

# llvmlite's pass managers inherit an empty `_dispose` ahead of their own, and so are never freed.
# That would cost a quarter of a megabyte each time that a cell is edited and run.
for _manager in (newpassmanagers.ModulePassManager, newpassmanagers.FunctionPassManager):
    _manager._dispose = newpassmanagers.NewPassManager._dispose


def intrinsic(typer: Callable[..., Typed]) -> Any:
    """A function for compiled code, written in LLVM. Constant arguments come as literal types."""
    return extending.intrinsic(prefer_literal=True)(typer)


def helper(function: _Function) -> _Function:
    """Compile a function that only other compiled code calls."""
    compiled: _Function = numba.njit(function, no_cpython_wrapper=True, **DEVICE_OPTIONS)
    return compiled


def refusal(reason: str) -> Exception:
    """For an intrinsic to raise. numba's report adds the line, and `located_errors` finds both."""
    error: Exception = TypingError(f"<refused>{reason}</refused>")
    return error


def call_at(context: Any, builder: Any, address: Any, signature: Any, args: Sequence[Any]) -> Any:
    """Call the compiled function at this address, and pass on what it raises."""
    convention, result = context.call_conv, signature.return_type
    pointer = convention.get_function_type(result, signature.args).as_pointer()
    function = builder.inttoptr(address, pointer)
    status, value = convention.call_function(builder, function, result, signature.args, args)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    return value


def entry_point(dispatcher: Any, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """Compile now. What comes back is quick to call because it does not check its arguments."""
    compiled: Callable[..., Any] = dispatcher.compile(argument_types)
    return compiled


def declared_signatures(dispatcher: Any) -> tuple[Any, ...]:
    """Those that its decorator was given. A result type of None is left to inference."""
    if hasattr(dispatcher, "declared_signatures"):  # kernelkit.cuda's, which needs no driver
        declared = dispatcher.declared_signatures
    else:
        declared = (
            () if getattr(dispatcher, "_can_compile", True) else dispatcher.nopython_signatures
        )
    return tuple(map(as_signature, declared))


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


@contextmanager
def located_errors(name: str, files: Collection[str]) -> Iterator[None]:
    """Turn numba's long report into its first reason, at the innermost line in one of `files`."""
    try:
        yield
    except NumbaError as error:
        report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        places = re.findall(r'File "(.+)", line (\d+)', report)
        spans = (Span.of_line(f, int(line)) for shown, line in places for f in _named(shown, files))
        if refused := re.search(r"<refused>(.*?)</refused>", report, re.DOTALL):
            raise CompileError(" ".join(refused[1].split()), next(spans, None)) from None
        reason = re.split(r"\nDuring:|\nFile \"|\nThere are \d+ candidate", report)[0]
        reason = " ".join(re.sub(r"Failed in \w+ mode pipeline.*", "", reason).split())
        raise CompileError(f"numba cannot compile {name}: {reason}", next(spans, None)) from error


def _named(shown: str, files: Collection[str]) -> list[str]:
    """The files that a path in a report may mean: numba shows it relative to where we are."""
    return [file for file in files if file.endswith(shown.lstrip("./\\"))]
