"""A real JupyterLab in Chromium, which `kernelkit lab` starts on this machine only."""

import contextlib
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from kernelkit.notebook.widget import BUILT

PATIENCE = 180_000  # milliseconds, for a busy machine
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
BROWSER_OPTIONS = [
    "--disable-gpu",  # which would be emulated on the CPU
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false"},
    "notebook-extension/tracker": {"windowingMode": "none"},  # cells out of sight are drawn too
}
FOLDERS = [
    *("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"),
    *("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"),
]
CURRENT = "window.jupyterapp?.shell.currentWidget"


class Lab:
    """One page, which shows one notebook at a time."""

    def __init__(self, page, address, token, folder):
        self.page, self.address, self.token, self.folder = page, address, token, folder
        self.errors, self.outside_requests = [], []
        page.on("pageerror", self._note)
        page.on("request", self._note_request)  # a route would switch the browser's cache off

    def _note(self, error):
        """JupyterLab has errors of its own. Ours come from the extension, or the widget's blob."""
        if re.search("kernelkit|blob:", error.stack or ""):
            self.errors.append(error)

    def _note_request(self, request):
        if not request.url.startswith((f"{self.address}/", "blob:", "data:")):
            self.outside_requests.append(request.url)

    def load(self):
        self.page.goto(f"{self.address}/lab?token={self.token}&reset")
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => null)")

    def command(self, name, **arguments):
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)"
        self.page.evaluate(script, [name, arguments])

    def write(self, name, cells):
        """A cell is its source, or a whole cell."""
        cells = [nbformat.v4.new_code_cell(c) if isinstance(c, str) else c for c in cells]
        notebook = nbformat.v4.new_notebook(cells=cells)
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)

    def close(self):
        self.page.evaluate(
            "[...jupyterapp.shell.widgets('main')].forEach(each => each.context && each.dispose())"
        )

    def show(self, name):
        if self.page.evaluate(f"{CURRENT}?.context?.path") != name:
            self.open(name)

    def kernel_id(self):
        return self.page.evaluate(f"{CURRENT}.sessionContext.session.kernel.id")

    def open(self, name, with_kernel=True, kernel=None):
        """Unsaved changes to the last notebook are lost. Its kernel lives on."""
        self.close()
        preference = {} if with_kernel else {"shouldStart": False, "canStart": False}
        given = {"kernel": {"id": kernel}} if kernel else {}
        self.command("docmanager:open", path=name, kernelPreference=preference, **given)
        self.page.evaluate(f"{CURRENT}.revealed")
        if with_kernel:
            kernel = f"{CURRENT}?.sessionContext?.session?.kernel"
            self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'")

    def run(self, name, cells, kernel=None):
        """Write a notebook, open it, and run each cell, even after one that fails."""
        self.write(name, cells)
        self.open(name, kernel=kernel)
        for position in range(len(cells)):
            self.run_cell(position)

    def run_cell(self, position):
        self.page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {position}")
        self.command("notebook:run-cell")

    def cell(self, position):
        return self.page.locator(".jp-Notebook:visible .jp-Cell").nth(position)

    def wait_until(self, condition):
        """For what `expect` cannot say, such as sizes, which settle a frame or more later."""
        deadline = time.monotonic() + PATIENCE / 3000
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            self.page.wait_for_timeout(50)


@contextlib.contextmanager
def running_lab(folder):
    chromium = shutil.which("chromium")
    if not chromium:
        stop = pytest.fail if os.environ.get("KERNELKIT_NEEDS_BROWSER") else pytest.skip
        stop("there is no chromium on PATH")
    token = secrets.token_hex()
    with _server(folder, token) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=BROWSER_OPTIONS).new_page(
            viewport={"width": 1400, "height": 1400},
            permissions=["clipboard-read", "clipboard-write"],
        )
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE / 3)
        lab = Lab(page, address, token, folder / "course")
        lab.load()
        yield lab


@contextlib.contextmanager
def _server(folder, token):
    environment = {**os.environ, **{name: str(folder / name) for name in FOLDERS}}
    environment["JUPYTER_TOKEN"] = token
    for name, values in SETTINGS.items():
        file = folder / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    # An editable install holds a copy of this file, which may be older.
    config = folder / "JUPYTER_CONFIG_DIR" / "jupyter_server_config.d"
    config.mkdir(parents=True)
    shutil.copy(BUILT.parent / "jupyter-server.json", config)

    command = [sys.executable, "-c", "from kernelkit.cli import main; main()", "lab", "course"]
    options = [*OPTIONS, "--LabApp.default_url=/lab"]
    log = folder / "server.log"
    with log.open("w") as stderr:
        server = subprocess.Popen(
            command + options, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stderr=stderr
        )
    try:
        while not (found := re.search(r"http://127.0.0.1:[1-9]\d*", log.read_text())):
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(0.2)
        yield found[0]
    finally:
        server.terminate()
        server.wait()
