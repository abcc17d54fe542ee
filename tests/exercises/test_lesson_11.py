from tests.exercises.support import Wrong, checks_of

RESCALE, REPLACE = "total *= math.exp(greatest - score)", "greatest = score"
THEN = "\n" + 16 * " "

test_solution_passes, test_wrong_answer_fails = checks_of(
    11,
    Wrong("surprises", {"log(weight)": "log(w[i])"}, "budget", "Sectors: 384"),
    Wrong(  # the maximum is not subtracted
        "top-weight",
        """
        def top_weight(x):
            return np.exp(x.max(axis=1)) / np.exp(x).sum(axis=1)
        """,
        "wrong-result",
        "nan",
    ),
    Wrong(  # the old maximum is gone by then, so the factor is 1
        "one-pass", {RESCALE + THEN + REPLACE: REPLACE + THEN + RESCALE}, "wrong-result", "`top`"
    ),
)
