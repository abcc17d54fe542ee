"""The further tabs, in a real JupyterLab."""

import copy
import xml.etree.ElementTree as ET

import nbformat
import pytest
from playwright.sync_api import expect

from kernelkit.notebook.saved_form import MIME

SETUP = """\
%load_ext kernelkit
import numpy as np
from numba import cuda
a, b = np.ones((64, 64), np.float32), np.zeros((64, 64), np.float32)"""
LOOPS = """\
%%kernelkit --target emulator
for i in range(64):
    for j in range(64):
        a[i, j] += 1"""
RACY = """\
%%kernelkit --target emulator --expect race
@cuda.jit
def flip(a, b):
    tile = cuda.shared.array((32, 32), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    tile[y, x] = a[y, cuda.grid(1)]
    cuda.syncthreads()
    b[y, cuda.grid(1)] = tile[x, y]
    tile[y, x] = 0  # <img src=x>
flip[2, (32, 32)](a, b)"""


@pytest.fixture(scope="module", autouse=True)
def ran(shared_lab):
    shared_lab.run("panels.ipynb", [SETUP, LOOPS, RACY, "print(a.min(), a.max())"])


def opened(lab, position, title):
    cell = lab.cell(position)
    cell.get_by_role("tab", name=title, exact=True).click()
    return cell.get_by_role("tabpanel", name=title, exact=True)


def test_threads_on_memory_by_keyboard(lab):
    panel = opened(lab, 2, "Threads on memory")
    headline = panel.locator(".kk-headline b")
    expect(headline).to_have_text("A load from a by 32 lanes: 4 sectors")
    panel.get_by_label("Next phase").press("Enter")
    expect(headline).to_have_text("A load from tile by 32 lanes: 31 bank conflicts")
    panel.locator('.kk-site[aria-pressed="true"]').press("ArrowDown")
    expect(headline).to_contain_text("A store to b")
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("= tile[x, y]")
    panel.get_by_label("Block x", exact=True).press("ArrowUp")
    panel.get_by_label("Warp", exact=True).fill("5")
    lab.page.keyboard.press("Enter")
    expect(panel).to_contain_text("warp 5 after the last barrier")
    for _ in range(3):
        panel.get_by_label("Lanes", exact=True).press("ArrowRight")
    expect(panel.locator(".kk-readout")).to_contain_text("thread (2, 5). It stores b[5, 34]")

    with lab.page.expect_download() as download:
        panel.get_by_role("button", name="Save as SVG").press("Enter")
    assert "global b, 64 × 64 float32" in ET.parse(download.value.path()).getroot().itertext()


def test_a_line_of_the_source_has_its_counters_and_lights_the_cell(lab):
    panel = opened(lab, 2, "Machine code")
    line = panel.get_by_role("row", name="= tile[x, y]")
    expect(line).to_contain_text(f"{2 * 32 * 31:,}")  # the bank conflicts
    expect(panel.locator('[data-state="busy"]')).to_have_count(0)
    line.hover()
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("= tile[x, y]")
    panel.get_by_label("Source, and what").press("ArrowUp")
    expect(lab.cell(2).locator(".kk-pointed")).to_contain_text("syncthreads")


def test_controls_lower_again_and_leave_the_notebook_alone(lab):
    panel = opened(lab, 1, "Try other settings")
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
    opened(lab, 1, "B: Threads on memory")
    expect(panel.locator(".kk-headline b")).to_contain_text("32 sectors")
    panel.get_by_role("button", name="Keep as A").click()
    expect(panel.locator(".kk-settings code").first).to_contain_text("--block 32,2")
    expect(opened(lab, 1, "Source of both")).to_have_text("A and B have the same source.")

    lab.run_cell(3)
    expect(lab.cell(3).locator(".jp-OutputArea-output")).to_have_text("2.0 2.0")


def test_the_saved_panels_need_no_kernel_and_bear_odd_data(lab):
    lab.command("docmanager:save")
    cell = nbformat.read(lab.folder / "panels.ipynb", 4).cells[2]
    odd = copy.deepcopy(cell)
    [saved] = [each.data[MIME] for each in odd.outputs if MIME in each.get("data", {})]
    data = {"races": [{"rows": {"count": 1e9}}], "maps": [{}], "bars": [{"seconds": "<b>"}]}
    saved["panels"] = [
        {"kind": k, "title": k, "data": data} for k in ("race", "mismatch", "timing")
    ]
    odd.id = "odd"
    lab.write("untrusted.ipynb", [cell, odd])
    lab.command("docmanager:open", path="untrusted.ipynb", kernelPreference={"shouldStart": False})

    race = lab.cell(0).get_by_role("tabpanel", name="The race")
    expect(race).to_contain_text("line 9: tile[y, x] = 0  # <img src=x>")
    expect(race.locator("img")).to_have_count(0)
    expect(opened(lab, 0, "Timing")).to_contain_text("not a GPU time")
    expect(opened(lab, 0, "Threads on memory")).to_contain_text("Run this cell with a live kernel")
    for kind in ("race", "mismatch", "timing"):
        expect(opened(lab, 1, kind).locator("svg")).to_have_count(1)
    lab.open("panels.ipynb")
