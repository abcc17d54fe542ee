"""Warps, divergence and coalescing."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from kernelkit.exercises.common import Array, Inputs, samples, starter_and_solution
from kernelkit.grading.exercise import Exercise

LOADS = ["a[4 * lane]", "a[lane // 4]", "a[lane + 8]", "wide[lane]", "m[lane, 1]", "m[1, lane]"]


def sectors_of(load: str) -> int:
    """Each element holds its own address, so a load gives the addresses that it touches."""
    addresses = {
        "a": 4 * np.arange(200),
        "wide": 8 * np.arange(200),
        "m": 4 * np.arange(32 * 100).reshape(32, 100),
    }
    return len(set(eval(load, {"lane": np.arange(32), **addresses}) // 32))


def with_counts(*counts: object) -> str:
    lines = (f'    "{load}": {count},\n' for load, count in zip(LOADS, counts, strict=True))
    return f"sectors = {{\n{''.join(lines)}}}"


def sectors_in(array: Array) -> int:
    return (array.nbytes + 31) // 32


count_the_sectors = Exercise(
    "count-the-sectors",
    kind="value",
    title="Count the sectors",
    task="""
        One warp makes each of these loads, with `lane` from 0 to 31. How many sectors does each
        touch? `a` holds float32, `wide` holds float64, and `m` has 32 rows of 100 float32. Each
        array starts at the start of a sector.
    """,
    answer="sectors",
    starter=with_counts(*["..."] * 6),
    hints=[
        "A sector holds 8 float32, or 4 float64. Work out which sector lanes 0, 1, 2 and 31 fall "
        "in, and count the different ones.",
        "`m[row, col]` is element number `100 * row + col`. Does row 1 start at the start of a "
        "sector?",
    ],
    solution=with_counts(16, 1, 4, 8, 32, 5),
    explanation="""
        - `a[4 * lane]` has two lanes in each sector.
        - `a[lane // 4]` touches only elements 0 to 7.
        - `a[lane + 8]` starts late by a whole sector, which costs nothing.
        - `wide[lane]` is coalesced. It needs 256 bytes, and wastes none.
        - `m[lane, 1]` goes down a column, with a stride of 100.
        - `m[1, lane]` covers elements 100 to 131, and so starts in the middle of a sector. This is
          why GPU libraries often pad the rows of a matrix to a round length.
    """,
    reference=lambda: {load: sectors_of(load) for load in LOADS},
)


from_32_to_4 = Exercise(
    "from-32-to-4",
    title="From 32 sectors to 4",
    task="""
        The grader launches one thread for every eight samples, in blocks of 256, rounding up. This
        kernel gives each thread a run of eight neighbours, as you would on a CPU. It is right, and
        a request costs 32 sectors. Share out the samples so that it costs 4, and no sector moves
        twice.
    """,
    answer="louder",
    **starter_and_solution("""
        @cuda.jit
        def louder(x, out):
            thread = cuda.grid(1)
            for turn in range(8):
    -           i = 8 * thread + turn
    +           i = turn * cuda.gridsize(1) + thread
                if i < len(x):
                    out[i] = float32(2) * x[i]
    """),
    hints=[
        "A request is one turn of one warp. In turn 0, which elements do threads 0, 1 and 2 read?",
        "Deal the samples out like cards: one to each thread, and then a second to each. "
        "`cuda.gridsize(1)` is the number of threads in the grid.",
    ],
    explanation="""
        The thread's number now has a factor of 1 in the index, so neighbours read neighbours in
        every turn. How far one thread jumps between its turns does not matter. This is usually
        written `for i in range(cuda.grid(1), len(x), cuda.gridsize(1))`, and is called a
        *grid-stride loop*. It works for a grid of any size.
    """,
    sizes=[4096, 1, 2047, 2049],
    inputs=samples,
    outputs="out",
    reference=lambda x: 2 * x,
    launch=lambda n: ((n + 2047) // 2048, 256),
    at_most={
        "sectors": lambda x: 2 * sectors_in(x),
        "global_load_requests": lambda n: (n + 31) // 32,
    },
)


def pictures(rng: Generator, rows: int, columns: int) -> Inputs:
    picture = rng.random((rows, columns), np.float32)
    return {"picture": picture, "out": np.empty_like(picture)}


def striped(picture: Array) -> Array:
    return np.where(np.arange(len(picture))[:, None] % 2 == 0, picture * picture, 1 - picture)


def for_whole_warps(limit: Callable[[Array], int]) -> Callable[[Array], int | None]:
    """A row that ends in the middle of a warp splits it at the guard, so it has no budget."""
    return lambda picture: None if picture.shape[1] % 32 else limit(picture)


stripes = Exercise(
    "stripes",
    title="Stripes",
    task="""
        This darkens the even rows of a picture, and inverts the odd ones. Its accesses are
        coalesced, but every warp diverges. You can cure that without touching the kernel. Where 32
        divides the width, no warp may split, every load must have 32 lanes at work, and no sector
        may move twice. Other sizes need only be right.
    """,
    answer="stripe",
    **starter_and_solution("""
        @cuda.jit
        def stripe_kernel(picture, out):
            col, row = cuda.grid(2)
            if row < out.shape[0] and col < out.shape[1]:
                value = picture[row, col]
                if row % 2 == 0:
                    out[row, col] = value * value
                else:
                    out[row, col] = float32(1) - value


        def stripe(picture, out):
            rows, columns = picture.shape
    -       grid = ((columns + 15) // 16, (rows + 15) // 16)
    -       stripe_kernel[grid, (16, 16)](picture, out)
    +       grid = ((columns + 31) // 32, (rows + 7) // 8)
    +       stripe_kernel[grid, (32, 8)](picture, out)
    """),
    hints=[
        "Which threads of a 16×16 block make up its first warp? Which rows are they in?",
        "`row` is uniform in a warp if the block's width is a multiple of 32. Change the grid to "
        "suit the block.",
    ],
    explanation="""
        In a block that is 16 wide, a warp folds over an even row and an odd one. In a block that is
        32 wide it stays in one row, so its lanes agree. Half of the warps take each side, and the
        stores halve too. Divergence belongs to a kernel *and* its launch.
    """,
    sizes=[(20, 96), (1, 1), (9, 33), (33, 64)],
    inputs=pictures,
    outputs="out",
    reference=striped,
    at_most={
        "divergent_branches": for_whole_warps(lambda picture: 0),
        "global_load_requests": for_whole_warps(lambda picture: picture.size // 32),
        "sectors": for_whole_warps(lambda picture: 2 * sectors_in(picture)),
    },
)


def particles(rng: Generator, n: int) -> Inputs:
    position, velocity = rng.random((2, n, 3), np.float32)
    return {"position": position, "velocity": velocity, "out": np.empty_like(position)}


three_coordinates = Exercise(
    "three-coordinates",
    title="Three coordinates",
    task="""
        Each row of these arrays holds the three coordinates of one particle. With a thread for each
        particle, a request costs 12 sectors, and every sector moves three times. Keep the arrays as
        they are, and move each sector once. You may change both the kernel and its launch.
    """,
    answer="move",
    starter="""
        @cuda.jit
        def move_kernel(position, velocity, out):
            p = cuda.grid(1)
            if p < len(out):
                for axis in range(3):
                    out[p, axis] = position[p, axis] + velocity[p, axis]


        def move(position, velocity, out):
            move_kernel[(len(out) + 255) // 256, 256](position, velocity, out)
    """,
    hints=[
        "Memory holds x, y, z, x, y, z and so on. Must one thread have all three of a particle?",
        "Launch a thread for each *number*. Thread `t` takes row `t // 3` and column `t % 3`.",
    ],
    solution="""
        @cuda.jit
        def move_kernel(position, velocity, out):
            t = cuda.grid(1)
            p, axis = t // 3, t % 3
            if p < len(out):
                out[p, axis] = position[p, axis] + velocity[p, axis]


        def move(position, velocity, out):
            move_kernel[(out.size + 255) // 256, 256](position, velocity, out)
    """,
    explanation="""
        Thread `t` now touches the array's element number `t`. That works because the coordinates do
        not mix. Where a thread needs all three, as for a distance, change the data instead: keep
        all the x together, then all the y, then all the z. The two layouts are known as an *array
        of structures* and a *structure of arrays*, and GPU programs prefer the second.
    """,
    sizes=[1000, 1, 85, 257],
    inputs=particles,
    outputs="out",
    reference=lambda position, velocity: position + velocity,
    at_most={"sectors": lambda out: 3 * sectors_in(out)},
)

EXERCISES = [count_the_sectors, from_32_to_4, stripes, three_coordinates]
