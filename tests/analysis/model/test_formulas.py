import subprocess
import sys

import numpy as np
import pytest

from tests.analysis.model import samples
from tests.analysis.model.samples import arrays, costs, lowered, operands
from tests.support import define


def asked_for(cost, element_bytes=4):
    """The bytes of full warps, from their requests."""
    requests = cost.counters["global_load_requests"] + cost.counters["global_store_requests"]
    return requests.value * cost.arch.warp_size * element_bytes


def test_tiles_divide_the_bytes_and_leave_the_operations():
    steps = costs(samples.matmul, *operands(64, 96, 32), tile=16, skip="register-tile")
    assert repr(steps["map-to-grid"].formulas).splitlines() == [
        "operations: 2·k·m·n",
        "bytes asked for: 8·k·m·n + 4·m·n",
        "operations a byte: k/(2·(2·k + 1))",
        "with m = A.shape[0], n = B.shape[1], k = A.shape[1], "
        "for sizes that are large, and that the tiles divide",
    ]
    tiled = steps["stage-shared"].formulas
    assert (tiled.operations.text, tiled.bytes.text) == ("2·k·m·n", "k·m·n/2 + 4·m·n")
    assert tiled.bytes.latex == r"\frac{k m n}{2} + 4 m n"
    assert tiled.bytes.latex in tiled._repr_latex_()


def test_every_step_has_the_formulas_of_its_numbers():
    steps = costs(samples.matmul, *operands(128, 64, 32), tile=(64, 64, 8), block=(16, 16))
    for name, cost in steps.items():
        formulas = cost.formulas
        assert formulas.operations.value == 2 * 128 * 64 * 32, name
        if cost.kernels:
            assert formulas.operations.value == cost.counters["flops"].value, name
    for name in ("parallelize", "map-to-grid", "tile", "register-tile", "stage-shared"):
        assert steps[name].formulas.bytes.value == asked_for(steps[name]), name
    # Once every sector is used in full, the threads ask for just what is moved.
    last = steps["place-transfers"]
    assert last.formulas.bytes.value == last.global_bytes.value
    assert last.formulas.intensity.value == pytest.approx(last.intensity)


@pytest.mark.parametrize(
    ("function", "args", "options", "operations"),
    [
        (samples.lower_times_vector, arrays((77, 77), 77, 77), {}, "n² + n"),
        (samples.eliminate, arrays((50, 50)), {}, "n·(n - 1)·(2·n - 1)/3"),
        (samples.smooth, [*arrays((41, 75), (41, 75)), 7], {}, "4·sweeps·(m - 2)·(n - 2)"),
        (samples.dot, arrays(8192, 8192), {"reduce": "tree"}, "2303·n/1024"),
    ],
)
def test_a_formula_gives_the_number(function, args, options, operations):
    cost = lowered(function, *args, **options).cost
    assert str(cost.formulas.operations) == operations
    assert cost.formulas.operations.value == cost.counters["flops"].value


def test_guards_cut_a_box_into_pieces():
    function = define("""
        def function(a, n):
            for i in range(n):
                for j in range(n):
                    if j == i:
                        continue
                    if j < i or j >= n - 2:
                        a[i, j] += 1
    """)
    cost = lowered(function, *arrays((40, 40)), 40).cost
    assert not cost.formulas.operations.is_bound
    assert cost.formulas.operations.value == cost.counters["flops"].value


def test_data_gives_a_bound_or_nothing():
    bounded = lowered(samples.clip, *arrays(64, 64)).cost.formulas
    assert [str(each) for each in bounded.rows.values()] == ["at most n", "at most 12·n", "unknown"]
    looping = lowered(samples.halve_until_small, *arrays(64, 64)).cost.formulas
    assert [str(each) for each in looping.rows.values()] == ["unknown", "8·n", "unknown"]


def test_a_size_may_be_a_narrow_integer_and_a_step_may_be_zero():
    function = define("""
        def function(x, n, step):
            for i in range(len(x)):
                for j in range(0, n, step):
                    x[i] = 2 * x[i] + 1
    """)
    assert lowered(function, np.ones(8), np.uint8(200), 1).cost.formulas.operations.value == 3200
    assert lowered(function, np.ones(8), 200, 0).cost.formulas.operations.value is None


def test_a_users_name_is_never_read_as_mathematics():
    function = define("""
        def function(x, gamma_hat, E):
            for i in range(gamma_hat):
                for j in range(E):
                    x[i, j] *= 2
    """)
    operations = lowered(function, np.ones((4, 4)), 3, 4).cost.formulas.operations
    assert (operations.value, operations.latex) == (12, r"E \mathit{gamma\_hat}")


def test_only_a_formula_loads_sympy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, numpy as np, kernelkit as kk\n"
        "def double(x):\n"
        "    for i in range(len(x)):\n"
        "        x[i] *= 2\n"
        "lowering = kk.kernel(double, arch='sm_90').lower(np.ones(9))\n"
        "repr(lowering), lowering._repr_mimebundle_()\n"
        "assert 'sympy' not in sys.modules\n"
    )
    subprocess.run([sys.executable, str(script)], check=True)
