"""A Jupyter server extension that saves our outputs without their widget.

A widget dies with its kernel. A front end that lacks our extension would then show "Error
displaying widget: model not found", and not the HTML that lies beside it in the same output. With
no widget saved, whoever is sent the notebook sees the HTML, and need not have kernelkit.
jupyter-server.json switches this on, wherever kernelkit and the server share an environment.
"""

from __future__ import annotations

from typing import Any

OPENING = '<div class="kernelkit">'  # of our HTML
WIDGET = "application/vnd.jupyter.widget-view+json"


def drop_widgets(model: dict[str, Any], **_: object) -> None:
    if model.get("type") != "notebook":
        return
    for cell in (model.get("content") or {}).get("cells", ()):
        for output in cell.get("outputs", ()):
            data = output.get("data", {})
            if WIDGET in data and "".join(data.get("text/html", "")).startswith(OPENING):
                del data[WIDGET]


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.contents_manager.register_pre_save_hook(drop_widgets)
