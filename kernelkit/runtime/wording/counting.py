"""The words for a report's counters, and for how much of it was checked."""

from __future__ import annotations

import math
from collections.abc import Iterable

from kernelkit.emulator.checks.results import Counters
from kernelkit.errors import Span
from kernelkit.runtime.report import Launch, Report
from kernelkit.runtime.wording.units import counted

Rows = list[tuple[str, ...]]

HEADINGS = {
    "global_load_requests": "loads",
    "global_load_sectors": "load sectors",
    "global_store_requests": "stores",
    "global_store_sectors": "store sectors",
    "shared_requests": "shared",
    "bank_conflicts": "bank conflicts",
    "global_atomics": "global atomics",
    "shared_atomics": "shared atomics",
    "barriers": "barriers",
    "divergent_branches": "divergent branches",
    "flops": "flops",
}
_LONGEST_CODE = 48


def is_checked(launch: Launch) -> bool:
    """Whether the checks covered every block that ran."""
    return launch.counters is not None


def any_checked(report: Report) -> bool:
    return any(is_checked(launch) or launch.checked_blocks for launch in report.launches)


def coverage_line(report: Report) -> str:
    """Exactly what was checked, if that is some of the launches and not all."""
    launches = report.launches
    whole = sum(map(is_checked, launches))
    if whole == len(launches):
        return ""
    if not any_checked(report):  # and if no check was asked for, the verdict says so
        was_wanted = report.reference or any(launch.is_too_large for launch in launches)
        return "Not checked for faults: the launches are too large" if was_wanted else ""
    parts = [f"{whole:,} of {len(launches):,} launches"] if whole else []
    parts += (
        f"the first {each.checked_blocks:,} of {math.prod(each.grid):,} blocks of "
        f"{f'launch {number:,}' if len(launches) > 1 else 'the launch'}"
        for number, each in enumerate(launches, start=1)
        if each.checked_blocks and not is_checked(each)
    )
    return f"Checked for faults: {', and '.join(parts)}. The rest ran unchecked, to save time"


def counters_line(report: Report) -> str:
    """`Counted: 64 global loads (256 sectors), 32 stores (128 sectors) · 2,000 flops`"""
    known = [launch.counters for launch in report.launches if launch.counters]
    if not known:
        return ""
    total = sum(known, Counters())

    def traffic(requests: int, noun: str, sectors: int) -> str:
        return counted(requests, noun) + (f" ({counted(sectors, 'sector')})" if requests else "")

    loads = traffic(total.global_load_requests, "global load", total.global_load_sectors)
    stores = traffic(total.global_store_requests, "store", total.global_store_sectors)
    parts = [f"{loads}, {stores}"]
    if total.shared_requests:
        conflicts = counted(total.bank_conflicts, "bank conflict")
        parts.append(f"{counted(total.shared_requests, 'shared request')} ({conflicts})")
    others = (
        (total.global_atomics, "global atomic"),
        (total.shared_atomics, "shared atomic"),
        (total.barriers, "barrier"),
        (total.divergent_branches, "divergent branch", "divergent branches"),
        (total.flops, "flop"),
    )
    parts += (counted(*each) for each in others if each[0])
    scope = f" in {counted(len(known), 'launch', 'launches')}" * (len(known) < len(report.launches))
    if not all(launch.exact for launch in report.launches):
        scope += " roughly, since some requests were counted in parts"
    return f"Counted{scope}: {' · '.join(parts)}"


def line_tables(report: Report, names: Iterable[str]) -> dict[str, Rows]:
    """For each of these kernels, what its lines counted over all its launches, under headings."""
    wanted = set(names)
    kernels: dict[str, dict[Span, Counters]] = {}
    for launch in (each for each in report.launches if each.name in wanted):
        lines = kernels.setdefault(launch.name, {})
        for span, counters in launch.lines.items():
            lines[span] = lines.get(span, Counters()) + counters
    return {name: _rows(lines) for name, lines in kernels.items() if lines}


def _rows(lines: dict[Span, Counters]) -> Rows:
    """Columns that are zero throughout are left out."""
    used = [name for name in HEADINGS if any(getattr(each, name) for each in lines.values())]
    files = list(dict.fromkeys(span.file for span in lines))
    rows: Rows = [("line", "code", *(HEADINGS[name] for name in used))]
    for span in sorted(lines, key=lambda span: (files.index(span.file), span.line)):
        code = span.text.strip()
        code = code if len(code) <= _LONGEST_CODE else f"{code[: _LONGEST_CODE - 1]}…"
        numbers = (getattr(lines[span], name) for name in used)
        rows.append((str(span.line), code, *(f"{n:,}" if n else "" for n in numbers)))
    return rows


def table_text(rows: Rows) -> str:
    """The code is set to the left, and the numbers to the right. A heading may take two lines."""
    upper, _, lower = zip(*(heading.rpartition(" ") for heading in rows[0]), strict=True)
    rows = [row for row in (upper, lower, *rows[1:]) if any(row)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def cell(column: int, text: str) -> str:
        return text.ljust(widths[column]) if column == 1 else text.rjust(widths[column])

    return "\n".join("  ".join(map(cell, range(len(row)), row)).rstrip() for row in rows)
