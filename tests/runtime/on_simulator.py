"""The GPU path, with Numba's simulator in place of a card. test_targets.py runs this."""

from unittest import mock

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from numba import cuda
from traitlets.config import Config

import kernelkit as kk
from kernelkit.errors import TargetError
from kernelkit.runtime.devices import gpu, targets


def accumulate(x, y, steps):
    for _ in range(steps):
        for i in range(len(x)):
            y[i] += x[i]
    return y[0]


def gather(table, index):
    out = np.empty(len(index), table.dtype)
    for i in range(len(index)):
        out[i] = table[index[i]]
    return out


def transpose(a, out):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i, j]


assert "simulator is not a GPU" in targets.best_target().device
assert kk.kernel(gather).check(np.ones(3), np.arange(3)).target == "emulator"

card = mock.Mock(compute_capability=(8, 0))
card.name = b"Simulated"
with mock.patch.object(cuda, "get_current_device", return_value=card, create=True):
    assert gpu.trial_launch() == ("Simulated", (8, 0))

targets.best_target = lambda: targets.Target("gpu", "Simulated")
kk.configure(target="gpu", arch="basic", block=8)
gpu._MOST_PENDING = 2
cuda.event.elapsed_time = lambda start, end: 1.0  # the simulator's events have no clock

# The warm-up must not add to y, nor count as a launch.
x, y = np.arange(20.0), np.ones(40)[::2]
report = kk.kernel(accumulate, skip="interchange").check(x, y, 5)
assert (report.ok, report.target, len(report.launches)) == (True, "gpu", 5), report
assert report.timing.kernel == pytest.approx(0.005)
assert [each.counters.active_threads for each in report.launches] == [20] * 5
assert min(report.timing.copy, report.timing.compile) > 0
assert "kernels 5.0 ms on Simulated" in str(report)
assert kk.kernel(accumulate)(x, y, 2) == 1
assert y.tolist() == (1 + 2 * x).tolist()

assert kk.kernel(transpose).check(np.arange(12).reshape(3, 4).T, np.zeros((3, 4), int)).ok
assert kk.kernel(gather).check(x, np.arange(-5, 5)).ok
assert kk.kernel(gather).check(x, np.arange(0)).ok
with pytest.raises(IndexError):
    kk.kernel(gather)(x, np.array([3, 20]))

with (
    mock.patch.object(cuda, "to_device", side_effect=RuntimeError("CUDA_ERROR_OUT_OF_MEMORY")),
    pytest.raises(TargetError, match="take an array of 160 bytes: the card is out of memory"),
):
    kk.kernel(accumulate)(x, y, 1)

# A hand-written kernel in a cell is checked on the emulator, and then launched.
shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
shell.run_line_magic("load_ext", "kernelkit")
shell.user_ns["x"] = x = np.zeros(8)
CELL = """%%kernelkit --report report --reference "x += 2" --static
from numba import cuda
@cuda.jit
def bump(a):
    a[cuda.grid(1)] += 1
bump[1, 8](x)
d_x = cuda.to_device(x)
bump[{}, 8](d_x)
d_x.copy_to_host(x);
"""
shell.run_cell(CELL.format(1)).raise_error()
report = shell.user_ns["report"]
assert (report.ok, report.target, x.tolist()) == (True, "gpu", [2] * 8), report
assert report.launches[1].counters.active_threads == 8
assert report.timing.kernel == pytest.approx(0.002)
assert isinstance(shell.run_cell(CELL.format(2)).error_in_exec, kk.CheckFailed)
assert (shell.user_ns["report"].findings[0].kind, x.tolist()) == ("out-of-bounds", [2] * 8)
