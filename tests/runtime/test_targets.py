import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numba import cuda

import kernelkit as kk
from kernelkit.errors import TargetError
from kernelkit.runtime.checking import check
from kernelkit.runtime.devices import gpu, targets
from tests.runtime import stand_in_driver


def saxpy(alpha, x, y):
    for i in range(len(x)):
        y[i] = alpha * x[i] + y[i]


@pytest.fixture
def card(monkeypatch):
    """Pretend to find a card. Its trial launch does what the test sets."""
    targets.best_target.cache_clear()
    monkeypatch.setattr(cuda, "is_available", lambda: True)
    yield lambda trial: monkeypatch.setattr(gpu, "trial_launch", trial)
    targets.best_target.cache_clear()


def test_a_failed_trial_launch_gives_the_emulator_and_the_reason(card):
    trials = []

    def trial():
        trials.append(1)
        raise RuntimeError("the driver is too old\nand much more")

    card(trial)
    args = (2.0, np.ones(3), np.ones(3))
    with pytest.warns(RuntimeWarning, match="CPU emulator, because a trial launch"):
        report = kk.kernel(saxpy, target="auto", arch=None).check(*args)
    assert (report.ok, report.target, report.lowering.arch.name) == (True, "emulator", "sm_90")
    assert report.device == "a trial launch on the GPU failed: the driver is too old"
    with pytest.raises(TargetError, match=r"driver is too old.*kernelkit doctor"):
        kk.kernel(saxpy, target="gpu")(*args)
    assert kk.kernel(saxpy, target="gpu").lower(*args).source
    assert len(trials) == 1


def test_the_arch_is_that_of_the_card(card):
    card(lambda: ("Some GPU", (8, 6)))
    assert kk.kernel(saxpy, arch=None).lower(2.0, np.ones(3), np.ones(3)).arch.name == "sm_86"


@pytest.mark.parametrize(
    ("error", "kind"), [(1e-10, "fused-multiply-add"), (0.01, "wrong-result"), (0.0, None)]
)
def test_a_small_difference_that_only_the_gpu_shows_is_advice(monkeypatch, error, kind):
    execute = check.execute

    def on_a_pretend_gpu(lowering, values, options, measured):
        run = execute(lowering, values, replace(options, target="emulator"), measured)
        if options.target == "gpu":
            values["y"][1] += error
        return replace(run, report=replace(run.report, target=options.target))

    monkeypatch.setattr(check, "execute", on_a_pretend_gpu)
    report = kk.kernel(saxpy, target="gpu").check(0.3, np.ones(3), np.ones(3))
    assert [finding.kind for finding in report.findings] == [kind] * bool(kind)
    assert report.ok == (kind != "wrong-result")


def test_the_gpu_path_on_numbas_simulator(tmp_path):
    """The simulator is chosen when numba.cuda is imported, so it needs a process of its own."""
    command = [sys.executable, str(Path(__file__).with_name("on_simulator.py"))]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "IPYTHONDIR": str(tmp_path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc") or cuda.implementation != "NVIDIA",
    reason="needs Linux, a C compiler and numba-cuda",
)
def test_the_gpu_path_on_a_stand_in_driver(tmp_path):
    tests = Path(__file__).with_name("on_stand_in_driver.py")
    command = [sys.executable, "-m", "pytest", "-n0", "--noconftest", "--tb=native", str(tests)]
    environment = stand_in_driver.built(tmp_path)
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
