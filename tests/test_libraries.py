"""Other libraries' private or undocumented names: each in one file of ours, and still there."""

import importlib
import re
from functools import cache
from pathlib import Path

import anywidget
import numba
import numpy as np
import pytest
import z3
from IPython.core.completer import IPCompleter
from IPython.core.displayhook import DisplayHook
from IPython.core.inputtransformer2 import TransformerManager
from llvmlite import binding as llvm
from numba import cuda
from numba.core.event import install_timer

import kernelkit
from kernelkit.errors import CompileError
from kernelkit.runtime.devices.resident import is_transfer_hint
from tests.notebook.conftest import notebook  # noqa: F401

HOMES = {
    "_can_compile": "emulator/native.py",
    "_dispose": "emulator/native.py",
    "_nrt": "emulator/native.py",
    "_defn": "emulator/rewriting/recognition.py",
    "_numba_type_": "cuda/stand_ins.py",
    "numba:compiler_lock": "runtime/references/reference.py",
    "numba.cuda.dispatcher.get_current_device": "codegen/toolchain.py",
    "numba.cuda.cudadrv": "codegen/toolchain.py",
    "numba.cuda.api": "runtime/devices/gpu_memory.py",
    "driver library cannot be found": "runtime/devices/targets.py",
    "will likely result": "runtime/devices/gpu.py",
    '"InOut"': "runtime/devices/resident.py",
    "ctrl_c": "analysis/solver.py",
    "do_one_token_transform": "notebook/cell/text.py",
    "has_side_effects": "notebook/cell/text.py",
    "compile.cache": "notebook/cell/text.py",
    "displayhook.exec_result": "notebook/magic.py",
    "custom_matchers": "notebook/magic.py",
    "InteractiveTB": "notebook/cell/tracebacks.py",
    "get_parent": "notebook/display.py",
    "_esm": "notebook/widget.py",
}
# In Python's manual or in numba's guide to extensions, in spite of their look
DOCUMENTED = {"_fields", "_asdict", "_replace", "_getframe", "_current_frames", "_getvalue"}
needs_numba_cuda = pytest.mark.skipif(cuda.implementation != "NVIDIA", reason="needs numba-cuda")


@cache
def sources():
    root = Path(kernelkit.__file__).parent
    return {
        file.relative_to(root).as_posix(): file.read_text("utf-8") for file in root.rglob("*.py")
    }


def text_of(module):
    return Path(importlib.import_module(module).__file__).read_text("utf-8")


def test_each_name_has_one_home():
    def homes(name):
        pattern = re.compile(rf"(?<!\w){re.escape(name)}")
        return [file for file, text in sources().items() if name in text and pattern.search(text)]

    assert {name: homes(name) for name in HOMES} == {name: [home] for name, home in HOMES.items()}


def test_no_other_private_name_is_used():
    text = "\n".join(sources().values())
    used = set(re.findall(r"""(?:\.|attr\(\w+, ")(_[a-z]\w*)""", text))
    ours = set(re.findall(r"(?:def |self\.|\n *)(_[a-z]\w*)(?:\(|:|,| =)", text))
    assert used - ours - DOCUMENTED <= HOMES.keys()


def test_numba():
    seconds = []
    with install_timer("numba:compiler_lock", seconds.append):
        declared = numba.njit("int64(int64)")(lambda x: x)
    assert seconds
    assert (declared._can_compile, numba.njit(lambda x: x)._can_compile) == (False, True)
    assert numba.extending.intrinsic(text_of)._defn is text_of
    assert numba.typeof(type("Typed", (), {"_numba_type_": numba.int8})()) == numba.int8
    with pytest.raises(numba.core.errors.NumbaError, match="NRT"):
        numba.njit(lambda: [1], _nrt=False)()


@needs_numba_cuda
def test_numba_cuda():
    assert cuda.dispatcher.get_current_device is cuda.get_current_device
    assert callable(importlib.import_module("numba.cuda.cudadrv.nvrtc").get_supported_ccs)
    for name in ("synchronize", "from_cuda_array_interface", "device_array", "get_current_device"):
        assert getattr(importlib.import_module("numba.cuda.api"), name) is getattr(cuda, name)
    assert "driver library cannot be found" in cuda.cudadrv.driver.DRIVER_NOT_FOUND_MSG
    assert "Grid size {grid_size} will likely result" in text_of("numba.cuda.dispatcher")
    assert all(is_transfer_hint(hint(np.ones(1))) for hint in (cuda.In, cuda.Out, cuda.InOut))


def test_z3_knows_our_settings():
    known = z3.SimpleSolver(ctx=z3.Context()).param_descrs()
    assert {"rlimit", "ctrl_c"} <= {known.get_name(at) for at in range(known.size())}


def test_ipython(notebook):  # noqa: F811
    shell, manager = notebook.shell, TransformerManager()
    changed, [line] = manager.do_one_token_transform(["%time pass\n"])
    assert (changed, "run_line_magic" in line) == (True, True)
    assert "has_side_effects" in text_of(TransformerManager.__module__)
    assert isinstance(shell.compile.cache("pass\n", 1), str)
    assert "exec_result" in dir(DisplayHook)
    assert isinstance(shell.Completer, IPCompleter)
    assert shell.Completer.custom_matchers[-1] in shell.Completer.matchers
    lines = shell.InteractiveTB.structured_traceback(KeyError, KeyError("k"), None, tb_offset=0)
    assert "KeyError" in lines[-1]
    notebook.define(error=CompileError("only this"))
    assert notebook.attempt("raise error").printed.strip() == "CompileError: only this"
    assert callable(importlib.import_module("ipykernel.zmqshell").ZMQInteractiveShell.get_parent)


def test_the_widget_protocol():
    """A request comes in as the browser sends it, and the answer leaves as a custom message."""
    widget = importlib.import_module("kernelkit.notebook.widget")
    explorer, sent = widget.Explorer({}, lambda request: {"echo": request}), []
    explorer.comm.send = lambda data, buffers=None: sent.append(data)
    asked = {"method": "custom", "content": {"id": 7, "request": {"a": 1}}}
    explorer.comm.handle_msg({"content": {"data": asked}, "buffers": []})
    assert sent == [{"method": "custom", "content": {"id": 7, "answer": {"echo": {"a": 1}}}}]
    assert isinstance(explorer, anywidget.AnyWidget)
    assert {"_esm", "_css", "view"} <= explorer.get_state().keys()
    data, _ = explorer._repr_mimebundle_()
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == explorer.model_id
    explorer.release()


def test_llvmlite_frees_its_pass_managers():
    importlib.import_module("kernelkit.emulator.native")
    for make in (llvm.create_new_module_pass_manager, llvm.create_new_function_pass_manager):
        manager = make()
        assert type(manager)._dispose is not llvm.ffi.ObjectRef._dispose
        manager.close()
