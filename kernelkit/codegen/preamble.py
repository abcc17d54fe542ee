"""The top of the host function: it checks that the arguments are like those it was made for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from kernelkit.codegen.dialect import Dialect, Fit
from kernelkit.codegen.lines import Line, called, plain, quoted
from kernelkit.codegen.literals import dtype_text, is_spellable, value_text
from kernelkit.codegen.scope import Helper, Scope
from kernelkit.ir.aliases import written_inputs
from kernelkit.ir.nodes import Array, Launch, Map, Var
from kernelkit.ir.printing import text
from kernelkit.ir.program import Fixed, Input, Program
from kernelkit.ir.walk import contains, mentioned

_ASSUME = Helper(
    "assume",
    """
def {name}(holds, fact):
    if not holds:
        raise {ValueError}(f"this code was generated assuming that {{fact}}")
""",
)


def _assuming(name: str, text: str) -> Helper:
    return Helper(name, text, fields=(("assume", _ASSUME),))


_ARRAYS = _assuming(
    "assume_arrays",
    """
def {name}(dtype, ndim, /, **arrays):
    for name, a in arrays.items():
        holds = {isinstance}(a, {np}.ndarray) and a.dtype == dtype and a.ndim == ndim
        {assume}(holds, f"{{name}} is a {{ndim}}-D array of {{dtype.__name__}}")
""",
)
_OUTPUT = _assuming(
    "assume_output",
    """
def {name}(name, array, /, **others):
    {assume}(array.flags.writeable, f"{{name}} can be written")
    for other, a in others.items():
        {assume}(not {np}.shares_memory(array, a), f"{{name}} does not overlap {{other}}")
""",
)
_NUMBER = _assuming(
    "assume_number",
    """
def {name}(kind, name, value):
    given = {np}.asarray(value)
    holds = given.dtype == kind or (kind is {float} and {type}(value) is {int})
    {assume}(holds and given.ndim == 0, f"{{name}} is one {{kind.__name__}}")
    return kind(value)
""",
)
_IS_SAME = Helper(
    "is_same",
    """
def {name}(a, b):
    return (a.ctypes.data, a.shape, a.strides) == (b.ctypes.data, b.shape, b.strides)
""",
)


def preamble(program: Program, captured: Mapping[str, str], dialect: Dialect) -> list[Line]:
    scope = dialect.scope
    texts = [f"{name} = {held}" for name, held in captured.items() if name != held]
    texts += _arrays(program, scope)
    for input in program.inputs:
        match input.binding:
            case Var(name, type) if not input.is_global:
                arguments = [dialect.type_name(type), quoted(name), name]
                texts.append(called(f"{name} = {scope.helper(_NUMBER)}", arguments))
            case Array(name) if name != input.name:
                same = f"{scope.helper(_IS_SAME)}({input.name}, {name})"
                texts.append(_assume(same, f"{input.name} is the same array as {name}", scope))
            case Fixed(value):
                texts.append(_assume(*_fixed(input, value, program, scope), scope))
    texts += _outputs(program, scope)
    for assumption in program.assumptions:
        condition = dialect.text(assumption.condition, Fit.STORABLE)
        texts.append(_assume(condition, f"{text(assumption.condition)} ({assumption.why})", scope))
    return [line for each in texts for line in plain(each)]


def _assume(condition: str, fact: str, scope: Scope) -> str:
    return called(scope.helper(_ASSUME), [condition, quoted(fact)])


def _arrays(program: Program, scope: Scope) -> Iterator[str]:
    alike: dict[tuple[np.dtype[Any], int], list[str]] = {}
    for input in program.inputs:
        if isinstance(array := input.binding, Array):
            alike.setdefault((array.dtype, array.ndim), []).append(f"{input.name}={input.name}")
    for (dtype, ndim), named in alike.items():
        yield called(scope.helper(_ARRAYS), [dtype_text(dtype, scope), str(ndim), *named])


def _outputs(program: Program, scope: Scope) -> Iterator[str]:
    # Where everything runs in order and in place, arrays may overlap as they please.
    used = mentioned(program.body) if contains(program.body, Launch, Map) else {}
    others = [array.name for array in program.input_arrays if array.name in used]
    written = written_inputs(program)
    for name in (array.name for array in program.input_arrays if array.name in written):
        others = [other for other in others if other != name]  # each pair is tested once
        named = (f"{other}={other}" for other in others)
        yield called(scope.helper(_OUTPUT), [quoted(name), name, *named])


def _fixed(input: Input, value: Any, program: Program, scope: Scope) -> tuple[str, str]:
    """A test that an argument is the one that was compiled in, and that test in words."""
    name = input.name
    if value is None:
        return f"{name} is None", f"{name} is None"
    if is_spellable(value) and not _holds_nan(value):
        spelled = value_text(value, scope)
        return f"{name} == {spelled}", f"{name} is {spelled}"
    # Another module cannot name a function or an object. It can only tell whether one looks alike.
    if isinstance(own := getattr(value, "__name__", None), str):
        test, fact = f'{scope["getattr"]}({name}, "__name__", None) == {quoted(own)}', own
    else:
        kind = type(value).__name__
        test, fact = f"{scope['type']}({name}).__name__ == {quoted(kind)}", f"the same {kind}"
    parameter = program.signature.parameters.get(name)
    if parameter and parameter.default is value and not is_spellable(value):
        test = f"{name} is None or {test}"  # which is its default here
    return test, f"{name} is {fact}"


def _holds_nan(value: Any) -> bool:
    return any(map(_holds_nan, value)) if isinstance(value, tuple | list) else value != value
