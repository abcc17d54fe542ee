"""The further tabs of an explorer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report


def panels_of(subject: Report | Lowering) -> list[dict[str, Any]]:
    return []


def answerer(subject: Report | Lowering) -> Callable[[dict[str, Any]], dict[str, Any]]:
    return lambda request: {"error": f"No tab asks for {request}."}
