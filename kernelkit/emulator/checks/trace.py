"""The accesses of the traced block. Few reports are ever drawn, so each is made on demand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from kernelkit.emulator.checks.arrays import Array
from kernelkit.emulator.checks.findings.evidence import Places
from kernelkit.emulator.checks.monitor.state import ADDRESS_MASK, ATOMIC, SITE_SHIFT, STORE
from kernelkit.emulator.checks.results import Access
from kernelkit.emulator.thread import position


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Sequence[Access]):
    places: Places
    rows: NDArray[np.int64]

    # Each of these has an entry for each access.
    requests = property(lambda self: self.rows[:, 0])
    phases = property(lambda self: self.rows[:, 1])
    threads = property(lambda self: self.rows[:, 2])
    sites = property(lambda self: self.rows[:, 3] >> SITE_SHIFT)
    addresses = property(lambda self: self.rows[:, 3] & ADDRESS_MASK)

    def array_of(self, at: int) -> Array:
        return self.places.locate(int(self.sites[at]), int(self.addresses[at]))[0]

    def __len__(self) -> int:
        return len(self.rows)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} accesses>"

    @overload
    def __getitem__(self, at: int) -> Access: ...
    @overload
    def __getitem__(self, at: slice) -> Trace: ...
    def __getitem__(self, at: int | slice) -> Access | Trace:
        if isinstance(at, slice):
            return Trace(self.places, self.rows[at])
        request, phase, thread, event = self.rows[at].tolist()
        number, address = event >> SITE_SHIFT, event & ADDRESS_MASK
        site, (array, index) = self.places.sites[number], self.places.locate(number, address)
        action: Literal["load", "store", "atomic"]
        action = "atomic" if site.action >= ATOMIC else "store" if site.action == STORE else "load"
        return Access(
            request,
            phase,
            position(thread, self.places.block),
            self.places.spans[number],
            action,
            "shared" if array.home == "shared" else "global",
            array.name,
            index,
            address - array.allocation,
            site.size,
        )
