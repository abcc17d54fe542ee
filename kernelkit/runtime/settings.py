"""The defaults that `configure` sets, for the rest of a notebook or a script."""

from __future__ import annotations

from typing import Any

from kernelkit.options import Options
from kernelkit.passes.pipeline import require_known

_defaults = Options()


def configure(**options: Any) -> None:
    """Change the defaults of the options that `kernel` takes, also for kernels that exist already.

    A kernel's own options and a cell's flags come first.
    """
    global _defaults
    _defaults = resolved(**options)


def defaults() -> Options:
    return _defaults


def resolved(**overrides: Any) -> Options:
    """The defaults, with these options changed."""
    options = _defaults.updated(**overrides)
    require_known(options)
    return options
