"""Every operation and cast, for every type, on edge values and in each place that code runs."""

import functools
import itertools
import random
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pytest

from kernelkit.arch import DEFAULT_ARCH
from kernelkit.codegen import toolchain
from kernelkit.codegen.emit import emit
from kernelkit.errors import CompileError
from kernelkit.frontend.functions import part
from kernelkit.frontend.promotion import cast, literal, python_operator, ufunc
from kernelkit.ir.arithmetic import integer, upto
from kernelkit.ir.evaluate import evaluate
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import (
    Apply,
    Assign,
    Cast,
    Dim,
    For,
    Launch,
    Load,
    Pick,
    Return,
    Select,
    Space,
    Store,
    Transfer,
    Var,
)
from kernelkit.ir.ops import MATH_FUNCTIONS, ROUNDINGS, Op
from kernelkit.ir.printing import text
from kernelkit.ir.syntax import BINARY, COMPARE
from kernelkit.ir.types import DTYPES, INT, WEAK_TYPES, Scalar
from kernelkit.ir.walk import subexpressions
from tests.codegen.running import array_like, built, emulated, needs_toolkit, simulated

STRONG = [Scalar(dtype) for dtype in sorted(DTYPES, key=str)]
# Compiling takes time, and 16 bits take no path that 8 and 32 do not.
COMPILED = [type for type in STRONG if type.dtype.itemsize != 2]
INF, NAN = np.inf, np.nan
SPECIAL = {Op.ERF, Op.ERFC, Op.GAMMA, Op.LGAMMA}


def edge_values(type):
    match type.kind:
        case "b":
            return [False, True]
        case "f":
            return [0.0, -0.0, 0.1, 0.5, 1, 1.5, -2.5, 3, -7, 40.25, 1e17, -1e-30, INF, -INF, NAN]
        case "c":
            return [0, 1, 2, -3, 0.5 + 0.25j, -1.5 + 2j, 0.75 - 3j, -0.5j]
    low, high, bits = type.limits[0], type.limits[-1], 8 * type.dtype.itemsize
    values = [0, 1, 2, 7, bits - 1, bits, 100, high - 1, high, -1, -7, low + 1, low]
    return [value for value in dict.fromkeys(values) if value in type.limits]


def operations(a, b):
    """What the front end can make of two values of one type."""
    type = a.type
    apply = python_operator if type.weak else ufunc
    for op in Op:
        with suppress(CompileError):
            if op in (*BINARY, *COMPARE, Op.NEG, Op.INVERT, Op.ABS):
                yield apply(op, *(a, b)[: op.value.nin])
            elif op in (Op.AND, Op.OR, Op.NOT):
                yield from [Apply(op, (a, b)[: op.value.nin], type)] * (type.kind == "b")
            elif op in (Op.MIN, Op.MAX):
                yield from [Apply(op, (a, b), type)] * (type.kind != "c")
            elif op in (Op.REAL, Op.IMAG):
                yield part(op, None, a)
            elif op is Op.COMPLEX:
                yield from [Apply(op, (a, b), WEAK_TYPES[3])] * (type.dtype == "float64")
            elif op in SPECIAL:
                yield from [Apply(op, (a,), type)] * (type.kind == "f")
            elif type.is_inexact or op not in MATH_FUNCTIONS | {Op.RINT}:
                made = ufunc(op, *(a, b)[: op.value.nin])
                yield made
                if type.weak and isinstance(made, Apply) and made.type.dtype == type.dtype:
                    yield Apply(made.op, (a, b)[: op.value.nin], type)  # as `math` has it
    for op in (Op.SUB, Op.DIV, Op.FLOORDIV, Op.MOD, Op.POW, Op.LSHIFT, Op.RSHIFT):
        with suppress(CompileError):
            yield python_operator(op, a, literal(2))
    for target in COMPILED:
        with suppress(CompileError):
            yield cast(a, target)
    if type.kind == "f":
        yield from (Cast(Apply(op, (a,), type), INT) for op in sorted(ROUNDINGS, key=str))
    if not type.weak:
        for value in edge_values(type)[-4:]:
            yield Select(ufunc(Op.EQ, a, b), literal(type.dtype.type(value)), a, type)
    yield Pick((a, b, cast(literal(1), type)), cast(ufunc(Op.EQ, a, b), INT), type)


def nested(a, b, count):
    """Random integer arithmetic, in which a missing wrap-around shows."""
    chance = random.Random(str(a.type))
    ops = [op for op in BINARY if op not in (Op.DIV, Op.POW)] + [Op.MINIMUM, Op.NEG, Op.ABS]

    def grown(depth):
        if depth == 0:
            return chance.choice([a, b, a, b, cast(literal(chance.choice([3, 100])), a.type)])
        op = chance.choice(ops)
        return ufunc(op, *(grown(chance.randrange(depth)) for _ in range(op.value.nin)))

    return [grown(4) for _ in range(count)]


def is_undefined(expr, lookup):
    """Where NumPy itself gives an arbitrary value, or docs/generated-code.md promises none."""
    for each in subexpressions(expr):
        match each:
            case Cast(value, type) if value.type.kind == "f" and type.is_integer:
                if not type.limits[0] <= float(evaluate(value, lookup)) < type.limits[-1]:
                    return True
            case Apply(Op.POW, (_, exponent), type) if type.is_integer:
                if evaluate(exponent, lookup) < 0:
                    return True
            case Apply(Op.POW, args, type) if type.kind == "f":
                if [evaluate(arg, lookup) for arg in args] == [-INF, 0.5]:
                    return True  # np.power gives NaN, and NumPy's own ** infinity
            case Apply(Op.FLOORDIV, args, type) if type.dtype == "int64":
                if [evaluate(arg, lookup) for arg in args] == [-(2**63), -1]:
                    return True
    return False


@dataclass
class Table:
    """Expressions over `a` and `b`, the pairs of values to try, and what NumPy makes of them."""

    a: Var
    b: Var
    exprs: list
    pairs: np.ndarray

    @functools.cached_property
    def expected(self):
        return [[self.value(expr, pair) for pair in self.pairs] for expr in self.exprs]

    def inputs(self, pair):
        return pair.tolist() if self.a.type.weak else list(pair)

    def value(self, expr, pair):
        lookup = dict(zip((self.a, self.b), self.inputs(pair), strict=True)).__getitem__
        return None if is_undefined(expr, lookup) else evaluate(expr, lookup)

    def arguments(self):
        shape = (len(self.exprs), len(self.pairs))
        return self.pairs, np.zeros(shape, np.uint64), np.zeros(shape, np.complex128)

    def module(self, space):
        """One loop that computes them all. Each goes into a wide array, which hides no fault."""
        arrays = list(map(array_like, ("pairs", "whole", "inexact"), self.arguments()))
        pairs, whole, inexact = (array.at(space) for array in arrays)
        i = Var("i", INT)
        body = [
            Assign(var, Load(pairs, (i, integer(at)))) for at, var in enumerate((self.a, self.b))
        ]
        for row, expr in enumerate(self.exprs):
            out = inexact if expr.type.is_inexact else whole
            body.append(Store(out, (integer(row), i), Cast(expr, Scalar(out.dtype))))
        program = [For(i, upto(Dim(pairs, 0)), tuple(body))]
        if space is Space.GLOBAL:
            program = [
                *(Transfer(array, Space.GLOBAL) for array in arrays),
                Launch("table", (integer(1),) * 3, (1, 1, 1), tuple(program)),
                *(Transfer(array, Space.HOST) for array in arrays[1:]),
            ]
        return emit(built(arrays, program), {})

    def assert_stored(self, args):
        _, whole, inexact = args
        self.assert_right(
            [
                inexact[row] if expr.type.is_inexact else whole[row]
                for row, expr in enumerate(self.exprs)
            ]
        )

    def assert_right(self, rows):
        wrong = {
            f"{text(expr)} of {pair} is {actual}, not {expected}"
            for expr, row, wanted in zip(self.exprs, rows, self.expected, strict=True)
            for pair, actual, expected in zip(self.pairs, row, wanted, strict=True)
            if expected is not None and not agrees(actual, expected, expr)
        }
        assert not wrong, "\n".join(sorted(wrong)[:40])


def agrees(actual, expected, expr):
    if not expr.type.is_inexact:
        return int(actual) % 2**64 == int(expected) % 2**64
    actual, expected = complex(actual), complex(expected)
    if not np.isfinite(expected):
        return repr(actual) == repr(expected) or (expr.type.kind == "c" and not np.isfinite(actual))
    op = getattr(expr, "op", None)
    is_rounded = expr.type.kind == "c" or op in {*MATH_FUNCTIONS, Op.POW, Op.ABS} - {Op.FMOD}
    if is_rounded:
        info = np.finfo(expr.type.dtype)
        return abs(actual - expected) <= 64 * float(info.eps) * abs(expected) + float(info.tiny)
    is_tie = op in (Op.MINIMUM, Op.MAXIMUM)  # NumPy may give either zero
    return actual == expected and (is_tie or np.signbit(actual.real) == np.signbit(expected.real))


@functools.cache
def table_of(type):
    a, b = Var("a", type), Var("b", type)
    exprs = list(operations(a, b))
    if type.is_integer and type.dtype != "int64":
        exprs += nested(a, b, 6)
    values = edge_values(type)
    if type == INT:  # on the host these are Python's own, which do not wrap around
        values = [0, 1, 2, 3, -1, -7, 9]
    pairs = np.array(list(itertools.product(values, repeat=2)), type.dtype)
    return Table(a, b, list(dict.fromkeys(exprs)), pairs)


def test_the_tables_hold_every_operation():
    exprs = [expr for type in STRONG for expr in table_of(type).exprs]
    assert {expr.op for expr in exprs if isinstance(expr, Apply)} == set(Op)


@pytest.mark.parametrize("type", COMPILED, ids=str)
@pytest.mark.parametrize("space", [Space.GLOBAL, Space.HOST], ids=["kernel", "njit"])
def test_compiled_code_agrees_with_numpy(type, space):
    table = table_of(type)
    args = table.arguments()
    emulated(table.module(space))(*args)
    table.assert_stored(args)


@pytest.mark.parametrize("type", [*STRONG, *WEAK_TYPES], ids=lambda t: f"{t}{'-python' * t.weak}")
def test_the_host_function_has_numpys_values_and_types(type):
    table = table_of(type)
    rows = []
    for expr, wanted in zip(table.exprs, table.expected, strict=True):
        host = emulated(emit(built((table.a, table.b), [Return(expr)]), {}))
        with np.errstate(all="ignore"):
            row = [
                None if expected is None else host(*table.inputs(pair))
                for pair, expected in zip(table.pairs, wanted, strict=True)
            ]
        assert [each.__class__ for each in row] == [each.__class__ for each in wanted], text(expr)
        rows.append(row)
    table.assert_right(rows)


@needs_toolkit
@pytest.mark.parametrize("type", COMPILED, ids=str)
def test_every_operation_links_for_the_device(type):
    (code,) = toolchain.cubin(table_of(type).module(Space.GLOBAL), DEFAULT_ARCH).values()
    assert code.startswith(b"\x7fELF")


def test_a_store_converts_as_a_cast_does():
    types = [type for type in COMPILED if type.dtype.name not in ("uint32", "complex128")]
    values = np.array([100.75, 1, 0])
    args = [np.tile(values.astype(type.dtype), (len(types), 1)) for type in types]
    arrays = [array_like(f"{type}s", arg) for type, arg in zip(types, args, strict=True)]
    i, stores = Var("i", INT), []
    for (row, source), (own, target) in itertools.permutations(enumerate(arrays), 2):
        with suppress(CompileError):
            value = cast(Load(source.at(Space.GLOBAL), (integer(row), i)), types[own])
            stores.append(Store(target.at(Space.GLOBAL), (integer(row), i), value))
    body = [
        *(Transfer(array, Space.GLOBAL) for array in arrays),
        Launch("convert", (integer(1),) * 3, (1, 1, 1), (For(i, upto(3), tuple(stores)),)),
        *(Transfer(array, Space.HOST) for array in arrays),
    ]
    program = built(arrays, body)
    expected = {array.name: arg.copy() for array, arg in zip(arrays, args, strict=True)}
    interpret(program, expected)
    emulated(emit(program, {}))(*args)
    np.testing.assert_equal(args, list(expected.values()))


def test_the_simulator_agrees_with_numpy(tmp_path):
    tables = []
    for table in map(table_of, STRONG):
        # There `math` is Python's, which raises an error outside its domain.
        pairs = table.pairs
        if table.a.type.is_inexact:
            pairs = np.array([[0.75, 0.3], [0.5, -0.125]], pairs.dtype)
        elif table.a.type.kind == "i":
            pairs = pairs[::3]
        mild = Table(table.a, table.b, table.exprs, pairs)
        exprs = [
            expr
            for expr, row in zip(mild.exprs, mild.expected, strict=True)
            if np.isfinite(row if expr.type.is_inexact else 0).all()
            # A constant int64 is a Python integer there, which NumPy will not wrap to a uint64.
            and not (isinstance(expr, Select) and expr.type.dtype == "int64")
        ]
        tables.append(Table(table.a, table.b, exprs, pairs))
    calls = [(table.module(Space.GLOBAL), table.arguments()) for table in tables]
    for table, (_, args) in zip(tables, simulated(calls, tmp_path), strict=True):
        table.assert_stored(args)
