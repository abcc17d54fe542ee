from tests.exercises.support import Wrong, checks_of

WAIT, BARRIER = "        wait_for_copies(1)\n", "        cuda.syncthreads()\n"

test_solution_passes, test_wrong_answer_fails = checks_of(
    10,
    Wrong(  # read again, and not kept in a register
        "two-by-two",
        {"c11 + a1 * b1": "c11 + A_tile[y + 16, dk] * b1"},
        "budget",
        "Shared requests: 4,032, where the exercise asks for at most 3,264",
    ),
    Wrong("missing-wait", {WAIT + BARRIER: BARRIER + WAIT}, "race", "syncthreads()"),
    Wrong(
        "missing-wait",
        {"copies(1)": "copies(NONE)", "@cuda.jit\n": "NONE = 0\n@cuda.jit\n"},
        "check",
        "not needed yet",
    ),
    Wrong(
        "blocks-held", {"// max(shared_bytes, 1)": "/ max(shared_bytes, 1)"}, "wrong-result", "3.2"
    ),
    Wrong(  # the resource that grew the most
        "slowdowns", {'"registers"': '"shared memory"'}, "wrong-result", "again about 'b'"
    ),
)
