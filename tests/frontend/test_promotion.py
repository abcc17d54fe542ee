"""Any operator on any two scalars has NumPy's type and value, or is refused where NumPy refuses."""

import itertools

import numpy as np
import pytest

from kernelkit.errors import CompileError
from kernelkit.ir.interpret import interpret
from kernelkit.ir.types import DTYPES
from tests.support import define, program_of

VALUES = [True, 3, 2.5, 1 + 2j, *(dtype.type(5) for dtype in sorted(DTYPES, key=str))]


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "//", "%", "**", "&", "<<", "==", "<"])
def test_an_operator_on_every_pair_of_types(operator):
    function = define(f"def apply(x, y):\n    return x {operator} y")
    for x, y in itertools.product(VALUES, repeat=2):
        try:
            with np.errstate(all="ignore"):
                expected = function(x, y)
        except TypeError:
            expected = None
        if expected is None or (operator == "<" and (np.iscomplexobj(x) or np.iscomplexobj(y))):
            with pytest.raises(CompileError):
                program_of(function, x, y)
        else:
            result = interpret(program_of(function, x, y), {"x": x, "y": y})
            assert np.asarray(result).dtype == np.asarray(expected).dtype, (x, y)
            assert result == pytest.approx(expected, rel=1e-6), (x, y)
