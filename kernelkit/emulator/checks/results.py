"""What to ask of a checked launch, and what it tells."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kernelkit.arch import Dim3
from kernelkit.errors import Span

STEP_LIMIT = 150_000_000
TRACED_ACCESSES = 16_384
"""The most accesses of the traced block that are kept."""

Severity = Literal["error", "advice"]


@dataclass(frozen=True)
class Watch:
    """The settings of one checked launch. Its mappings go by an argument's position, from 0."""

    step_limit: int = STEP_LIMIT
    """A block that takes this many steps and gets nowhere is said to hang."""

    traced_block: Dim3 | None = (0, 0, 0)
    """The block whose accesses are kept. None, or a block outside the grid, keeps none."""

    written: Mapping[int, NDArray[np.bool_]] = field(default_factory=dict)
    """For fresh device memory, which elements hold a value: of the same shape, updated in place."""

    progress: Callable[[int, int], None] | None = None
    """Called now and then with the number of blocks that are done, and the number in the grid."""

    offsets: Mapping[int, int] = field(default_factory=dict)
    """For a slice of a device array, the bytes from that array's start to the slice's own."""

    most_requests: int | None = None
    """Stop soon after this many requests, even within a block, and leave the rest undone."""

    most_traced: int = TRACED_ACCESSES

    only_traced: bool = False
    """Run the traced block and no other."""


@dataclass(frozen=True)
class Party:
    """One of the two threads of a race."""

    block: Dim3
    thread: Dim3
    action: str  # "read", "write" or "atomic"


@dataclass(frozen=True)
class Collision:
    """The element of a race. Its parties are in the order of the fault's `others`."""

    array: str
    space: str
    shape: tuple[int, ...]
    index: tuple[int, ...]
    parties: tuple[Party, ...]


@dataclass(frozen=True)
class Fault:
    """One finding, with its repeats merged."""

    severity: Severity
    kind: str
    message: str
    """What happened, in a sentence or two. It leaves out `others` and `repair`."""

    span: Span
    others: tuple[tuple[Span, str], ...] = ()
    """The lines that take part, each with who does what there. `span` may be among them."""

    repair: str = ""
    count: int = 1
    collision: Collision | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        lines = (f"  line {span.line}  {words}" for span, words in self.others)
        return "\n".join([self.message, *lines, f"  {self.repair}"]).rstrip()


@dataclass(frozen=True)
class Counters:
    """docs/counters.md defines each one."""

    global_load_requests: int = 0
    global_store_requests: int = 0
    shared_requests: int = 0
    global_load_sectors: int = 0
    global_store_sectors: int = 0
    bank_conflicts: int = 0
    active_threads: int = 0
    global_atomics: int = 0
    shared_atomics: int = 0
    barriers: int = 0
    divergent_branches: int = 0
    flops: int = 0

    def __add__(self, other: Counters) -> Counters:
        return Counters(*map(operator.add, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Access:
    """One thread's part in a request."""

    request: int
    """Counts from 0, warp after warp. Lanes that access memory together have the same number."""

    phase: int
    """How many barriers the block had passed."""

    thread: Dim3
    span: Span
    action: Literal["load", "store", "atomic"]
    space: Literal["global", "shared"]
    array: str
    index: tuple[int, ...]
    offset: int
    """In bytes, from the start of the block's shared memory or of the array's allocation."""

    size: int


@dataclass(frozen=True)
class Inspection:
    faults: tuple[Fault, ...]
    """Errors, and then advice."""

    counters: Counters
    lines: Mapping[Span, Counters]
    """For each whole line that counted anything. A thread is active on every line that it uses."""

    accesses: Sequence[Access] = ()
    """The traced block's first requests, whole, up to the watch's `most_traced` accesses."""

    finished: bool = True
    """False if a hang, a divergent barrier or `most_requests` ended the launch early."""

    blocks: int = 0
    """How many ran to their end."""

    all_accesses: bool = True
    """False if the traced block made more accesses than were kept."""

    exact: bool = True
    """False if some requests were too long to hold, and so were counted in several parts."""

    local_work: int = 0
    """The accesses to local arrays, as the requests that `most_requests` takes them for."""
