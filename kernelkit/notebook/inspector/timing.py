"""The times of a run. Each says what it was measured on."""

from __future__ import annotations

from kernelkit.notebook.inspector.subjects import Data
from kernelkit.runtime.references.reference import NJIT, NUMPY
from kernelkit.runtime.report import Report
from kernelkit.runtime.wording.summary import has_python_loops, what_was_timed
from kernelkit.runtime.wording.units import duration_text


def summary(report: Report) -> Data | None:
    if not report.launches and report.timing.reference is None:
        return None
    timing, on_gpu = report.timing, report.target == "gpu"
    times = [(what_was_timed(report), timing.reference), ("sequential loops", timing.host)]
    bars = [_bar(name, "cpu", "measured on the CPU", seconds) for name, seconds in times if seconds]
    notes = []
    if (report.reference or "").startswith((NUMPY, NJIT)) and has_python_loops(report):
        notes.append('To time NumPy itself, give its statement, as in `--reference "C = A @ B"`.')
    if on_gpu:
        times = [("kernels", timing.kernel), ("copies", timing.copy)]
        ours = [_bar(name, "gpu", f"measured on {report.device}", t) for name, t in times if t]
    else:
        where = "on the CPU: not a GPU time"
        ours = [_bar("the emulator", "emulator", where, timing.kernel)] if timing.kernel else []
        notes.append("No GPU ran this. The emulator's time says nothing about a GPU's.")
    after_reference = bool(timing.reference)
    bars[after_reference:after_reference] = ours
    bars.append(_bar("compiling", "once", "only once, and so not drawn", timing.compile))
    return {"bars": bars, "notes": notes}


def _bar(name: str, kind: str, where: str, seconds: float) -> Data:
    text = duration_text(seconds)
    return {"name": name, "kind": kind, "where": where, "seconds": seconds, "text": text}
