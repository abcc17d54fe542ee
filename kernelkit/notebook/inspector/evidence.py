"""The pictures of faults. They are small, and are saved with the report."""

from __future__ import annotations

import math

import numpy as np

from kernelkit.emulator.checks.results import Collision
from kernelkit.notebook.inspector.subjects import Data, element_text, shape_text
from kernelkit.runtime.checking.mismatch import Mismatch
from kernelkit.runtime.report import Finding, Report

MOST_PICTURES = 3
_ROWS, _COLUMNS = 5, 9  # that are drawn around a race


def races(report: Report) -> Data | None:
    found = [
        _race(finding, finding.evidence)
        for finding in report.findings
        if isinstance(finding.evidence, Collision) and finding.evidence.index
    ]
    return {"races": found[:MOST_PICTURES]} if found else None


def _race(finding: Finding, race: Collision) -> Data:
    """The window shows the last two axes."""
    (height, width), (row, column) = (1, *race.shape)[-2:], (0, *race.index)[-2:]
    parties = [
        {"who": words, "action": party.action, "line": span.line, "text": span.text}
        for party, (span, words) in zip(race.parties, finding.others, strict=True)
    ]
    return {
        "headline": finding.headline,
        "element": element_text(race.array, race.index),
        "array": f"{race.space} {race.array}, {shape_text(race.shape)}",
        "rows": _window(row, height, _ROWS),
        "columns": _window(column, width, _COLUMNS),
        "parties": parties,
        "repair": finding.repair,
    }


def _window(at: int, length: int, most: int) -> Data:
    first = max(0, min(at - most // 2, length - most))
    return {"first": first, "count": min(length, most), "at": at, "length": length}


def mismatches(report: Report) -> Data | None:
    found = [
        _mismatch(finding, finding.evidence)
        for finding in report.findings
        if isinstance(finding.evidence, Mismatch)
    ]
    return {"maps": found[:MOST_PICTURES]} if found else None


def _mismatch(finding: Finding, wrong: Mismatch) -> Data:
    """A cell of the map is `.` if it is right, `#` if all of it is wrong, and otherwise `+`."""
    lengths = math.prod(wrong.shape[:-1]), wrong.shape[-1]
    extents = (
        np.minimum(step, length - np.arange(0, length, step))
        for length, step in zip(lengths, wrong.cell, strict=True)
    )
    signs = np.select([wrong.counts == 0, wrong.counts == np.outer(*extents)], [".", "#"], "+")
    return {
        "headline": finding.headline,
        "array": f"{wrong.name}, {shape_text(wrong.shape)}",
        "axes": len(wrong.shape),
        "height": lengths[0],
        "width": lengths[1],
        "cellHeight": wrong.cell[0],
        "cellWidth": wrong.cell[1],
        "map": " ".join(map("".join, signs)),
        "examples": [
            {"element": element_text(wrong.name, index), "actual": actual, "expected": expected}
            for index, actual, expected in wrong.examples
        ],
    }
