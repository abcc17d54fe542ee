"""While a %%kernelkit cell runs, let code that says `from numba import cuda` reach us.

Launches are always taken over. The rest of the host's side is replaced only where the emulator
holds the memory. numba.cuda is as it was afterwards.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from kernelkit.cuda.dispatch import Launches, kernel_class, numba_cuda
from kernelkit.cuda.stand_ins import REFUSALS, STAND_INS

_ABSENT = object()


class _Change(NamedTuple):
    owner: Any
    name: str
    ours: Any
    theirs: Any


class Redirection:
    def __init__(self, emulated: bool) -> None:
        changes = [(kernel_class(), "__getitem__", Launches.__getitem__)]
        if emulated:
            changes += [(kernel_class(), "forall", Launches.forall)]
            changes += [(numba_cuda(), *item) for item in (STAND_INS | REFUSALS).items()]
        self._changes = [
            _Change(owner, name, ours, vars(owner).get(name, _ABSENT))
            for owner, name, ours in changes
        ]
        self._is_on = False

    @contextmanager
    def switched(self, on: bool) -> Iterator[None]:
        """Our own code switches it off, to get at the real numba.cuda."""
        was_on = self._is_on
        try:
            self._switch(on)
            yield
        finally:
            self._switch(was_on)

    def _switch(self, on: bool) -> None:
        self._is_on = on
        for owner, name, ours, theirs in self._changes:
            if on or theirs is not _ABSENT:
                setattr(owner, name, ours if on else theirs)
            elif name in vars(owner):
                delattr(owner, name)

    def imported_functions(self, namespace: dict[str, Any]) -> dict[str, Any]:
        """Stand-ins for the names that came from `from numba.cuda import to_device`."""
        return _replaced(namespace, {id(each.theirs): each.ours for each in self._changes})


def lasting_names(namespace: dict[str, Any]) -> dict[str, Any]:
    """Stand-ins that go on working after the cell, for names that would need a driver."""
    ours = {id(numba_cuda()): importlib.import_module("kernelkit.cuda")}
    random = importlib.import_module("kernelkit.cuda.random")
    if theirs := sys.modules.get("numba.cuda.random"):
        ours[id(theirs)] = random
        ours[id(theirs.create_xoroshiro128p_states)] = random.create_xoroshiro128p_states
    return _replaced(namespace, ours)


def _replaced(namespace: dict[str, Any], ours: dict[int, Any]) -> dict[str, Any]:
    """`ours` goes by the id of what it replaces, since a user's values may not be hashable."""
    return {name: ours[id(value)] for name, value in namespace.items() if id(value) in ours}
