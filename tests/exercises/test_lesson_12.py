from tests.exercises.support import Wrong, checks_of

test_solution_passes, test_wrong_answer_fails = checks_of(
    12,
    Wrong("no-division", {"abs(fraction)": "fraction"}, "check", "is still a division"),
    Wrong(  # an empty range gets a remainder
        "by-four",
        {"ir.apply(ir.Op.MAX, (last - start) // (4 * step), 0)": "(last - start) // (4 * step)"},
        "wrong-result",
        "from_five",
    ),
    Wrong("by-four", {"Range(end, last,": "Range(end, stop,"}, "wrong-result", "shrinking"),
    Wrong("by-four", {"ir.Break, ir.Continue, ": ""}, "wrong-result", "6 |         if k == 6:"),
    Wrong("specialise", {"ir.Op.EQ": "ir.Op.GE"}, "check", "made for 5 weights is wrong for 6"),
    Wrong("specialise", {"stop, count)": "stop, -count)"}, "check", "still takes the loop"),
)
