"""Times and sizes, in the unit that suits them."""

from __future__ import annotations

from kernelkit.runtime.counting import counted


def duration_text(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{value:.{1 if value < 10 else 0}f} {unit}"


def size_text(size: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return counted(size, "byte")
