"""The explorer and the extension, in a real JupyterLab."""

import base64
import copy
import re
import shutil
import zlib
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
from playwright.sync_api import expect

from kernelkit.notebook.saved_form import MIME
from kernelkit.notebook.saving import WIDGET

SAVED = Path(__file__).parent / "saved"
SETUP = """%load_ext kernelkit
import numpy as np
from kernelkit import cuda
x, y = np.ones(300), np.zeros(300)"""
DOUBLE = """%%kernelkit --target emulator --report report
for i in range(len(x)):
    y[i] = 2 * x[i]"""
RACE = """%%kernelkit --target emulator
@cuda.jit
def shift(x):
    i = cuda.grid(1)
    if i < 299:
        x[i] = x[i + 1]
shift[3, 128](x)"""
# As in a front end that has no extension of ours.
WIDGET_ALONE = f"display({{{WIDGET!r}: report._repr_mimebundle_()[{WIDGET!r}]}}, raw=True)"


@pytest.fixture(scope="module")
def has_run(shared_lab):
    shared_lab.run("live.ipynb", [SETUP, DOUBLE, RACE, ""])
    shared_lab.command("docmanager:save")


@pytest.fixture
def live(lab, has_run):
    """The notebook as it was saved, with the kernel that ran it."""
    lab.open("live.ipynb")
    return lab


def run_last(lab, source):
    script = (
        "source => jupyterapp.shell.currentWidget.model.cells.get(3).sharedModel.setSource(source)"
    )
    lab.page.evaluate(script, source)
    lab.run_cell(3)
    return lab.cell(3)


def opened(cell):
    return cell.locator(".kk-step[aria-selected=true]")


def assert_steps_through(cell):
    expect(cell.locator(".kk-verdict")).to_contain_text("✓ Matches")
    expect(opened(cell)).to_contain_text("parallelize")
    before, after = (cell.locator(".kk-viewport svg").nth(side) for side in (0, 1))
    expect(before).to_contain_text("in order")
    expect(after.locator(".parallel > .changed")).to_have_count(1)
    assert before.bounding_box()["y"] == after.bounding_box()["y"]
    cell.get_by_role("tab", name="place-transfers").click()
    expect(after).to_contain_text("to device")
    expect(cell).not_to_contain_text("Error displaying widget")


def assert_asks_the_kernel(cell):
    cell.get_by_role("tab", name="Threads on memory").click()
    expect(cell.locator(".kk-status").first).to_have_attribute("data-state", "done")


def assert_has_no_kernel_to_ask(cell):
    cell.get_by_role("tab", name="Threads on memory").click()
    expect(cell.locator(".kk-page:visible")).to_contain_text(re.compile("Run (this|the) cell"))


def test_a_live_output_steps_by_pointer_and_by_keys(live):
    cell, keys = run_last(live, DOUBLE), live.page.keyboard
    assert_steps_through(cell)
    keys.press("ArrowUp")
    expect(opened(cell)).to_contain_text("map-to-grid")  # past the steps that had nothing to do
    expect(cell.locator(".kk-cost")).to_contain_text("By the model, not measured")
    cell.get_by_role("button", name="Previous").press("Enter")
    expect(opened(cell)).to_contain_text("parallelize")
    cell.get_by_text("The change as text").press("Enter")
    expect(cell.locator("ins")).to_contain_text("for i in parallel")
    expect(cell.get_by_role("tab", name="coalesce")).to_have_count(0)
    cell.locator(".kk-fold", has_text="coalesce").press("Space")
    expect(cell.get_by_role("tab", name="coalesce")).to_contain_text("not applied")

    cell.get_by_role("tab", name="Steps").press("ArrowRight")
    keys.type("dd")  # which would delete the cell, had the notebook heard it
    cell.locator(".kk-copy").click()
    expect(cell.locator(".kk-copy")).to_have_text("Copied")
    assert "\n@cuda.jit\n" in live.page.evaluate("navigator.clipboard.readText()")


def test_pointing_lights_the_twin_the_source_and_the_cell(live):
    cell = live.cell(1)
    cell.get_by_text("The generated source", exact=True).click()
    cell.locator(".statement > .spot").first.hover()
    expect(cell.locator(".statement.lit")).to_have_count(2)
    expect(cell.locator(".kk-lit")).to_have_text("y[i] = 2.0 * x[i]")
    expect(cell.locator(".kk-pointed")).to_have_text("y[i] = 2 * x[i]")
    cell.locator(".kk-verdict").hover()
    expect(cell.locator(".lit, .kk-lit, .kk-pointed")).to_have_count(0)

    cell.locator(".kk-viewport").first.press("ArrowDown")
    expect(cell.locator(".kk-pointed")).to_have_text("for i in range(len(x)):")
    expect(cell.locator(".kk-whereabouts")).to_contain_text("Your line 2")


def test_graphs_fold_zoom_pan_fit_and_are_saved_as_svg(live):
    cell, mouse = live.cell(1), live.page.mouse
    box = cell.locator(".kk-viewport").last
    svg = box.locator("svg")
    whole = svg.bounding_box()
    cell.locator(".cluster > .spot").first.click()
    expect(cell.locator(".folded")).to_have_count(2)
    assert svg.bounding_box()["height"] < whole["height"] - 50
    cell.get_by_role("button", name="Unfold").click()

    for _ in range(6):
        box.press("+")
    assert svg.bounding_box()["width"] > 3 * whole["width"]
    left = svg.bounding_box()["x"]
    box.hover()
    mouse.down()
    mouse.move(box.bounding_box()["x"] + 50, box.bounding_box()["y"] + 300, steps=4)
    mouse.up()
    assert svg.bounding_box()["x"] < left - 50
    cell.get_by_role("button", name="Fit").click()
    assert svg.bounding_box()["width"] == whole["width"]

    with live.page.expect_download() as saving:
        cell.get_by_role("button", name="Save as SVG").last.click()
    assert "y[i] = 2.0 * x[i]" in ElementTree.parse(saving.value.path()).getroot().itertext()


def test_the_dark_theme_reaches_the_graphs(live):
    paper = live.cell(1).locator("svg > .paper").first
    expect(paper).to_have_css("fill", "rgb(255, 255, 255)")
    live.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(paper).to_have_css("fill", "rgb(17, 17, 17)")
    expect(live.page.locator("#jupyterlab-splash")).to_have_count(0)


def test_the_widget_works_without_the_extension(live):
    cell = run_last(live, WIDGET_ALONE)
    assert_steps_through(cell)
    assert_asks_the_kernel(cell)


def test_findings_are_underlined_until_their_line_is_edited(live):
    cell = live.cell(2)
    expect(cell.locator(".kk-verdict")).to_contain_text("✗ Race")
    expect(cell.locator(".kk-mark-error")).to_have_text(["x[i]", "x[i + 1]"])
    cell.locator(".kk-mark-error").last.hover()
    expect(live.page.locator(".kk-message")).to_contain_text("Here, thread 0 reads it.")
    cell.locator(".cm-line").first.click()
    live.page.keyboard.press("Enter")
    expect(cell.locator(".kk-mark-error")).to_have_count(2)
    cell.locator(".kk-mark-error").first.click()
    live.page.keyboard.type(" ")
    expect(cell.locator(".kk-mark-error")).to_have_count(0)


@pytest.mark.parametrize(
    ("source", "underlined", "message"),
    [
        ("\nfor i in range(3):\n    温度 = 1; y[i] = len('😀') + 1", "len('😀')", "not a string"),
        (" --tyle 3\npass", "%%kernelkit --tyle 3", "Did you mean --tile?"),
        ("\nwhile x\n    pass", "while x", "expected ':'"),
    ],
)
def test_errors_are_underlined(live, source, underlined, message):
    marks = run_last(live, "%%kernelkit" + source).locator(".kk-mark-error")
    marks.first.hover()
    expect(live.page.locator(".kk-message")).to_contain_text(message)
    assert "".join(marks.all_text_contents()) == underlined


def test_tab_completes_the_name_of_a_pass(live):
    line = live.cell(3).locator(".cm-line")
    line.click()
    live.page.keyboard.type("%%kernelkit --skip tile,pad-b")
    live.page.keyboard.press("Tab")
    live.page.locator(".jp-Completer-item:visible", has_text="pad-banks").click()
    expect(line).to_have_text("%%kernelkit --skip tile,pad-banks")


def test_a_reloaded_page_still_steps_and_asks_its_kernel(live):
    live.load()
    live.open("live.ipynb")
    assert_steps_through(live.cell(1))
    assert_asks_the_kernel(live.cell(1))


@pytest.mark.parametrize("with_kernel", [False, True])
def test_a_reopened_notebook_still_steps(lab, has_run, with_kernel):
    name = shutil.copy(lab.folder / "live.ipynb", lab.folder / f"kernel-{with_kernel}.ipynb").name
    lab.open(name, with_kernel)
    assert is_trusted(lab)
    assert_steps_through(lab.cell(1))
    assert_has_no_kernel_to_ask(lab.cell(1))


def is_trusted(lab):
    return lab.page.evaluate(
        "[...jupyterapp.shell.currentWidget.model.cells].every(c => c.trusted)"
    )


def saved_cell(name):
    return next(c for c in nbformat.read(SAVED / name, 4).cells if c.source.startswith("%%"))


def test_untrusted_notebooks_of_every_format_show(lab):
    first, html = saved_cell("format-1.ipynb"), saved_cell("html-only.ipynb")
    first.outputs[0].data[WIDGET] = {"model_id": "long gone", "version_major": 2}
    newer = nbformat.v4.new_code_cell(outputs=copy.deepcopy(first.outputs))
    newer.outputs[0].data[MIME]["version"] = 1000
    lab.write("old.ipynb", [first, html, newer])
    lab.open("old.ipynb", with_kernel=False)
    assert not is_trusted(lab)
    assert_steps_through(lab.cell(0))
    assert_has_no_kernel_to_ask(lab.cell(0))
    for cell in (lab.cell(1), lab.cell(2)):
        expect(cell.locator(".kernelkit")).to_contain_text("✓ Matches")
        expect(cell.locator(".kernelkit img:visible")).to_have_count(2)


def test_saved_data_stays_text_and_may_be_incomplete(lab):
    markup = "<img src='/nothing' onerror='window.ran = true'>"
    svg = """<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40" onload="window.ran = 1">
        <script>window.ran = true</script><image href="/nothing"/><style>text { fill: red }</style>
        <a href="/nothing"><text>link</text></a>
        <text y="20" fill="url(/nothing)">kept</text></svg>"""
    deflated = base64.b64encode(zlib.compress(svg.encode())).decode()
    step = {"name": markup, "detail": markup, "graphs": [{"drawing": 0}, {"drawing": 7}]}
    lowering = {"steps": [step], "drawings": [{"deflated": deflated}], "source": markup}
    saved = {"version": 1, "verdict": markup, "facts": 3, "new": {}, "lowerings": [lowering]}
    saved["panels"] = [{"kind": "constructor", "title": "Unknown"}]
    output = nbformat.v4.new_output("display_data", {MIME: saved})
    lab.write("odd.ipynb", [nbformat.v4.new_code_cell(outputs=[output])])
    lab.open("odd.ipynb", with_kernel=False)

    report = lab.cell(0).locator(".kk-report")
    expect(report.locator(".kk-verdict")).to_have_text(markup)
    expect(report.locator("svg")).to_have_text("kept")
    expect(report.locator(".kk-fault")).to_have_count(1)
    expect(report.locator(".kk-tab")).to_have_text(["Steps", "Source"])
    expect(report.locator("img, image, script, style, a, [onload], [fill^=url]")).to_have_count(0)
    assert not lab.page.evaluate("window.ran")


def test_the_launcher_opens_the_course(lab):
    lab.close()
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="kernelkit course").click()
    lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path.startsWith('01-')")
