"""Random whole-array statements. Each is tried on the data, since few shapes fit together."""

import warnings

import numpy as np

from tests.fuzz.case import MAKERS, SIZES
from tests.fuzz.writer import DTYPES, Array, joined

VIEWS = [
    *("{}.T", "np.flip({})", "{}[None]", "{}[..., None]", "{}[{slice}]", "{}[{slice}]"),
    *("{}[..., {slice}]", "{}[{slice}, {slice}]", "{}[{bound}]", "{}.diagonal()"),
]
UNARY = [
    *("-{}", "abs({})", "{} * 2", "{} + 0.5", "{}.conj()", "{}.real", "{}.astype(np.complex128)"),
    *("{}.ravel()", "{}.reshape(-1, 2)", "np.triu({})", "{}[[0, -1, 0]]", "np.tile({}, 2)"),
    *("np.roll({}, {bound}, {axis})", "np.pad({}, 1)", "np.repeat({}, 2, {axis})", "np.diff({})"),
    *("{}.cumsum({axis})", "{}.sum({axis}, keepdims={flag})", "{}.sum({axis})", "{}.mean({axis})"),
    *("{}.real.max({axis}, keepdims={flag})", "{}.real.argmin({axis})", "({} != 1).all({axis})"),
    *("np.count_nonzero({}, {axis})", "np.maximum.accumulate({}.real)", "{0}[{0} != 2]"),
    *("np.clip({}.real, 0, 3)", "{}.var({axis})", "np.bincount(({} != 1).ravel() * 2)"),
]
BINARY = [
    *["{} + {}", "{} - {}", "{} * {}"] * 3,
    *("{} == {}", "{} @ {}", "{} @ {}.T", "np.outer({}, {})", "np.dot({}, {})"),
    *("np.where({} != 0, {}, 1)", "np.maximum({}.real, {}.real)", "np.concatenate([{}, {}])"),
    *("np.stack([{}, {}], -1)", "np.einsum('ij,kj->ik', {}, {})", "{0} - {1}.sum(-1)[..., None]"),
]
UPDATES = [
    *("{0}[...] = {1}", "{0} += {1}", "{0} -= {1}", "{0}[{slice}] = {1}[{slice}]"),
    *("{0}[..., {slice}] += {1}", "{0}.T[{slice}] *= {1}", "{0}[1:] = {0}[:-1] + {1}[1:]"),
    *("{0}[{0} == 2] = 0", "{0} += {0}[::-1]", "np.add({0}, {1}, out={0})", "{0}[[0, -1]] = {1}"),
    *(
        "np.add.at({0}, [0, 0, -1], True)",
        "{0}[{slice}] += {0}[{slice}]",
        "{0}[{slice}] += {0}.sum(0)",
    ),
]
ATTEMPTS = 12


def statement(w, outer):
    w.begin_piece()
    for _ in range(w.pick(1, 2)):
        w.array(
            w.pick(["n"], ["m"], ["n", "m"], ["n", "m"], ["m", "p"], ["n", "n"], ["p", "n", "m"])
        )
    names = MAKERS | w.sizes
    for name, text in (w.setup | w.made).items():
        names[name] = eval(text, names)
    return joined(*(w.pick(_definition, _update)(w, names) for _ in range(w.pick(1, 1, 2))))


def _definition(w, names):
    code, name = _expression(w, names, w.pick(1, 2, 2)), w.fresh("e")
    sample = names[name] = _tried(code, names)
    w.results.append(name)
    # An array that a loop or a branch defines may not exist after it.
    symbols = {length: size for size, length in reversed(w.sizes.items()) if size in SIZES}
    if np.ndim(sample) and w.chance(0.7):
        w.made[name] = f"np.ones({sample.shape}, np.{sample.dtype})"
        shape = tuple(symbols.get(length, str(length)) for length in sample.shape)
        w.arrays.append(Array(name, shape, sample.dtype.name))
        if w.chance(0.3):
            w.results.remove(name)
    return f"{name} = {code}"


def _update(w, names):
    for _ in range(ATTEMPTS):
        target, source = w.pick(*w.arrays).name, _expression(w, names, w.pick(0, 1, 2))
        code = _filled(w, w.pick(*UPDATES), target, f"({source})")
        is_safe = np.can_cast(
            np.asarray(_tried(source, names)).dtype, names[target].dtype, "same_kind"
        )
        if is_safe and _tried(f"exec({code!r}) or {target}", names) is not None:
            return code
    return "pass"


def _expression(w, names, depth):
    for _ in range(ATTEMPTS if depth else 0):
        template = w.pick(*w.pick(VIEWS, UNARY, UNARY, BINARY, BINARY))
        operands = [
            f"({_expression(w, names, each)})" for each in (depth - 1, w.pick(0, depth - 1))
        ]
        value = _tried(code := _filled(w, template, *operands), names)
        if value is not None and (value.ndim or w.chance(0.3)):
            return code
    return w.pick(*w.arrays[-3:]).name


def _filled(w, template, *operands):
    def bound(*more):
        return w.pick(*more, "0", "1", "1", "2", "-1", "-2", "7", "m", "n - 1", "n // 2")

    while "{slice}" in template:
        step = w.pick("", "", "", "", "2", "-1", "-2")
        part = f"{bound(*[''] * 6)}:{bound(*[''] * 6)}:{step}"
        template = template.replace("{slice}", part, 1)
    axis, flag = w.pick(0, -1, 1, None), w.chance(0.5)
    return template.format(*operands, axis=axis, flag=flag, bound=bound())


def _tried(code, names):
    """The value, if NumPy has one that is small and of a dtype that kernels have."""
    try:
        with warnings.catch_warnings(action="ignore"):
            value = eval(code, names)
    except (IndexError, TypeError, ValueError, AttributeError, ArithmeticError):
        return None
    value = np.asarray(value)
    is_fit = value.dtype.name in DTYPES and value.size <= 300 and value.ndim < 5
    return value if is_fit else None
