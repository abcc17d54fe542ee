"""The model's counters against the emulator's, and against counting every iteration."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelkit as kk
from kernelkit.analysis.model import classes, lanes, running
from kernelkit.analysis.model.cost import Cost
from kernelkit.analysis.model.counts import UNKNOWN, Count
from kernelkit.analysis.model.tally import COUNTERS
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Launch, Map, Space
from kernelkit.ir.relocating import moved
from kernelkit.options import Options
from kernelkit.passes.grid.geometry import Geometry
from tests.analysis.model import samples
from tests.analysis.model.samples import arrays, costs, lowered, operands
from tests.support import define, program_of

WIDE = replace(kk.Arch.named("sm_90"), warp_size=64)
NARROW = replace(WIDE, warp_size=8)  # so that small blocks have several warps

AFFINE = {
    "ragged matmul": (samples.matmul, operands(45, 70, 37), {}),
    "every pass": (samples.matmul, operands(76, 132, 44), {"tile": (64, 64, 8), "block": (16, 8)}),
    "conflicts": (samples.transpose, arrays((70, 45), (45, 70)), {"tile": 32, "skip": "pad-banks"}),
    "64 lanes": (
        samples.transpose,
        arrays((70, 90), (90, 70), dtype=np.float64),
        {"tile": 32, "skip": "pad-banks", "arch": WIDE},
    ),
    "bytes, by columns": (
        samples.transpose,
        arrays((301, 45), (45, 301), dtype=np.uint8, order="F"),
        {"block": (24, 3)},
    ),
    "a time loop": (samples.smooth, [*arrays((41, 75), (41, 75)), 7], {}),
    "a triangle": (samples.lower_times_vector, arrays((333, 333), 333, 333), {}),
    "shrinking launches": (samples.eliminate, arrays((50, 50)), {}),
    "a while on the host": (samples.doubling_scan, arrays(1500, 1500), {}),
    "wrapping": (samples.ring, arrays(3001, 3001, dtype=np.complex64), {}),
    "a tree": (samples.dot, arrays(9001, 9001), {"reduce": "tree"}),
}


def counted(function, args, **options):
    """By the model, and by the emulator."""
    kernel = kk.kernel(function, **{"target": "emulator", "arch": "sm_90"} | options)
    report = kernel.check(*copy.deepcopy(args))
    assert report.ok
    real = {n: sum(getattr(each.counters, n) for each in report.launches) for n in COUNTERS}
    return report.lowering.cost, real


@pytest.mark.parametrize("name", AFFINE)
def test_the_model_equals_the_emulator(name):
    function, args, options = AFFINE[name]
    cost, real = counted(function, args, **options)
    assert real["global_load_sectors"]
    assert cost.counters == {name: Count(value) for name, value in real.items()}


INDICES = ["i", "j", "k", "i - 3", "2 * j", "39 - k", "i + j", "j // 3", "(i + k) % 7", "i ^ k"]
INDICES += ["min(i, 20)", "abs(j - 9)", "j - k", "i * k % 11", "(j & 3) << 2", "step", "hop"]
GUARDS = ["True", "j < i", "i % 3 == 0", "k != j", "i + k > 30 or j < 4", "not 5 < j < 70"]
RANGES = ["9", "i % 5", "j // 4", "20, 0, -3", "i, i + 6", "min(j, 11)", "step, 12"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(INDICES), min_size=4, max_size=4),
    st.sampled_from(GUARDS),
    st.sampled_from(RANGES),
    st.sampled_from([np.uint8, np.float32, np.float64]),
    st.sampled_from([(4, 2), (8, 4), (5, 3)]),
    st.integers(1, 47),
    st.integers(1, 75),
)
def test_classes_count_as_every_iteration_does(indices, guard, bounds, dtype, block, rows, columns):
    function = define(
        """
        def function(a, out):
            for step in range(6):
                for i in range(out.shape[0]):
                    for j in range(out.shape[1]):
                        hop = j
                        for k in range({5}):
                            if {4}:
                                out[i, j] = out[i, j] * a[{0}, {1}] + a[{2}, {3}]
                            hop += 2
        """.format(*indices, guard, bounds).replace("hop += 2", "hop += 2" * ("hop" in indices))
    )
    program = program_of(function, *arrays((203, 201), (rows, columns), dtype=dtype))
    program = launched(program, block)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lanes, "MOST_ELEMENTS", 1 << 30)
        sorted_into_classes = Cost(program, NARROW).counters
        patch.setattr(classes, "FEW", 1 << 30)
        assert Cost(program, NARROW).counters == sorted_into_classes
    assert all(count.is_exact for count in sorted_into_classes.values())


def launched(program, block):
    """The two loops inside the outermost as a kernel, with none of the passes' slow proofs."""
    [steps] = program.body
    [rows] = steps.body
    [columns] = rows.body
    maps = [Map(each.index, each.range, ()) for each in (columns, rows)]
    geometry = Geometry.of(maps, program.sizes, Options(block=(*block, 1)), lambda *_: True)
    body = geometry.around(maps, columns.body, Names.of(program))
    body = moved(body, {"a": Space.GLOBAL, "out": Space.GLOBAL})
    launch = Launch("kernel", geometry.grid, geometry.block, body)
    return replace(program, body=(replace(steps, body=(launch,)),))


def test_a_large_call_has_no_more_classes_than_a_small_one(monkeypatch):
    monkeypatch.setattr(lanes, "MOST_ELEMENTS", 1 << 14)
    cost = lowered(samples.matmul, *operands(4099, 4097, 4093), skip="tile").cost
    assert all(count.is_exact for count in cost.counters.values())
    assert cost.counters["flops"].value == 2 * 4099 * 4097 * 4093


def test_too_many_classes_are_sampled_and_marked():
    n = 20_000
    args = arrays((n, n), n, n)
    cost = lowered(samples.lower_times_vector, *args, skip="lower-reductions").cost
    flops = cost.counters["flops"]
    assert flops.is_sampled
    assert flops.value == pytest.approx(n * (n + 1), rel=0.05)
    assert str(flops).startswith("≈ ")


def test_an_address_from_data_gives_a_bound():
    keys = np.random.default_rng(0).integers(0, 64, 500)
    cost, real = counted(samples.look_up, [*arrays(64), keys, *arrays(500)])
    loaded = cost.counters["global_load_sectors"]
    assert loaded.is_bound
    assert real["global_load_sectors"] <= loaded.value
    assert cost.counters["global_store_sectors"] == Count(real["global_store_sectors"])


def test_a_branch_on_data_gives_a_bound():
    cost = lowered(samples.clip, *arrays(64, 64)).cost
    assert str(cost.counters["global_store_sectors"]) == "≤ 8"
    assert cost.intensity is None


def test_a_loop_on_data_leaves_only_its_own_work_unknown():
    cost = lowered(samples.halve_until_small, *arrays(64, 64)).cost
    assert cost.counters["flops"] == UNKNOWN
    assert cost.global_sectors == Count(16)
    assert cost.seconds is None
    assert "data decides the flops" in repr(cost)


def test_retries_of_a_swap_are_unknown():
    assert lowered(samples.product, *arrays(9000)).cost.counters["global_atomics"] == UNKNOWN


def test_a_loop_that_is_too_long_to_follow_is_unknown(monkeypatch):
    monkeypatch.setattr(running, "MOST_STEPS", 3)
    assert lowered(samples.doubling_scan, *arrays(1500, 1500)).cost.global_sectors == UNKNOWN


def test_a_step_before_the_grid_costs_what_the_grid_would_make_of_it():
    args = operands(64, 64, 64)
    steps = costs(samples.matmul, *args, tile=16)
    uncoalesced = costs(samples.matmul, *args, skip=["coalesce", "tile"])["map-to-grid"]
    assert steps["find-reductions"].kernels == ()
    assert steps["parallelize"].counters == uncoalesced.counters
    assert steps["coalesce"] is steps["map-to-grid"]
    assert steps["coalesce"].counters["global_load_sectors"] == Count(64 * 64 * 64 // 32 * 5)
    assert steps["stage-shared"].counters["global_load_sectors"] == Count(4096)


def test_with_no_grid_there_is_no_kernel_to_cost():
    steps = costs(samples.matmul, *operands(8, 8, 8), skip="map-to-grid")
    assert not any(cost.kernels for cost in steps.values())
    assert repr(steps["parallelize"]).startswith("By the model, this call launches no kernel.")


def test_a_lowering_that_is_used_again_costs_the_new_sizes():
    kernel = kk.kernel(samples.transpose, target="emulator", arch="sm_90")
    first, second = (kernel.lower(*arrays((n, 40), (40, n))) for n in (40, 48))
    assert first.module is second.module
    for lowering, elements in ((first, 40 * 40), (second, 48 * 40)):
        stored = lowering.cost.counters["global_store_sectors"]
        assert stored == Count(elements // 8)
        assert lowering.cost.formulas.bytes.value == 8 * elements
