import contextlib
import copy
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelkit.analysis.facts import facts_before, fixed_inputs
from kernelkit.analysis.signs import signs
from kernelkit.ir import interpret
from kernelkit.ir.arithmetic import compare, within
from kernelkit.ir.nodes import Apply, Dim, Store, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import text
from kernelkit.ir.types import INT
from kernelkit.ir.walk import statements
from tests.analysis.programs import function_of, random_arguments, random_function
from tests.support import program_of, translation_of


def example(body, length_of_b=8):
    function = function_of("a, b, index, n, k", body)
    return program_of(function, np.zeros(8), np.zeros(length_of_b), np.zeros(8, np.int32), 2, 3)


def last_store_is_in_bounds(program):
    *_, store = (stmt for stmt in statements(program.body) if isinstance(stmt, Store))
    return facts_before(program)[store.origin].proves(within(store.indices[0], Dim(store.array, 0)))


PROVED = {
    "a range": "for i in range(len(a)): a[i] = 0",
    "a falling range": "for i in range(len(a) - 1, -1, -2): a[i] = 0",
    "a step": "for i in range(0, len(a) // 2 * 2, 2): a[i + 1] = 0",
    "a step of either sign": "for i in range(0, len(a), k): a[i] = 0",
    "a loop that was entered": "for i in range(len(a)): a[0] = 0",
    "an assignment": "m = len(a)\nfor i in range(m): a[(i + k) % m] = 0",
    "a branch": "if 0 <= k < len(a): a[k] = 0",
    "an early return": "if k < 0 or k >= len(a): return\na[k] = 0",
    "a clamp": "for i in range(len(a)):\n j = i + 5\n if j >= len(a): j = 0\n a[j] = 0",
    "a while": "while 0 <= k < len(a):\n a[k] = 0\n k += 1",
    "a finished while": "assert len(a) > 0\nwhile k != 0: k //= 2\na[k] = 0",
    "a shape": "c = np.zeros(n + 1)\nfor i in range(n): c[i + 1] = 0",
    "a product": "assert n * k <= len(a)\nfor i in range(n):\n for j in range(k): a[i * k + j] = 0",
    "a dtype": "c = np.zeros(256)\nc[np.uint8(index[0])] = 0",
    "a checked load": "assert 0 <= index[0] < len(a)\nb[0] = 1\na[index[0]] = 0",
    "a swap": "m = len(a)\nfor _ in range(n): a, b = b, a\nfor i in range(m): a[i] = 0",
}
UNPROVED = {
    "one too far": "for i in range(len(a)): a[i + 1] = 0",
    "another array": "for i in range(len(b)): a[i] = 0",
    "a reassignment": "if 0 <= k < len(a):\n k += 1\n a[k] = 0",
    "a back edge": "assert 0 <= k < len(a)\nfor i in range(n):\n a[k] = 0\n k += 1",
    "a changed bound": "m = k\nfor i in range(m):\n m = len(a)\n a[i] = 0\nreturn m",
    "a broken while": "assert len(a) > 0\nwhile k != 0:\n if n: break\n k //= 2\na[k] = 0",
    "a store": "assert 0 <= index[0] < len(a)\nindex[k] = 99\na[index[0]] = 0",
    "a store to an alias": (
        "c = index.copy()\nif n: c = index\n"
        "assert 0 <= index[0] < len(a)\nc[0] = 99\na[index[0]] = 0"
    ),
    "a new array": "for i in range(len(a)):\n a = np.zeros(1)\n a[i] = 0",
    "a wrapping sum": "j = index[0]\nif j >= 0 and j + 1 < len(a): a[j] = 0",
}


@pytest.mark.parametrize("body", PROVED.values(), ids=PROVED)
def test_an_index_is_proved_in_bounds(body):
    assert last_store_is_in_bounds(example(body))


@pytest.mark.parametrize("body", UNPROVED.values(), ids=UNPROVED)
def test_an_index_that_may_be_out_of_bounds_is_not_proved(body):
    assert not last_store_is_in_bounds(example(body))


def test_a_swap_of_different_shapes_forgets_them():
    assert not last_store_is_in_bounds(example(PROVED["a swap"], length_of_b=5))


def test_a_while_is_tested_again_after_its_body_has_run():
    program = example("assert len(a) > 0\nm = 0\nwhile a[m] > 0: m += 1")
    facts = facts_before(program)[program.body[-1].origin]
    assert not facts.proves(compare(Var("m", INT), Op.LT, Dim(program.input_arrays[0], 0)))


def test_more_conditions_can_be_supposed():
    program = example("a[0] = k")
    facts, k = facts_before(program)[program.body[0].origin], Var("k", INT)
    assert facts.also(compare(k, Op.GT, 3)).proves(compare(k, Op.NE, 0))
    assert not facts.proves(compare(k, Op.NE, 0))


@pytest.mark.parametrize(
    ("length_of_b", "lengths"), [(8, {"a.shape[0]", "b.shape[0]"}), (5, set())]
)
def test_fixed_inputs_keep_the_callers_value(length_of_b, lengths):
    program = example("while n > 0:\n n -= 1\n a, b = b, a\na[0] = k", length_of_b)
    assert set(map(text, fixed_inputs(program))) == {"k", "index.shape[0]", *lengths}


def test_signs_hold_round_loops():
    program = example("up = 1\ndown = 9\nwhile up < n:\n up *= 2\n down -= 1\nreturn up, down")
    assert list(map(text, signs(program))) == ["up >= 1"]


def holds(condition, machine):
    """The side of an `if` that was not taken may speak of names and elements that do not exist."""
    if isinstance(condition, Apply) and condition.op is Op.OR:
        return any(holds(side, machine) for side in condition.args)
    try:
        return machine.value(condition)
    except (KeyError, IndexError):
        return False


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_every_fact_holds_when_the_program_runs(seed):
    random = Random(seed)
    function, arguments = random_function(random), random_arguments(random)
    translation = translation_of(function, *copy.deepcopy(arguments))
    program, step = translation.program, interpret._Machine._step
    facts, fixed, known_signs = facts_before(program), fixed_inputs(program), signs(program)

    def checked_step(machine, stmt):
        for fact in facts[stmt.origin].known:
            assert holds(fact.condition, machine), f"{text(fact.condition)} in\n{program}"
        for sign in known_signs:
            assert sign.args[0] not in machine.values or machine.value(sign)
        assert all(machine.value(size) == program.sizes[size] for size in fixed)
        return step(machine, stmt)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(IndexError, ValueError):
        patch.setattr(interpret._Machine, "_step", checked_step)
        interpret.interpret(program, translation.values)
