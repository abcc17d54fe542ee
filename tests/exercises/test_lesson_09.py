from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    9,
    Wrong(  # the barrier stands after the loop over the tiles
        "one-barrier-short",
        {"    cuda.syncthreads()\n    C": "cuda.syncthreads()\n    C"},
        "race",
        "Race on shared `A_tile[0, 0]`",
    ),
    Wrong(  # a large number is not infinity
        "cheapest-connection",
        {", float32(np.inf)": ", float32(1e9)"},
        "wrong-result",
        "scale = 1e+36",
    ),
    Wrong("rows-times-rows", {"(16, 18)": "(16, 17)"}, "budget", "Bank conflicts: 192"),
    Wrong(  # tiles of 16 fall just short
        "sixteen-times-fewer",
        {"(32, 32)": "(16, 16)", " 32": " 16", "(32)": "(16)", "+ 31": "+ 15"},
        "budget",
        "where the exercise asks for at most 1,181",
    ),
)
