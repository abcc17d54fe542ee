"""Random expressions over random shapes and dtypes agree with NumPy."""

import random
import warnings

import numpy as np
import pytest

from tests.frontend.expand.support import (
    assert_like_numpy,
    function_of,
    interpreted,
    through_all_passes,
)

DTYPES = ["bool", "uint8", "int16", "int64", "float32", "float64", "complex64"]
UNARY = [
    *("-{}", "abs({})", "{}.T", "np.flip({})", "{}.ravel()", "{}[None]", "{}[..., None]"),
    *("{}.conj()", "{}.real", "{}.astype(np.complex128)", "np.triu({})", "{}.reshape(-1, 2)"),
    *("{}.cumsum({axis})", "{}.sum({axis}, keepdims={flag})", "{}.mean({axis})"),
    *("abs({}).max({axis}, keepdims={flag})", "abs({}).argmin({axis})", "({} != 1).all({axis})"),
    *("{}[{slice}]", "{}[..., {slice}]", "{}[{slice}, {slice}]", "{}[{bound}]", "{}[[0, -1, 0]]"),
    *("np.roll({}, {bound}, {axis})", "{} * 2", "{} + 0.5"),
]
BINARY = [
    *("{} + {}", "{} - {}", "{} * {}", "{} == {}", "{} @ {}", "np.outer({}, {})", "np.dot({}, {})"),
    *("np.where({} != 0, {}, 1)", "np.maximum(abs({}), abs({}))", "np.concatenate([{}, {}])"),
]
UPDATES = ["{}[{slice}] = {}", "{}[..., {slice}] += {}", "{}.T[{slice}] *= {}"]


class Writer:
    """Its numbers are small and whole, so that no comparison turns on a rounding."""

    def __init__(self, seed):
        self.random, rng = random.Random(seed), np.random.default_rng(seed)
        lengths = [self.random.choice([0, 1, 2, 3, 3, 4, 4, 5]) for _ in range(2)]
        self.values = {"k": self.random.randint(-3, 4)}
        for name in "abc":
            shape = self.random.choices([*lengths, *lengths, 1], k=self.random.randint(1, 3))
            self.values[name] = rng.integers(0, 4, shape).astype(self.random.choice(DTYPES))

    def filled(self, template, *operands):
        def bound(empty=()):
            return self.random.choice([*empty, "0", "1", "2", "-1", "-2", "7", "k", "k + i", "-i"])

        while "{slice}" in template:
            step = self.random.choice(["", "", "", "2", "-1", "-2", "i + 1"])
            template = template.replace("{slice}", f"{bound(['', ''])}:{bound(['', ''])}:{step}", 1)
        axis, flag = self.random.choice([0, -1, 1, None]), self.random.random() < 0.5
        return template.format(*operands, axis=axis, flag=flag, bound=bound())

    def expression(self, depth):
        """Mostly one that NumPy accepts. Its operands are always arrays."""
        while depth:
            template = self.random.choice(self.random.choice([UNARY, UNARY, BINARY]))
            operands = [f"({self.expression(depth - 1)})" for _ in range(template.count("{}"))]
            code = self.filled(template, *operands)
            try:
                with warnings.catch_warnings(action="ignore"):
                    value = eval(code, {"np": np, "i": 1, **self.values})
            except (IndexError, ValueError):
                if self.random.random() < 0.03:
                    return code
            except TypeError:
                pass
            else:
                if isinstance(value, np.ndarray) and value.ndim and value.size < 200:
                    return code
        return self.random.choice("abc")


def compared(seed, run=interpreted):
    writer = Writer(seed)
    if seed % 3:
        code = f"for i in range(1, 2):\n    result = {writer.expression(3)}; result"
    else:
        name = writer.random.choice("abc")
        value = writer.filled(writer.random.choice(["{}[{slice}]", "{}[::-1]", "{}.sum(0)"]), name)
        code = f"for i in range(2): {writer.filled(writer.random.choice(UPDATES), name, value)}"
    function = function_of(code, writer.values)
    try:
        assert_like_numpy(function, *writer.values.values(), run=run, tolerance=1e-4)
    except BaseException as error:
        error.add_note(f"{code}\n{writer.values}")
        raise


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_the_expansion_agrees(first):
    for seed in range(first, first + 50):
        compared(seed)


@pytest.mark.parametrize("seed", range(200, 209))
def test_the_kernels_agree(seed):
    compared(seed, through_all_passes)
