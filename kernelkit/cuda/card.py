"""What numba.cuda would say of the card: one device, which is plainly the emulator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelkit.cuda.callers import misuse
from kernelkit.errors import TargetError
from kernelkit.runtime.settings import defaults


@dataclass(frozen=True)
class Card:
    """It has the limits of the `arch` that is emulated, and nothing that tells of speed or size."""

    id: int = 0
    name: str = "kernelkit CPU emulator"

    def __getattr__(self, name: str) -> Any:
        arch = defaults().limits
        facts = {
            "compute_capability": arch.compute_capability,
            "WARP_SIZE": arch.warp_size,
            "MAX_THREADS_PER_BLOCK": arch.max_block_threads,
            "MAX_SHARED_MEMORY_PER_BLOCK": arch.max_static_shared_bytes,
            **{f"MAX_BLOCK_DIM_{axis}": n for axis, n in zip("XYZ", arch.max_block, strict=True)},
            **{f"MAX_GRID_DIM_{axis}": n for axis, n in zip("XYZ", arch.max_grid, strict=True)},
        }
        if name not in facts:
            known = ", ".join(facts)
            raise misuse(AttributeError, f"the emulator has no {name}. It can tell {known}.")
        return facts[name]

    def reset(self) -> None:
        """There is no context to destroy."""

    def __enter__(self) -> None:
        """As in `with cuda.gpus[0]:`."""

    def __exit__(self, *_: object) -> None:
        pass


@dataclass(frozen=True)
class Cards:
    current: Card = Card()

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Card]:
        yield self.current

    def __getitem__(self, position: int) -> Card:
        return [self.current][position]


gpus = Cards()


def is_available() -> bool:
    """Kernels can be launched."""
    return True


def detect() -> bool:
    print(f"No GPU is in use. Kernels run on the {gpus.current.name}.")
    return True


def get_current_device() -> Card:
    return gpus.current


def list_devices() -> Cards:
    return gpus


def select_device(device_id: int) -> Card:
    if device_id != 0:
        raise misuse(TargetError, f"the emulator is device 0, and there is no device {device_id}.")
    return gpus.current


def close() -> None:
    """There is no context to destroy."""
