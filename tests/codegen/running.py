"""Ways to emit a module and run it, with nothing of the runtime in between."""

import copy
import inspect
import os
import pickle
import subprocess
import sys
from types import FunctionType, SimpleNamespace

import numpy as np
import pytest
from numba import cuda

from kernelkit.codegen.emit import emit
from kernelkit.codegen.module import load
from kernelkit.emulator import compile_kernel
from kernelkit.ir.nodes import Array
from kernelkit.ir.program import Input, Program
from kernelkit.ir.verify import verify
from kernelkit.options import Options
from kernelkit.passes.pipeline import run_passes
from tests.support import assert_same, translation_of

needs_toolkit = pytest.mark.skipif(
    getattr(cuda, "implementation", None) != "NVIDIA", reason="needs numba-cuda"
)


def module_of(function, *args, **options):
    translation = translation_of(function, *args)
    steps = run_passes(translation.program, Options().updated(**options))
    return emit(steps[-1].after, translation.values)


def sequential(function, *args):
    """The module for the front end's own program, which no pass has touched."""
    translation = translation_of(function, *args)
    return emit(translation.program, translation.values)


def built(bindings, body, **fields):
    """A program named `run` that takes these variables and arrays."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(each.name, kind) for each in bindings])
    inputs = tuple(Input(each.name, each) for each in bindings)
    program = Program("run", signature, inputs, tuple(body), **fields)
    verify(program, after="the test")
    return program


def array_like(name, value):
    return Array(name, value.dtype, value.ndim)


class DeviceArray:
    def __init__(self, memory):
        assert memory.flags.c_contiguous or memory.flags.f_contiguous
        self.memory, self.shape = memory.copy("A"), memory.shape

    def __getitem__(self, element):
        return self.memory[element]

    def copy_to_host(self):
        return self.memory.copy("A")

    def copy_to_device(self, array):
        assert array.strides == self.memory.strides
        self.memory[...] = array


class Launcher:
    def __init__(self, kernel, spec):
        self.kernel, self.spec = kernel, spec

    def __getitem__(self, sizes):
        grid, block = ((*np.atleast_1d(size).tolist(), 1, 1)[:3] for size in sizes)

        def launch(*given):
            args = [arg.memory if isinstance(arg, DeviceArray) else arg for arg in given]
            for arg, declared in zip(map(np.asarray, args), self.spec.parameters, strict=True):
                assert (arg.dtype, arg.ndim) == (declared.type.dtype, declared.ndim)
                assert arg.flags[declared.order]
            compile_kernel(self.kernel, args).launch(grid, block, args)

        return launch


def emulated(module, **globals_):
    """The host function, with its kernels on the emulator."""
    names = load(module)
    device = SimpleNamespace(
        to_device=DeviceArray,
        device_array=lambda *args, **named: DeviceArray(np.empty(*args, **named)),
    )
    launchers = {spec.name: Launcher(names[spec.name], spec) for spec in module.kernels}
    host = names[module.entry]
    names = {**names, **launchers, module.cuda: device, **globals_}
    function = FunctionType(host.__code__, names, argdefs=host.__defaults__)
    function.__kwdefaults__ = host.__kwdefaults__
    return function


def types_of(result):
    return tuple(map(types_of, result)) if isinstance(result, tuple) else type(result)


def assert_like_python(host, function, *args):
    theirs, ours = copy.deepcopy(args), copy.deepcopy(args)
    with np.errstate(all="ignore"):
        expected, result = function(*theirs), host(*ours)
    assert_same((result, ours), (expected, theirs))
    assert types_of(result) == types_of(expected)


SIMULATOR = """
import pickle, runpy, sys
sys.modules["kernelkit"] = None
outcomes = []
for file, entry, args in pickle.load(sys.stdin.buffer):
    outcomes.append((runpy.run_path(file)[entry](*args), args))
pickle.dump(outcomes, sys.stdout.buffer)
"""


def simulated(calls, folder):
    """The result and the final arguments of each (module, arguments), on Numba's simulator."""
    jobs = []
    for number, (module, args) in enumerate(calls):
        file = folder / f"module_{number}.py"
        file.write_text(module.source, encoding="utf-8")
        jobs.append((str(file), module.entry, args))
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", SIMULATOR],
        input=pickle.dumps(jobs),
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)
