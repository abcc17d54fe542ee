from types import SimpleNamespace

import numpy as np
import pytest

from kernelkit.codegen.emit import emit
from kernelkit.errors import CheckFailed, CompileError
from kernelkit.runtime.kernel import Kernel

GROW = """
def grow(x, by):
    for i in range(len(x)):
        x[i] += by
"""
COUNT = """
def halvings(v):
    count = 0
    while v > 1:
        v /= 2
        count += 1
    return count
"""


def test_a_def_becomes_a_kernel_that_later_cells_call_quietly(notebook):
    output = notebook.assert_as_python(GROW + "grow(x, 1.0)", "--block 64", x=np.zeros(4))
    assert isinstance(notebook["grow"], Kernel)
    assert "1 block of 64 threads" in output.report_text
    assert "Compiled lines 2–4" in output.report_text
    later = notebook.run("grow(x, 2.0)\ngrow.check(x.astype(np.float32), 1.0).launches[0].block")
    assert (later.displayed, later.value) == ([], (64, 1, 1))
    assert notebook["x"].tolist() == [3] * 4


def test_a_def_that_is_not_called_says_so(notebook):
    assert "Defined grow" in notebook.magic(GROW).report_text


def test_a_driver_is_checked_a_few_times(notebook):
    body = GROW + "for t in range(50):\n    grow(x, 1.0)"
    output = notebook.assert_as_python(body, "--report report", x=np.zeros(4))
    assert "Matches NumPy (3 of 50 calls)" in output.report_text
    assert len(notebook["report"].launches) == 50
    assert notebook["report"].compiled_lines == (range(2, 5),)


@pytest.mark.parametrize(
    "driver",
    [
        "for n in (2, 3):\n    x = np.random.default_rng(n).random(n)\n    grow(x, 1.0)",
        "sums = []\nfor f in [grow, grow]:\n    f(x, 1.0)\n    sums.append(x.sum())",
        "def once(): grow(x, 1.0)\nt = 0\nwhile t < 2:\n    once()\n    t += 1",
        "def twice():\n    for t in range(2):\n        grow(x, 1.0)\n        print(t)\ntwice()",
    ],
)
def test_drivers_run_as_python(notebook, driver):
    notebook.assert_as_python(GROW + driver, "--report report", x=np.zeros(4))
    assert len(notebook["report"].launches) == 2
    assert notebook["report"].compiled_lines == (range(2, 5),)


def test_a_def_that_calls_kernels_is_compiled_whole_if_it_can_be(notebook):
    body = GROW + "def steps(x):\n    for t in range(5):\n        grow(x, 1.0)\nsteps(x)"
    notebook.assert_as_python(body, "--report report", x=np.zeros(4))
    assert len(notebook["report"].transfers) == 2


def test_a_def_with_a_loop_is_a_helper_where_each_element_calls_it(notebook):
    body = COUNT + "for i in range(len(x)):\n    y[i] = halvings(x[i])"
    notebook.assert_as_python(body, "--report report", x=np.arange(9.0), y=np.zeros(9))
    assert [lowering.name for lowering in notebook["report"].lowerings] == ["compute_y"]


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(2):\n    mean = x[: i + 1].mean()\n    print(f'{i}: {mean}')",
        "k = 0\nwhile k < 2:\n    print(k)\n    k += 1",
        "def tell(v): print(v)\nfor v in x:\n    if v >= 0: tell(v)",
        "def tell(x):\n    for v in x: print(v)\ntell(x)",
        "class Axes:\n    def plot(self, v): print(v)\nfor ax in [Axes(), Axes()]: ax.plot(x)",
    ],
)
def test_loops_that_only_show_things_run_as_python(notebook, body):
    output = notebook.assert_as_python(body, x=np.arange(2.0))
    assert len(output.printed.splitlines()) == 2
    assert "Nothing was compiled" in output.report_text


def test_a_helper_that_stores_and_prints_does_not_make_a_driver(notebook):
    notebook.define(x=np.zeros(3))
    error = notebook.fail(
        "def put(i):\n    x[i] = 1\n    print(i)\nfor i in range(3): put(i)"
    ).error
    assert (type(error), error.line) == (CompileError, 4)


def test_defs_with_nothing_to_compile_stay_functions(notebook):
    body = """
    import functools
    def make(n):
        return np.array([k * k for k in range(n)], float)
    def each(x):
        for v in x:
            yield v
    @functools.cache
    def cached(n):
        for _ in {n}:
            return n
    x = make(cached(3))
    total = sum(each(x))
    """
    notebook.assert_as_python(body)
    assert not any(isinstance(notebook[name], Kernel) for name in ("make", "each", "cached"))


def test_a_cuda_kernel_is_left_alone(notebook):
    cuda = pytest.importorskip("numba.cuda")
    notebook.define(cuda=cuda)
    notebook.magic("@cuda.jit\ndef fill(x):\n    for i in range(3):\n        x[i] = 1")
    assert hasattr(notebook["fill"], "forall")


def test_a_loop_that_launches_is_a_driver(notebook):
    launched = []
    notebook.define(fill={(1, 32): launched.append})
    notebook.magic("for t in range(2):\n    fill[1, 32](t)")
    assert launched == [0, 1]


def test_a_def_whose_loop_cannot_be_compiled_is_refused_at_its_call(notebook):
    body = (
        "def noise(x):\n    for i in range(3):\n        x[i] = np.random.rand()\nnoise(np.ones(3))"
    )
    error = notebook.fail(body).error
    assert isinstance(error, CompileError)
    assert error.line == 4


def test_a_recursive_def_is_not_its_own_driver(notebook):
    body = "def walk(n):\n    for i in range(n):\n        walk(i)\nwalk(2)"
    assert "recursive" in notebook.fail(body).error.reason


@pytest.mark.parametrize("place", ["box.u", "named['u']", "listed[0]"])
def test_a_reference_reaches_arrays_inside_other_objects(notebook, place):
    u = np.zeros(3)
    notebook.define(box=SimpleNamespace(u=u), named={"u": u}, listed=[u])
    notebook.magic(f"{GROW}grow({place}, 1.0)", f'--reference "{place} += 1"')
    output = notebook.fail(f"{GROW}grow({place}, 1.0)", f'--reference "{place} = {place} + 2"')
    assert f"`{place}` is wrong" in output.error.reason
    assert u.tolist() == [1, 1, 1]


def test_a_reference_sees_what_a_call_returns(notebook):
    body = "def total(x):\n    s = 0.0\n    for v in x:\n        s += v\n    return s\nt = total(x)"
    notebook.assert_as_python(body + "\nt += 1", '--reference "t = x.sum()"', x=np.arange(4.0))


def test_a_failed_reference_takes_back_every_call(notebook):
    notebook.define(M=np.zeros((3, 2)))
    output = notebook.fail(GROW + "for r in range(3):\n    grow(M[r], 1.0)", "--reference 'M += 2'")
    assert isinstance(output.error, CheckFailed)
    assert not notebook["M"].any()


def test_a_driver_does_not_pile_up_its_arrays(notebook):
    body = GROW + (
        "import weakref\nseen = []\nfor t in range(9):\n    x = np.zeros(4)\n    grow(x, 1.0)\n"
        "    seen.append(weakref.ref(x))\nsum(each() is not None for each in seen[3:])"
    )
    assert notebook.magic(body).value == 1


def test_a_global_that_a_driver_changes_gives_one_lowering(notebook, monkeypatch):
    emitted = []

    def counted(program, values):
        emitted.append(program)
        return emit(program, values)

    monkeypatch.setattr("kernelkit.runtime.lowering.emit", counted)
    body = """
    def add_time(u):
        for i in range(len(u)):
            u[i] += t

    for t in range(100):
        add_time(x)
    """
    notebook.assert_as_python(body, "--report report", x=np.zeros(4))
    assert len(notebook["report"].lowerings) == 1
    assert len(emitted) < 25  # a few for each power of two, and not one for each call


def test_writes_through_passing_views_are_taken_back(notebook, tmp_path):
    notebook.define(mapped=np.memmap(tmp_path / "data", float, "w+", shape=3), plain=np.zeros(3))
    notebook.fail("""
        def bump(a):
            for i in range(len(a)):
                a[i] += 1
        def tail(a):
            for i in range(1):
                assert a[i] == 0
            return a[1:]
        bump(mapped[1:])
        bump(mapped[:2])
        bump(tail(plain))
        for i in range(4):
            plain[i] = 1
    """)
    assert not notebook["mapped"].any()
    assert not notebook["plain"].any()
