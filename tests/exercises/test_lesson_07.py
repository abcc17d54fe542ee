from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    7,
    Wrong("narrowest-gap", {"2**63 - 1": "10**9"}, "wrong-result", "fails on n = 511"),
    Wrong(  # a power of two, but every thread looks for a partner
        "tree-for-any-block",
        {" and t + half < cuda.blockDim.x": ""},
        "uninitialized-read",
        "threads = 96",
    ),
    Wrong(  # no tree at all
        "tree-for-any-block",
        {
            "half = 128": "half = cuda.blockDim.x - 1",
            "t < half and t + half < cuda.blockDim.x": "t == 0",
            "half //= 2": "half -= 1",
        },
        "budget",
        "Shared requests",
    ),
    Wrong(  # the right kernel, with a thread for each mark
        "climb-the-ladder",
        {"[4, 256]": "[(len(marks) + 255) // 256, 256]"},
        "budget",
        "Atomics: 160, where the exercise asks for at most 32",
    ),
    Wrong("climb-the-ladder", {"[4, 256]": "[1, 32]"}, "budget", "Active threads: 32"),
    Wrong("beat-the-tree", "numbers = [2**24, 1, -(2**24), 1]", "check", "The loop rounds"),
    Wrong("beat-the-tree", "numbers = [3e38, -3e38, 3e38, 0]", "check", "range of a float32"),
)
