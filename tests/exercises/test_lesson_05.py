from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    5,
    Wrong(  # a second barrier, where moving the first would do
        "bends",
        {"    if t < 2": "    cuda.syncthreads()\n    if t < 2"},
        "budget",
        "Barriers: 6, where the exercise asks for at most 3",
    ),
    Wrong(  # no tile at all
        "life",
        {"crowd += tile[y + di, x + dj]": "crowd += world[top + y + di, left + x + dj]"},
        "budget",
        "Global load requests",
    ),
    Wrong("loudest", {"len(tile)": "132"}, "uninitialized-read", "tile[132]"),  # larger, not fuller
    Wrong(  # the barrier is freed from the guard, but the copy is not
        "weekly-rain",
        {"len(a) - start), 128)": "len(a) - start) if start + t < len(out) else 0, 128)"},
        "uninitialized-read",
        "tile[44]",
    ),
    Wrong(  # the second barrier is under the guard
        "streaks",
        {"2]\n        cuda.syncthreads()": "2]\n            cuda.syncthreads()"},
        "divergent-barrier",
        "fails on rows = 5, n = 300",
    ),
    Wrong(  # the result is left in the spare ring
        "long-ring", {"ring.copy_to_device(old)": "ring = old"}, "wrong-result", "steps = 3"
    ),
)
