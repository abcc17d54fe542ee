"""The explorer's further tabs. labextension/src/panels/ draws them.

    evidence     the element of a race, and the map of a wrong result (saved)
    threads      one request of one warp, from a block that runs again (with `traffic` and `grids`)
    machine      a kernel's source beside its PTX and SASS (with `listings`)
    timing       the times that were measured (saved)
    controls     the same call, lowered with other settings

Each has a summary that is saved, and some answer requests too. `subjects` has what they share.

What `panels_of` gives is saved in notebooks: add fields freely, but never change what one means.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from kernelkit.errors import KernelKitError
from kernelkit.notebook.inspector import controls, evidence, machine, threads, timing
from kernelkit.notebook.inspector.subjects import Data, Subject, lowerings_of
from kernelkit.notebook.roofline import counted_roofline
from kernelkit.notebook.saved_form import saved_drawing
from kernelkit.runtime.report import Report

_TRIALS = 8  # that are remembered for each output


def panels_of(subject: Subject) -> list[Data]:
    report = subject if isinstance(subject, Report) else None
    plot, has_steps = report and counted_roofline(report), bool(lowerings_of(subject))
    panels = [
        ("race", "The race", report and evidence.races(report)),
        ("mismatch", "Where it is wrong", report and evidence.mismatches(report)),
        ("roofline", "Roofline" + " (hand-written)" * has_steps, plot and saved_drawing(plot)),
        ("threads", "Threads on memory", report and threads.summary(report)),
        ("machine", "Machine code", machine.summary(subject)),
        ("timing", "Timing", report and timing.summary(report)),
        ("controls", "Try other settings", controls.summary(subject)),
    ]
    return [
        {"kind": kind, "title": title, "data": data, "open": kind in ("race", "mismatch")}
        for kind, title, data in panels
        if data
    ]


def answerer(subject: Subject) -> Callable[[Data], Data]:
    """A request with a `trial` is about the subject under those other settings."""
    tried = functools.lru_cache(_TRIALS)(functools.partial(controls.tried, subject))

    def answer(request: Data) -> Data:
        about = tried(controls.Trial.of(request["trial"])) if "trial" in request else subject
        match request.get("ask"):
            case "threads" if isinstance(about, Report):
                return threads.answer(about, request)
            case "source":
                return machine.source(about, request)
            case "machine":
                return machine.code(about, request)
            case "settings" if "trial" in request:
                inner = [p for p in panels_of(about) if p["kind"] not in ("controls", "timing")]
                own = {"lowering": request["trial"].get("lowering", 0)}
                against = tried(controls.Trial.of(request.get("against") or own))
                return controls.comparison(against, about) | {"panels": inner}
        raise KernelKitError(f"This run has no answer to {request.get('ask')!r}.")

    return answer
