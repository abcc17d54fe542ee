from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    8,
    Wrong(  # the empty bins are merged too
        "thousand-bins", {"bins[b] > 0": "bins[b] >= 0"}, "budget", "Global atomics: 4,000"
    ),
    Wrong(  # the lesson's repair
        "scan-rows",
        {"side = 1 - side": "cuda.syncthreads()"},
        "budget",
        "Barriers: 42, where the exercise asks for at most 24",
    ),
    Wrong(  # the totals are not scanned, which is right for two chunks
        "long-scan", {"128](out, so_far)": "128](out, totals)"}, "wrong-result", "out[256]"
    ),
    Wrong("evens-first", {"prange": "range"}, "host-work", "stays on the CPU"),
)
