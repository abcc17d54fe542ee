"""The explorer and the extension, in a real JupyterLab.

They are all in one file so that they share one server, one page and one kernel.
"""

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
from tests.notebook.browser_cells import DOUBLE, LOOPS, MATRICES, RACE, RACY, SETUP, WIDGET_ALONE

SAVED = Path(__file__).parent / "saved"


@pytest.fixture(scope="module")
def has_run(shared_lab):
    """Gives the kernel's id."""
    shared_lab.run("live.ipynb", [SETUP, DOUBLE, RACE, ""])
    shared_lab.command("docmanager:save")
    return shared_lab.kernel_id()


@pytest.fixture
def live(lab, has_run):
    """With the kernel that ran it. It stays open from one test to the next."""
    lab.show("live.ipynb")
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
    tops = "all => all.map(each => each.getBoundingClientRect().top)"  # in one look at the page
    assert len(set(cell.locator(".kk-viewport svg").evaluate_all(tops))) == 1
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
    cell.get_by_role("button", name="Fit").click()  # which scales it at once, and not a frame later
    whole = svg.bounding_box()
    cell.locator(".cluster > .spot").first.click()
    expect(cell.locator(".folded")).to_have_count(2)
    live.wait_until(lambda: svg.bounding_box()["height"] < whole["height"] - 50)
    cell.get_by_role("button", name="Unfold").click()

    for _ in range(6):
        box.press("+")
    live.wait_until(lambda: svg.bounding_box()["width"] > 3 * whole["width"])
    left = svg.bounding_box()["x"]
    box.hover()
    mouse.down()
    mouse.move(box.bounding_box()["x"] + 50, box.bounding_box()["y"] + 300, steps=4)
    mouse.up()
    live.wait_until(lambda: svg.bounding_box()["x"] < left - 50)
    cell.get_by_role("button", name="Fit").click()
    live.wait_until(lambda: svg.bounding_box()["width"] == whole["width"])

    with live.page.expect_download() as saving:
        cell.get_by_role("button", name="Save as SVG").last.click()
    assert "y[i] = 2.0 * x[i]" in ElementTree.parse(saving.value.path()).getroot().itertext()


def test_a_folded_kernel_makes_its_graph_narrower(live):
    cell = run_last(live, "report.lowering.steps[-1]")
    svg = cell.locator(".kk-viewport svg").last
    whole = float(svg.get_attribute("width"))
    svg.locator(".kernel > .spot").click()
    live.wait_until(lambda: float(svg.get_attribute("width")) < whole - 20)
    frame, paper = svg.locator(".kernel > .frame").bounding_box(), svg.bounding_box()
    assert paper["x"] < frame["x"] < frame["x"] + frame["width"] < paper["x"] + paper["width"]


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
    live.wait_until(lambda: "".join(marks.all_text_contents()) == underlined)
    marks.first.hover()
    expect(live.page.locator(".kk-message")).to_contain_text(message)


def test_tab_completes_the_name_of_a_pass(live):
    line = run_last(live, "").locator(".cm-line")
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
    lab.wait_until(lambda: is_trusted(lab))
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
    assert_steps_through(lab.cell(0))
    assert not is_trusted(lab)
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


# The further tabs


@pytest.fixture(scope="module")
def panels_have_run(shared_lab, has_run):
    cells = [MATRICES, LOOPS, RACY, "print(a.min(), a.max())"]
    shared_lab.run("panels.ipynb", cells, kernel=has_run)
    shared_lab.command("docmanager:save")


@pytest.fixture
def panels(lab, panels_have_run):
    lab.show("panels.ipynb")


def tab_of(lab, position, title):
    cell = lab.cell(position)
    cell.get_by_role("tab", name=title, exact=True).click()
    return cell.get_by_role("tabpanel", name=title, exact=True)


def test_threads_on_memory_by_keyboard(lab, panels):
    panel = tab_of(lab, 2, "Threads on memory")
    headline = panel.locator(".kk-headline b")
    expect(headline).to_have_text("A load from a by 32 lanes: 4 sectors")
    panel.get_by_label("Next phase").press("Enter")
    expect(headline).to_have_text("A load from tile by 32 lanes: 31 bank conflicts")
    panel.locator('.kk-site[aria-pressed="true"]').press("ArrowDown")
    expect(headline).to_contain_text("A store to b")
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("= tile[x, y]")
    panel.get_by_label("Block x", exact=True).press("ArrowUp")
    panel.get_by_label("Warp", exact=True).fill("5")
    expect(panel.locator('[data-state="busy"]')).to_have_count(0)  # an answer may come meanwhile
    lab.page.keyboard.press("Enter")
    expect(panel).to_contain_text("warp 5 after the last barrier")
    for _ in range(3):
        panel.get_by_label("Lanes", exact=True).press("ArrowRight")
    expect(panel.locator(".kk-readout")).to_contain_text("thread (2, 5). It stores b[5, 34]")

    with lab.page.expect_download() as download:
        panel.get_by_role("button", name="Save as SVG").press("Enter")
    words = ElementTree.parse(download.value.path()).getroot().itertext()
    assert "global b, 64 × 64 float32" in words


def test_a_line_of_the_source_has_its_counters_and_lights_the_cell(lab, panels):
    panel = tab_of(lab, 2, "Machine code")
    line = panel.get_by_role("row", name="= tile[x, y]")
    expect(line).to_contain_text(f"{2 * 32 * 31:,}")  # the bank conflicts
    expect(panel.locator('[data-state="busy"]')).to_have_count(0)
    line.hover()
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("= tile[x, y]")
    panel.get_by_label("Source, and what").press("ArrowUp")
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("syncthreads")
    panel.get_by_role("button", name="Copy").first.click()
    expect(panel.get_by_role("button", name="Copied")).to_be_visible()
    assert lab.page.evaluate("navigator.clipboard.readText()") in RACY


def test_controls_lower_again_and_leave_the_notebook_alone(lab, panels):
    panel = tab_of(lab, 1, "Try other settings")
    panel.get_by_label("coalesce").press("Space")
    expect(panel.get_by_role("row", name="global load sectors")).to_contain_text("8× more")
    panel.get_by_role("button", name="Copy").click()
    expect(panel.get_by_role("button", name="Copied")).to_be_visible()
    assert lab.page.evaluate("navigator.clipboard.readText()") == "%%kernelkit --skip coalesce"

    panel.get_by_label("Block", exact=True).fill("<b>2000")
    lab.page.keyboard.press("Enter")
    expect(panel.get_by_role("status")).to_contain_text("such as 16,16, not '<b>2000'")
    panel.get_by_label("Block", exact=True).fill("32,2")
    panel.get_by_label("Run B on the emulator").check()
    tab_of(lab, 1, "B: Threads on memory")
    expect(panel.locator(".kk-headline b")).to_contain_text("32 sectors")
    expect(panel.locator(".kk-verdict")).to_contain_text("B: ✓ Matches NumPy")
    panel.get_by_role("button", name="Keep as A").click()
    expect(panel.locator(".kk-settings code").first).to_contain_text("--block 32,2")
    expect(tab_of(lab, 1, "Source of both")).to_have_text("A and B have the same source.")

    lab.run_cell(3)
    expect(lab.cell(3).locator(".jp-OutputArea-output")).to_have_text("2.0 2.0")


def test_the_saved_panels_need_no_kernel_and_bear_odd_data(lab, panels):
    cell = nbformat.read(lab.folder / "panels.ipynb", 4).cells[2]
    odd = copy.deepcopy(cell)
    [saved] = [each.data[MIME] for each in odd.outputs if MIME in each.get("data", {})]
    data = {"races": [{"rows": {"count": 1e9}}], "maps": [{}], "bars": [{"seconds": "<b>"}]}
    saved["panels"] = [
        {"kind": k, "title": k, "data": data} for k in ("race", "mismatch", "timing")
    ]
    odd.id = "odd"
    lab.write("untrusted.ipynb", [cell, odd])
    lab.open("untrusted.ipynb", with_kernel=False)

    race = lab.cell(0).get_by_role("tabpanel", name="The race")
    expect(race).to_contain_text("line 9: tile[y, x] = 0  # <img src=x>")
    expect(race.locator("img")).to_have_count(0)
    expect(tab_of(lab, 0, "Timing")).to_contain_text("not a GPU time")
    expect(tab_of(lab, 0, "Threads on memory")).to_contain_text("Run this cell with a live kernel")
    for kind in ("race", "mismatch", "timing"):
        expect(tab_of(lab, 1, kind).locator("svg")).to_have_count(1)


def test_the_launcher_opens_the_course(lab):
    lab.close()
    lab.command("launcher:create")
    lab.page.locator(".jp-LauncherCard:visible", has_text="kernelkit course").click()
    lab.page.wait_for_function("jupyterapp.shell.currentWidget?.context?.path.startsWith('01-')")
