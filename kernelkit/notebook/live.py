"""Answer what an explorer's panels ask, in the gaps between cells.

The widget asks over its own channel. JupyterLab's extension draws from the saved form and has no
widget, so it opens a channel to TARGET for each request, and names the widget that it stands for.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import comm
from IPython.core.interactiveshell import InteractiveShell

Message: TypeAlias = dict[str, Any]
Answerer: TypeAlias = Callable[[Message], Message]

TARGET = "kernelkit"
GONE = "The kernel no longer holds this run. Run the cell again."

answerers: dict[str, Answerer] = {}  # by the id of the widget's model


def answer(model_id: str, request: Message) -> Message:
    if model_id not in answerers:
        return {"error": GONE}
    try:
        with _turns:
            text = json.dumps(answerers[model_id](request), allow_nan=False)
    except Exception as error:
        return {"error": str(error) or repr(error)}
    return dict(json.loads(text))  # as plain lists and numbers, which any channel can carry


class _Turns:
    """A front end may ask on a thread of its own while a cell runs, and z3 is not thread-safe."""

    def __init__(self) -> None:
        self._change = threading.Condition()
        self._runner: int | None = None  # the thread that is running a cell

    def start_cell(self, *_: object) -> None:
        with self._change:
            self._runner = threading.get_ident()

    def end_cell(self, *_: object) -> None:
        with self._change:
            self._runner = None
            self._change.notify_all()

    def __enter__(self) -> None:
        self._change.acquire()
        self._change.wait_for(lambda: self._runner in (None, threading.get_ident()))

    def __exit__(self, *_: object) -> None:
        self._change.release()


_turns = _Turns()


def listen(shell: InteractiveShell) -> None:
    """Call this from a running cell."""
    if _turns.start_cell not in shell.events.callbacks["pre_run_cell"]:
        shell.events.register("pre_run_cell", _turns.start_cell)
        shell.events.register("post_run_cell", _turns.end_cell)
        _turns.start_cell()
        comm.get_comm_manager().register_target(TARGET, _on_open)


def _on_open(channel: comm.base_comm.BaseComm, message: Message) -> None:
    asked = message["content"]["data"]
    channel.close(answer(asked["live"], asked["request"]))
