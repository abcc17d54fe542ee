"""`from kernelkit import cuda`: numba.cuda on a GPU that works, and the emulator elsewhere.

All that a kernel uses inside is numba.cuda's own. Only the host's side has stand-ins. In order:

    stand_ins    which names those are (from `allocation`, `dispatch`, `streams` and `card`)
    arrays       device arrays, which remember what has been written
    session      one launch, from its arguments to its report (with `staging` and `callers`)
    emulating    `kk.emulate`
    redirect     puts the stand-ins into numba.cuda itself while a %%kernelkit cell runs
    on_gpu       such a cell's launches where there is a GPU

`random` and `copies` are for users to import.
"""

import importlib as _importlib
from typing import Any as _Any

_FILES = ("allocation", "card", "dispatch", "streams")


def __getattr__(name: str) -> _Any:
    if name in _FILES or (name.startswith("__") and name != "__all__"):
        raise AttributeError(name)  # which sends `from kernelkit.cuda import card` to the file
    return _importlib.import_module("kernelkit.cuda.stand_ins").member(name)


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
