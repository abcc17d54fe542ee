import numpy as np
import pytest

from tests.notebook.magic_support import cell


def vectors():
    return {"x": np.arange(5.0), "y": np.ones(5)}


def test_statements_in_a_row_are_one_program(notebook):
    code = "w = np.linspace(0, 1, 5)\nz = x * w\ny += z\nlast = y[-1]\nprint(z.sum())"
    output = notebook.assert_as_python(code, "--report report", **vectors())
    report = notebook["report"]
    assert report.compiled_lines == (range(3, 6),)
    assert [lowering.steps[0].name for lowering in report.lowerings] == ["expand-arrays"]
    assert output.report_text.startswith("✓ Matches NumPy")


def test_a_statement_that_is_not_covered_runs_as_python_and_the_report_says_so(notebook):
    code = "z = x * 2\nmiddle = np.median(z)\nz -= middle"
    output = notebook.assert_as_python(code, "--no-check", **vectors())
    assert "lines 2 and 4. Line 3 ran as Python: `np.median` is not" in output.report_text


def test_a_cell_with_nothing_covered_says_why(notebook):
    output = notebook.assert_as_python("z = x + 1", x=np.ones(3, np.float16))
    assert output.report_text.startswith("Nothing was compiled. Line 2 ran as Python: `x` has")


def test_the_displayed_expression_is_compiled_and_leaves_no_name(notebook):
    notebook.define(**vectors(), result="mine")
    output = notebook.run(cell("(x * 2 + y)[::-1]"))
    assert output.report_text.startswith("✓ Matches NumPy")
    assert output.value.tolist() == [9, 7, 5, 3, 1]
    assert notebook["result"] == "mine"
    assert "result_2" not in notebook.variables


def test_a_displayed_call_that_writes_runs_once(notebook):
    output = notebook.assert_as_python("x += 1\nnp.add(y, x, out=y)", **vectors())
    assert output.value.tolist() == [2, 3, 4, 5, 6]


def test_a_view_stays_a_view(notebook):
    notebook.assert_as_python("z = x + y\nodd = z[1::2]\nsame = z", **vectors())
    assert notebook["odd"].base is notebook["z"] is notebook["same"]


def test_arrays_that_overlap_are_left_to_python(notebook):
    x = np.arange(5.0)
    notebook.define(head=x[:-1], tail=x[1:])
    notebook.run(cell("tail += head"))
    assert x.tolist() == [0, 1, 3, 5, 7]


def test_an_error_is_pythons_own_and_earlier_statements_have_run(notebook):
    notebook.define(**vectors())
    output = notebook.attempt(cell("y += 1\nz = x + y[:2]"))
    assert type(output.error) is ValueError
    assert notebook["y"].tolist() == [2] * 5


@pytest.mark.parametrize("other", ["def unused(): pass", "for i in range(2): print(i)"])
def test_a_loop_or_a_def_leaves_the_statements_to_python(notebook, other):
    output = notebook.assert_as_python(f"z = x + y\n{other}", **vectors())
    assert output.report_text.startswith("Nothing was compiled")


@pytest.mark.parametrize("flags", ["", "--no-check"])
def test_a_slice_that_a_loop_leaves_is_a_view(notebook, flags):
    code = "for j in range(2):\n    column = A[1:, j]\n    column *= 2"
    notebook.assert_as_python(code, flags, A=np.arange(12.0).reshape(4, 3))
    assert np.shares_memory(notebook["column"], notebook["A"])


def test_a_def_of_whole_array_code_is_a_kernel_and_python_runs_the_rest(notebook):
    code = """
    def double(a):
        return 2 * a
    def middle(a):
        return np.median(a)
    z, n, m = double(x), double(3), middle(x)
    """
    output = notebook.assert_as_python(code, "--report report", **vectors())
    assert [lowering.name for lowering in notebook["report"].lowerings] == ["double"]
    assert "`middle` ran as Python: `np.median`" in output.report_text


def test_a_def_that_becomes_a_method_still_falls_back_on_python(notebook):
    notebook.magic("def twice(self, a): return 2 * a")
    assert notebook.run("class Tool: twice = twice\nTool().twice([1])").value == [1, 1]
