"""The emitted source, and what its users need to know about the names in it."""

from __future__ import annotations

import hashlib
import linecache
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernelkit.errors import Span
from kernelkit.ir.types import Scalar
from kernelkit.limits import EXPRESSIONS, LOOPS, TooLarge

_TOO_DEEP = {
    "too many levels of indentation": (
        "Each early `continue` or `return` puts all that follows it in a block. Join their tests."
    ),
    "too many nested parentheses": EXPRESSIONS.way_out,
    "too many statically nested blocks": LOOPS.way_out,
}


@dataclass(frozen=True)
class Parameter:
    """The type of a kernel's argument: a scalar, or a contiguous array of them."""

    type: Scalar
    ndim: int = 0
    order: str = "C"


@dataclass(frozen=True)
class KernelSpec:
    name: str  # in the module
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Module:
    source: str
    entry: str  # the host function
    kernels: tuple[KernelSpec, ...]
    host_loops: tuple[str, ...]  # the @njit functions that the host function calls
    cuda: str | None  # the name under which numba.cuda is imported, if it is
    # For each global that the code reads, the module-level name that is read at each call.
    captured: Mapping[str, str] = field(compare=False)
    spans: Mapping[int, Span] = field(compare=False)  # the user's code, by line of `source`
    transfers: Mapping[int, str] = field(compare=False)  # the array that a line copies
    origins: Mapping[int, int] = field(compare=False, default_factory=dict)  # statements, by line

    @property
    def file(self) -> str:
        """The name that tracebacks give the source. It depends on the text only."""
        return f"<kernelkit {hashlib.sha256(self.source.encode()).hexdigest()[:12]}>"


def require_readable(module: Module) -> None:
    """Passes add blocks and brackets to the user's own, and Python reads only so many."""
    try:
        compile(module.source, module.file, "exec", dont_inherit=True)
    except SyntaxError as error:
        if error.msg not in _TOO_DEEP:
            raise
        above = (line for line in module.spans if line <= (error.lineno or 0))
        raise TooLarge(
            f"the code that this becomes has {error.msg} for Python. {_TOO_DEEP[error.msg]}",
            module.spans.get(max(above, default=0)),
        ) from None


def load(module: Module) -> dict[str, Any]:
    """Run the source, and give its globals. Nothing is compiled until it is called."""
    return load_source(module.source, module.file)


def load_source(source: str, file: str) -> dict[str, Any]:
    lines = source.splitlines(keepends=True)
    # An entry with no time of modification survives `linecache.checkcache`.
    linecache.cache[file] = (len(source), None, lines, file)
    namespace: dict[str, Any] = {"__name__": "kernelkit_generated"}
    exec(compile(source, file, "exec", dont_inherit=True), namespace)
    return namespace
