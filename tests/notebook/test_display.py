import base64
import dataclasses
import hashlib
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import Span
from kernelkit.notebook import display, saving, static, widget
from kernelkit.notebook.view import report_view
from kernelkit.runtime.report import Finding, Launch, merged

ROOT = Path(__file__).parents[2]


def scale(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i]


def running_sum(x, y):
    for i in range(1, len(x)):
        y[i] = y[i - 1] + x[i]


def checked(function):
    return kk.kernel(function, target="emulator").check(np.ones(300), np.zeros(300))


@pytest.fixture(scope="module")
def report():
    return checked(scale)


class Page(HTMLParser):
    def __init__(self, bundle):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(bundle["text/html"])

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    @property
    def opened(self):
        return sum("open" in details for details in self.all("details"))


def test_one_bundle_holds_the_widget_the_html_and_stable_text(report):
    bundle = report._repr_mimebundle_()
    assert bundle.keys() == {saving.WIDGET, "text/html", "text/plain"}
    assert bundle["text/plain"] == checked(scale)._repr_mimebundle_()["text/plain"]
    assert display.report_bundle(report, static=True).keys() == {"text/html", "text/plain"}


def test_the_static_form_is_complete_and_small(report):
    bundle = display.report_bundle(report, static=True)
    page = Page(bundle)
    assert page.text.startswith("✓ Matches")
    assert "not a GPU time" in page.text
    assert report.lowering.source in page.text
    assert all(step.name in page.text for step in report.lowering.steps)
    assert page.opened == 1
    *graphs, roofline = page.all("img")
    assert len(graphs) == 2 * sum(step.applied for step in report.lowering.steps)
    assert "by the model" in roofline["alt"]
    for image in page.all("img"):
        ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
    assert not {"svg", "style", "script", "input"} & {tag for tag, _ in page.tags}
    assert len(json.dumps(bundle)) < 100_000


def test_over_the_budget_only_the_open_step_has_graphs(report, monkeypatch):
    monkeypatch.setattr(static, "GRAPH_BUDGET", 0)
    page = Page(display.report_bundle(report, static=True))
    assert len(page.all("img")) == 3  # with the roofline
    assert "Graphs are left out" in page.text


def test_sequential_code_opens_at_the_reason():
    (lowering,) = report_view(checked(running_sum)).lowerings
    step = lowering.steps[lowering.opened]
    assert (step.name, step.applied) == ("parallelize", False)
    assert "y[1]" in step.summary + step.detail


def test_a_fault_comes_first_and_its_text_stays_text(report):
    code = "y[i] = 1  # </pre><script>alert(1)</script>"
    finding = Finding("error", "wrong-result", "`<b>` & <i>", Span("cell", 3, code, 0, 4))
    page = Page(display.report_bundle(dataclasses.replace(report, findings=(finding,)), True))
    assert page.text.startswith("✗")
    assert "<b> & <i>" in page.text
    assert code in page.text
    assert not page.all("script")
    first, *_ = page.all("details")
    assert "open" not in first


def test_a_report_shows_each_of_its_lowerings(report):
    text = Page(display.report_bundle(merged([report, checked(running_sum)]), True)).text
    assert "Steps of scale" in text
    assert "Steps of running_sum" in text


def test_many_launches_are_summarised(report):
    launches = tuple(Launch("k", (n, 1, 1), (32, 1, 1)) for n in range(1, 501)) * 2
    table, _ = report_view(dataclasses.replace(report, launches=launches)).tables
    assert table.title == "1,000 launches"
    assert table.rows[1] == ("k", "1 × 1 × 1", "32 × 1 × 1", "2")
    assert table.rows[-1] == ("… and 480 more",)


def test_lowerings_steps_and_programs_display_richly(report):
    lowering = report.lowering
    for each in (lowering, *lowering.steps, lowering.program):
        assert Page(each._repr_mimebundle_()).all("img")
    assert saving.WIDGET in lowering._repr_mimebundle_()


def test_widgets_do_not_pile_up(report, monkeypatch):
    monkeypatch.setattr(widget, "_runs", {})
    monkeypatch.setattr(widget, "MOST_CELLS", 2)
    monkeypatch.setattr(widget, "MOST_IN_A_CELL", 2)

    def run(cell, message):
        request = {"header": {"msg_id": message}, "metadata": {"cellId": cell}}
        data, _ = widget.widget_bundle(report_view(report), request)
        return widget._runs[cell].steppers[-1] if data else None

    first, second, third = run("a", "1"), run("a", "1"), run("a", "1")
    assert third is None
    other, again = run("b", "2"), run("a", "3")
    assert first.comm is second.comm is first.layout.comm is None
    assert other.comm
    run("c", "4")
    assert other.comm is None
    assert again.comm


def test_saving_drops_our_widgets_and_no_others(report):
    ours, theirs = report._repr_mimebundle_(), {saving.WIDGET: {}, "text/html": ["<p>", "</p>"]}
    outputs = [{"data": ours}, {"data": theirs}, {"output_type": "stream"}]
    saving.drop_widgets({"type": "notebook", "content": {"cells": [{}, {"outputs": outputs}]}})
    saving.drop_widgets({"type": "file", "content": "text"})
    assert ours.keys() == {"text/html", "text/plain"}
    assert saving.WIDGET in theirs


def test_the_built_widget_is_up_to_date():
    folder = ROOT / "labextension"
    sources = [folder / "build.js", *sorted((folder / "src").iterdir())]
    digest = hashlib.sha256("".join(each.read_text("utf-8") for each in sources).encode())
    for name in ("widget.js", "widget.css"):
        stored = re.search(r"Sources: (\w+)", (widget.BUILT / name).read_text("utf-8"))[1]
        assert stored == digest.hexdigest(), "run `npm ci && npm run build` in labextension/"
