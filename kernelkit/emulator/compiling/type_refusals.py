"""Refuse what a GPU would not compile, or the emulator lacks, where only the types can tell.

This reads numba's IR. `rewriting.refusals` has those that the syntax shows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import compiler_machinery, ir, typed_passes

from kernelkit.emulator.compiling.liveness import Flow, holds_record
from kernelkit.emulator.locating import CONSTANT_ARRAY
from kernelkit.emulator.rewriting.refusals import NO_HEAP, USE_LOOP
from kernelkit.emulator.thread import INDEX_TYPE
from kernelkit.errors import CompileError, Span

_NO_AXIS = "an axis is missing here. Add .x, .y or .z, as in cuda.threadIdx.x."
_FLOAT_INDEX = "this index is a float. Divide with //, or use int(...)."
_WHOLE_ARRAYS = f"{NO_HEAP} for the result of an operation on whole arrays. {USE_LOOP}"
_ARRAY_MEMBERS = """
    T all any argmax argmin ctypes dtype fill flags flat imag item itemsize mean nbytes ndim prod
    real reshape shape size std strides sum transpose var view
"""


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class InferAndRefuse(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    """Only types tell `x + y` of numbers from `x + y` of whole arrays."""

    _name = "kernelkit_infer_and_refuse"

    def run_pass(self, state: Any) -> bool:
        try:
            super().run_pass(state)
        except numba.TypingError:  # the types that can be found may show a plainer reason
            typed_passes.PartialTypeInference().run_pass(state)
            _refuse_by_type(state)
            raise
        _refuse_by_type(state)
        return True


def _refuse_by_type(state: Any) -> None:
    for block in state.func_ir.blocks.values():
        for statement in block.body:
            if reason := _fault_of(statement, lambda variable: state.typemap.get(variable.name)):
                raise CompileError(reason, _line_of(statement))


def _fault_of(statement: Any, type_of: Any) -> str | None:
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):
        return _fault_of_store(statement, type_of)
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr):
        return _fault_of_expression(statement.value, statement.target, type_of)
    return None


def _fault_of_store(store: Any, type_of: Any) -> str | None:
    if isinstance(type_of(store.value), types.Array):
        return f"a GPU cannot assign one array to a part of another. {USE_LOOP}"
    if isinstance(target := type_of(store.target), types.Array) and not target.mutable:
        return CONSTANT_ARRAY
    if isinstance(store, ir.SetItem) and _has_float(type_of(store.index)):
        return _FLOAT_INDEX
    return _NO_AXIS if INDEX_TYPE in map(type_of, store.list_vars()) else None


def _has_float(index: Any) -> bool:
    parts = index if isinstance(index, types.BaseTuple) else [index]
    return any(isinstance(part, types.Float) for part in parts)


def _fault_of_expression(value: Any, result: Any, type_of: Any) -> str | None:
    def is_array(variable: Any) -> bool:
        return isinstance(type_of(variable), types.Array)

    def is_index(variable: Any) -> bool:
        return bool(type_of(variable) == INDEX_TYPE)

    match value.op:
        case "binop" | "inplace_binop" | "unary" if is_array(result):
            return _WHOLE_ARRAYS
        case "getitem" if is_array(value.index):
            return _WHOLE_ARRAYS
        case "getitem" if is_array(value.value) and _has_float(type_of(value.index)):
            return _FLOAT_INDEX
        case "getattr" if is_array(value.value) and value.attr not in _ARRAY_MEMBERS.split():
            if hasattr(np.ndarray, value.attr):
                return f"a GPU has no .{value.attr} for arrays. {USE_LOOP}"
        case "static_getitem" | "getitem" | "exhaust_iter" | "getiter" if is_index(value.value):
            return "a GPU's indices are no tuples. Take .x, .y and .z one by one."
        case "binop" | "inplace_binop" | "unary" | "getitem":
            return _NO_AXIS if any(map(is_index, value.list_vars())) else None
        case "call" if any(map(is_array, value.args)):
            function = getattr(type_of(value.func), "typing_key", None)
            has_output = isinstance(function, np.ufunc) and len(value.args) > function.nin
            if function is abs or (isinstance(function, np.ufunc) and not has_output):
                return _WHOLE_ARRAYS
    return None


def refuse_to_keep(names: Sequence[str], flow: Flow, wait: Any) -> None:
    """A thread that waits keeps each iterator as a copy, and some do not work after that."""
    iterators = [name for name in names if isinstance(flow.typemap[name], types.IteratorType)]
    named = {name for name in iterators if not name.startswith("$")}  # by the user
    for name in iterators:
        inner = flow.inner_iterators(name)
        kinds = [flow.typemap[each] for each in (name, *inner)]
        if any(isinstance(kind, types.NumpyNdIterType) for kind in kinds):
            loop = "np.nditer"
        elif any(isinstance(k, types.UniTupleIter) and holds_record(k.container) for k in kinds):
            loop = "a tuple of records"
        elif inner & named:
            loop = "an iterator that is used elsewhere too"
        else:
            continue
        raise CompileError(
            f"the emulator cannot wait for other threads in a loop over {loop}. "
            "Loop over a range, or over np.ndindex.",
            _line_of(wait),
        )


def _line_of(statement: Any) -> Span:
    return Span.of_line(statement.loc.filename, statement.loc.line)
