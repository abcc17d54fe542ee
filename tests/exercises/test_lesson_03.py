from tests.exercises.support import Wrong, checks_of

BARRIER = "    cuda.syncthreads()\n"
STORE = "        sound[i, j] -= first"

test_solution_passes, test_wrong_answer_fails = checks_of(
    3,
    Wrong("box-and-guards", {"range(2, 13)": "range(13)"}, "check", "not the smallest"),
    Wrong("box-and-guards", {" and j % 2 == 0": ""}, "check", "second guard lets in i = 1, j = 3"),
    Wrong("be-the-compiler", {"(29 - j) % 3": "j % 3"}, "wrong-result", "`b` is wrong"),
    Wrong(  # the barrier inside the loop
        "find-the-race",
        {BARRIER: "", STORE: f"    {BARRIER}{STORE}"},
        "budget",
        "Barriers: 8, where the exercise asks for at most 4.",
    ),
    Wrong("help-the-host", {"j < lengths[i]": "j <= lengths[i]"}, "wrong-result", "`faded`"),
)
