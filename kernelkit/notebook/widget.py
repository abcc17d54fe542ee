"""The stepper. Its browser half is built from labextension/src, and steps without the kernel."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from kernelkit.notebook.view import View

BUILT = Path(__file__).parent / "built"
MOST_IN_A_CELL = 12  # a cell's further outputs are static
MOST_CELLS = 100


class Stepper(anywidget.AnyWidget):
    _esm = (BUILT / "widget.js").read_text(encoding="utf-8")
    _css = (BUILT / "widget.css").read_text(encoding="utf-8")
    view = traitlets.Dict().tag(sync=True)


@dataclass
class _Run:
    """One execution of a cell."""

    message: object
    steppers: list[Stepper] = field(default_factory=list)

    def close(self) -> None:
        for stepper in self.steppers:
            stepper.close()
            stepper.layout.close()  # a widget too, which its owner leaves open


# ipywidgets keeps every widget until it is closed, in the kernel and in the browser.
_runs: dict[object, _Run] = {}  # by cell, oldest first


def widget_bundle(view: View, request: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and metadata of a new stepper. `request` is the message that runs the cell."""
    message = request.get("header", {}).get("msg_id") or object()
    cell = request.get("metadata", {}).get("cellId", message)  # not every front end names cells
    run = _runs.pop(cell, _Run(message))
    if run.message != message:
        run.close()
        run = _Run(message)
    _runs[cell] = run
    if len(_runs) > MOST_CELLS:
        _runs.pop(next(iter(_runs))).close()
    if len(run.steppers) == MOST_IN_A_CELL:
        return {}, {}
    run.steppers.append(Stepper(view=dataclasses.asdict(view)))
    return run.steppers[-1]._repr_mimebundle_() or ({}, {})
