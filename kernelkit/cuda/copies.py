"""Wide and asynchronous copies, for hand-written kernels.

    from kernelkit.cuda.copies import commit_copies, copy_async, wait_for_copies

They are made from the text that a generated module defines them with, in `kernelkit.intrinsics`.
"""

from kernelkit import intrinsics as _intrinsics
from kernelkit.codegen.module import load_source as _load_source

__all__ = ["commit_copies", "copy_async", "copy_wide", "wait_for_copies"]

_NAMES = {word: word for word in (*_intrinsics.IMPORTS, "pointer_to")}
_IMPORTS = [f"from {module} import {name}" for name, module in _intrinsics.IMPORTS.items()]
_POINTER_TO = _intrinsics.POINTER_TO.format(name="pointer_to", **_NAMES)
_COPIES = [
    (_intrinsics.DECORATOR + text).format(name=name, **_NAMES)
    for name, text in _intrinsics.TEXTS.items()
]
_SOURCE = "\n".join([*_IMPORTS, _POINTER_TO, *_COPIES])
_DEFINED = _load_source(_SOURCE, "<kernelkit copies>")

copy_wide = _DEFINED["copy_wide"]
copy_async = _DEFINED["copy_async"]
commit_copies = _DEFINED["commit_copies"]
wait_for_copies = _DEFINED["wait_for_copies"]
