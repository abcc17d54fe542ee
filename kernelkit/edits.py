"""Notice a file that was edited after its import. We compile the text, and Python runs the code."""

from __future__ import annotations

import bisect
import dis
import functools
import linecache
import os
import time
from collections.abc import Iterator
from types import CodeType

from kernelkit.errors import CompileError

_STARTED = time.time()
# How a call is spelled in bytecode depends on the imports that were compiled along with it.
_SPELLING = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def require_unedited(code: CodeType) -> None:
    """Afterwards `linecache` holds the text that this code was compiled from."""
    file = code.co_filename
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file))
    entry = linecache.cache.get(file, ())
    is_on_disk = len(entry) > 1 and entry[1] is not None and os.path.isfile(file)  # not a cell
    if is_on_disk and os.path.getmtime(file) > _STARTED and not _is_in(text, code):
        raise CompileError(
            f"{os.path.basename(file)} has been edited since `{code.co_name}` was defined, so "
            "Python would still run the old code. Reload that module, or restart Python."
        )


@functools.lru_cache(maxsize=64)
def _is_in(text: str, code: CodeType) -> bool:
    try:
        module = compile(text, code.co_filename, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    place = (code.co_name, code.co_firstlineno)
    found = (each for each in _within(module) if (each.co_name, each.co_firstlineno) == place)
    return _meaning(code) in map(_meaning, found)


def names_in_code(code: CodeType) -> list[str]:
    """The globals and attributes that it names, also in the functions that it defines."""
    return [name for each in _within(code) for name in each.co_names]


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


def _meaning(code: CodeType) -> list[object]:
    """Its instructions, without what may differ between two compilations of one text."""
    steps = [each for each in dis.get_instructions(code) if each.opname not in _SPELLING]
    meaning: list[object] = [code.co_varnames]
    for step in steps:
        operand = step.argval
        if step.opcode in dis.hasjrel:
            operand = bisect.bisect_left(steps, operand, key=lambda each: each.offset)
        name = step.opname.replace("LOAD_METHOD", "LOAD_ATTR")
        meaning.append(
            (name, _meaning(operand) if isinstance(operand, CodeType) else repr(operand))
        )
    return meaning
