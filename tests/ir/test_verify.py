from dataclasses import replace

import numpy as np
import pytest

from kernelkit.ir.arithmetic import integer, upto
from kernelkit.ir.nodes import Array, Assign, Break, Launch, Map, Space, Store, Var
from kernelkit.ir.types import FLOAT, INT
from kernelkit.ir.verify import InvalidProgram, verify
from tests.support import define, program_of

A = Array("a", np.dtype("int64"), 1)
ZERO, INDEX = integer(0), Var("i", INT)
CLEAR = Store(A, (ZERO,), ZERO)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ((CLEAR, CLEAR), "one origin"),
        ((Store(A, (INDEX,), ZERO),), "i may be read before being set"),
        ((Assign(Var("x", FLOAT), ZERO),), "no cast"),
        ((Map(INDEX, upto(3), (Break(),)),), "no sequential loop"),
        ((Map(INDEX, upto(3), (Assign(INDEX, ZERO),)),), "index of a loop"),
        ((Launch("k", (integer(1),) * 3, (1, 1, 1), (CLEAR,)),), "host memory"),
        ((Store(A.at(Space.GLOBAL), (ZERO,), ZERO),), "cannot store to the device"),
    ],
)
def test_a_broken_rule_is_blamed_on_the_pass(body, fault):
    program = program_of(define("def f(a): pass"), np.zeros(3, np.int64))
    with pytest.raises(InvalidProgram, match=f"my-pass left invalid IR.*{fault}"):
        verify(replace(program, body=body), after="my-pass")
