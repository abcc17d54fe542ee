"""Use arrays that are on the device already, through their mirrors (frontend/mirrors.py).

Such an array is *lent* to the kernels if they can work on it as it lies: nothing is copied then.
Any other is fetched into its mirror before the run, and sent back to the same place after it.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.codegen.statements import order_of
from kernelkit.frontend.mirrors import resident
from kernelkit.ir.aliases import family
from kernelkit.ir.nodes import Alloc, Block, Copy, Launch, Return, Space, Store, Transfer, View
from kernelkit.ir.program import Program
from kernelkit.ir.walk import contains, leaves, rewrite, statements, touched

_WIDE = 16  # bytes. A wide access must start at a multiple of its size


def is_on_gpu(array: NDArray[Any]) -> bool:
    """Whether it is the mirror of a card's array, and not of one of the emulator's."""
    return (held := resident(array)) is not None and held.stretch is not None


def fetch(values: Iterable[Any]) -> None:
    """Give the mirrors among these values their contents."""
    for held in filter(None, map(resident, values)):
        if not held.is_current and held.stretch is not None and held.stretch.size:
            _gpu().download_stretch(held.place, held.stretch)
            held.is_current = True


def send(array: NDArray[Any]) -> None:
    """If this is a mirror, give its contents to the device."""
    if not (held := resident(array)) or not array.size:
        return
    if held.stretch is None:
        held.sources[0].count_as_written()
    elif array.flags.forc:
        _gpu().upload_stretch(held.place, held.stretch)
    else:  # the gaps may belong to another array, which has changed since
        elements = array.copy()
        _gpu().download_stretch(held.place, held.stretch)
        array[...] = elements
        _gpu().upload_stretch(held.place, held.stretch)


def borrowed(mirror: NDArray[Any]) -> Any:
    """numba.cuda's array for the memory that a mirror stands for. Kernels may now change it."""
    held = resident(mirror)
    assert held, "only a mirror has memory on the device"
    held.is_current = False
    return _gpu().borrowed(held.place)


def where_it_lies(array: NDArray[Any]) -> NDArray[Any]:
    """For questions about addresses alone. To read an element of the answer may crash Python."""
    if not (held := resident(array)) or not array.size:
        return array
    return np.asarray(SimpleNamespace(__array_interface__=held.place.interface(held.place.address)))


def is_transfer_hint(arg: Any) -> bool:
    """`cuda.In(array)` and its like, among the arguments of a hand-written kernel."""
    return type(arg).__name__ in ("In", "Out", "InOut") and hasattr(arg, "value")


def lendable(program: Program, values: Mapping[str, Any]) -> list[NDArray[Any]]:
    """The mirrors of GPU arrays that only kernels touch, and that have the layout they expect."""
    held = {array: resident(values[array.name]) for array in program.input_arrays}
    on_gpu = {array: at.place for array, at in held.items() if at and at.stretch is not None}
    if not on_gpu:
        return []
    on_host, has_wide_accesses = set(_used_by_host(program.body)), contains(program.body, Copy)
    lent = []
    for array, place in on_gpu.items():
        mirror, names = values[array.name], family([array.name], program.body)
        is_one_order = len({name in program.column_major for name in names}) == 1
        fits = is_one_order and mirror.flags[order_of(array, program)]
        alignment = _WIDE if has_wide_accesses else mirror.itemsize
        if fits and place.address % alignment == 0 and names.isdisjoint(on_host):
            lent.append(mirror)
    return lent


def _used_by_host(body: Block) -> Iterator[str]:
    """To hand a whole array on, or to read an element from the device, needs no contents."""
    host = rewrite(body, lambda stmt: () if isinstance(stmt, Launch) else (stmt,))
    for stmt in statements(host):
        match stmt:
            case Store(array) | Alloc(fill=View(array)) | Transfer(array, in_place=True):
                yield array.name
            case Return(value):
                views = (leaf for leaf in leaves(value) if isinstance(leaf, View))
                yield from (view.array.name for view in views if view != View(view.array))
        yield from (name for name, array in touched((stmt,)).items() if array.space is Space.HOST)


def _gpu() -> Any:
    return importlib.import_module("kernelkit.runtime.devices.gpu_memory")
