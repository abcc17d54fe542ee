import gc
import weakref

import numpy as np
import pytest

from kernelkit.errors import CheckFailed, CompileError
from kernelkit.notebook.cell import record
from tests.notebook.magic_support import cell

DOUBLE = """
for i in range(len(x)):
    y[i] += 2 * x[i]
"""
MATMUL = """
for i in range(n):
    for j in range(n):
        s = np.float32(0)
        for k in range(n):
            s += A[i, k] * B[k, j]
        C[i, j] += s
"""


def vectors(n=5):
    return {"x": np.arange(n, dtype=float), "y": np.ones(n)}


def matrices(n):
    A, B, C = np.random.default_rng(0).standard_normal((3, n, n), np.float32).copy()
    return {"n": n, "A": A, "B": B, "C": C}


def test_loops_are_compiled_checked_and_applied_once(notebook):
    output = notebook.assert_as_python(DOUBLE, "--report report --block 32", **vectors())
    report = notebook["report"]
    assert [launch.block for launch in report.launches] == [(32, 1, 1)]
    assert report.compiled_lines == (range(2, 4),)
    assert "def compute_y(x, y):" in report.lowering.source
    assert "return" not in report.lowering.source
    assert output.report_text.startswith("✓ Matches NumPy")


def test_consecutive_loops_are_one_program_and_others_are_not(notebook):
    notebook.assert_as_python(DOUBLE + DOUBLE, "--report report", **vectors())
    assert (len(notebook["report"].lowerings), len(notebook["report"].transfers)) == (1, 3)
    output = notebook.assert_as_python(f"{DOUBLE}y *= 3{DOUBLE}", "--report report", **vectors())
    assert len(notebook["report"].transfers) == 6
    assert "Compiled lines 2–3 and 5–6" in output.report_text


@pytest.mark.parametrize(
    "opening",
    ["if len(x) > 1:", "if not len(x): pass\nelse:", "with np.errstate():", "try: 1 / 0\nexcept:"],
)
def test_loops_under_other_statements_are_compiled(notebook, opening):
    body = opening + DOUBLE.replace("\n", "\n    ")
    notebook.assert_as_python(body, "--report report", **vectors())
    assert len(notebook["report"].launches) == 1


@pytest.mark.parametrize("flags", ["", "--no-check"])
@pytest.mark.parametrize(
    "body",
    [
        "total = 0.0\nfor i in range(len(x)):\n    t = x[i] * y[i]\n    total += t",
        "found = -1\nfor i, v in enumerate(x):\n    if v > 2:\n        found = i\n        break",
        "i = t = 'old'\nfor i in range(0):\n    t = x[i]\n    y[i] = t\nassert i == t == 'old'",
        "for never in range(0):\n    y[never] = 0",
        "for i in range(len(x)):\n    t = x[i]\n    x[i] = t * 2",
        "n = 27\nwhile n > 1:\n    odd = n % 2\n    n = 3 * n + 1 if odd else n // 2",
        "at = (0, 0.5)\nfor i in range(3):\n    at = (at[0] + i, at[1] * 2)",
    ],
)
def test_variables_end_as_in_python(notebook, body, flags):
    notebook.assert_as_python(body, flags, **vectors())


@pytest.mark.parametrize("flags", ["", "--no-check"])
def test_rows_and_swapped_arrays_keep_their_identity(notebook, flags):
    u, v, M = np.arange(4.0), np.zeros(4), np.zeros((3, 2))
    body = """
    for t in range(3):
        for i in range(4):
            v[i] = u[i] + 1
        u, v = v, u
    for row in M:
        row[0] = 1
    for t in range(2):
        new = w.copy()
        new[0] += 1
        w = new
    """
    notebook.assert_as_python(body, flags, u=u, v=v, M=M, w=np.zeros(2))
    assert notebook["u"] is v
    assert notebook["v"] is u
    assert notebook["new"] is notebook["w"]
    notebook["row"][1] = 7
    assert M.tolist() == [[1, 0], [1, 0], [1, 7]]


ESCAPE = """
for i in range(len(x)):
    for k in range(most):
        if k > x[i]:
            break
    y[i] = k
"""


def test_an_earlier_cells_index_does_not_change_the_program(notebook):
    notebook.assert_as_python(ESCAPE, "--report report", most=3, k="stale", **vectors())
    source = notebook["report"].lowering.source
    notebook.magic(ESCAPE, "--report report")
    assert notebook["report"].lowering.source == source
    assert notebook["report"].launches


def test_an_earlier_cells_index_is_read_after_an_empty_loop(notebook):
    notebook.assert_as_python(ESCAPE, most=0, k=7, **vectors())


def test_leftovers_of_long_loops_are_compiled_too(notebook):
    body = "for i in range(len(x)):\n    t = x[i] + 1\n    x[i] = t * 2"
    notebook.assert_as_python(body, "--no-check", x=np.arange(1000.0))


def test_a_match_under_njit_still_leaves_the_variables(notebook, monkeypatch):
    monkeypatch.setattr("kernelkit.runtime.checking.check.MOST_PYTHON_ITERATIONS", 10)
    assert "numba.njit" in notebook.assert_as_python(MATMUL, **matrices(4)).report_text


def test_a_helper_may_write_a_global_array_once(notebook):
    body = """
    def bump(i):
        y[i] += x[i]
    for i in range(5):
        bump(i)
    """
    notebook.assert_as_python(body, "--report report", **vectors())
    assert notebook["report"].compiled_lines == (range(2, 4), range(4, 6))


@pytest.mark.parametrize(
    ("line", "way_out"),
    [
        ("out.append(x[i])", "np.empty"),
        ("y[i] = np.random.rand()", "beforehand"),
        ("y[i] = 1; print(i)", "print afterwards"),
    ],
)
def test_a_loop_that_cannot_be_compiled_is_refused(notebook, line, way_out):
    notebook.define(out=[], **vectors())
    output = notebook.fail(f"{DOUBLE}z = 1\nfor i in range(5):\n    {line}")
    assert isinstance(output.error, CompileError)
    assert output.error.line == 6
    assert all(text in output.printed for text in (way_out, "^^^", "without %%kernelkit"))
    assert (notebook["out"], notebook["y"].tolist()) == ([], [1] * 5)
    assert "i" not in notebook.variables


def test_an_index_error_changes_nothing(notebook):
    notebook.define(x=np.ones(5), y=np.ones(4))
    output = notebook.fail(DOUBLE)
    assert isinstance(output.error, IndexError)
    assert (output.error.line, notebook["y"].tolist()) == (3, [1] * 4)


def test_an_interrupt_takes_back_the_compiled_statements(notebook):
    notebook.define(i="before", **vectors())
    output = notebook.fail(f"{DOUBLE}raise KeyboardInterrupt")
    assert isinstance(output.error, KeyboardInterrupt)
    assert (notebook["i"], notebook["y"].tolist()) == ("before", [1] * 5)


def test_an_ordinary_error_keeps_what_ran_before_it(notebook):
    notebook.define(**vectors())
    assert "✓" in notebook.fail(f"{DOUBLE}1 / 0").report_text
    assert notebook["y"].tolist() == [1, 3, 5, 7, 9]


@pytest.mark.parametrize(
    "reference",
    [
        "C += A @ B",
        "C[:] = C + A @ B",
        "t = A @ B; C = C + t",
        "np.add(C, A @ B, out=C)",
        "C = C + A.astype(float) @ B",
    ],
)
def test_a_reference_stands_in_for_python(notebook, reference):
    notebook.define(t="stale")
    output = notebook.assert_as_python(
        MATMUL + "C *= 2", f"--reference '{reference}'", **matrices(9)
    )
    assert output.report_text.startswith(f"✓ Matches `{reference}`")
    assert notebook["t"] == "stale"


def test_a_reference_spans_the_cell_and_cannot_touch_the_notebook(notebook):
    notebook.run("def expected():\n    y[:] = 3 * (y + 2 * x) + 2 * x")
    notebook.assert_as_python(f"{DOUBLE}y *= 3{DOUBLE}", "--reference expected()", **vectors())


def test_a_failed_check_shows_its_report_and_then_raises(notebook):
    notebook.define(**vectors())
    output = notebook.fail(DOUBLE, '--reference "y += 3 * x" --report report')
    assert isinstance(output.error, CheckFailed)
    assert output.error.line == 3
    assert output.report_text.startswith("✗")
    assert not notebook["report"].ok
    assert notebook["y"].tolist() == [1] * 5
    assert "i" not in notebook.variables


def test_a_mismatch_with_python_stops_the_cell(notebook):
    body = "for i in range(5):\n    y[i] = (2**62 + i) * 4 > 0\nreached = True"  # 64 bits overflow
    notebook.define(**vectors())
    notebook["y"][:] = 5
    assert isinstance(notebook.fail(body).error, CheckFailed)
    assert "reached" not in notebook.variables
    assert notebook["y"].tolist() == [5] * 5


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("y +=", "not valid Python"),
        ("y = nope", "raised NameError"),
        ("np.sum(x)", "assigns and changes none"),
        ("z = y + 2 * x", "`z` is nothing"),
    ],
)
def test_a_reference_that_checks_nothing_is_an_error(notebook, reference, words):
    notebook.define(**vectors())
    assert words in str(notebook.fail(DOUBLE, f'--reference "{reference}"').error)
    assert notebook["y"].tolist() == [1] * 5


@pytest.mark.parametrize("update", ["x = x + 1", "x += 1"])
def test_an_update_that_the_cell_never_makes_is_no_temporary(notebook, update):
    notebook.define(**vectors())
    output = notebook.fail(DOUBLE, f'--reference "y += 2 * x; {update}"')
    assert "`x` is wrong" in output.error.reason


def test_a_mistyped_kind_stops_the_cell_before_it_runs(notebook):
    error = notebook.fail("started = True", "--expect races").error
    assert "uninitialized-read" in str(error)
    assert "started" not in notebook.variables


def test_expect_turns_the_verdict_round(notebook):
    notebook.define(**vectors())
    output = notebook.magic(DOUBLE, '--reference "y += x" --expect wrong-result')
    assert output.report_text.startswith("✗")
    assert "got none at all" in str(notebook.fail(DOUBLE, "--expect wrong-result").error)
    assert notebook["y"].tolist() == [1] * 5


def test_no_check_never_runs_python(notebook, monkeypatch):
    monkeypatch.setattr(record, "python_reference", lambda _: pytest.fail("Python ran"))
    assert (
        "not checked" in notebook.assert_as_python(MATMUL, "--no-check", **matrices(4)).report_text
    )


def test_static_has_no_widget(notebook):
    notebook.define(**vectors())
    assert notebook.magic(DOUBLE, "--static").displayed[0].keys() == {"text/plain", "text/html"}


@pytest.mark.parametrize("flags", ["--report report", '--reference "y += 2 * x"'])
def test_a_cell_does_not_keep_arrays_alive(notebook, flags):
    notebook.define(**vectors())
    notebook.run(cell(DOUBLE, flags))
    array = weakref.ref(notebook.variables.pop("y"))
    gc.collect()
    assert array() is None


def test_powers_that_cancel_are_not_a_wrong_result(notebook):
    notebook.define(x=1 + np.linspace(-1e-4, 1e-4, 200), out=np.zeros(200))
    body = "for i in range(200):\n    t = x[i]\n    out[i] = t**3 - 3*t**2 + 3*t - 1"
    assert notebook.magic(body).report_text.startswith("✓ Matches NumPy")


@pytest.mark.parametrize("flags", ["", "--no-check"])
@pytest.mark.parametrize(("first", "dtype"), [(0.0, float), (0, np.float32), (0, np.uint8)])
def test_a_total_keeps_its_name_in_the_source(notebook, first, dtype, flags):
    body, x = "for v in x:\n    total += v", np.arange(5, dtype=dtype)
    notebook.assert_as_python(body, f"--report report {flags}", x=x, total=first)
    source = notebook["report"].lowering.source
    assert "def compute_total(x, first_total):" in source
    assert "total_2" not in source


@pytest.mark.parametrize(
    "body",
    [
        "total = 0\nfor i in range(0):\n    total += x[i]",
        "least = np.inf\nfor k in counts:\n    least = min(least, k)",
    ],
)
def test_a_carried_number_ends_with_the_type_that_python_gives_it(notebook, body):
    notebook.assert_as_python(body, counts=np.array([3, 1, 2]), **vectors())


@pytest.mark.parametrize("bits", [65, 20_000])
def test_an_integer_that_outgrows_64_bits_is_explained(notebook, bits):
    output = notebook.fail(f"power = 1\nfor i in range({bits - 1}):\n    power *= 2")
    assert f"an integer of {bits:,} bits. Compiled code has 64" in output.error.reason


@pytest.mark.parametrize(
    ("items", "way_out"),
    [
        ("tqdm(range(5))", "no progress bar"),
        ("enumerate(tqdm(x))", "no progress bar"),
        ("trange(5)", "no progress bar"),
        ("product(range(5), range(5))", "one `for` inside another"),
        ("list(range(5))", "the range or the array itself"),
    ],
)
def test_a_wrapper_round_a_range_is_named_in_the_refusal(notebook, items, way_out):
    notebook.define(**vectors())
    notebook.run("from itertools import product\nfrom tqdm import tqdm, trange")
    error = notebook.fail(f"for item in {items}:\n    y[0] = 1").error
    assert error.line == 2
    assert way_out in error.reason


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("y[i] = len(str(i))", CompileError),
        ("y[i + 1] = 7", IndexError),
        ("y[i] = 1 // (3 - i)", ZeroDivisionError),
    ],
)
def test_an_except_cannot_hide_that_a_loop_has_not_run(notebook, line, kind):
    notebook.define(**vectors())
    body = f"{DOUBLE}try:\n    for i in range(5):\n        {line}\nexcept Exception:\n    pass"
    output = notebook.fail(body)
    assert isinstance(output.error, kind)
    assert (notebook["y"].tolist(), output.displayed) == ([1] * 5, [])


def test_a_loop_that_ran_as_python_is_pointed_out(notebook):
    output = notebook.magic("n = 2\nfor i in range(n):\n    print(i)")
    assert "the loop on line 3 ran as Python" in output.report_text


def test_objects_and_functions_that_loops_leave_are_the_notebooks_own(notebook):
    notebook.run(
        "from types import SimpleNamespace\n"
        "earth, moon = SimpleNamespace(at=np.zeros(2)), SimpleNamespace(at=np.ones(2))\n"
        "table = [[1, 2], [3, 4]]\n"
        "def height(): return moon.at[1]"
    )
    notebook.magic("""
        for body in (earth, moon):
            measure, library, row = height, np, table[1]
            doubled = lambda: 2 * body.at[1]
            body.at[0] += measure() + doubled() + row[0]
    """)
    notebook.run("assert body is moon and measure is height and library is np and row is table[1]")
    assert "doubled" not in notebook.variables


def test_the_check_raises_what_numpy_was_told_to(notebook):
    notebook.define(x=np.ones(3), y=np.zeros(3))
    output = notebook.fail("with np.errstate(all='raise'):\n    for i in range(3): x[i] /= y[i]")
    assert isinstance(output.error, FloatingPointError)
    notebook.assert_as_python(
        """
        try:
            with np.errstate(divide="raise"):
                y = x / y
        except FloatingPointError:
            caught = 1
        """,
        x=np.ones(3),
        y=np.zeros(3),
    )


def test_a_reference_may_give_a_list_but_no_random_numbers(notebook):
    notebook.define(x=np.arange(3.0), y=np.zeros(3))
    body = "for i in range(3): y[i] = 2 * x[i]"
    notebook.magic(body, '--reference "y = [2 * v for v in x]"')
    for reference, message in [
        ("y = [3 * v for v in x]; x[:] = x", "`y` is wrong in 2 of 3"),
        ("y = x.astype(object); x[:] = x", "gives an array of object"),
        ("y = np.random.rand(3)", "gives another `y` each time"),
    ]:
        assert message in notebook.fail(body, f'--reference "{reference}"').report_text


def test_python_works_out_the_variables_that_no_program_can_return(notebook):
    body = """
        for i in range(3):
            part, flat = slice(i, i + 2), A.reshape(-1)
            flat[part] += 1
    """
    notebook.assert_as_python(body, "--no-check", A=np.zeros((2, 2)))
    assert notebook["part"] == slice(2, 4)
    assert np.shares_memory(notebook["flat"], notebook["A"])


GLOBALS_OF_METHODS = """
import dataclasses
class Base:
    def bump(self, i): x[i] += 2
    @property
    def first(self): return x[0]
    @staticmethod
    def last(): return x[-1]
@dataclasses.dataclass(frozen=True)
class Scaled(Base):
    k: int
    def total(self): return self.k * (x[0] + x[1] + x[2])
c = Scaled(2)
"""


def test_the_check_gives_methods_its_own_copies_of_global_arrays(notebook):
    notebook.define(x=np.ones(3), y=np.zeros(3))
    notebook.run(GLOBALS_OF_METHODS)
    output = notebook.magic("""
        for i in range(3):
            c.bump(i)
            y[i] = 100 * c.total() + 10 * c.first + Base.last()
    """)
    assert "✓ Matches" in output.report_text
    assert list(notebook["x"]) == [3, 3, 3]
    assert list(notebook["y"]) == [1031, 1431, 1833]


def test_a_variable_of_the_loops_cannot_be_read_through_its_module(notebook):
    notebook.define(y=np.zeros(3), k=0, main=notebook.shell.user_module)
    output = notebook.fail("for k in range(3):\n    y[k] = main.k", "--no-check")
    assert "these loops assign `k`" in str(output.error)
