"""The explorer as a widget. Its browser half is built from labextension/src."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from kernelkit.notebook import live

BUILT = Path(__file__).parent / "built"
MOST_IN_A_CELL = 12  # a cell's further outputs have no widget
MOST_CELLS = 100


class Explorer(anywidget.AnyWidget):
    _esm = (BUILT / "widget.js").read_text(encoding="utf-8")
    _css = (BUILT / "widget.css").read_text(encoding="utf-8")
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, view: live.Message, answerer: live.Answerer) -> None:
        super().__init__(view=view)
        live.answerers[self.model_id] = answerer
        self.on_msg(Explorer._reply)

    def _reply(self, asked: live.Message, _buffers: object) -> None:
        self.send({"id": asked["id"], "answer": live.answer(self.model_id, asked["request"])})

    def release(self) -> None:
        live.answerers.pop(self.model_id, None)
        self.close()
        self.layout.close()  # a widget too, which its owner leaves open


@dataclass
class _Run:
    """One execution of a cell."""

    message: object
    explorers: list[Explorer] = field(default_factory=list)

    def close(self) -> None:
        for explorer in self.explorers:
            explorer.release()


# ipywidgets keeps every widget until it is closed, in the kernel and in the browser.
_runs: dict[object, _Run] = {}  # by cell, oldest first


def new_explorer(
    view: live.Message, answerer: live.Answerer, request: dict[str, Any]
) -> Explorer | None:
    """`request` is the message that runs the cell. None if that cell has enough of them."""
    message = request.get("header", {}).get("msg_id") or object()
    cell = request.get("metadata", {}).get("cellId", message)  # not every front end names cells
    run = _runs.pop(cell, _Run(message))
    if run.message != message:
        run.close()
        run = _Run(message)
    _runs[cell] = run
    if len(_runs) > MOST_CELLS:
        _runs.pop(next(iter(_runs))).close()
    if len(run.explorers) == MOST_IN_A_CELL:
        return None
    run.explorers.append(Explorer(view, answerer))
    return run.explorers[-1]
