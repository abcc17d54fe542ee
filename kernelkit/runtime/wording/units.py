"""Counts, times and sizes, each with the unit that suits it."""

from __future__ import annotations


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def duration_text(seconds: float, digits: int = 2) -> str:
    if seconds >= 1:
        return f"{seconds:,.{digits - 1}f} s"
    value, unit = (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    return f"{value:.{max(0, digits - 1 - (value >= 10) - (value >= 100))}f} {unit}"


def size_text(size: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return counted(size, "byte")
