from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    4,
    Wrong("count-the-sectors", {": 5": ": 4"}, "wrong-result", "again about 'm[1, lane]'"),
    Wrong(  # coalesced, but each thread takes one sample
        "from-32-to-4", {"range(8)": "range(1)"}, "wrong-result", "fails on n = 4096"
    ),
    Wrong(  # no warp splits, since each is half empty
        "stripes",
        {"31) // 32, (rows + 7) // 8": "15) // 16, rows", "(32, 8)": "(16, 1)"},
        "budget",
        "Global load requests: 120, where the exercise asks for at most 60",
    ),
    Wrong(  # a thread for each number, but neighbours are still a particle apart
        "three-coordinates",
        {"t // 3, t % 3": "t % len(out), t // len(out)", "p < len(out)": "axis < 3"},
        "budget",
        "where the exercise asks for at most 1,125",
    ),
)
