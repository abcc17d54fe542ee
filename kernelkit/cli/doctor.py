"""`kernelkit doctor`: try each part for real, and say how to mend those that fail."""

from __future__ import annotations

import importlib
import importlib.metadata
import platform
import sys
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernelkit.errors import KernelKitError, TargetError
from kernelkit.runtime.devices.targets import best_target
from kernelkit.runtime.kernel import kernel
from kernelkit.runtime.lowering import Lowering

LOAD_THE_MAGIC = "%load_ext kernelkit\nassert get_ipython().find_cell_magic('kernelkit')"
TOOLKIT = "It comes with the cu13 or cu12 extra."


@dataclass(frozen=True)
class Part:
    name: str
    attempt: Callable[[], str]  # gives what it found, or raises
    mend: str
    required: bool = True


def _scale(x: Any, y: Any) -> None:
    for i in range(len(x)):
        y[i] = 2 * x[i]


def _arguments() -> tuple[Any, Any]:
    return np.arange(1000, dtype=np.float32), np.zeros(1000, np.float32)


def _lowering() -> Lowering:
    return kernel(_scale).lower(*_arguments())


def _version(package: str) -> str:
    return f"{package} {importlib.metadata.version(package)}"


def _emulator() -> str:
    kernel(_scale, target="emulator").check(*_arguments()).raise_if_failed()
    return f"ran a kernel, which matched Python ({_version('numba')}, {_version('z3-solver')})"


def _graphs() -> str:
    _lowering().program.svg()
    return f"drew a graph ({_version('pygraphviz')})"


def _jupyterlab() -> str:
    """The page's files are there, and a new kernel of this Python loads the magic."""
    folder = Path(importlib.import_module("jupyterlab.commands").get_app_dir())
    if not (folder / "static" / "index.html").is_file():
        raise KernelKitError(f"its files are missing from {folder}")
    manager = importlib.import_module("jupyter_client").KernelManager()
    manager.kernel_spec_manager.kernel_dirs = []  # leaves only this Python's own kernel
    manager.start_kernel(extra_arguments=["--IPKernelApp.log_level=ERROR"])
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        reply = client.execute(LOAD_THE_MAGIC, reply=True, timeout=120)["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    if reply["status"] != "ok":
        raise KernelKitError(f"%load_ext kernelkit failed: {reply.get('evalue')}")
    return f"started a notebook kernel, and loaded the magic ({_version('jupyterlab')})"


def _widgets() -> str:
    folders = importlib.import_module("jupyter_core.paths").jupyter_path("labextensions")
    found = importlib.import_module("jupyterlab_server.config").get_federated_extensions(folders)
    if missing := {"anywidget", "@jupyter-widgets/jupyterlab-manager"} - found.keys():
        raise KernelKitError(f"JupyterLab lacks the extension {' and '.join(sorted(missing))}")
    importlib.import_module("kernelkit.notebook.display").lowering_bundle(_lowering())
    has_ours = "kernelkit-labextension" in found
    ours = (
        "JupyterLab has its extension" if has_ours else "only `kernelkit lab` loads its extension"
    )
    return f"made an explorer, and {ours} ({_version('anywidget')})"


def _compiler() -> str:
    lowering = _lowering()
    lowering.resources()
    return f"compiled and linked a kernel for {lowering.arch.name} ({_version('numba-cuda')})"


def _nvdisasm() -> str:
    return f"listed a kernel's machine code, {len(_lowering().sass().splitlines())} lines"


def _gpu() -> str:
    target = best_target()
    if target.name != "gpu":
        raise TargetError(f"{target.device}. {target.repair}" if target.repair else target.device)
    kernel(_scale, target="gpu").check(*_arguments()).raise_if_failed()
    return f"ran a kernel on {target.device} ({target.arch.name}), which matched Python"


def _reinstall(packages: str) -> str:
    return f"Run `pip install --force-reinstall {packages}`, or in a clone `uv sync --reinstall`."


PARTS = (
    Part("Emulator", _emulator, _reinstall("numba z3-solver")),
    Part("Graphs", _graphs, _reinstall('graphviz "pygraphviz>=2"')),
    Part("JupyterLab", _jupyterlab, _reinstall("jupyterlab ipykernel")),
    Part("Widgets", _widgets, _reinstall("anywidget ipywidgets jupyterlab-widgets")),
    Part(
        "NVIDIA compiler",
        _compiler,
        f"Only ptx(), resources() and a GPU need it. {TOOLKIT}",
        required=False,
    ),
    Part("nvdisasm", _nvdisasm, f"Only sass() needs it. {TOOLKIT}", required=False),
    Part(
        "GPU",
        _gpu,
        "Kernels run on the CPU emulator, which is all that the course needs. For a GPU you need "
        "an NVIDIA card, its driver (`nvidia-smi` lists the card) and the NVIDIA compiler.",
        required=False,
    ),
)


def run(parts: Sequence[Part] = PARTS) -> int:
    """The exit status is 1 if a part that the course needs has failed."""
    print(f"{_version('kernelkit')}, Python {platform.python_version()} at {sys.executable}\n")
    broken = []
    for part in parts:
        try:
            with warnings.catch_warnings(action="ignore"):
                _say("ok", part.name, part.attempt())
        except Exception as error:  # a broken installation can fail in any way
            ours = isinstance(error, KernelKitError)
            reason = str(error).strip() if ours else f"{type(error).__name__}: {error}"
            _say("FAILED" if part.required else "missing", part.name, reason.partition("\n")[0])
            _say("", "", part.mend)
            broken += [part.name] * part.required
    print(f"\nMend first: {', '.join(broken)}." if broken else "\nReady. Next: kernelkit lab")
    return int(bool(broken))


def _say(status: str, name: str, text: str) -> None:
    lead = f"{status:<9}{name:<17}"
    lines = textwrap.wrap(text, 74, break_long_words=False, break_on_hyphens=False)
    print(lead + f"\n{' ' * len(lead)}".join(lines), flush=True)
