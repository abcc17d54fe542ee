"""A user's own functions in the pipeline. Nothing here runs a kernel."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import ir
from kernelkit.ir.interpret import interpret

LONGEST = 3


def smooth(x, y):
    for i in range(len(y)):
        total = 0.0
        for k in range(3):
            total += x[i + k]
        y[i] = total


def unroll(program):
    """Write out short loops.

    Each copy runs when its iteration did.
    """

    def rule(node):
        match node:
            case ir.For(index, ir.Range(ir.Const(0), ir.Const(stop), ir.Const(1)), body):
                if stop <= LONGEST:
                    return [ir.substitute(body, {index: k}) for k in range(stop)]
        return None

    return ir.rewrite(program, rule)


def same(program):
    return ir.rewrite(program, lambda node: node)


def arrays(n=9):
    return np.arange(n + 2, dtype=np.float32) ** 2, np.zeros(n, np.float32)


def lowered(passes, **options):
    return kk.kernel(smooth, passes=passes, arch="sm_90", **options).lower(*arrays())


def names(lowering):
    return [step.name for step in lowering.steps]


def assert_right(lowering):
    (x, y), (_, expected) = arrays(), arrays()
    smooth(x, expected)
    interpret(lowering.program, {"x": x, "y": y})
    np.testing.assert_array_equal(y, expected)


def test_a_lone_function_goes_first_and_its_docstring_is_its_reason():
    lowering = lowered(unroll)
    assert names(lowering) == ["unroll", *kk.pipeline()]
    step = lowering.steps[0]
    assert step.applied
    assert step.reason == "Write out short loops.\n\nEach copy runs when its iteration did."
    assert "total += x[i + 2]" in lowering.source
    assert lowering.cost.kernels
    assert_right(lowering)


@pytest.mark.parametrize("anchor", kk.pipeline())
def test_a_pass_may_stand_anywhere(anchor):
    lowering = lowered(kk.pipeline(unroll, after=anchor))
    assert names(lowering).index("unroll") == names(lowering).index(anchor) + 1
    assert "for k" not in lowering.source
    assert_right(lowering)


def test_what_a_pass_may_give_back():
    def explained(program):
        return unroll(program), "three copies"

    def declining(program):
        raise ir.Refusal("nothing to my taste")

    steps = lowered([same, declining, lambda p: (p, "no need"), explained, unroll]).steps
    assert [(step.name, step.applied, step.reason) for step in steps] == [
        ("same", False, "it changed nothing"),
        ("declining", False, "nothing to my taste"),
        ("lambda", False, "no need"),
        ("explained", True, "three copies"),
        ("unroll", False, "it changed nothing"),
    ]


def test_every_form_of_a_hot_kernel_goes_through_a_pass_unchanged():
    def network(a, b):
        return np.exp(a @ b).sum()

    a = np.ones((512, 512), np.float32)
    passes = [each for name in kk.pipeline() for each in (name, same)]
    steps = kk.kernel(network, passes=passes, arch="sm_90").lower(a, a).steps
    assert {"async-copy", "lower-reductions"} <= {step.name for step in steps if step.applied}
    assert not any(step.applied for step in steps if step.name.startswith("same"))


def test_each_step_has_a_name_of_its_own_that_skip_takes():
    def tile(program):
        return program

    passes = [unroll, functools.partial(unroll), tile, ...]
    assert names(lowered(passes))[:4] == ["unroll", "unroll-2", "tile-2", "fuse"]
    assert [s.applied for s in lowered(passes, skip="unroll").steps[:2]] == [False, True]
    assert lowered(unroll, skip=[unroll]).steps[0].reason == "skipped, as asked"


@pytest.mark.parametrize("passes", [[], [unroll], ["map-to-grid"], "parallelize,map-to-grid"])
def test_a_list_is_the_whole_pipeline(passes):
    lowering = lowered(passes)
    assert len(lowering.module.kernels) == isinstance(passes, str)
    assert ("put `...` in it" in repr(lowering)) != isinstance(passes, str)
    assert_right(lowering)


def test_a_pass_that_is_left_out_is_as_good_as_skipped():
    def total(x):
        return x.sum()

    x, kept = np.ones(10**5), [name for name in kk.pipeline() if name != "lower-reductions"]
    skipped = kk.kernel(total, skip="lower-reductions").lower(x)
    assert kk.kernel(total, passes=kept).lower(x).source == skipped.source
    assert not skipped.module.kernels


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"passes": ["map-to-grid", "parallelize"]}, "has map-to-grid before parallelize"),
        ({"passes": [..., "tile"]}, "has tile twice"),
        ({"passes": ["paralelize"]}, r"Did you mean parallelize\?"),
        ({"passes": smooth}, "smooth cannot be a pass"),
        ({"passes": [3]}, "3 cannot be a pass"),
        ({"passes": {"fuse"}}, "passes takes a function, or a list"),
        ({"passes": unroll, "skip": "same"}, "no pass named 'same'. The passes are .*, unroll"),
    ],
)
def test_a_bad_pipeline_is_an_error_at_once(options, words):
    with pytest.raises(kk.KernelKitError, match=words):
        kk.kernel(**options)


def test_a_kept_lowering_follows_what_the_pass_reads(monkeypatch):
    kernel = kk.kernel(smooth, passes=unroll, arch="sm_90")
    first = kernel.lower(*arrays())
    assert kernel.lower(*arrays()).module is first.module
    monkeypatch.setitem(globals(), "LONGEST", 2)
    assert "for k" in kernel.lower(*arrays()).source


def test_a_pass_sees_the_sizes_of_each_call():
    def specialised(program):
        return ir.substitute(program, program.sizes)

    kernel = kk.kernel(smooth, passes=[specialised])
    for n in (9, 10):
        assert f"range({n})" in kernel.lower(*arrays(n)).source


def on_stores(change):
    def mine(program):
        def rule(node):
            return change(node) if isinstance(node, ir.Store) else None

        return ir.rewrite(program, rule)

    return mine


def with_body(*body):
    def mine(program):
        return replace(program, body=body)

    return mine


I, F32 = ir.Var("i", ir.INT), lowered([]).original.body[0].body[0].var.type  # noqa: E741


@pytest.mark.parametrize(
    ("mine", "words"),
    [
        (on_stores(lambda s: replace(s, value=ir.Var("t", F32))), r"`y\[i\] = t`: t may be read"),
        (on_stores(lambda s: replace(s, value=I)), r"`y\[i\] = i`: .* stored as a float32"),
        (on_stores(lambda s: [ir.Assign(ir.Var("total", ir.INT), 1), s]), "total is of type int"),
        (on_stores(lambda s: replace(s, indices=[I, I])), "needs 1 Python integers"),
        (on_stores(lambda s: ir.Assign(I, 0)), "i is the index of a loop around it"),
        (on_stores(lambda s: ir.If(I, [s])), "the condition is not a bool"),
        (on_stores(lambda s: [s, ir.Barrier()]), "no team of threads"),
        (
            on_stores(lambda s: ir.For(ir.Var("j", ir.INT), ir.Range(0, 1, 0), [s])),
            "cannot be zero",
        ),
        (on_stores(lambda s: replace(s, value=ir.Apply(ir.Op.ADD, [s.value], F32))), "takes 2"),
        (on_stores(lambda s: replace(s, value=ir.Apply(ir.Op.LT, [I, I], F32))), "gives bool"),
        (with_body("y = 0"), "Program.body holds the str 'y = 0', where a statement belongs"),
        (with_body(ir.Assign(I, None)), "Assign.value holds None, where an expression belongs"),
        (with_body(ir.Assign(ir.Var("a b", ir.INT), 1)), "'a b' cannot be the name"),
        (with_body(ir.Assign(ir.Var("a", int), 1)), "Var.type holds .* such as ir.INT"),
        (with_body(ir.Return((1, "a"))), "Return.value holds the str 'a'"),
        (with_body(ir.Break()), "no sequential loop to jump in"),
    ],
)
def test_the_verifier_names_the_pass_and_the_statement(mine, words):
    with pytest.raises(kk.KernelKitError, match=f"mine left invalid IR.*{words}"):
        lowered(mine)


def test_a_barrier_that_only_some_threads_reach_is_rejected_on_the_users_line():
    with pytest.raises(kk.KernelKitError, match="only some threads of a block") as caught:
        lowered([..., on_stores(lambda store: [store, ir.Barrier()])])
    assert caught.value.span.code == "y[i] = total"


@pytest.mark.parametrize(
    ("mine", "words"),
    [
        (lambda program: None, "returned None.* never changes in place"),
        (lambda program: program.body, r"returned a tuple.*replace\(program, body="),
        (lambda program: replace(program, inputs=()), "changed the program's inputs"),
    ],
)
def test_a_wrong_result_of_the_pass_itself(mine, words):
    with pytest.raises(kk.KernelKitError, match=words):
        lowered(mine)


def test_an_exception_in_a_pass_stays_the_users():
    with pytest.raises(IndexError, match="Raised in your pass `lambda`"):
        lowered(lambda program: program.body[7])


def test_expressions_are_built_with_operators_and_keep_their_types():
    x = ir.Var("x", F32)
    assert str(2 * (I + 1) - I) == "i + 2"
    assert (1 - x / 2).type == F32
    assert str(ir.apply(ir.Op.LT, I % 4, 2)) == "i % 4 < 2"
    for mistake, words in [
        (lambda: x + I, r"mixes `x` \(float32\) with `i` \(int\)"),
        (lambda: I * 0.5, "0.5 does not fit"),
        (lambda: I / 2, "DIV takes floats"),
        (lambda: I < 8, r"ir.apply\(ir.Op.LT, i, 8\)"),  # which an `if` would take for true
        (lambda: 8 <= I, r"ir.apply\(ir.Op.GE, i, 8\)"),  # noqa: SIM300
        (lambda: ir.find(ir.If(I == 0, [])), r"Python's False.*ir.apply\(ir.Op.EQ"),
        (lambda: ir.find(I, ir.Range), "Range is neither"),  # and not an empty list
    ]:
        with pytest.raises(TypeError, match=words):
            mistake()


def test_finding_rewriting_and_fresh_names():
    program = lowered([]).original
    assert [loop.index.name for loop in ir.find(program, ir.For)] == ["i", "k"]
    assert [str(load) for load in ir.find(program.body, ir.Load)] == ["x[i + k]"]
    assert [ir.fresh(program, "k").name for _ in range(2)] == ["k_2", "k_3"]
    ones = ir.rewrite(program, lambda node: 1 if isinstance(node, ir.Load) else None)
    assert [const.type for const in ir.find(ones.body[0].body[1].body, ir.Const)] == [F32]
    assert "for k" not in str(
        ir.rewrite(program, lambda n: [] if n == program.body[0].body[1] else n)
    )
