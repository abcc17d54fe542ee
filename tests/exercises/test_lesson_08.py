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
    Wrong("evens-first", {"prange": "range"}, "host-work", "^\n  line 4: the loop over i must"),
    Wrong(  # each thread counts for itself
        "evens-first",
        """
        def evens_first(keys, out):
            evens = (keys % 2 == 0).sum()
            for i in prange(len(keys)):
                odds = 0
                for j in range(i):
                    odds += keys[j] % 2
                out[evens + odds if keys[i] % 2 else i - odds] = keys[i]
        """,
        "budget",
        "Global load requests",
    ),
)
