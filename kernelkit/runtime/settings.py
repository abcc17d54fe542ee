"""The defaults that `configure` sets, for the rest of a notebook or a script."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kernelkit.errors import OptionError
from kernelkit.options import Options
from kernelkit.passes.pipeline import require_known

_defaults = Options()
_hints = True


def configure(*, hints: bool | None = None, **options: Any) -> None:
    """Change the defaults of the options that `kernel` takes, also for kernels that exist already.

    A kernel's own options and a cell's flags come first. `hints=False` turns off the exercises'
    hints and solutions.
    """
    global _defaults, _hints
    if hints not in (None, True, False):
        raise OptionError(f"hints takes True or False, not {hints!r}.")
    _defaults = resolved(**options)
    _hints = _hints if hints is None else hints


@contextmanager
def pinned(options: Options) -> Iterator[None]:
    """Other defaults for a while, whatever has been configured."""
    global _defaults
    configured, _defaults = _defaults, options
    try:
        yield
    finally:
        _defaults = configured


def wants_hints() -> bool:
    return _hints


def defaults() -> Options:
    return _defaults


def resolved(**overrides: Any) -> Options:
    """The defaults, with these options changed."""
    options = _defaults.updated(**overrides)
    require_known(options)
    return options
