import importlib.metadata
import math
from dataclasses import replace

import numpy as np
import pytest
from numba import cuda

from kernelkit.arch import DEFAULT_ARCH, Arch
from kernelkit.codegen import toolchain
from kernelkit.codegen.module import KernelSpec, Module, Parameter
from kernelkit.errors import TargetError
from kernelkit.ir.types import Scalar
from tests.codegen.running import module_of, needs_toolkit, sequential


def twice(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i]
    for i in range(len(x)):
        x[i] = y[-i]


def vector(dtype=np.float32):
    return np.ones(9, dtype)


def with_shared(words):
    source = f"""from numba import cuda, float32
@cuda.jit
def stage(a):
    tile = cuda.shared.array({words}, float32)
    tile[cuda.threadIdx.x] = a[cuda.threadIdx.x]
    cuda.syncthreads()
    a[cuda.threadIdx.x] = tile[0]
"""
    spec = KernelSpec("stage", (Parameter(Scalar(np.dtype("float32")), ndim=1),))
    return Module(source, "", (spec,), (), "cuda", {}, {}, {})


@needs_toolkit
def test_each_kernel_is_compiled_linked_and_disassembled():
    module, arch = module_of(twice, vector(), vector()), Arch.named("sm_80")
    assert toolchain.ptx(module, arch).count(".entry") == 2
    assert ".target sm_80" in toolchain.ptx(module, arch)
    assert toolchain.sass(module, arch).count("STG.E") == 2
    found = toolchain.resources(module, arch)
    assert list(found) == [kernel.name for kernel in module.kernels]
    for each in found.values():
        assert 0 < each.registers <= 32
        assert each.shared_bytes == each.spill_bytes == 0


@needs_toolkit
def test_single_precision_kernels_hold_no_float64():
    def mixed(x, z, k, out, gain):
        for i in range(len(x)):
            a = x[i] * gain + 0.5 * np.float32(i) + i + 1 / 3 + np.float32(k[i])
            b = min(a, 2) + max(0, a) + np.maximum(a, 0.1) + (a if a > 0.2 else 0) + abs(a)
            c = a**2 + a**0.3 + a % 3 + a // 0.7 + np.rint(a) + np.trunc(a) + round(a)
            d = np.exp(a) + np.sqrt(a) + np.log(a) + np.tanh(a) + np.hypot(a, 2) + math.floor(a)
            w = (z[i] * 1j + a) / (z[i] - 2.5) + z[i] ** 3
            out[i] = b + c + d + abs(w) + w.conjugate().imag + (0.1, a)[i % 2]

    module = module_of(mixed, vector(), vector(np.complex64), vector(np.int32), vector(), 2.5)
    assert module.kernels
    assert ".f64" not in toolchain.ptx(module, DEFAULT_ARCH)


@needs_toolkit
@pytest.mark.parametrize("arch", [Arch.named("sm_80"), Arch.named("sm_90")], ids=["80", "90"])
def test_shared_memory_is_counted_and_too_much_is_refused(arch):
    assert toolchain.resources(with_shared(1024), arch)["stage"].shared_bytes == 4096
    with pytest.raises(TargetError, match="too much shared data"):
        toolchain.cubin(with_shared(13_000), arch)


def test_a_module_with_no_kernel_needs_no_toolkit(monkeypatch):
    monkeypatch.setattr(cuda, "implementation", "Built-in", raising=False)
    module = sequential(twice, vector(), vector())
    assert toolchain.ptx(module, DEFAULT_ARCH) == toolchain.sass(module, DEFAULT_ARCH) == ""
    assert toolchain.resources(module, DEFAULT_ARCH) == {}


def test_a_missing_compiler_is_explained(monkeypatch):
    monkeypatch.setattr(cuda, "implementation", "Built-in", raising=False)
    with pytest.raises(TargetError, match=r"need numba-cuda.*kernelkit\[cu13\]"):
        toolchain.ptx(with_shared(1), DEFAULT_ARCH)


@needs_toolkit
def test_a_missing_disassembler_is_explained(monkeypatch):
    def missing(name):
        raise importlib.metadata.PackageNotFoundError(name)

    toolchain.cubin(with_shared(2), DEFAULT_ARCH)
    monkeypatch.setattr(importlib.metadata, "files", missing)
    with pytest.raises(TargetError, match=r"(?s)nvdisasm cannot be loaded.*kernelkit\[cu13\]"):
        toolchain.sass(with_shared(2), DEFAULT_ARCH)


@needs_toolkit
def test_an_architecture_that_the_toolkit_lacks_is_explained():
    ancient = replace(DEFAULT_ARCH, name="sm_30", compute_capability=(3, 0))
    with pytest.raises(TargetError, match=r"cannot compile for sm_30\. Use one of .*sm_90"):
        toolchain.ptx(with_shared(3), ancient)
