"""The monitor's memory. Python lays it out before a launch, and reads it afterwards."""

from __future__ import annotations

from kernelkit.emulator.checks.monitor.functions import compiled
from kernelkit.emulator.checks.monitor.structs import Struct, Words
from kernelkit.emulator.thread import MOST_THREADS

# A *record* tells of one access in one word: | time | thread | is atomic | site |.
# Times are kept in place, as multiples of TICK, so that a record compares with a time as it is.
SITES = 1 << 15
IS_ATOMIC = SITES
THREAD_SHIFT = 16
THREAD_MASK = MOST_THREADS - 1
TICK = 1 << 26
TIME_BITS = 37
IN_FLIGHT = 1 << 62  # added to the record of an asynchronous copy, until it lands
UNWRITTEN = 1  # in place of a write's record: fresh device memory

# The words of a shadow cell, each a record. Only a kernel that has atomics gets the last.
WRITER, READER, OTHER_READER, UPDATER = range(4)

# An *event* in a lane's log: | site | the device address, or which way a branch went |.
EVENT_BYTES = 8
SITE_SHIFT = 47
ADDRESS_MASK = (1 << SITE_SHIFT) - 1
GLOBAL_START = 1 << 32  # device addresses below this are in shared memory
LOG_FULL = 512  # a lane with this many events yields at its next loop
LOG_ROOM = 8192 + 8  # no power of two, so that lanes use different parts of the cache

# What a site does. A peek is the plain read that a compare-and-swap loop starts from.
LOAD, PEEK, STORE, ATOMIC, ATOMIC_STORE, FETCHING_ATOMIC, BRANCH, ARITHMETIC = range(8)
ATOMICS = frozenset({ATOMIC, ATOMIC_STORE, FETCHING_ATOMIC})
ASYNC_LOAD, ASYNC_STORE = 1, 2  # the two ends of an asynchronous copy

# What a note is about.
(
    RACE,
    UNWRITTEN_READ,
    OUT_OF_BOUNDS,
    NEGATIVE_INDEX,
    EARLY_EXIT,
    DIVERGED_BARRIER,
    DIVERGED_WARP,
    OUTSIDE_MASK,
    UNAWAITED,
    MISALIGNED,
    MISPLACED,
) = range(11)

FLAGS = 4096  # slots in the hash table of atomics' addresses
LOCAL_ACCESSES_PER_REQUEST = 128  # checking so many takes about as long as checking a request

# What an access and a branch weigh in a loop that may never end. In other loops each weighs 1.
FULL_STEP, BRANCH_STEP = 256, 64


class Region(Struct):
    """Shared memory, an argument, or several arguments that overlap."""

    start: int
    end: int
    to_device: int  # add it to an address, to get the one that a GPU would use
    cells: Words  # the shadow
    has_cells: int  # memory that the kernel only reads needs none
    grain_shift: int  # a cell stands for 1 << grain_shift bytes
    origin: int  # records from before this time are void
    cells_written: int
    last_written: int  # the highest address
    last_site: int  # which wrote there


class Site(Struct):
    """One access, branch, barrier or run of arithmetic in the compiled code."""

    action: int
    size: int  # of an element or a copy, in bytes
    asynchrony: int
    region: Region  # where its last access went
    position: int  # in the order in which a warp's lanes catch up with each other
    line: int  # its row of `State.active`
    step_weight: int
    last_step: int
    lowest: int  # of the global addresses that it has used in this block
    highest: int
    first_note: int
    fewest_sectors: int  # what its requests would take if each one's elements were adjacent
    global_load_requests: int
    global_store_requests: int
    shared_requests: int
    global_load_sectors: int
    global_store_sectors: int
    bank_conflicts: int
    active_threads: int
    global_atomics: int
    shared_atomics: int
    barriers: int
    divergent_branches: int
    flops: int


class Note(Struct):
    """The first of the faults of one kind between two sites, and how many there were."""

    kind: int
    site: int
    other_site: int
    next: int  # at the same site; 0 ends the list
    count: int
    block: int
    thread: int
    address: int  # on the device; or -1 less an offset into a frame; or which index is bad
    detail: int  # the other access's record, the other thread, or a mask
    crosses_blocks: int  # whether any of these races does, even if the first does not


class Knowledge(Struct):
    """Accesses from before `time`, passed on through atomics on the flags that `flags` hashes."""

    time: int
    flags: int


class LastFence(Struct):
    time: int
    phase: int  # the start of the phase that it was in


class Flight(Struct):
    """An asynchronous copy that is under way. Its place in the table follows from its target."""

    site: int  # of its target; 0 for a free place
    offset: int  # of its target, in shared memory
    source: int
    group: int
    next: int  # the thread's one before it; 0 ends the list


class Queue(Struct):
    """One thread's asynchronous copies."""

    first: int
    committed: int  # groups so far


class Lane(Struct):
    """Addresses in its log."""

    start: int
    tail: int
    full: int
    end: int  # there is room for one word more, to mark the end


class State(Struct):
    code: int  # the address of the compiled monitor; `hooks.tell` expects it first
    fourth_argument: int

    # The launch
    threads: int
    warp_size: int
    banks: int
    bank_shift: int
    sector_shift: int
    sites: Site
    site_count: int
    regions: Region  # shared memory comes first
    region_count: int
    cell_words: int

    # For `shortcuts.read`
    shared_start: int
    shared_cells: int
    shared_bytes: int
    shared_grain: int

    # Who runs
    blocks_finished: int
    block: int
    thread: int
    warp: int
    lane: Lane
    me: int  # the time and the thread, ready to go into a record
    frame: int
    frame_bytes: int
    local_written: int  # the address of a flag for each byte of each frame
    frame_written: int  # the address of the running thread's part of that
    started: Words  # for each thread, the start of the last block in which it ran

    # Time
    clock: int
    block_shift: int  # a time, shifted by this, is 1 more than its block's number
    block_start: int
    phase_start: int  # a phase lasts from one barrier to the next
    phase: int
    last_syncwarp: int
    known: Words  # for each thread and lane, the time of the last syncwarp that links them

    # Fences and atomics; see `ordering`
    synchronises: int  # whether the kernel has any that can order accesses
    has_fences: int
    fences: LastFence  # for each scope, one for each thread and then two for the block
    published: Knowledge  # a row for this block's own use, and then rows for blocks of the grid
    published_rows: int
    acquired: Knowledge  # one for each thread, and then two for the block
    flags: Words

    # Asynchronous copies; see `flights`
    flights: Flight
    flight_bytes: int  # of shared memory, for each place in that table; 0 if there is none
    queues: Queue

    # Requests
    lanes: Lane
    heads: Words
    head_lanes: Words
    events: Words  # of the request in hand, by lane
    distinct: Words
    bank_loads: Words
    active: Words  # for each line and warp, a mask of lanes. Row 0 is for the whole kernel.
    active_rows: int
    warps: int
    active_threads: int
    inexact: int
    requests_left: int
    local_accesses: int

    # The traced block
    traced_block: int
    trace: Words  # for each access: the request, the phase, the thread and the event
    trace_length: int
    trace_room: int
    trace_requests: int
    trace_is_cut: int

    # Faults
    notes: Note
    note_count: int
    note_room: int
    indices: Words  # row 0 holds a stray index for the monitor to read; a note's row keeps it
    index_words: int
    zeros: int  # what a read that is out of bounds reads instead
    sink: int  # and where such a write goes
    last_sites: Words  # for each thread that has finished, the site of its last event
    leaver: int  # of those that finished in this phase, the one that got furthest; or -1
    steps: int
    step_weight: int  # of the last site
    steps_at_progress: int
    step_limit: int
    hung: int
    hung_thread: int


@compiled
def note(state: State, kind: int, site: int, other_site: int, address: int, detail: int) -> None:
    """Count a fault of the running thread. Only the first of its sort is kept in full."""
    crosses_blocks = kind == RACE and detail < state.block_start
    number = state.sites[site].first_note
    while number:
        old = state.notes[number]
        if old.kind == kind and old.other_site == other_site:
            old.count += 1
            old.crosses_blocks |= crosses_blocks
            return
        number = old.next
    if state.note_count == state.note_room:  # only races can be so many, and those are told
        return
    number = state.note_count
    state.note_count += 1
    new = state.notes[number]
    new.kind, new.site, new.other_site, new.count = kind, site, other_site, 1
    new.block, new.thread, new.address, new.detail = state.block, state.thread, address, detail
    new.crosses_blocks = crosses_blocks
    new.next = state.sites[site].first_note
    state.sites[site].first_note = number
    for word in range(state.index_words):
        state.indices[number * state.index_words + word] = state.indices[word]
