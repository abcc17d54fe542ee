"""A plugin for pytest's workers. After a kernel's fault, all their later tests would fail."""

import os

from numba import cuda


def pytest_runtest_teardown() -> None:
    try:
        cuda.synchronize()
    except Exception:
        os._exit(1)  # xdist blames this test, and starts another worker
