import base64
import dataclasses
import json
import threading
import zlib
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import Span
from kernelkit.notebook import display, inspector, live, saving, view, widget
from kernelkit.notebook.saved_form import MIME
from kernelkit.notebook.view import report_view
from kernelkit.runtime.report import Finding, Launch, merged
from tests.analysis.model.samples import matmul, operands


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


def static(report):
    return display.report_output(report, static=True)[0]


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


def test_one_bundle_holds_the_saved_form_the_widget_the_html_and_stable_text(report):
    bundle = report._repr_mimebundle_()
    assert bundle.keys() == {MIME, saving.WIDGET, "text/html", "text/plain"}
    assert bundle["text/plain"] == checked(scale)._repr_mimebundle_()["text/plain"]
    assert static(report).keys() == {"text/html", "text/plain"}


def test_the_static_form_is_complete_and_small(report):
    bundle = static(report)
    page = Page(bundle)
    assert page.text.startswith("✓ Matches")
    assert "not a GPU time" in page.text
    assert report.lowering.source in page.text
    assert all(step.name in page.text for step in report.lowering.steps)
    assert bundle["text/html"].count("<details open><summary><b ") == 1  # steps' names are bold
    titles = [image["alt"] for image in page.all("img")]
    assert titles == ["Before", "After", "The roofline, by the model"]  # of the open step only
    for image in page.all("img"):
        ElementTree.fromstring(base64.b64decode(image["src"].partition(",")[2]))
    assert not {"svg", "style", "script", "input"} & {tag for tag, _ in page.tags}
    assert len(json.dumps(bundle)) < 100_000


def test_a_fully_tiled_matmul_is_small_and_narrow_and_has_each_graph_once():
    lowering = kk.kernel(matmul, tile=64, block=(16, 16)).lower(*operands(200, 200, 200))
    bundle = lowering._repr_mimebundle_()
    assert len(json.dumps(bundle, indent=6)) < 600_000
    [saved] = bundle[MIME]["lowerings"]
    *graphs, _roofline = saved["drawings"]
    assert len(graphs) == 1 + sum(step.applied for step in lowering.steps)
    last = zlib.decompress(base64.b64decode(graphs[-1]["deflated"])).decode()
    assert last.count("class='node barrier'") == str(lowering.program).count("barrier()")
    assert "not drawn" not in last
    assert graphs[-1]["width"] < 640  # two fit side by side


def test_a_statement_is_tied_to_its_lines_in_the_cell_and_in_the_source(report):
    [saved] = view.saved(report)["lowerings"]
    [quote] = (each for each in saved["quotes"] if "2 * x[i]" in each["text"])
    lines = zip(saved["source"].splitlines(), saved["origins"].split(), strict=False)
    assert "y[i] = 2.0 * x[i]" in [
        line.strip() for line, origin in lines if origin in quote["origins"].split()
    ]


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (view, "figure_of"),
        (view, "roofline_figure"),
        (inspector, "panels_of"),
        (display, "new_explorer"),
    ],
)
def test_a_fault_in_drawing_is_told_and_leaves_the_verdict(notebook, monkeypatch, module, name):
    monkeypatch.setattr(module, name, lambda *_: 1 / 0)
    notebook.define(y=np.zeros(3))
    [bundle] = notebook.magic("for i in range(3):\n    y[i] = i").displayed
    assert bundle["text/plain"].startswith("✓ Matches")
    assert Page(bundle).text.startswith("✓ Matches")
    assert list(notebook["y"]) == [0, 1, 2]
    page = Page(bundle)
    images = (base64.b64decode(each["src"].partition(",")[2]).decode() for each in page.all("img"))
    assert "ZeroDivisionError" in "".join([page.text, *images, str(bundle.get(MIME))])


def test_an_answer_that_fails_or_is_not_json_becomes_an_error(monkeypatch):
    monkeypatch.setitem(live.answerers, "a", lambda request: {"ratio": 1 / request["by"]})
    assert live.answer("a", {"by": 0}) == {"error": "division by zero"}
    assert live.answer("a", {"by": float("nan")}).keys() == {"error"}


def test_an_answer_waits_for_the_running_cell(notebook, monkeypatch):
    order = []
    monkeypatch.setitem(live.answerers, "a", lambda _: order.append("answer") or {})
    asker = threading.Thread(target=live.answer, args=("a", {}))
    notebook.define(live=live, asker=asker, order=order)
    notebook.run("live.listen(get_ipython()); asker.start(); asker.join(0.2); order.append('cell')")
    asker.join()
    assert order == ["cell", "answer"]


def test_sequential_code_opens_at_the_reason():
    (lowering,) = report_view(checked(running_sum)).lowerings
    step = lowering.steps[lowering.opened]
    assert (step.name, step.applied) == ("parallelize", False)
    assert "y[1]" in step.summary + step.detail


def test_a_fault_comes_first_and_its_text_stays_text(report):
    code = "y[i] = 1  # </pre><script>alert(1)</script>"
    finding = Finding("error", "wrong-result", "`<b>` & <i>", Span("cell", 3, code, 0, 4))
    page = Page(static(dataclasses.replace(report, findings=(finding,))))
    assert page.text.startswith("✗")
    assert "<b> & <i>" in page.text
    assert code in page.text
    assert not page.all("script")
    first, *_ = page.all("details")
    assert "open" not in first


def test_a_report_shows_each_of_its_lowerings(report):
    text = Page(static(merged([report, checked(running_sum)]))).text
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


def test_widgets_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(widget, "_runs", {})
    monkeypatch.setattr(widget, "MOST_CELLS", 2)
    monkeypatch.setattr(widget, "MOST_IN_A_CELL", 2)

    def run(cell, message):
        request = {"header": {"msg_id": message}, "metadata": {"cellId": cell}}
        return widget.new_explorer({}, dict, request)

    first, second, third = run("a", "1"), run("a", "1"), run("a", "1")
    assert third is None
    first_id = first.model_id
    other, again = run("b", "2"), run("a", "3")
    assert first.comm is second.comm is first.layout.comm is None
    assert live.answer(first_id, {}) == {"error": live.GONE}
    assert live.answer(other.model_id, {"a": 1}) == {"a": 1}
    run("c", "4")
    assert other.comm is None
    assert again.comm


def test_saving_drops_our_widgets_and_no_others(report):
    ours, theirs = report._repr_mimebundle_(), {saving.WIDGET: {}, "text/html": ["<p>", "</p>"]}
    outputs = [{"data": ours}, {"data": theirs}, {"output_type": "stream"}]
    saving.drop_widgets({"type": "notebook", "content": {"cells": [{}, {"outputs": outputs}]}})
    saving.drop_widgets({"type": "file", "content": "text"})
    assert ours.keys() == {MIME, "text/html", "text/plain"}
    assert saving.WIDGET in theirs
