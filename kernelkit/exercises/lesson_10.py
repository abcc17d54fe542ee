"""Matmul II: registers and pipelines."""

from kernelkit.arch import Arch
from kernelkit.emulator.device.copies import End, Grouping
from kernelkit.exercises.common import Complaint, factors, starter_and_solution
from kernelkit.grading.budgets import compiled_for
from kernelkit.grading.exercise import Exercise
from kernelkit.runtime.report import Report


def warp_steps(rows: int, depth: int, columns: int) -> int:
    """For each block of 32×32 outputs, its 8 warps take a step for each tile."""
    return rows * columns // 1024 * 8 * depth // 16


two_by_two = Exercise(
    "two-by-two",
    title="A patch by hand",
    task="""
        A block of 16×16 threads owns 32×32 outputs. Each thread should compute four of them, 16
        rows and 16 columns apart, but this one leaves the lower two at zero. Compute them, with
        just one more read of shared memory for each `dk`. The tiles divide all the sizes.
    """,
    **starter_and_solution("""
        @cuda.jit
        def two_by_two(A, B, C):
            A_tile = cuda.shared.array((32, 16), float32)
            B_tile = cuda.shared.array((2, 16, 16), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            i, j = cuda.blockIdx.y * 32 + y, cuda.blockIdx.x * 32 + x
            c00 = c01 = c10 = c11 = float32(0)
            for k0 in range(0, A.shape[1], 16):
                for half in range(2):
                    A_tile[y + 16 * half, x] = A[i + 16 * half, k0 + x]
                    B_tile[half, y, x] = B[k0 + y, j + 16 * half]
                cuda.syncthreads()
                for dk in range(16):
    -               a0 = A_tile[y, dk]
    +               a0, a1 = A_tile[y, dk], A_tile[y + 16, dk]
                    b0, b1 = B_tile[0, dk, x], B_tile[1, dk, x]
                    c00, c01 = c00 + a0 * b0, c01 + a0 * b1
    +               c10, c11 = c10 + a1 * b0, c11 + a1 * b1
                cuda.syncthreads()
            C[i, j], C[i, j + 16] = c00, c01
            C[i + 16, j], C[i + 16, j + 16] = c10, c11
    """),
    hints=[
        "The lower two outputs are in the same columns as the upper two. Which of the values "
        "that they need does the thread hold already?",
        "Read `A_tile[y + 16, dk]` into a variable, once, and multiply it by `b0` and by `b1`.",
    ],
    explanation="""
        One more read doubles the arithmetic, because `b0` and `b1` are already in registers. Four
        reads now feed four multiply-adds, where one output for each thread would take eight.
    """,
    sizes=[(32, 48, 64), (64, 16, 32), (32, 32, 32)],
    inputs=factors,
    outputs="C",
    reference=lambda A, B: A @ B,
    launch=lambda rows, columns: ((columns // 32, rows // 32), (16, 16)),
    at_most={
        "shared_requests": lambda rows, depth, columns: 68 * warp_steps(rows, depth, columns),
        "global_load_requests": lambda rows, depth, columns: 4 * warp_steps(rows, depth, columns),
    },
)


def keeps_a_tile_under_way(report: Report) -> Complaint:
    """No counter shows a wait that is too strict, so this looks at the waits that were compiled."""
    copies = compiled_for(report.launches[0]).translation.copies
    if not any(isinstance(each, End) and each.is_async for each in copies):
        return "The tiles must still come by copy_async."
    if any(isinstance(each, Grouping) and each.pending == 0 for each in copies):
        return (
            "wait_for_copies(0) also waits for a tile that is not needed yet, so the third buffer "
            "gains nothing. How many groups may stay under way?"
        )
    return None


missing_wait = Exercise(
    "missing-wait",
    title="Find the missing wait",
    task="""
        With three buffers, two tiles can be on their way at once. This kernel orders them
        properly, and never waits. Add one `wait_for_copies(n)` to `deeper`, and no barrier. Where
        does it go, and what is `n`? The checker's suggestion is safe, but you can do better:
        wait for no tile sooner than it is needed.
    """,
    answer="deeper",
    **starter_and_solution("""
        from kernelkit.cuda.copies import commit_copies, copy_async, wait_for_copies


        @cuda.jit(device=True)
        def order(A_tiles, B_tiles, A, B, step):
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
            if step < A.shape[1] // 16:
                copy_async(A_tiles, (step % 3, y, x), A, (i, 16 * step + x), 4)
                copy_async(B_tiles, (step % 3, y, x), B, (16 * step + y, j), 4)
            commit_copies()


        @cuda.jit
        def deeper(A, B, C):
            A_tiles = cuda.shared.array((3, 16, 16), float32)
            B_tiles = cuda.shared.array((3, 16, 16), float32)
            x, y = cuda.threadIdx.x, cuda.threadIdx.y
            j, i = cuda.grid(2)
            total = float32(0)
            for step in range(2):
                order(A_tiles, B_tiles, A, B, step)
            for step in range(A.shape[1] // 16):
    +           wait_for_copies(1)
                cuda.syncthreads()
                order(A_tiles, B_tiles, A, B, step + 2)
                for dk in range(16):
                    total += A_tiles[step % 3, y, dk] * B_tiles[step % 3, dk, x]
            C[i, j] = total
    """),
    hints=[
        "A thread waits only for its own copies, and reads everyone's. So does the wait come "
        "before the barrier, or after it?",
        "At the top of step 0, which groups has a thread committed? Which of them does step 0 "
        "read? `n` counts the *latest* groups, which may stay under way.",
    ],
    explanation="""
        At the wait two groups are open, this step's and the next one's, and only the later may
        stay so. With 2 the thread would wait for neither, and with 0 for a tile that it does not
        need yet. Notice that `order` commits a group even when it has nothing left to copy.
        Otherwise the last tile would be the latest group, and nobody would wait for it.
    """,
    sizes=[(32, 80, 48), (16, 16, 16), (16, 32, 32)],
    inputs=factors,
    outputs="C",
    reference=lambda A, B: A @ B,
    launch=lambda rows, columns: ((columns // 16, rows // 16), (16, 16)),
    at_most={"barriers": lambda rows, depth, columns: rows * depth * columns // 16**3},
    check=keeps_a_tile_under_way,
)


def room_by_resource(arch: Arch, threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
    """How many blocks each resource of a multiprocessor has room for, with no rounding up."""
    room = {
        "blocks": arch.max_sm_blocks,
        "threads": arch.max_sm_threads // threads,
        "registers": arch.sm_registers // (threads * registers),
    }
    return room | ({"shared memory": arch.sm_shared_bytes // shared_bytes} if shared_bytes else {})


def held(arch: Arch, threads: int, registers: int, shared_bytes: int) -> int:
    return min(room_by_resource(arch, threads, registers, shared_bytes).values())


blocks_held = Exercise(
    "blocks-held",
    title="How many blocks fit?",
    task="""
        This function says how many blocks a multiprocessor holds at once, given a block's threads,
        a thread's registers and a block's bytes of shared memory. It forgets one resource.
        Complete it, for you will need it next. `kk.Arch.named("sm_75")` shows what an `arch` has.
        A kernel may use no shared memory at all.
    """,
    kind="function",
    **starter_and_solution("""
        def blocks_held(arch, threads, registers, shared_bytes):
            return min(
                arch.max_sm_blocks,
                arch.max_sm_threads // threads,
                arch.sm_registers // (threads * registers),
    +           arch.sm_shared_bytes // max(shared_bytes, 1),
            )
    """),
    hints=[
        "The blocks on a multiprocessor share out its `arch.sm_shared_bytes` too.",
        "Some kernels use no shared memory. It then sets no limit, and cannot be divided by.",
    ],
    explanation="""
        The scarcest resource decides, and blocks come whole. A real card also rounds registers and
        shared memory up to its own units, so it sometimes holds fewer. A report's tab **Machine
        code** allows for that.
    """,
    sizes=[
        ("sm_75", 128, 80, 20_480),
        ("sm_90", 256, 136, 8192),
        ("sm_90", 128, 32, 49_152),
        ("sm_75", 512, 32, 4096),
        ("sm_80", 32, 32, 0),
    ],
    inputs=lambda rng, card, threads, registers, shared_bytes: {
        "arch": Arch.named(card),
        "threads": threads,
        "registers": registers,
        "shared_bytes": shared_bytes,
    },
    reference=held,
)

# Blocks in the grid, threads in a block, registers of a thread, and kB of shared memory.
CHANGES = {
    "a": ((4096, 128, 80, 20), (4096, 128, 88, 40)),
    "b": ((1024, 256, 120, 16), (1024, 256, 136, 32)),
    "c": ((64, 256, 64, 8), (16, 256, 128, 16)),
    "d": ((4096, 256, 48, 8), (4096, 256, 64, 16)),
}


def cause_of(before: tuple[int, ...], after: tuple[int, ...]) -> str:
    t4 = Arch.named("sm_75")
    was, now = (
        room_by_resource(t4, threads, registers, kilobytes * 1024)
        for _, threads, registers, kilobytes in (before, after)
    )
    if after[0] < t4.multiprocessors:
        return "too few blocks"
    scarcest = min(now, key=lambda resource: now[resource])
    return scarcest if now[scarcest] < min(was.values()) else "none of these"


def _table_row(name: str, before: tuple[int, ...], after: tuple[int, ...]) -> str:
    pairs = zip(before, after, strict=True)
    cells = (f"{old:,} → {new:,}" if old != new else f"{old:,}" for old, new in pairs)
    return f"        | {name} | {' | '.join(cells)} |"


_TABLE = "\n".join(_table_row(name, *change) for name, change in CHANGES.items())

slowdowns = Exercise(
    "slowdowns",
    title="Explain a slowdown",
    task=f"""
        Suppose that four "improvements" each made a kernel slower on a T4, which is `sm_75`. The
        third has larger tiles, and the others a second buffer. The cases are made up.

        | Change | Blocks in the grid | Threads a block | Registers a thread | Shared kB a block |
        |---|---|---|---|---|
{_TABLE}

        For each, say what now keeps warps off the card that were on it before: `"registers"`,
        `"shared memory"`, `"too few blocks"` to go round the multiprocessors, or
        `"none of these"`. Work it out with `blocks_held`.
    """,
    kind="value",
    answer="causes",
    starter="""
        causes = {"a": ..., "b": ..., "c": ..., "d": ...}
    """,
    hints=[
        "A T4 has 40 multiprocessors. Each has room for 1,024 threads, 65,536 registers and 64 kB.",
        "Using more of a resource costs nothing until it is the scarcest. Work out the room that "
        "each one leaves, before and after, and see whether the smallest has fallen.",
    ],
    solution="""
        causes = {
            "a": "shared memory",
            "b": "registers",
            "c": "too few blocks",
            "d": "none of these",
        }
    """,
    explanation="""
        In (a), 64 kB held three blocks, and now holds one. The three were a pipeline of sorts
        already, since one could work while another copied. Tiles of half the depth would fit two
        buffers in the old space. In (b) two blocks would still fit in shared memory, but the step
        past 128 registers leaves room for one. In (c), 24 of the 40 multiprocessors have no block
        at all. In (d) four blocks fit both before and after, so look elsewhere, with a profiler.
    """,
    reference=lambda: {name: cause_of(*change) for name, change in CHANGES.items()},
)

EXERCISES = [two_by_two, missing_wait, blocks_held, slowdowns]
