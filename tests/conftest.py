import gc
import signal

import pytest
from hypothesis import HealthCheck, settings
from numba import cuda

# Compiled functions live on as millions of objects, and each full collection walks them all.
gc.set_threshold(200_000, 10, 10)

# A shell's background jobs ignore interrupts, and the tests of the stop button would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--rehearse", action="store_true", help="run the gpu tests that can on the emulator"
    )


def pytest_runtest_setup(item):
    if not item.get_closest_marker("gpu"):
        return
    if item.config.getoption("rehearse"):
        if "target" not in item.fixturenames:
            pytest.skip("needs an NVIDIA GPU, and cannot be rehearsed")
    elif not cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture
def target(request):
    """Where a `gpu` test runs. A test for both places gives them as indirect parameters."""
    return "emulator" if request.config.getoption("rehearse") else getattr(request, "param", "gpu")
