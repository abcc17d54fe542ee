"""numba.cuda.random, with its states in the memory of whichever device runs the kernels."""

import importlib as _importlib
from typing import Any as _Any

from kernelkit import cuda as _cuda


def create_xoroshiro128p_states(
    n: int, seed: int, subsequence_start: int = 0, stream: _Any = 0
) -> _Any:
    """A device array of `n` generators, which give the numbers that they give on a GPU."""
    states = _cuda.device_array(n, dtype=__getattr__("xoroshiro128p_dtype"), stream=stream)
    __getattr__("init_xoroshiro128p_states")(states, seed, subsequence_start, stream)
    return states


def __getattr__(name: str) -> _Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_importlib.import_module("numba.cuda.random"), name)
