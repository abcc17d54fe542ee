"""What a typed function may do to arrays and floats. This reads numba's IR."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numba import types
from numba.core import ir

from kernelkit.emulator.compiling.liveness import variables_in
from kernelkit.emulator.device import arithmetic, scalars
from kernelkit.emulator.native import item_size

TypeOf = Callable[[Any], Any]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


REDUCTIONS = _words("all any argmax argmin item max mean min prod std sum var")
"""The functions and methods that read every element."""

_WRITE_NOTHING = REDUCTIONS | _words(
    "enumerate iter len ndenumerate next reshape searchsorted shape size transpose view zip "
    "meet copy_from convert_arguments convert_result"
)
_SUMS = (operator.add, operator.sub, operator.iadd, operator.isub)
_MATHEMATICS = ("math", "cmath", arithmetic.__name__, scalars.__name__)
_NO_ARITHMETIC = _words(
    "ceil conjugate copysign fabs floor fmax fmin max maximum min minimum modf nextafter selp trunc"
)


def function_name(function_type: Any) -> str:
    key = getattr(function_type, "typing_key", None)
    if isinstance(key, tuple):  # (the type, the name of its method)
        key = key[-1]
    return key.rpartition(".")[2] if isinstance(key, str) else str(getattr(key, "__name__", ""))


def _statements(blocks: Mapping[int, Any]) -> Iterator[Any]:
    return (statement for block in blocks.values() for statement in block.body)


def written_parameters(
    blocks: Mapping[int, Any], type_of: TypeOf, callees: Mapping[object, frozenset[int]]
) -> frozenset[int]:
    """The positions of those whose memory it may change. In doubt, a parameter is among them."""
    made_from: dict[str, list[Any]] = defaultdict(list)
    positions: dict[str, set[int]] = defaultdict(set)
    suspects: list[Any] = []
    for statement in _statements(blocks):
        if isinstance(statement, ir.SetItem | ir.StaticSetItem | ir.SetAttr):
            suspects.append(statement.target)
        elif isinstance(statement, ir.Assign):
            name, value = statement.target.name, statement.value
            if isinstance(value, ir.Arg):
                positions[name].add(value.index)
            elif not _is_numbers(type_of(statement.target)):
                made_from[name] += variables_in(value)
            if isinstance(value, ir.Expr) and value.op == "call":
                suspects += _written_arguments(value, type_of(value.func), callees)
    seen: set[str] = set()
    while suspects:
        variable = suspects.pop()
        if variable.name not in seen and not _is_numbers(type_of(variable)):
            seen.add(variable.name)
            suspects += made_from[variable.name]
    return frozenset(position for name in seen for position in positions[name])


def _is_numbers(type_: Any) -> bool:
    if isinstance(type_, types.BaseTuple):
        return all(map(_is_numbers, type_))
    # The only raw pointer is that to the source of a copy.
    plain = types.Number | types.Boolean | types.SliceType | types.DTypeSpec | types.RawPointer
    return isinstance(type_, plain)


def _written_arguments(
    call: Any, function: Any, callees: Mapping[object, frozenset[int]]
) -> list[Any]:
    is_plain = isinstance(function, types.Dispatcher) and not (call.kws or call.vararg)
    if is_plain and (written := callees.get(function.dispatcher.py_func)) is not None:
        return [arg for i, arg in enumerate(call.args) if i in written]
    return [] if function_name(function) in _WRITE_NOTHING else call.list_vars()


def narrowed_sizes(blocks: Mapping[int, Any], type_of: TypeOf) -> Iterator[int]:
    """The sizes of element to which it cuts wider ones, as in a.view(np.uint8) and z.real."""
    for statement in _statements(blocks):
        if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
            view = type_of(statement.target)
            for operand in map(type_of, statement.value.list_vars()):
                base = getattr(operand, "this", operand)  # of a method
                are_arrays = isinstance(view, types.Array) and isinstance(base, types.Array)
                if are_arrays and item_size(view.dtype) < item_size(base.dtype):
                    yield item_size(view.dtype)


def flops(statement: Any, type_of: TypeOf) -> int:
    if not (isinstance(statement, ir.Assign) and isinstance(value := statement.value, ir.Expr)):
        return 0
    if not isinstance(result := type_of(statement.target), types.Float | types.Complex):
        return 0
    if value.op in ("binop", "inplace_binop"):
        return 1 if isinstance(result, types.Float) else 2 if value.fn in _SUMS else 6
    if value.op != "call" or (name := function_name(type_of(value.func))) in _NO_ARITHMETIC:
        return 0
    function = getattr(type_of(value.func), "typing_key", None)
    is_mathematics = getattr(function, "__module__", None) in _MATHEMATICS
    return 2 if name == "fma" else int(is_mathematics or isinstance(function, np.ufunc))


def promotes(statement: Any, type_of: TypeOf) -> bool:
    """Whether this arithmetic makes a float64 of a float32."""
    operands = map(type_of, statement.value.list_vars())
    return type_of(statement.target) == types.float64 and types.float32 in operands


def asks_for_float64(blocks: Mapping[int, Any], type_of: TypeOf) -> bool:
    """Whether it names the type, and so presumably wants it."""
    assignments = (each for each in _statements(blocks) if isinstance(each, ir.Assign))
    named = (type_of(assignment.target) for assignment in assignments)
    return any(isinstance(t, types.NumberClass) and t.dtype == types.float64 for t in named)
