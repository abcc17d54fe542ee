import pytest

from kernelkit.options import Options
from kernelkit.runtime import settings


@pytest.fixture(autouse=True)
def pinned_defaults(monkeypatch):
    """The same outcome on every machine, and no `configure` that outlives its test."""
    monkeypatch.setattr(settings, "_defaults", Options().updated(target="emulator", arch="sm_90"))
