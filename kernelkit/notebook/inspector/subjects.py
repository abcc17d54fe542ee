"""What the panels have in common. Their *subject* is the report or the lowering that is shown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from kernelkit.arch import Dim3
from kernelkit.errors import KernelKitError, Span
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report

Subject: TypeAlias = Report | Lowering
Data: TypeAlias = dict[str, Any]

T = TypeVar("T")


def lowerings_of(subject: Subject) -> tuple[Lowering, ...]:
    return subject.lowerings if isinstance(subject, Report) else (subject,)


def chosen(items: Sequence[T], request: Data, key: str) -> T:
    at = request.get(key, 0)
    if type(at) is not int or not 0 <= at < len(items):
        raise KernelKitError(f"There is no {key} {at!r} in this run.")
    return items[at]


def users_line(subject: Subject, span: Span) -> Data | None:
    """For generated source, the line that it came from."""
    modules = (each.module for each in lowerings_of(subject) if each.module.file == span.file)
    own = next((module.spans.get(span.line) for module in modules), span)
    return {"line": own.line, "text": own.text} if own else None


def position_text(position: Dim3, sizes: Dim3) -> str:
    """With no more axes than there are, as the findings write it."""
    x, y, _ = position
    return str(position if sizes[2] > 1 else (x, y) if sizes[1] > 1 else x)


def element_text(name: str, index: Iterable[int]) -> str:
    return f"{name}[{', '.join(map(str, index))}]"


def shape_text(shape: Iterable[int]) -> str:
    return " × ".join(f"{length:,}" for length in shape)
