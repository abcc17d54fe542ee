"""What all the parts of one random program share: its choices, names, arrays and helpers."""

import textwrap
from dataclasses import dataclass, replace

from tests.fuzz.case import SIZES

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
DTYPES = [*FLOATS * 4, "float32", "int32", *["int64"] * 3, *INTEGERS, "bool"]
DTYPES += ["complex64", "complex128"]
# The emitted source has a use of its own for each of these.
AWKWARD = ["cuda", "tx", "ty", "stride", "partial", "total", "grid", "block", "float32", "place"]
AWKWARD += ["uint64", "lane", "thread", "i_tile", "last_i", "d_a", "a_tile", "threads", "numba"]


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple  # of texts, such as "n" and "m + 2"
    dtype: str


@dataclass(frozen=True)
class Index:
    name: str
    size: str  # it lies below this


@dataclass(frozen=True)
class Scope:
    indices: tuple = ()
    variables: tuple = ()  # of Values

    def looping(self, index):
        return replace(self, indices=(*self.indices, index))

    def holding(self, *variables):
        return replace(self, variables=(*self.variables, *variables))


def under(header, *lines):
    return f"{header}\n{textwrap.indent(joined(*lines), '    ')}"


def joined(*lines):
    return "\n".join(filter(None, lines))


class Writer:
    def __init__(self, rng, sizes):
        self.rng, self.sizes = rng, dict(zip(SIZES, sizes, strict=True))
        self.main = self.pick(*DTYPES)
        self.other = self.pick(self.main, self.pick(*DTYPES), self.pick(*DTYPES))
        self.setup = {}  # each input, with the text of its value
        self.arrays, self.helpers = [], []
        self.made = {}  # the function's own arrays, with a text that gives their like
        self.opening, self.results = [], []  # its first lines, and what it returns
        self.taken = {*SIZES, "f", "i", "j", "k", "l", "np", "math", "d"}
        self.begin_piece()

    def begin_piece(self, crossing=0.1):
        """`crossing` is how often a nest reads and writes one array, which may tie it in order."""
        self.crossing, self.read, self.written = crossing, set(), set()

    def pick(self, *choices):
        return choices[self.rng.randrange(len(choices))]

    def chance(self, share):
        return self.rng.randrange(100) >= 100 * (1 - share)  # so Hypothesis shrinks toward "no"

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def dtype(self):
        return self.other if self.chance(0.25) else self.main

    def fresh(self, *wishes):
        numbered = (f"{wishes[0]}{number}" for number in range(2, 999))
        awkward = [self.pick(*AWKWARD)] if self.chance(0.04) else []
        name = next(each for each in (*awkward, *wishes, *numbered) if each not in self.taken)
        self.taken.add(name)
        return name

    def given(self, name, value):
        self.setup.setdefault(name, value)
        return name

    def array(self, shape, is_written=False, dtype=None):
        """One that the program has already, or a new one."""
        is_crossing = self.chance(self.crossing)
        avoided = () if is_crossing else self.read if is_written else self.written
        fitting = [
            each
            for each in self.arrays
            if each.shape == tuple(shape) and each.name not in avoided
            if dtype in (None, each.dtype)
        ]
        if fitting and (is_crossing or self.chance(0.65)):
            array = self.pick(*fitting)
        else:
            array = self.new_array(shape, dtype, is_own=is_written and self.chance(0.2))
        (self.written if is_written else self.read).add(array.name)
        return array

    def new_array(self, shape, dtype=None, is_own=False, may_alias=True):
        array = Array(self.fresh(*"abcuvwxyz"), tuple(shape), dtype or self.dtype())
        lengths = f"({', '.join(shape)},)".replace(",)", ")" if shape[1:] else ",)")
        if is_own:
            maker = self.pick("zeros({}", "ones({}", "full({}, 2").format(lengths)
            self.made[array.name] = f"np.{maker}, np.{array.dtype})"
            self.opening.append(f"{array.name} = {self.made[array.name]}")
            self.results += [array.name] * self.chance(0.8)
        else:
            alias = may_alias and self._alias(array)
            self.given(array.name, alias or self._data(array, lengths))
        self.arrays.append(array)
        return array

    def _alias(self, array):
        likes = [a.name for a in self.arrays if replace(a, name=array.name) == array]
        likes = [name for name in likes if name in self.setup]
        if likes and self.chance(0.08):
            return self.pick("{}", "{}", "{}", "{}", "{}[:]", "{}[::-1]").format(self.pick(*likes))
        return None

    def _data(self, array, lengths):
        nans = ", nans=0.15" * (array.dtype in FLOATS and self.chance(0.05))
        values = f"data({lengths}, {array.dtype!r}, {self.rng.randrange(100)}{nans})"
        if array.dtype in INTEGERS and self.chance(0.15):
            values = f"extreme({values})"
        elif array.dtype in FLOATS and self.chance(0.3):
            values = f"({values} / 4)"
        return self.pick(*["{}"] * 6, "strided({})", "{}.copy('F')").format(values)

    def order(self, index, size):
        """An element of an array of indices into an axis of this size. A few are out of bounds."""
        name, beyond = self.fresh("order"), " + 1" * self.chance(0.06)
        dtype, low = self.pick(("int64", f"-({size})"), ("int32", 0), ("uint8", 0), ("int16", -1))
        seed = self.rng.randrange(100)
        self.given(name, f"data({index.size}, {dtype!r}, {seed}, {low}, {size}{beyond})")
        return f"{name}[{index.name}]"

    def helper(self, parameters, *lines):
        name = self.fresh("helper")
        self.helpers.append(under(f"def {name}({parameters}):", *lines))
        return name
