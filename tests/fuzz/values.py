"""Random scalar expressions.

Each knows its type, so that both sides of a choice can be given one. Where they have two, a
kernel differs from Python, as docs/language.md says.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from tests.fuzz.writer import DTYPES

SAMPLES = {name: np.dtype(name).type(1) for name in DTYPES}
SAMPLES |= {"int": 1, "float": 1.0, "complex": 1j, "Python's bool": True}

ON_ANY = ["{} + {}"] * 4 + ["{} - {}"] * 2 + ["{} * {}"] * 3 + ["{} * 2", "{} + 1", "-{}"]
ON_REALS = ["abs({})", "np.maximum({}, {})", "np.minimum({}, {})", "{} % 3", "{} // 2", "{} > {}"]
ON_REALS += ["{} ** 2", "np.sign({})", "np.clip({}, 1, 4)", "np.where({} > 1, {}, {})", "{} * 0.5"]
ON_INTEGERS = ["{} ^ {}", "{} & {}", "{} | {}", "~{}", "{} >> 1", "{} << 2", "{} * 37", "{} / 4"]
ON_INTEGERS += ["{} // ({} | 1)", "{} % ({} | 1)", "{} % -3", "{} << ({} & 7)", "{} == {}"]
ON_FLOATS = ["{} / 2", "np.floor({} / 2)", "np.rint({} / 2)", "np.fmax({}, {})", "{} // -2"]
ON_FLOATS += ["np.sqrt(abs({}))", "np.tanh({})", "math.cos({})", "{} / (abs({}) + 1)"]
ON_FLOATS += ["np.round({})", "np.copysign({}, {})", "np.isnan({})", "{} % -2", "np.fmod({}, 2)"]
ON_REALS += ["divmod({}, 3)[0]", "np.logical_xor({}, {})", "np.square({})", "{} <= {}"]
ON_INTEGERS += ["np.gcd({}, 6)", "{} >> ({} & 63)", "{} // {}", "{} % {}", "{} ** 3"]
ON_COMPLEX = ["{}.real", "{}.imag", "np.conj({})", "{} / 2", "{} * 1j"]
BY_KIND = {
    "b": ["{} & {}", "{} | {}", "{} ^ {}", "{} != {}"],
    "i": ON_REALS + ON_INTEGERS,
    "u": ON_REALS + ON_INTEGERS,
    "f": ON_REALS + ON_FLOATS,
    "c": ON_COMPLEX,
}
HELPERS = [
    ("x, y", "return x + 2 * y"),
    ("x, y", "if x == y:\n    return x\nreturn y"),
    ("x, y, times=2", "for _ in range(times):\n    x += y\nreturn x"),
    ("x, y", "x, y = y, x + y\nreturn x * y"),
    ("x, y", "for t in range(3):\n    if x == t:\n        return y\nreturn x"),
]


@dataclass(frozen=True)
class Value:
    text: str
    type: str

    @property
    def kind(self):
        return np.asarray(SAMPLES[self.type]).dtype.kind

    def __str__(self):
        return self.text


def applied(template, *operands):
    """None where Python has no such operation, or gives a type that kernels lack."""
    samples = {f"x{at}": SAMPLES[each.type] for at, each in enumerate(operands)}
    try:
        with warnings.catch_warnings(action="ignore"):
            result = eval(template.format(*samples), {"np": np, "math": np.emath}, samples)
    except (TypeError, ArithmeticError, AttributeError):
        return None
    type_ = next((name for name, each in SAMPLES.items() if type(each) is type(result)), None)
    return type_ and Value(f"({template.format(*operands)})", type_)


def cast(value, type_):
    kind = Value("", type_).kind
    if value.type == type_:
        return value
    if value.kind == "c" and kind != "c":
        value = Value(f"{value}.real", "float")
    if value.kind == "f" and kind in "iu":  # NumPy leaves open what a float that is too large gives
        value = Value(f"int({value}) % 50", "int")
    elif value.type == "int" and kind in "iu" and type_ not in ("int", "int64"):
        value = Value(f"np.int64({value})", "int64")  # Python's integers would not wrap
    return Value(f"{_maker(type_)}({value})", type_)


def literal(number, type_):
    return Value(f"{_maker(type_)}({number})", type_)


def _maker(type_):
    return f"np.{type_}" if type_ in DTYPES else type_.removeprefix("Python's ")


def storable(value, dtype):
    """Left as it is where a store would convert it."""
    target = np.dtype(dtype)
    is_safe = np.can_cast(np.asarray(SAMPLES[value.type]).dtype, target)
    fits = is_safe or target.kind in "bc" or (target.kind == "f" and value.kind != "c")
    return value if fits else cast(value, dtype)


def real(value):
    return applied("{}.real", value) if value.kind == "c" else value


def guarded(w, scope):
    """An integer that exists only if a test holds. No pass may work it out ahead of the test."""
    k = w.pick("m", "p", *(each.name for each in scope.indices[-1:]))
    array = w.array(["n"]).name
    test, text = w.pick(
        (f"{k} < 3", f"{w.given('table', '(2, -1, 3)')}[{k}]"),
        (f"{k} > 3", f"2 ** (({k} - 4) // 4)"),
        (f"{k} != 3", f"6 // ({k} - 3)"),
        (f"{k} != 4", f"int(4 / ({k} - 4))"),
        (f"{k} > 3", f"int(math.sqrt({k} - 4))"),
        (f"{k} < n", f"int({array}[{k}] == 2)"),
    )
    return test, Value(text, "int")


def subscript(w, index, oddness):
    i, n = index.name, index.size
    if not w.chance(oddness):
        return i
    if w.chance(0.15):
        return w.order(index, n)
    return w.pick(
        *(f"{i} - 1", f"{n} - 1 - {i}", f"{i} // 2", f"({i} + 1) % {n}", "0", "0", "-1"),
        *(f"min({i} + 1, {n} - 1)", f"max({i} - 1, 0)", f"-1 - {i}", f"{i} + 1", f"{i} - {n}"),
    )


def element(w, indices, is_written=False, oddness=0.2, dtype=None):
    """The outermost index is seldom odd, so that its loop can often run in parallel."""
    subscripts = [
        subscript(w, each, oddness / 3 if each.name == "i" and indices[1:] else oddness)
        for each in indices
    ]
    shape = [each.size for each in indices]
    if not indices or w.chance(0.04):
        shape, subscripts = [*shape, "3"], [*subscripts, w.pick("0", "1", "-1")]
    elif len(shape) == 2 and w.chance(0.06):
        shape, subscripts = (
            [" * ".join(shape)],
            [f"({subscripts[0]}) * {shape[1]} + {indices[1].name}"],
        )
    elif w.chance(0.1):
        shape, subscripts = shape[::-1], subscripts[::-1]
    array = w.array(shape, is_written, dtype)
    return Value(f"{array.name}[{w.pick(*[', '] * 9, '][').join(subscripts)}]", array.dtype)


def load(w, scope):
    some = [each for each in scope.indices if w.chance(0.8)] or scope.indices[-1:]
    return element(w, some[-3:])


def atom(w, scope):
    if scope.variables and w.chance(0.35):
        return w.pick(*scope.variables)
    if w.chance(0.8):
        return load(w, scope)
    if scope.indices and w.chance(0.5):
        return Value(w.pick(*scope.indices).name, "int")
    if w.chance(0.2):
        return Value("({1} if {0} else 1)".format(*guarded(w, scope)), "int")
    if scope.indices and w.chance(0.2):
        return Value(f"{w.given('table', '(2, -1, 3)')}[{scope.indices[-1].name} % 3]", "int")
    type_ = w.pick("int", "float", w.main)
    return Value(w.given(w.fresh("alpha", "beta"), literal(2, type_).text), type_)


def value(w, scope, depth=1):
    if depth == 0 or w.chance(0.15):
        return atom(w, scope)
    first = value(w, scope, depth - 1)
    if w.chance(0.2):
        return _choice(w, scope, first, cast(atom(w, scope), first.type))
    template = w.pick(*w.pick(ON_ANY, BY_KIND[first.kind]))
    others = [atom(w, scope) for _ in range(template.count("{}") - 1)]
    if template.startswith("math."):
        return Value(template.format(first), "float")
    if first.kind != "c" and template not in ON_ANY:
        others = map(real, others)
    return applied(template, first, *others) or first


def _choice(w, scope, one, other):
    if w.chance(0.4) and one.kind != "b":
        return Value(f"{w.helper(*w.pick(*HELPERS))}({one}, {other})", one.type)
    if w.chance(0.4) and one.kind != "c":
        return Value(f"{w.pick('min', 'max')}({one}, {other})", one.type)
    return Value(f"({one} if {condition(w, scope)} else {other})", one.type)


def condition(w, scope):
    if w.chance(0.15):
        form = w.pick("({} and {})", "({} or {})", "(not {} and {})")
        return form.format(condition(w, scope), condition(w, scope))
    if scope.indices and w.chance(0.4):
        index, other = w.pick(*scope.indices), w.pick(*scope.indices)
        i, j, n = index.name, other.name, index.size
        pairs = [f"{i} != {j}", f"{i} <= {j}"] * (i != j)
        return w.pick(f"{i} > 0", f"{i} % 2", f"{i} + 1 < {n}", f"{i} in (0, 3)", "m > 2", *pairs)
    return w.pick("{} > 1", "{} != 2", "{} <= 0", "0 < {} < 4", "{}").format(real(atom(w, scope)))
