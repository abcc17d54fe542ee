"""What a notebook is given to show: a widget, static HTML and plain text, in one output."""

from __future__ import annotations

from typing import Any, TypeAlias

from IPython.core.getipython import get_ipython
from IPython.display import display

from kernelkit.analysis.model.cost import Cost
from kernelkit.notebook.static import view_html
from kernelkit.notebook.view import View, cost_view, lowering_view, report_view, step_view
from kernelkit.notebook.widget import widget_bundle
from kernelkit.passes.step import Step
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report
from kernelkit.runtime.summary import report_text

Bundle: TypeAlias = dict[str, Any]


def show(report: Report, static: bool = False) -> None:
    data, metadata = _output(report_view(report), report_text(report), static)
    display(data, metadata=metadata, raw=True)


def report_bundle(report: Report, static: bool = False) -> Bundle:
    return _output(report_view(report), report_text(report), static)[0]


def lowering_bundle(lowering: Lowering) -> Bundle:
    return _output(lowering_view(lowering), repr(lowering), static=False)[0]


def step_bundle(step: Step) -> Bundle:
    return _output(step_view(step), repr(step), static=True)[0]  # there is nothing to step through


def cost_bundle(cost: Cost) -> Bundle:
    return _output(cost_view(cost), repr(cost), static=True)[0]


def _output(view: View, text: str, static: bool) -> tuple[Bundle, Bundle]:
    data, metadata = ({}, {}) if static else widget_bundle(view, _request())
    return {**data, "text/plain": text, "text/html": view_html(view)}, metadata


def _request() -> dict[str, Any]:
    """The message that is running this cell. A terminal has none."""
    shell: Any = get_ipython()
    return dict(shell.get_parent()) if hasattr(shell, "get_parent") else {}
