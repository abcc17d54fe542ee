import textwrap

import numpy as np
import pytest

from kernelkit.arch import Arch
from kernelkit.errors import OptionError
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import Atomic, Barrier, Launch, Shuffle, Space, Transfer, While
from kernelkit.ir.teams import shared_bytes
from kernelkit.ir.walk import contains, statements
from tests.passes import folds
from tests.passes.folds import NARROW, SAMPLES, STRATEGIES, WIDE_WARPS, WORDS, floats, ints
from tests.support import assert_same, assert_same_result, steps_of, translation_of


def lowered(function, *args, **options):
    return steps_of(function, *args, **options)["lower-reductions"]


def launch_of(program):
    [launch] = (stmt for stmt in statements(program.body) if isinstance(stmt, Launch))
    return launch


def test_a_sum_becomes_partials_a_tree_and_one_atomic_for_each_block():
    step = lowered(folds.total, floats(5000), reduce="tree")
    assert "atomic_add(result_cell[0], a[i])" in str(step.before)
    kernel = """\
        partial_result_tree = shared(float64[256])
        partial_result = 0.0
        stride = min((a.shape[0] + 1023) // 1024, 1056) * 256
        for i in range(block_x * 256 + thread_x, a.shape[0], stride):
            partial_result += a[i]
        partial_result_tree[thread_x] = partial_result
        barrier()
        half = 128
        while half > 0:
            if thread_x < half:
                partial_result_tree[thread_x] += partial_result_tree[thread_x + half]
            barrier()
            half //= 2
        if thread_x == 0:
            partial_result = partial_result_tree[thread_x]
            atomic_add(result_cell[0], partial_result)
    """
    assert textwrap.indent(textwrap.dedent(kernel), 16 * " ") in str(step.after)
    assert step.summary == "merges by a tree in shared memory"


@pytest.mark.parametrize("name", SAMPLES)
def test_every_shape_is_right_before_and_after_by_every_strategy(name):
    function, *args = SAMPLES[name]
    for strategy, block in zip(STRATEGIES, [8, (6, 3), (32, 2)], strict=True):
        step = lowered(function, *args, reduce=strategy, block=block)
        assert step.applied or name == "complex products"
        assert_same_result(step.after, function, *args)
    assert_same_result(step.before, function, *args)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("dtype", WORDS + NARROW)
def test_every_operator_in_every_type(dtype, strategy):
    function = folds.every_operator([dtype])
    step = lowered(function, *folds.operands([dtype], 100), reduce=strategy, block=34)
    assert step.applied
    for n in (0, 1, 141):
        assert_same_result(step.after, function, *folds.operands([dtype], n, seed=n))


@pytest.mark.parametrize("block", [1, 37, (16, 5), (3, 3, 3)])
@pytest.mark.parametrize("strategy", ["tree", "shuffle"])
def test_any_block_will_do(strategy, block):
    for function, *args in [
        (folds.peak, ints(30, 3, 33)),
        SAMPLES["rows"],
        SAMPLES["normalise"],
    ]:
        step = lowered(function, *args, reduce=strategy, block=block)
        assert_same_result(step.after, function, *args)


@pytest.mark.parametrize("block", [64, 100, 256])
def test_shuffles_span_a_warp_of_64_lanes(block):
    a = floats(700)
    program = lowered(folds.total, a, arch=WIDE_WARPS, block=block).after
    assert "distance = 32" in str(program)
    values = translation_of(folds.total, a).values
    assert_same(interpret(program, values, arch=WIDE_WARPS), folds.total(a))


def test_the_grid_stops_growing_when_the_card_is_full():
    small = Arch("small", (9, 0), multiprocessors=1, max_sm_threads=64)
    a = floats(700)
    program = lowered(folds.total, a, arch=small, block=32).after
    assert "blocks.x(min((a.shape[0] + 127) // 128, 2))" in str(program)
    assert_same_result(program, folds.total, a)


@pytest.mark.parametrize(
    ("sample", "options", "has_shuffles", "words"),
    [
        ("total", {}, True, "shuffles need the fewest barriers"),
        ("total", {"arch": "basic", "reduce": "shuffle"}, False, "'basic' has no shuffles"),
        ("ties", {"reduce": "atomic"}, True, "no atomic can merge least"),
        ("rows, column-major", {"reduce": "shuffle"}, False, "do not line up with the warps"),
        ("total", {"block": 1}, False, "no two threads of a block share a result"),
    ],
)
def test_the_step_says_why_it_chose_a_strategy(sample, options, has_shuffles, words):
    step = lowered(*SAMPLES[sample], **options)
    assert contains(step.after.body, Shuffle) == has_shuffles
    assert words in step.reason


def test_trees_that_overflow_shared_memory_give_way_to_shuffles():
    dtypes = [np.int64]
    function, args = folds.every_operator(dtypes), folds.operands(dtypes, 5000)
    step = lowered(function, *args, reduce="tree", block=1024)
    assert "a tree in shared memory" in step.reason
    assert "shared memory is too full" in step.reason


def test_an_argmin_with_no_room_at_all_is_an_error_with_a_way_out():
    cramped = Arch("cramped", (9, 0), max_static_shared_bytes=16)
    with pytest.raises(OptionError, match=r"cannot merge least.*skip lower-reductions") as error:
        lowered(*SAMPLES["ties"], arch=cramped)
    assert error.value.line


def test_a_histogram_gets_private_bins_of_an_assumed_size():
    program = lowered(*SAMPLES["histogram"]).after
    assert "own_bins = shared(int32[7])" in str(program)
    assert "each block has its own copy of bins" in program.assumptions[-1].why


@pytest.mark.parametrize(
    ("updates", "bins", "options", "words"),
    [
        (10**5, 20_000, {}, "would not fit in shared memory"),
        (1000, 2000, {}, "too few updates"),
        (1000, 4, {"reduce": "atomic"}, "reduce='atomic' asks for that"),
    ],
)
def test_other_scatters_keep_their_global_atomics(updates, bins, options, words):
    step = lowered(folds.histogram, ints(bins, updates), ints(9, bins), **options)
    launch = launch_of(step.after)
    [atomic] = (stmt for stmt in statements(launch.body) if isinstance(stmt, Atomic))
    assert (atomic.array.space, shared_bytes(launch.body)) == (Space.GLOBAL, 0)
    assert words in step.reason


def test_a_thread_that_fails_a_bounds_check_still_reaches_the_barrier():
    index = ints(8, 300)
    program = lowered(folds.gathered, floats(9), index).after
    assert contains(program.body, Barrier)
    index[123] = 8
    with pytest.raises(IndexError, match="out of bounds"):
        interpret(program, {"a": floats(9), "index": index})


def test_a_convergence_test_leaves_the_arrays_on_the_device():
    program = steps_of(*SAMPLES["convergence"])["place-transfers"].after
    [loop] = (stmt for stmt in program.body if isinstance(stmt, While))
    copies = [stmt.array.name for stmt in statements(loop.body) if isinstance(stmt, Transfer)]
    assert copies == ["change_cell"]
    assert_same_result(program, *SAMPLES["convergence"])


def test_a_kernel_with_no_reduction_is_refused():
    def double(a):
        for i in range(len(a)):
            a[i] *= 2

    step = lowered(double, floats(9))
    assert (step.applied, step.reason) == (
        False,
        "no kernel has a reduction that its threads share",
    )
