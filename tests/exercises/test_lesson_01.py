from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    1,
    Wrong("count-the-threads", {"(5000 + 191)": "5000"}, "wrong-result", "again about 'blocks'."),
    Wrong("reverse", {"(len(x) + 127)": "len(x)"}, "wrong-result", "104 of 1,000 elements"),
    Wrong("reverse", {"(len(x) + 127) // 128": "len(x) // 128 + 1"}, "budget", "on n = 128"),
    Wrong("start-and-step", {"iterations > 0": "True"}, "error", "fails on n = 1."),
    Wrong("one-echo", {"i > 0": "i >= 0"}, "wrong-result", "The first, out[0]"),
)
