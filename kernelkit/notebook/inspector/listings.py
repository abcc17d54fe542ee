"""PTX and SASS as instructions, each with the line of Python that it came from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_MANGLED = re.compile(r"_ZN\w{24,}?(?=_param_\d+\b|\b)")


class Instruction(NamedTuple):
    text: str
    line: int | None  # None for a label, and for code from another file


def ptx_instructions(ptx: str, file: str, name: str) -> Iterator[Instruction]:
    """Declarations are left out, and `name` stands for Numba's very long names."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+)\s+"(.*?)"', ptx, re.MULTILINE))
    line = None
    for text in _MANGLED.sub(lambda _: name, ptx.partition("\n{\n")[2]).splitlines():
        if place := re.match(r"\s*\.loc\s+(\d+) (\d+)", text):
            line = int(place[2]) if _is_same_file(files.get(place[1], ""), file) else None
        elif text.lstrip().startswith(".section"):  # debugging data, to the end
            return
        elif text.strip() and not text.lstrip().startswith((".", "//", "{", "}")):
            yield Instruction(" ".join(text.split()), None if text.endswith(":") else line)


def sass_instructions(sass: str, file: str, name: str) -> Iterator[Instruction]:
    """The NOPs that pad the code are left out."""
    line = None
    for text in _MANGLED.sub(lambda _: name, sass).splitlines():
        if place := re.match(r'\s*//## File "(.*?)", line (\d+)', text):
            line = int(place[2]) if _is_same_file(place[1], file) else None
        elif text.startswith(".L_"):
            yield Instruction(text, None)
        elif (code := re.match(r"\s*/\*[0-9a-f]+\*/\s*(.*?)\s*;", text)) and code[1] != "NOP":
            yield Instruction(" ".join(code[1].split()), line)


def _is_same_file(given: str, file: str) -> bool:
    """The compiler puts a folder before a name that has none, and escapes backslashes."""
    return re.split(r"[\\/]", given)[-1] == re.split(r"[\\/]", file)[-1]
