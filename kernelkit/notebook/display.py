"""What a notebook is given to show: the saved form, a widget, HTML and text, in one output.

By now the verdict is settled. So a fault here is told in the output, and is never raised.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeAlias

from IPython.core.getipython import get_ipython
from IPython.display import display

from kernelkit.analysis.model.cost import Cost
from kernelkit.notebook import inspector, live
from kernelkit.notebook.parts import View
from kernelkit.notebook.saved_form import MIME, saved_form
from kernelkit.notebook.static import view_html
from kernelkit.notebook.view import (
    cost_view,
    fault_text,
    lowering_view,
    report_view,
    step_view,
    verdict_view,
)
from kernelkit.notebook.widget import new_explorer
from kernelkit.passes.step import Step
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Report
from kernelkit.runtime.wording.summary import report_text

Bundle: TypeAlias = dict[str, Any]


def show(report: Report, static: bool = False) -> None:
    data, metadata = report_output(report, static)
    display(data, metadata=metadata, raw=True)


def report_bundle(report: Report) -> Bundle:
    return report_output(report, static=False)[0]


def lowering_bundle(lowering: Lowering) -> Bundle:
    view = lowering_view(lowering)
    return _static(view, repr(lowering)) | _explorer(view, lowering)[0]


def step_bundle(step: Step) -> Bundle:
    view = step_view(step)
    return _static(view, repr(step)) | {MIME: saved_form(view)}  # it has nothing to ask a kernel


def cost_bundle(cost: Cost) -> Bundle:
    return _static(cost_view(cost), repr(cost))


def report_output(report: Report, static: bool) -> tuple[Bundle, Bundle]:
    """The data of an output, and its metadata."""
    try:
        view = report_view(report)
        data, metadata = ({}, {}) if static else _explorer(view, report)
        return data | _static(view, report_text(report)), metadata
    except Exception as error:
        fault = fault_text("The rest", error)
        text = report_text(replace(report, lowerings=()))
        return _static(_noted(verdict_view(report), fault), f"{text}\n\n  {fault}"), {}


def _static(view: View, text: str) -> Bundle:
    return {"text/plain": text, "text/html": view_html(view)}


def _explorer(view: View, subject: Report | Lowering) -> tuple[Bundle, Bundle]:
    try:
        saved = saved_form(replace(view, panels=tuple(inspector.panels_of(subject))))
    except Exception as error:
        saved = saved_form(_noted(view, fault_text("The further tabs", error)))
    explorer = new_explorer(saved, inspector.answerer(subject), _request())
    if not explorer:
        return {MIME: saved}, {}
    data, metadata = explorer._repr_mimebundle_() or ({}, {})
    return data | {MIME: saved | {"live": explorer.model_id}}, metadata


def _noted(view: View, note: str) -> View:
    return replace(view, notes=(*view.notes, note))


def _request() -> dict[str, Any]:
    """The message that is running this cell. A terminal has none."""
    shell: Any = get_ipython()
    if not hasattr(shell, "get_parent"):
        return {}
    live.listen(shell)
    return dict(shell.get_parent())
