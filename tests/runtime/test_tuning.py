import numpy as np
import pytest

import kernelkit as kk
from kernelkit.errors import TargetError
from kernelkit.runtime import tuning
from kernelkit.runtime.devices.targets import Target
from kernelkit.runtime.references import progress
from tests.analysis.model.samples import arrays, halve_until_small, transpose

OPTIONS = {"target": "emulator", "arch": "sm_90"}


def double(x):
    for i in range(len(x)):
        x[i] *= 2


def block_of(kernel, *args):
    [cost] = kernel.lower(*args).cost.kernels
    return cost.threads


def test_the_model_ranks_and_the_kernel_uses_the_best():
    args = arrays((600, 600), (600, 600))
    kernel = kk.kernel(transpose, **OPTIONS)
    before, result = kernel.lower(*args), kernel.tune(*args)
    times = [candidate.seconds for candidate in result.candidates]
    assert result.ranked_by == "model"
    assert times == sorted(times)
    assert result.options["tile"]
    assert kernel.lower(*args).cost.seconds == times[0] < before.cost.seconds
    again = kk.kernel(transpose, **OPTIONS, **result.options)
    assert again.lower(*args).source == kernel.lower(*args).source
    for text in (repr(result), result._repr_html_()):
        assert "by a model of one H100 SXM. Nothing was run or measured." in text
        assert f"give tile={result.options['tile']}" in text


@pytest.fixture
def card(monkeypatch):
    """A stand-in for a GPU, on which the time is whatever the test says for a size of block."""
    times = {}

    def seconds(lowering, values, options):
        time = times.get(lowering.cost.kernels[0].threads, 1.0)
        if isinstance(time, Exception):
            raise time
        return time

    monkeypatch.setattr(tuning, "target_for", lambda options: Target("gpu", "a stand-in"))
    monkeypatch.setattr(tuning, "gpu_seconds", seconds)
    return times


def test_a_gpu_ranks_by_time_and_a_candidate_may_fail(card):
    card |= {128: 0.002, 512: TargetError("too many registers\nRun the doctor.")}
    kernel, x = kk.kernel(double, **OPTIONS), np.ones(5000)
    kernel(x)
    result = kernel.tune(x)
    assert (result.ranked_by, result.options) == ("time", {"block": (128,)})
    assert (result.candidates[-1].seconds, result.candidates[-1].note) == (
        None,
        "too many registers",
    )
    assert "by its kernels' time on a stand-in" in repr(result)
    assert kernel.check(x).launches[0].block == (128, 1, 1)
    assert kernel._current_options().block == (128, 1, 1)

    card |= {128: 1.0, 256: 0.5}
    assert kernel.tune(x).options == {}
    assert block_of(kernel, x) == 256


def test_a_method_stays_tuned(card):
    class Owner:
        @kk.kernel(**OPTIONS)
        def double(self, x):
            for i in range(len(x)):
                x[i] *= 2

    card[64] = 0.5
    Owner().double.tune(np.ones(5000))
    assert block_of(Owner().double, np.ones(5000)) == 64


def test_timing_runs_on_copies():
    kernel, x = kk.kernel(double, **OPTIONS), np.ones(5000)
    assert tuning.gpu_seconds(kernel.lower(x), {"x": x}, kernel._current_options()) > 0
    assert (x == 1).all()


def test_what_cannot_be_ranked_stays_as_it_was():
    result = kk.kernel(halve_until_small, **OPTIONS).tune(*arrays(999, 999))
    assert result.options == {}
    assert "stays as it was: data decides its work" in repr(result)
    assert "launches no kernel" in repr(kk.kernel(double, **OPTIONS).tune(np.ones(0)))


def test_a_search_that_takes_a_while_has_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_STEPS_QUIET_SECONDS", 0)
    kk.kernel(double, **OPTIONS).tune(np.ones(5000))
    assert "Tuning double" in capsys.readouterr().err


@pytest.mark.gpu
def test_on_a_card():
    kernel, x = kk.kernel(double, target="gpu"), np.ones(1 << 22, np.float32)
    result = kernel.tune(x)
    assert result.ranked_by == "time"
    assert all(candidate.seconds > 0 for candidate in result.candidates)
    assert (x == 1).all()
