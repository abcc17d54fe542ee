"""Running one cell again and again, in a real notebook kernel, must not fill the memory."""

from collections.abc import Iterator

import psutil
from jupyter_client.manager import start_new_kernel

from benchmarks.measure import Result

RUNS, SETTLED = 200, 10
SETUP = "%load_ext kernelkit\nimport numpy as np\nx, y = np.ones((2, 1000), np.float32)"
CELL = "%%kernelkit --target emulator\nfor i in range(len(x)):\n    y[i] = x[i] + {}\n"


def resident_bytes(is_edited: bool) -> list[int]:
    """After each run. An edit changes a constant, so that a new kernel is compiled."""
    manager, client = start_new_kernel()

    def run(code: str) -> int:
        # As JupyterLab does, say which cell this is.
        content = {"code": code, "silent": False}
        request = client.session.msg("execute_request", content, metadata={"cellId": "the cell"})
        client.shell_channel.send(request)
        if (reply := client.get_shell_msg()["content"])["status"] != "ok":
            raise RuntimeError(f"{reply['ename']}: {reply['evalue']}")
        while client.iopub_channel.msg_ready():  # outputs would pile up in the kernel's queue
            client.get_iopub_msg()
        return int(psutil.Process(manager.provisioner.pid).memory_info().rss)

    try:
        run(SETUP)
        return [run(CELL.format(2 + number * is_edited)) for number in range(RUNS)]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def results() -> Iterator[Result]:
    for how, goal in (("unchanged", 1.05), ("edited", 1.5)):
        sizes = resident_bytes(is_edited=how == "edited")
        note = f"{(sizes[-1] - sizes[-51]) / 50e6:.2f} MB a run in the last 50"
        what = f"{RUNS} runs of a cell, {how} / {SETTLED}"
        yield Result(what, sizes[-1], sizes[SETTLED - 1], goal, note, is_memory=True)
