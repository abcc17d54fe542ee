"""A view as the JSON that a notebook keeps, and the explorer reads (labextension/src/view.ts).

What is saved must open in every later release. So add fields freely, since readers ignore what
they do not know and have a default for what is missing, but never change what a field means.
Raise VERSION only for a change that older readers would misread: they then show the HTML.

A notebook gives every number of a list a line of its own, so long lists are written as text.
"""

from __future__ import annotations

import base64
import functools
import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from kernelkit.notebook.graph.changes import Change
from kernelkit.notebook.graph.documents import explorable, size_of
from kernelkit.notebook.graph.figures import Figure
from kernelkit.notebook.parts import Graph, LoweringView, Mark, StepView, View

MIME = "application/vnd.kernelkit.view+json"
VERSION = 1


def saved_form(view: View) -> dict[str, Any]:
    saved = {
        "version": VERSION,
        "status": view.status,
        "verdict": view.verdict,
        "where": view.where,
        "facts": view.facts,
        "findings": [asdict(finding) for finding in view.findings],
        "lowerings": [_lowering(lowering) for lowering in view.lowerings],
        "tables": [asdict(table) for table in view.tables],
        "notes": view.notes,
        "marks": [_mark(mark) for mark in view.marks],
        "panels": view.panels,
    }
    plain: dict[str, Any] = json.loads(json.dumps(saved, allow_nan=False))
    return plain


def _lowering(lowering: LoweringView) -> dict[str, Any]:
    drawings: dict[Figure, int] = {}  # each is saved once, and graphs give its position

    def graph(shown: Graph) -> dict[str, Any]:
        return {"title": shown.title, "drawing": drawings.setdefault(shown.figure, len(drawings))}

    quotes: dict[tuple[int, str], list[int]] = {}
    for origin, span in lowering.spans.items():
        quotes.setdefault((span.line, span.text), []).append(origin)
    lines = range(1, max(lowering.origins, default=0) + 1)
    return {
        "name": lowering.name,
        "steps": [_step(step, map(graph, step.graphs)) for step in lowering.steps],
        "opened": lowering.opened,
        "headings": lowering.headings,
        "folds": [asdict(fold) for fold in lowering.folds],
        "roofline": lowering.roofline and graph(lowering.roofline),
        "drawings": [saved_drawing(figure) for figure in drawings],
        "source": lowering.source,
        "origins": _words(lowering.origins.get(line, "-") for line in lines),
        "quotes": [
            {"line": line, "text": text, "origins": _words(origins)}
            for (line, text), origins in quotes.items()
        ],
    }


def _step(step: StepView, graphs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    marks = {origin: change for graph in step.graphs for origin, change in graph.marks.items()}
    saved = {
        "name": step.name,
        "applied": step.applied,
        "summary": step.summary,
        "detail": step.detail,
        "graphs": list(graphs),
        "diff": "\n".join(step.diff),
        "numbers": step.numbers if any(step.numbers) else (),
        "cost": step.cost,
        "blamed": step.is_blamed,
        **{each.value: _words(o for o in marks if marks[o] is each) for each in Change},
    }
    return {key: value for key, value in saved.items() if value}


@functools.lru_cache(maxsize=64)
def saved_drawing(figure: Figure) -> dict[str, Any]:
    """An SVG document with no marks. Deflating it saves about nine tenths."""
    width, height = size_of(figure)
    packed = base64.b64encode(zlib.compress(explorable(figure, {}).encode())).decode()
    return {"width": width, "height": height, "deflated": packed}


def _mark(mark: Mark) -> dict[str, Any]:
    span = mark.span
    place = {"line": span.line, "text": span.text, "start": span.start, "end": span.end}
    return {"severity": mark.severity, "message": mark.message, **place}


def _words(items: Iterable[object]) -> str:
    return " ".join(map(str, items))
