"""Compile the code that all kernels share once, and keep it on disk."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from kernelkit.emulator.native import entry_point

SOURCES = sorted(Path(__file__).parent.rglob("*.py"))


def compiled_once(
    function: Callable[..., Any], signature: tuple[Any, ...], **options: Any
) -> Callable[..., Any]:
    """numba notices changes only to the function's own file, so its name tells of the others."""
    text = b"".join(source.read_bytes() for source in SOURCES)
    function.__qualname__ = f"{function.__name__}_{hashlib.sha256(text).hexdigest()[:16]}"
    try:
        dispatcher = numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written
        dispatcher = numba.njit(function, **options)
    return entry_point(dispatcher, signature)
