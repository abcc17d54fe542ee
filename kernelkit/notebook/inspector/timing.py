"""The times of a run. Each says what it was measured on."""

from __future__ import annotations

from kernelkit.notebook.inspector.subjects import Data
from kernelkit.runtime.references.reference import NJIT, NUMPY
from kernelkit.runtime.report import Report
from kernelkit.runtime.wording.summary import has_python_loops, what_was_timed
from kernelkit.runtime.wording.units import duration_text

_ON_CPU = "measured on the CPU"


def summary(report: Report) -> Data | None:
    if not report.launches and report.timing.reference is None:
        return None
    timing = report.timing
    times = [(what_was_timed(report), "cpu", _ON_CPU, timing.reference)]
    notes = []
    if (report.reference or "").startswith((NUMPY, NJIT)) and has_python_loops(report):
        notes.append('To time NumPy itself, give its statement, as in `--reference "C = A @ B"`.')
    if report.target == "gpu":
        where = f"measured on {report.device}"
        times += ("kernels", "gpu", where, timing.kernel), ("copies", "gpu", where, timing.copy)
    else:
        times.append(("the emulator", "emulator", "on the CPU: not a GPU time", timing.kernel))
        notes.append("No GPU ran this. The emulator's time says nothing about a GPU's.")
    times.append(("sequential loops", "cpu", _ON_CPU, timing.host))
    bars = [_bar(name, kind, where, seconds) for name, kind, where, seconds in times if seconds]
    bars.append(_bar("compiling", "once", "only once, and so not drawn", timing.compile))
    return {"bars": bars, "notes": notes}


def _bar(name: str, kind: str, where: str, seconds: float) -> Data:
    text = duration_text(seconds)
    return {"name": name, "kind": kind, "where": where, "seconds": seconds, "text": text}
