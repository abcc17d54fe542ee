"""Lines of source that remember where they came from, and the user's text made safe in them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kernelkit.errors import Span
from kernelkit.ir.printing import INDENT

WIDTH = 88


@dataclass(frozen=True)
class Line:
    text: str
    span: Span | None = None  # the user's code that it stands for
    copies: str | None = None  # the array that it moves between host and device
    origin: int | None = None  # of the statement that it spells


def plain(text: str) -> list[Line]:
    return [Line(line) for line in text.split("\n")]


def indented(lines: Iterable[Line]) -> list[Line]:
    return [replace(line, text=line.text and INDENT + line.text) for line in lines]


def joined(parts: Iterable[Sequence[Line]], gap: int) -> list[Line]:
    """The parts that are not empty, with blank lines between them."""
    spaced = [line for part in parts if part for line in (*[Line("")] * gap, *part)]
    return spaced[gap:]


def called(function: str, args: Sequence[str], end: str = "") -> str:
    """A call or a `def`. If it is long, its arguments get lines of their own."""
    together = ", ".join(args)
    if len(function) + len(together) < WIDTH - len(INDENT):
        return f"{function}({together}){end}"
    fits = len(args) == 1 or len(together) < WIDTH - 2 * len(INDENT)
    rows = [together] if fits else [f"{arg}," for arg in args]
    return "\n".join([f"{function}(", *(INDENT + row for row in rows), f"){end}"])


def tuple_text(items: Sequence[str]) -> str:
    """A shape or a grid. One number needs no tuple."""
    return items[0] if len(items) == 1 else f"({', '.join(items)})"


def quoted(text: str) -> str:
    """A string literal, in double quotes where that is simple."""
    literal = repr(text)
    return literal if '"' in text else f'"{literal[1:-1]}"'


def comment(text: str) -> list[str]:
    """No character of the text can end the comment."""
    rows = ("".join(c if c.isprintable() else " " for c in row) for row in text.splitlines())
    return [f"# {row}".rstrip() for row in rows]
