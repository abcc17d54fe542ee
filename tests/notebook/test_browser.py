"""The stepper in a real JupyterLab, which `kernelkit lab` starts on this machine only."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
PATIENCE = 180_000  # milliseconds, for a busy machine
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

CELLS = [
    "%load_ext kernelkit\nimport numpy as np\nx, y = np.ones(300), np.zeros(300)",
    "%%kernelkit --target emulator\nfor i in range(len(x)):\n    y[i] = 2 * x[i]",
]
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    # Without these, JupyterLab asks the internet for news, updates and extensions.
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def address(tmp_path):
    """Of a notebook with the cells above."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    (tmp_path / "course").mkdir()
    nbformat.write(notebook, tmp_path / "course" / "try.ipynb")
    quiet = tmp_path / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / "apputils-extension"
    quiet.mkdir(parents=True)
    (quiet / "notification.jupyterlab-settings").write_text(json.dumps({"fetchNews": "false"}))
    folders = ["JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    token = secrets.token_hex()
    environment = {**os.environ, **{name: str(tmp_path / name) for name in folders}}
    environment["JUPYTER_TOKEN"] = token
    command = [sys.executable, "-c", "from kernelkit.cli import main; main()", "lab", "course"]
    with open(tmp_path / "server.log", "w") as log:
        server = subprocess.Popen(
            command + OPTIONS, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, stderr=log
        )
    try:
        while not (found := re.search(r"http://127.0.0.1:[1-9]\d*", log_of(tmp_path))):
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.2)
        yield f"{found[0]}/lab/tree/try.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def log_of(folder):
    return (folder / "server.log").read_text()


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(
            viewport={"width": 1400, "height": 1200},
            permissions=["clipboard-read", "clipboard-write"],
        )
        page.set_default_timeout(PATIENCE)
        yield page


def visit(page, address):
    page.goto(address)
    session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
    page.wait_for_function(f"{session}?.kernel?.connectionStatus === 'connected'")


def command(page, name):
    page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)


def test_stepping_through_a_report_and_coming_back_to_it(address, page):
    visit(page, address)
    command(page, "notebook:run-all-cells")
    expect(page.locator(".kk-verdict")).to_contain_text("✓ Matches", timeout=PATIENCE)
    opened = page.locator(".kk-step[aria-selected=true]")
    expect(opened).to_contain_text("parallelize")
    before, after = page.locator(".kk-graphs svg").all()
    expect(before).to_contain_text("in order")
    expect(after.locator(".parallel")).to_have_count(1)
    expect(after.locator(".changed")).to_have_count(1)
    assert before.bounding_box()["y"] == after.bounding_box()["y"]

    page.get_by_role("button", name="Next").click()
    expect(opened).to_contain_text("map-to-grid")  # past the steps that had nothing to do
    expect(page.locator(".kk-cost")).to_contain_text("By the model, not measured")
    expect(page.get_by_role("tab", name="coalesce")).to_have_count(0)
    page.locator(".kk-fold", has_text="coalesce").click()
    expect(page.get_by_role("tab", name="coalesce")).to_contain_text("not applied")
    page.get_by_role("tab", name="place-transfers").click()
    expect(after).to_contain_text("to device")
    page.keyboard.press("ArrowUp")
    expect(opened).to_contain_text("map-to-grid")
    page.keyboard.press("End")
    page.locator(".kk-copy").click()
    expect(page.locator(".kk-copy")).to_have_text("Copied")
    assert "@cuda.jit" in page.evaluate("navigator.clipboard.readText()")

    command(page, "docmanager:save")
    page.evaluate("""() => {
        const { sessions } = jupyterapp.serviceManager;
        return sessions.shutdown(jupyterapp.shell.currentWidget.sessionContext.session.id);
    }""")
    visit(page, address)
    expect(page.locator(".kernelkit")).to_contain_text("✓ Matches", timeout=PATIENCE)
    expect(page.locator(".kernelkit img:visible")).to_have_count(2)
