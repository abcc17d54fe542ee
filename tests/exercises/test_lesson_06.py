from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    6,
    Wrong(  # the load's guard, used for the store too
        "any-size",
        {"left + y < out.shape[0] and top + x": "left + x < out.shape[0] and top + y"},
        "out-of-bounds",
        "fails on rows = 31, columns = 33",
    ),
    Wrong(  # padding after all
        "no-room-to-pad",
        {"(32, 32)": "(32, 33)", "y, (x + y) % 32": "y, x", "x, (x + y) % 32": "x, y"},
        "budget",
        "Shared bytes: 4,224, where the exercise asks for at most 4,096",
    ),
    Wrong("quarter-turn", {"(32, 33)": "(32, 32)"}, "budget", "Bank conflicts: 5,952"),
)
