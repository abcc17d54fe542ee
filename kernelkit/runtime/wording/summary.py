"""The words of a report. Only `timing_line` changes from one run to the next."""

from __future__ import annotations

import textwrap
from collections import Counter
from dataclasses import dataclass

from kernelkit.arch import Dim3
from kernelkit.ir.nodes import For, Map, While
from kernelkit.ir.printing import listed
from kernelkit.ir.walk import contains
from kernelkit.runtime.lowering import own_loops
from kernelkit.runtime.references.reference import NUMPY
from kernelkit.runtime.report import Blame, Finding, Report
from kernelkit.runtime.wording.counting import (
    any_checked,
    counters_line,
    coverage_line,
    is_checked,
    line_tables,
    table_text,
)
from kernelkit.runtime.wording.steps import steps_text
from kernelkit.runtime.wording.units import counted, duration_text, size_text

_MOST_SHAPES = 4


def report_text(report: Report) -> str:
    """The verdict first. A fault takes the place of the tables."""
    facts = [where_it_ran(report), coverage_line(report), leading_counters(report)]
    facts += transfers_line(report), compiled_lines_line(report)
    parts = ["\n".join([verdict(report), *(f"  {fact}" for fact in facts if fact)])]
    parts += (told.text for told in told_findings(report))
    if report.ok:
        named = len(report.lowerings) > 1
        parts += (_indented(steps_text(lowering, named)) for lowering in report.lowerings)
        for name, rows in line_tables(report, report.hand_written).items():
            parts.append(_indented(table_text([(rows[0][0], name, *rows[0][2:]), *rows[1:]])))
    return "\n\n".join(parts)


def verdict(report: Report) -> str:
    is_wrong = any(finding.kind == "wrong-result" for finding in report.findings)
    mismatch = f"not match {report.reference or 'the reference'}."
    if fault := _first_fault(report):
        if not report.reference:
            return f"✗ {fault.headline}"
        luck = "The numbers matched this time; on a GPU they may not."
        return f"✗ {fault.headline} {f'The result does {mismatch}' if is_wrong else luck}"
    if is_wrong:
        return f"✗ Does {mismatch}"
    if not any_checked(report):
        matches = f"✓ Matches {report.reference} on this input."
        return matches if report.reference else "• Ran, and was not checked."
    scope = "in the part that was checked" if coverage_line(report) else "on this input"
    clean = f"No races, bad indices or barrier faults {scope}."
    if report.reference:
        return f"✓ Matches {report.reference}. {clean}"
    return f"✓ {clean} The results were not compared."


def _first_fault(report: Report) -> Finding | None:
    """A fault of a kernel explains a wrong result, and so it comes first."""
    errors = (finding for finding in report.findings if finding.severity == "error")
    return next((finding for finding in errors if finding.kind != "wrong-result"), None)


def leading_counters(report: Report) -> str:
    """With no GPU they are all that says how fast a kernel would be."""
    return counters_line(report) if report.ok and report.target != "gpu" else ""


def device_name(report: Report) -> str:
    return report.device if report.target == "gpu" else f"CPU emulator ({report.device})"


def where_it_ran(report: Report) -> str:
    """`CPU emulator (no GPU found) · 8×8 blocks of 16×16 threads`"""
    if report.lowerings and not any(lowering.module.kernels for lowering in report.lowerings):
        return "On the CPU, in order · no kernel"
    if not (report.ok or report.launches or report.reference):  # an exception left no record
        return f"{device_name(report)} · the run was cut short"
    return f"{device_name(report)} · {launches_line(report)}"


def launches_line(report: Report) -> str:
    shapes = Counter((launch.grid, launch.block) for launch in report.launches)
    if len(shapes) > _MOST_SHAPES:
        return f"{len(report.launches):,} launches of {len(shapes):,} sizes"
    texts = (
        f"{f'{times:,} launches of ' if times > 1 else ''}"
        f"{_extent(grid, 'block')} of {_extent(block, 'thread')}"
        for (grid, block), times in shapes.items()
    )
    return "; ".join(texts) or "nothing was launched"


def transfers_line(report: Report) -> str:
    """`2 copies to the device (8.0 kB), 1 back (4.0 kB)`, or nothing."""
    there = [each.bytes for each in report.transfers if each.to == "device"]
    back = [each.bytes for each in report.transfers if each.to == "host"]
    if not report.transfers:
        return ""

    def total(sizes: list[int]) -> str:
        return f" ({size_text(sum(sizes))})" if sizes else ""

    copies = counted(len(there), "copy", "copies")
    return f"{copies} to the device{total(there)}, {len(back):,} back{total(back)}"


def compiled_lines_line(report: Report) -> str:
    """`Compiled lines 3–6 and 9`, for a cell."""
    spans = sorted((lines[0], lines[-1]) for lines in report.compiled_lines if lines)
    texts = [str(first) if first == last else f"{first}–{last}" for first, last in spans]
    if not texts:
        return ""
    line = f"Compiled line{'' if len(texts) == 1 and texts[0].isdigit() else 's'} {listed(texts)}"
    return " ".join([f"{line}.", *report.uncovered]) if report.uncovered else line


@dataclass(frozen=True)
class Told:
    """A finding, as it is shown. The verdict may have taken its title."""

    severity: str
    title: str
    quote: str
    repair: str

    @property
    def text(self) -> str:
        return _indented("\n".join(filter(None, (self.title, self.quote, self.repair))))


def told_findings(report: Report) -> list[Told]:
    """The kernels' faults, then wrong results, then the pass behind them, then advice."""
    first, told = _first_fault(report), []
    for each in sorted(report.findings, key=lambda f: (f.severity != "error", not f.repair)):
        title = each.headline if each.others or each.repair or each.blame else each.message
        title = "" if each is first else "Advice: " * (each.severity == "advice") + title
        told.append(Told(each.severity, title, _quote(each), each.repair))
    told.sort(key=lambda each: bool(each.title))  # the verdict's own fault stands right below it
    errors = sum(each.severity == "error" for each in told)
    told[errors:errors] = (Told("error", blame.text, "", "") for blame in blames(report))
    return told


def blames(report: Report) -> list[Blame]:
    return list(dict.fromkeys(finding.blame for finding in report.findings if finding.blame))


def _quote(finding: Finding) -> str:
    """Each line that takes part, with who does what there after its carets."""
    places = list(finding.others)
    if finding.span and finding.span not in dict(places):
        places.insert(0, (finding.span, ""))
    quotes: list[str] = []
    width = max((len(str(span.line)) for span, _ in places), default=0)
    for at, (span, words) in enumerate(places):
        padding = " " * (width - len(str(span.line)))
        line, carets = textwrap.dedent(span.quoted()).split("\n")
        if not at or places[at - 1][0].line != span.line or places[at - 1][0].file != span.file:
            quotes.append(line.replace("line ", f"line {padding}", 1))
        quotes.append(f"{padding}{carets} {words}".rstrip())
    return "\n".join(quotes)


def timing_line(report: Report) -> str:
    timing = report.timing
    parts = []
    if timing.reference is not None:
        parts.append(f"{what_was_timed(report)} {duration_text(timing.reference)}")
    if report.launches and report.target == "gpu":
        parts.append(f"kernels {duration_text(timing.kernel)} on {report.device}")
        parts.append(f"copies {duration_text(timing.copy)}")
    elif report.launches:
        checked = set(map(is_checked, report.launches))
        how = " with some checks" if len(checked) > 1 else " with checks" * (True in checked)
        parts.append(f"emulator{how} {duration_text(timing.kernel)} (not a GPU time)")
    if timing.host:
        parts.append(f"sequential loops {duration_text(timing.host)} on the CPU")
    return " · ".join([*parts, f"compiling {duration_text(timing.compile)}"])


def what_was_timed(report: Report) -> str:
    """Python's loops give NumPy's answer, but they take far longer than NumPy would."""
    label = report.reference or "the reference"
    if label.startswith("`") or not has_python_loops(report):
        return label
    has_arrays = any(lowering.recipe.expanded for lowering in report.lowerings)
    return label.replace(NUMPY, f"the same {'code' if has_arrays else 'loops'} in Python")


def has_python_loops(report: Report) -> bool:
    """Whether any of the compiled code is not whole-array statements."""
    return any(contains(own_loops(each).body, For, Map, While) for each in report.lowerings)


def _extent(sizes: Dim3, noun: str) -> str:
    x, y, z = sizes
    if y == z == 1:
        return counted(x, noun)
    return f"{'×'.join(map(str, sizes if z > 1 else (x, y)))} {noun}s"


def _indented(text: str) -> str:
    return textwrap.indent(text, "  ")
