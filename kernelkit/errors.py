"""Errors that point at the user's own line, and say what to do about it."""

from __future__ import annotations

import ast
import functools
import linecache
from dataclasses import dataclass
from typing import Protocol

from wcwidth import wcswidth

_LONGEST_QUOTE, _SHORTENED_QUOTE = 200, 80  # characters


@dataclass(frozen=True)
class Span:
    """A stretch of one line of the user's code. Columns count characters, from 0."""

    file: str
    line: int
    text: str
    start: int
    end: int

    @staticmethod
    def of(node: ast.stmt | ast.expr | ast.arg, file: str) -> Span:
        """Where a node starts. Its line numbers must be those of `file`."""
        text = linecache.getline(file, node.lineno).rstrip()

        def characters(byte_offset: int | None) -> int:  # the ast module counts UTF-8 bytes
            return len(text.encode()[:byte_offset].decode(errors="ignore"))

        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Span(file, node.lineno, text, characters(node.col_offset), characters(end))

    @staticmethod
    def of_line(file: str, line: int) -> Span:
        text = linecache.getline(file, line).rstrip()
        return Span(file, line, text, len(text) - len(text.lstrip()), len(text))

    @property
    def code(self) -> str:
        return self.text[self.start : self.end]

    def quoted(self) -> str:
        """The line, with carets under this stretch."""
        if len(self.text) > _LONGEST_QUOTE:
            return self._shortened().quoted()

        def width(characters: int) -> int:
            return wcswidth(self.text[:characters].expandtabs(4).lstrip())

        margin = f"  line {self.line} | "
        carets = " " * width(self.start) + "^" * max(1, width(self.end) - width(self.start))
        return f"{margin}{self.text.expandtabs(4).lstrip()}\n{'| ':>{len(margin)}}{carets}"

    def _shortened(self) -> Span:
        """With only the part of a very long line that is round the start."""
        first = max(0, self.start - _SHORTENED_QUOTE // 4)
        last = first + _SHORTENED_QUOTE
        before, after = "…" * (first > 0), "…" * (last < len(self.text))
        shift = len(before) - first
        text = before + self.text[first:last] + after
        return Span(self.file, self.line, text, self.start + shift, min(self.end, last) + shift)


class Located(Protocol):
    @property
    def span(self) -> Span | None: ...


class KernelKitError(Exception):
    """The base of our errors. `reason` is the message without the quoted source."""

    def __init__(self, reason: str, at: Span | Located | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.span = at if at is None or isinstance(at, Span) else at.span

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def __str__(self) -> str:
        return f"{self.reason}\n{self.span.quoted()}" if self.span else self.reason

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through our own code."""
        notes = getattr(self, "__notes__", [])
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}", *notes]


class CompileError(KernelKitError):
    """The code is outside what we can compile, or breaks a promise that it makes."""


class Refusal(KernelKitError):
    """A pass declines. The pipeline records the reason and goes on without it."""


class OptionError(KernelKitError, ValueError):
    """An option or a flag has a value that we cannot use."""


class TargetError(KernelKitError):
    """The GPU, its driver or its compiler is missing, or failed."""


class OutOfDeviceMemory(TargetError, MemoryError):
    """The card has no room. Unlike most of its faults, this one leaves it usable."""


class CheckFailed(KernelKitError):
    """A report holds an error."""


@functools.cache
def located(kind: type[Exception]) -> type[KernelKitError]:
    """For where Python itself would raise `kind`: an error that is one, and has a line too."""
    return type(kind.__name__, (KernelKitError, kind), {})
