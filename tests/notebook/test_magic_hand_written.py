"""`@cuda.jit` kernels in a cell. All share one text, so that it is compiled once."""

import textwrap

import numba.cuda
import numpy as np
import pytest

import kernelkit as kk

KERNEL = """\
from numba import cuda, float32
@cuda.jit
def flip(a, n, waits):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    tile[t] = 0
    if t < n:
        tile[t] = a[t]
    if waits:
        cuda.syncthreads()
    if t < n:
        a[t] = tile[n - 1 - t if waits else t // 2 * 2]
    if t == 0:
        print("flipped", n)
"""
ROUND_TRIP = "d_x = cuda.to_device(x)\nflip[1, 64](d_x, 50, True)\nx = d_x.copy_to_host()\n"
RAMP = list(range(50))


@pytest.fixture
def notebook(notebook):
    notebook.define(x=np.arange(50, dtype=np.float32))
    return notebook


def magic(notebook, body, flags=""):
    return notebook.magic(body, f"--target emulator --report report {flags}")


def fail(notebook, body, flags=""):
    return notebook.fail(body, f"--target emulator --report report {flags}")


def test_a_kernel_runs_as_written_and_later_cells_can_use_what_it_left(notebook):
    before = dict(vars(numba.cuda))
    output = magic(notebook, KERNEL + ROUND_TRIP, '--reference "x[:] = x[::-1]"')
    assert notebook["x"].tolist() == RAMP[::-1]
    assert output.printed == "flipped 50\n"
    assert "`. No races, bad indices or barrier faults on this input." in output.report_text
    assert "Compiled lines 4–15" in output.report_text
    assert "Counters of flip, by line" in output.displayed[0]["text/html"]
    copies = [(each.name, each.to) for each in notebook["report"].transfers]
    assert copies == [("x", "device"), ("d_x", "host")]
    assert all(vars(numba.cuda)[name] is value for name, value in before.items())

    later = notebook.run("flip[1, 64](d_x, 50, True); x = cuda.to_device(d_x).copy_to_host()")
    assert (notebook["x"].tolist(), later.displayed) == (RAMP, [])


def test_a_kernel_of_an_earlier_cell_is_launched_from_a_driver(notebook):
    notebook.run(KERNEL + "from numba.cuda import to_device")
    body = "d = to_device(x)\nfor _ in range(3):\n    flip[1, 64](d, 50, True)\nd.copy_to_host(x);"
    magic(notebook, body)
    assert (notebook["x"].tolist(), len(notebook["report"].launches)) == (RAMP[::-1], 3)


def test_a_fault_shows_its_report_raises_and_takes_all_launches_back(notebook):
    magic(notebook, KERNEL + "d_x = cuda.to_device(x)")
    body = "flip[1, 64](x, 50, True)\nflip[1, 64](d_x, 50, True)\nflip[1, 64](x, 51, True)\nend = 1"
    output = fail(notebook, body)
    assert isinstance(output.error, kk.CheckFailed)
    assert "Traceback" not in output.printed
    assert output.report_text.startswith("✗ ")
    assert "line 9 | tile[t] = a[t]" in output.report_text
    assert notebook["x"].tolist() == notebook["d_x"].copy_to_host().tolist() == RAMP
    assert notebook["report"].findings[0].kind == "out-of-bounds"
    assert "end" not in notebook.variables


def test_a_race_is_reported_with_whether_the_numbers_matched(notebook):
    racy, reference = KERNEL + "flip[1, 64](x, 50, False)", '--reference "x[1::2] = x[::2]"'
    output = fail(notebook, racy, reference)
    assert "The numbers matched this time; on a GPU they may not." in output.report_text
    assert notebook["x"].tolist() == RAMP
    output = magic(notebook, racy, '--reference "x += 1" --expect race')
    assert "The result does not match `x += 1`." in output.report_text


@pytest.mark.parametrize("back", ["x = d.copy_to_host()", "x[:] = d.copy_to_host()", "pass"])
def test_a_wrong_result_is_taken_back_however_it_reached_the_host(notebook, back):
    body = f"{KERNEL}d = cuda.to_device(x)\nflip[1, 64](d, 49, True)\n{back}"
    output = fail(notebook, body, '--reference "x = x[::-1]"')
    assert [(f.kind, f.line) for f in notebook["report"].findings] == [("wrong-result", 13)]
    assert isinstance(output.error, kk.CheckFailed)
    assert notebook["x"].tolist() == RAMP


@pytest.mark.parametrize("reference", ["x[::-1]", "x", "np.flip(x)", "x.sum()"])
def test_a_reference_that_is_only_a_value_passes_no_kernel(notebook, reference):
    output = fail(notebook, KERNEL + "flip[1, 64](x, 1, True)", f'--reference "{reference}"')
    assert "assigns and changes none" in str(output.error)


def test_a_call_may_leave_its_argument_as_it_was(notebook):
    magic(notebook, KERNEL + "flip[1, 64](x, 1, True)", '--reference "np.abs(x, x)"')
    assert notebook["report"].ok


def test_a_reference_may_name_a_device_array_or_what_python_finishes(notebook):
    body = (
        f"{KERNEL}d = cuda.to_device(x)\nflip[1, 64](d, 50, True)\nh = d.copy_to_host()\ntop = h[0]"
    )
    for _ in range(2):
        notebook.define(top=-1)
        magic(notebook, body, '--reference "d[:] = x[::-1]; top = x.max()"')
        assert notebook["report"].ok


def test_no_check_just_runs(notebook):
    output = magic(notebook, KERNEL + ROUND_TRIP, "--no-check")
    assert output.report_text.startswith("• Ran, and was not checked.")
    assert notebook["x"].tolist() == RAMP[::-1]
    output = fail(notebook, "flip[1, 1024](x, 50, True)", "--no-check")
    assert isinstance(output.error, IndexError)
    assert notebook["x"].tolist() == RAMP[::-1]


def test_a_refusal_does_not_send_a_kernel_to_plain_python(notebook):
    output = fail(notebook, KERNEL.replace("array(64", "array(n") + ROUND_TRIP)
    assert output.error.line == 5
    assert "plain Python" not in output.printed


def test_a_cell_that_only_defines_a_kernel_says_so(notebook):
    assert magic(notebook, KERNEL).report_text.startswith("Defined flip. A launch")


def smooth(u, steps):
    new = u.copy()
    for _ in range(steps):
        for i in range(1, len(u) - 1):
            new[i] = (u[i - 1] + u[i + 1]) / 2
        for i in range(len(u)):
            u[i] = new[i]
    for i in range(1, len(u)):
        u[i] += u[i - 1]


def test_generated_source_can_be_pasted_edited_and_checked_again(notebook):
    x = notebook["x"]
    x **= 2
    source = kk.kernel(smooth).lower(x, 3).source
    notebook.define(expected=smooth)
    magic(notebook, f"{source}\nsmooth(x, 3)", '--reference "expected(x, 3)"')
    assert len(notebook["report"].launches) == 6

    before, edited = x.copy(), source.replace("u[i + 1]", "u[i + 2]", 1)
    fail(notebook, f"{edited}\nsmooth(x, 3)")
    assert notebook["report"].findings[0].kind == "out-of-bounds"
    assert "u[i + 2]" in notebook["report"].findings[0].span.text
    assert x.tolist() == before.tolist()


def test_the_step_limit_is_a_flag_and_a_hang_can_be_expected(notebook):
    body = """
    for i in range(50):
        while x[i] < 1:
            x[i] *= 2
    """
    magic(notebook, textwrap.dedent(body), "--step-limit 1e4 --expect hang")
    assert "10,000" in notebook["report"].findings[0].message
    assert notebook["x"].tolist() == RAMP


def test_advice_on_unwritten_elements_goes_once_a_later_launch_writes_them(notebook):
    start = """
    from numba import cuda
    @cuda.jit
    def fill(out, first):
        out[first + cuda.grid(1)] = 1
    d = cuda.device_array(64)
    fill[1, 32](d, 0)
    """
    magic(notebook, start, "--expect never-written")
    magic(notebook, start + "fill[1, 32](d, 32)")
    assert not notebook["report"].findings


def test_a_match_of_the_loops_says_nothing_of_a_hand_written_kernel(notebook):
    body = KERNEL + "for i in range(50):\n    x[i] += 1\nflip[1, 64](x, 50, {})"
    assert "(not the hand-written kernels)" in magic(notebook, body.format(True)).report_text
    assert "matched" not in fail(notebook, body.format(False)).report_text


def test_a_signature_and_numbas_generators_need_no_driver(notebook):
    body = """
    from numba import cuda
    from numba.cuda.random import create_xoroshiro128p_states as create
    @cuda.jit("int64(int64)", device=True)
    def twice(n):
        return 2 * n
    first = create(2, seed=5).copy_to_host()
    """
    magic(notebook, body)
    notebook.run("second = create(2, seed=5).copy_to_host()")
    assert notebook["first"].tolist() == notebook["second"].tolist()
    assert isinstance(notebook["twice"], type(numba.cuda.jit(smooth)))


@pytest.mark.parametrize(
    "decorator", ["vectorize(['f8(f8)']", "guvectorize(['void(f8[:], f8[:])'], '(n)->(n)'"]
)
def test_ufuncs_for_the_gpu_are_refused_by_name(notebook, decorator):
    body = f"import numba\n@numba.{decorator}, target='cuda')\ndef f(a, b=0): pass"
    output = notebook.fail(body, "--target emulator")
    assert "no ufuncs with target='cuda'" in str(output.error)
