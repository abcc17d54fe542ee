"""The GPU path through the real numba-cuda, on a stand-in driver. test_targets.py runs this."""

import gc
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

from tests.runtime.stand_in_driver import Driver

driver = Driver()  # before anything asks for one

from numba import cuda  # noqa: E402

import kernelkit as kk  # noqa: E402
from kernelkit.cli import doctor  # noqa: E402
from kernelkit.errors import TargetError  # noqa: E402
from kernelkit.options import Options  # noqa: E402
from kernelkit.runtime import settings  # noqa: E402
from kernelkit.runtime.devices import targets  # noqa: E402
from kernelkit.runtime.devices.device import Clock  # noqa: E402
from kernelkit.runtime.devices.gpu import Gpu  # noqa: E402
from tests.notebook.conftest import notebook  # noqa: E402, F401


@kk.kernel
def add(x, y):
    for i in range(len(x)):
        y[i] += x[i]
    return y


@pytest.fixture(autouse=True)
def working_card(monkeypatch):
    monkeypatch.setattr(settings, "_defaults", Options("gpu"))
    before = vars(driver).copy()
    yield
    for name in ("version", "spoiled_by", "ordinal_of_pointers"):
        setattr(driver, name, before[name])
    driver.failing.clear()


@pytest.fixture
def new_process():
    """As if no trial launch had been made."""
    targets.best_target.cache_clear()
    yield
    targets.best_target.cache_clear()


@contextmanager
def copies():
    """The driver's copies between host and device, by name."""
    made, start = [], len(driver.order)
    yield made
    made += [name for name in driver.order[start:] if "HtoD" in name or "DtoH" in name]


class Foreign:
    """Another library's array. Like CuPy's and PyTorch's, it will not turn into NumPy's."""

    def __init__(self, array, index=..., **changes):
        self.whole = array if cuda.is_cuda_array(array) else cuda.to_device(array)
        self.index = index
        host = self.whole.copy_to_host()
        view = host[index]
        address = self.whole.__cuda_array_interface__["data"][0]
        address += view.ctypes.data - host.ctypes.data
        self.__cuda_array_interface__ = {
            "data": (address, changes.pop("is_read_only", False)),
            "shape": view.shape,
            "strides": None if view.flags.c_contiguous else view.strides,
            "typestr": view.dtype.str,
            "version": 3,
        } | changes

    def tolist(self):
        return self.whole.copy_to_host()[self.index].tolist()


# The path itself


def test_a_check_runs_on_the_card_and_is_timed():
    with warnings.catch_warnings(action="error"):
        report = add.check(np.arange(4.0), np.ones(8)[::2])
    assert (report.ok, report.target, report.lowering.arch.name) == (True, "gpu", "sm_80")
    assert "kernels 1.0 ms on Stand-in" in str(report)


def test_numbers_of_each_kind_reach_a_kernel():
    def fill(y, flag, truth, small, large, single, pair):
        for i in range(len(y)):
            y[i] = (small + i) * single + (large % np.uint64(7)) * pair if flag and truth else 0

    args = (True, np.True_, np.int8(-3), np.uint64(2**63 + 1), np.float32(0.5), np.complex64(2j))
    y, expected = np.zeros((2, 3), complex)
    fill(expected, *args)
    kk.kernel(fill)(y, *args)
    assert y.tolist() == expected.tolist()


def test_each_layout_is_warmed_up_so_that_no_compile_is_timed():
    @cuda.jit
    def kernel(a):
        pass

    device = Gpu(Clock(), measured=True)
    before = driver.calls["cuLaunchKernelEx"]
    with device.running():
        for order in "CFC":
            device.launch(kernel, (1, 1, 1), (1, 1, 1), [device.allocate((2, 2), float, order)])
    assert driver.calls["cuLaunchKernelEx"] - before == 3 + 2


def test_one_element_in_reverse_can_be_copied():
    x, y = np.arange(4.0)[::-1][:1], np.ones(4)[::-1][:1]
    assert add(x, y).tolist() == [4]
    assert add(x, Foreign(np.ones(4), np.s_[:1], strides=(-8,))).tolist() == [4]


# Faults


def test_an_old_driver_is_named_and_only_auto_falls_back(new_process, capsys):
    driver.version, driver.failing["cuLibraryLoadData"] = 12040, 200
    cause = r"the driver, for CUDA 12\.4, is too old for the compiler, of CUDA 13\.\d"
    x, y = np.ones(4), np.ones(4)
    with pytest.raises(TargetError, match=rf"{cause}.*Update NVIDIA's driver.*kernelkit\[cu12\]"):
        add(x, y)
    assert y.tolist() == [1] * 4
    kk.configure(target="auto")
    with pytest.warns(RuntimeWarning, match=rf"CPU emulator, because.*{cause}.*cu12") as caught:
        add(x, add(x, y))
    assert (len(caught), y.tolist()) == (1, [3] * 4)
    doctor.run(doctor.PARTS[-1:])
    assert "too old for the compiler" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("code", "words"),
    [(100, "^no GPU found$"), (803, "of different versions"), (999, "does not start.*UNKNOWN")],
)
def test_a_driver_that_does_not_start(new_process, monkeypatch, code, words):
    monkeypatch.setattr(cuda.cudadrv.driver.driver, "is_initialized", False)
    monkeypatch.setattr(cuda.cudadrv.driver.driver, "initialization_error", None)
    driver.failing["cuInit"] = code
    target = targets.best_target()
    assert (target.name, bool(target.repair)) == ("emulator", code != 100)
    assert pytest.RaisesExc(match=words).matches(Exception(target.device))


def test_a_card_that_the_compiler_has_dropped(new_process, monkeypatch):
    monkeypatch.setattr(cuda.current_context().device, "compute_capability", (6, 1))
    target = targets.best_target()
    assert "the card is too old" in target.device
    assert "cu12" in target.repair


@pytest.mark.parametrize("target", ["gpu", "auto"])
@pytest.mark.parametrize(
    ("function", "code", "words"),
    [
        ("cuLaunchKernelEx", 701, "more registers.*OUT_OF_RESOURCES.*fewer threads"),
        ("cuLaunchKernelEx", 1, "launch a kernel: CUDA_ERROR_INVALID_VALUE.*kernelkit doctor"),
        ("cuCtxSynchronize", 700, "bad address.*restart Python"),
        ("cuCtxSynchronize", 702, "drives a display.*restart Python"),
        ("cuMemcpyDtoH", 719, "crashed.*restart Python"),
        ("cuMemAlloc", 2, r"32 bytes: the card is out of memory.*1\.1 GB.*smaller arrays"),
    ],
)
def test_a_fault_in_a_run_is_an_error_with_its_line(target, function, code, words):
    x, y = np.ones(4), np.ones(4)
    kk.configure(target=target)
    add.check(x, y)
    driver.failing[function] = code
    for run in (add, add.check):
        with pytest.raises(TargetError, match=f"(?s){words}") as caught:
            run(x, y)
        assert isinstance(caught.value, MemoryError) == (code == 2)
        assert caught.value.line is not None
    assert y.tolist() == [1] * 4


def test_the_card_is_usable_after_it_ran_out_of_memory():
    x, y = np.ones(4), np.ones(4)
    add(x, y)
    gc.collect()
    cuda.current_context().memory_manager.deallocations.clear()
    held = cuda.device_array(8, np.uint8)
    hidden, driver.free_bytes = driver.free_bytes - 64, 64  # room for x and y, and for no spares
    with pytest.raises(MemoryError, match="spare arrays"):
        add.check(x, y)
    gc.collect()
    add(x, y)
    driver.free_bytes += hidden
    assert (y.tolist(), held.size) == ([3] * 4, 8)


# Arrays that are on the device


@pytest.mark.parametrize("make", [cuda.to_device, Foreign])
def test_device_arrays_are_used_where_they_lie(make):
    x, y = make(np.arange(4.0)), make(np.ones(4))
    with copies() as made:
        assert add(x, y) is y
        add(y, y)
    assert made == []
    assert cuda.as_cuda_array(y).copy_to_host().tolist() == [2, 4, 6, 8]
    assert add.check(x, y).ok
    assert cuda.as_cuda_array(y).copy_to_host().tolist() == [2, 4, 6, 8]


def test_other_streams_are_waited_for_and_so_is_ours():
    x, y = Foreign(np.ones(4), stream=0x1234), Foreign(np.ones(4))
    start = len(driver.order)
    add(x, y)
    calls = [name for name in driver.order[start:] if "Sync" in name or "Launch" in name]
    assert calls[-3:] == ["cuCtxSynchronize", "cuLaunchKernelEx", "cuCtxSynchronize"]


@pytest.mark.parametrize("target", ["gpu", "emulator"])
def test_views_keep_their_gaps(target):
    kk.configure(target=target)
    whole = cuda.to_device(np.arange(8.0))
    add(Foreign(whole, np.s_[::-2]), Foreign(whole, np.s_[::2]))
    assert whole.copy_to_host().tolist() == [7, 1, 7, 3, 7, 5, 7, 7]
    add(cuda.to_device(np.broadcast_to(1.0, 4)), whole[4:])
    add(Foreign(np.ones(0)), cuda.device_array(0))
    assert whole.copy_to_host().tolist() == [7, 1, 7, 3, 8, 6, 8, 8]


def test_what_numpy_would_refuse_is_refused():
    whole = cuda.to_device(np.ones(8))
    for run in (add, add.check):
        with pytest.raises(kk.KernelKitError, match="overlap in memory"):
            run(whole[:4], whole[2:6])
        with pytest.raises(ValueError, match="`y` is read-only"):
            run(np.ones(8), Foreign(whole, is_read_only=True))
    with pytest.raises(kk.KernelKitError, match="float16"):
        add(Foreign(np.ones(8, np.float16)), whole)
    driver.ordinal_of_pointers = 1
    with pytest.raises(TargetError, match="is on GPU 1, and kernels run on GPU 0"):
        add(np.ones(8), whole)
    assert whole.copy_to_host().tolist() == [1] * 8


def test_swapped_arrays_stay_on_the_device_and_the_host_sees_what_it_reads():
    def spread(u, new, steps):
        for _ in range(steps):
            for i in range(1, len(u)):
                new[i] = u[i - 1] + u[i]
            u, new = new, u
        return u

    def running_sum(x):
        for i in range(1, len(x)):
            x[i] += x[i - 1]

    u, new = Foreign(np.ones(4)), Foreign(np.ones(4))
    with copies() as made:
        assert kk.kernel(spread)(u, new, 3) is new
    assert (made, u.tolist(), new.tolist()) == ([], [1, 3, 4, 4], [1, 4, 7, 8])
    kk.kernel(running_sum)(u)
    assert u.tolist() == [1, 4, 8, 12]


def test_a_view_of_a_device_array_is_returned_with_its_contents():
    def tail(y):
        for i in range(len(y)):
            y[i] += 1
        return y[1:]

    assert kk.kernel(tail)(Foreign(np.arange(4.0))).tolist() == [2, 3, 4]


def test_a_global_on_the_device_is_read_at_each_call():
    def add_table(y):
        for i in range(len(table)):
            y[i] += table[i]

    kernel, y = kk.kernel(add_table), np.zeros(4)
    for value in (1.0, 10.0):
        table = Foreign(np.full(4, value))
        kernel(y)
    assert y.tolist() == [11] * 4
    assert "table = None" in kernel.lower(y).source


def test_a_cell_updates_device_arrays_once_and_takes_that_back(notebook):  # noqa: F811
    x, y = Foreign(np.arange(4.0)), Foreign(np.ones(4))
    notebook.define(x=x, y=y, add=add)
    loop = "for i in range(len(x)):\n    y[i] += x[i]\n"
    assert "Matches NumPy" in notebook.magic(loop, "--static").report_text
    assert (notebook["y"], notebook["i"], y.tolist()) == (y, 3, [1, 2, 3, 4])
    notebook.magic("add(x, y)", '--static --reference "y = y + x"')
    failed = notebook.fail("add(x, y)", '--static --reference "y = y - x"')
    assert isinstance(failed.error, kk.CheckFailed)
    assert y.tolist() == [1, 3, 5, 7]


def test_a_cell_cannot_catch_a_fault_and_pass(notebook):  # noqa: F811
    notebook.define(x=np.ones(4), y=np.ones(4))
    driver.failing["cuLaunchKernelEx"] = 701
    body = """
        try:
            for i in range(len(x)):
                y[i] += x[i]
        except Exception:
            pass
    """
    output = notebook.fail(body, "--static")
    assert isinstance(output.error, TargetError)
    assert output.displayed == []


def test_a_hand_written_kernel_runs_once_on_any_device_array(notebook):  # noqa: F811
    whole = cuda.to_device(np.zeros(8))
    notebook.define(cuda=cuda, y=Foreign(whole, np.s_[::2]))
    kernel = """
        @cuda.jit
        def bump(a):
            a[cuda.grid(1)] += 1
        bump[1, 4](y)
    """
    notebook.magic(kernel, "--static --report report")
    assert (notebook["report"].target, whole.copy_to_host().tolist()) == ("gpu", [1, 0] * 4)
    notebook.magic("bump[1, 4](y)", "--static --target emulator")
    notebook.fail("bump[1, 4](y)\nbump[2, 4](y)", "--static")
    assert whole.copy_to_host().tolist() == [2, 0] * 4


def test_gpu_refuses_a_kernel_that_was_made_for_the_emulator(notebook):  # noqa: F811
    kk.configure(target="emulator")
    notebook.define(idle=kk.cuda.jit(lambda a: None))
    kk.configure(target="gpu")
    assert "made for the emulator" in notebook.fail("idle[1, 1](np.ones(1))").printed
    with pytest.raises(TargetError, match="made for the emulator"):
        notebook["idle"][1, 1](np.ones(1))
