"""`print` in a kernel. It writes numbers as the device's printf does, so 0.5 is 0.500000."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from numba import types

from kernelkit.emulator.emitting import Typed, call_python, intrinsic, typed_parts
from kernelkit.emulator.locating import refusal

MOST_CHARACTERS = 2**20
"""For each launch. A GPU's buffer for printing has this size too."""

_MOST_ITEMS = 32
_room: ContextVar[int] = ContextVar("room")


@contextmanager
def print_buffer(room: int = MOST_CHARACTERS) -> Iterator[None]:
    """For one launch, on the caller's thread. With no room, it prints nothing."""
    token = _room.set(room)
    try:
        yield
    finally:
        _room.reset(token)


def _write(template: str, *numbers: float) -> None:
    if (room := _room.get()) > 0:
        text = template.format(*numbers)
        _room.set(room - len(text))
        if len(text) >= room:
            text += (
                f"[a launch prints at most {MOST_CHARACTERS} characters; the rest is left out]\n"
            )
        sys.stdout.write(text)


def _template(type_: Any) -> str:
    if isinstance(type_, types.StringLiteral):
        return str(type_.literal_value).replace("{", "{{").replace("}", "}}")
    if isinstance(type_, types.BaseTuple):
        return f"({', '.join(map(_template, type_))}{',' if len(type_) == 1 else ''})"
    if isinstance(type_, types.Integer | types.Boolean | types.Float):
        return "{:f}" if isinstance(type_, types.Float) else "{}"
    raise refusal(
        f"a GPU prints constant strings, real numbers and tuples of them, but not {type_}. "
        "Print its parts one by one."
    )


def _numbers(builder: Any, type_: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(type_, types.BaseTuple):
        for part in typed_parts(builder, type_, value):
            yield from _numbers(builder, *part)
    elif not isinstance(type_, types.StringLiteral):
        yield types.unliteral(type_), value


@intrinsic
def print_line(typing: Any, *items: Any) -> Typed:
    if len(items) > _MOST_ITEMS:
        raise refusal(f"a GPU prints at most {_MOST_ITEMS} items at once. Split this print.")
    template, packed = " ".join(map(_template, items)) + "\n", types.StarArgTuple.from_types(items)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def box(python: Any) -> list[Any]:
            text = python.unserialize(python.serialize_object(template))
            numbers = _numbers(builder, packed, args[0])
            return [text, *(python.from_native_value(*number) for number in numbers)]

        call_python(context, builder, _write, box)

    return types.none(packed), emit
