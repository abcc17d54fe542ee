"""The rows that the jobs write, and the table that they make."""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

MOST_FAILURES = 12  # that are shown for one part

Verdict = Literal["ok", "met", "differs", "skipped", "MISSED", "FAILED"]
"""`differs` is for a difference that is to be expected. Only those in capitals fail the command."""


@dataclass(frozen=True)
class Row:
    what: str
    verdict: Verdict
    note: str = ""
    seconds: float = math.nan
    rate: str = ""
    ratio: float = math.nan  # our speed over the baseline's

    @property
    def is_bad(self) -> bool:
        return self.verdict in ("MISSED", "FAILED")


Record = Callable[[Row], None]


def append(file: Path, row: Row) -> None:
    """At once, so that a job that is ended keeps what it has found."""
    with file.open("a", encoding="utf-8") as lines:
        lines.write(json.dumps(asdict(row)) + "\n")


def read(file: Path) -> list[Row]:
    whole_lines = file.read_text(encoding="utf-8").split("\n")[:-1]
    return [Row(**json.loads(line)) for line in whole_lines]


def brief(text: str) -> str:
    """Short enough for a note. The job's log has the rest."""
    words = " ".join(text.split())
    return words if len(words) <= 200 else words[:199] + "…"


def goal(what: str, ratio: float, least: float, baseline: str) -> Row:
    note = f"goal: {least} times the speed of {baseline}"
    if math.isnan(ratio):
        return Row(what, "skipped", f"{note}. Not measured")
    return Row(what, "met" if ratio >= least else "MISSED", note, ratio=ratio)


def rate(amount: float, seconds: float, unit: str) -> str:
    return "" if math.isnan(seconds) else f"{amount / seconds:,.1f} {unit}"


def table(title: str, parts: dict[str, Sequence[Row]]) -> str:
    lines = [title, "", _line("", "", "ms", "rate", "ratio", "")]
    for heading, rows in parts.items():
        lines.append(heading)
        for row in _merged(rows):
            figures = _shown(1e3 * row.seconds, ".3f"), row.rate, _shown(row.ratio, ".2f")
            lines.append(_line(row.what, row.verdict, *figures, row.note))
    bad = sum(row.is_bad for rows in parts.values() for row in rows)
    skipped = sum(row.verdict == "skipped" for rows in parts.values() for row in rows)
    return "\n".join([*lines, "", f"Failed or missed: {bad}. Skipped: {skipped}."])


def _merged(rows: Sequence[Row]) -> list[Row]:
    """Tests give a row each. Those that say the same are counted, and long lists are cut."""
    counts = Counter((row.what, row.verdict, row.note) for row in rows)
    merged, failures = [], 0
    for key, row in {(row.what, row.verdict, row.note): row for row in rows}.items():
        failures += row.verdict == "FAILED"
        if row.verdict != "FAILED" or failures <= MOST_FAILURES:
            merged.append(
                replace(row, note=f"{counts[key]} × {row.note}") if counts[key] > 1 else row
            )
    if failures > MOST_FAILURES:
        merged.append(Row(f"and {failures - MOST_FAILURES} more", "FAILED", "See the logs"))
    return merged


def _line(what: str, verdict: str, ms: str, rate: str, ratio: str, note: str) -> str:
    return f"  {what:31} {verdict:7}{ms:>9}{rate:>14}{ratio:>6}  {note}".rstrip()


def _shown(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)
