"""Check a cell's loops against Python, and work out every variable that they leave behind."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from kernelkit.emulator import interruptible
from kernelkit.errors import CompileError
from kernelkit.frontend.cell.final_values import only_result
from kernelkit.frontend.cell.leftovers import translate_leftovers
from kernelkit.frontend.cell.loops import Loops, carried_by_name
from kernelkit.frontend.mirrors import source_of
from kernelkit.ir.aliases import written_inputs
from kernelkit.ir.interpret import interpret
from kernelkit.ir.types import is_number
from kernelkit.options import Options
from kernelkit.runtime.checking.check import Checked
from kernelkit.runtime.devices.resident import fetch
from kernelkit.runtime.kernel import as_plain_python
from kernelkit.runtime.lowering import lower
from kernelkit.runtime.references.progress import progress
from kernelkit.runtime.references.reference import (
    NUMPY,
    Outcome,
    Reference,
    named_results,
    run_reference,
)
from kernelkit.runtime.references.swap import Swap
from kernelkit.runtime.references.workload import UNKNOWN_TRIPS, iterations_of, nests_of
from kernelkit.runtime.running.copies import Copies, arrays_in, with_arrays, with_parts
from kernelkit.runtime.running.execute import execute


def python_reference(loops: Loops) -> Reference:
    """The loops as they were written, in a function, so that the notebook is not touched."""
    carried = loops.carried  # a report keeps the naming, and must not keep the notebook's arrays

    def named(variables: Mapping[str, Any]) -> dict[str, Any]:
        parts = (named_results(variables[name], name) for name in carried)
        return {name: value for part in parts for name, value in part.items()}

    def run(values: Mapping[str, Any], swap: Swap) -> Outcome:
        tree = _wrapped(loops, [*loops.parameters, "__locals__"], "__locals__()")
        function = swap(_function(loops, swap.syntax(tree), loops.definition.file))
        variables = function(*map(swap, loops.arguments(values)), locals)
        leftovers = {
            name: with_parts(value, swap.original)
            for name, value in variables.items()
            if not _is_defined_by(loops, value)  # it would go on reading the copies
        }
        return Outcome(named(variables), leftovers)

    def run_compiled(values: Mapping[str, Any], swap: Swap) -> Outcome:
        # The stop button is built into a function's source, so this one needs some of its own.
        text = ast.unparse(_wrapped(loops, loops.parameters, ", ".join(loops.carried))) + "\n"
        file = f"<kernelkit reference {hash(text):x}>"
        linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
        function = interruptible(swap(_function(loops, ast.parse(text), file)))
        result = function(*loops.arguments(values))
        return Outcome(named(loops.carried_values(result)))

    return Reference(
        NUMPY, run, run_compiled, lambda result: named(carried_by_name(carried, result))
    )


def _is_defined_by(loops: Loops, value: Any) -> bool:
    own = f"{loops.definition.name}.<locals>."
    return isinstance(value, FunctionType) and value.__qualname__.startswith(own)


def _wrapped(loops: Loops, parameters: Sequence[str], result: str) -> ast.Module:
    module = ast.parse(f"def {loops.definition.name}({', '.join(parameters)}): return {result}")
    [function] = module.body
    assert isinstance(function, ast.FunctionDef)
    function.body[:0] = loops.definition.body
    return module


def _function(loops: Loops, module: ast.Module, file: str) -> FunctionType:
    made: dict[str, FunctionType] = {}
    assert isinstance(loops.definition.globals, dict)
    exec(compile(module, file, "exec", dont_inherit=True), loops.definition.globals, made)
    return made[loops.definition.name]


def committed_variables(loops: Loops, checked: Checked, options: Options) -> dict[str, Any]:
    """Write the outcome into the notebook's arrays, and give the variables that were assigned."""
    if checked.leftovers is not None:
        found = {name: checked.adopted(value) for name, value in checked.leftovers.items()}
    else:
        try:
            found = _worked_out(loops, options)  # from the arrays as they were: before the commit
        except CompileError:  # a slice, say, compiles within an iteration but cannot outlive it
            found = _left_by_python(loops)
    carried = loops.carried_values(checked.commit())
    # After `u = new`, the two must be one array, though they come from different runs.
    twins = {name: found[name] for name in arrays_in(carried) if name in found}
    leftovers = {
        name: _shared(found[name], twins, carried) for name in loops.leftovers if name in found
    }
    # A compiled variable has one type. Python's `best = np.inf` may have ended as an integer.
    equal = [n for n, value in carried.items() if is_number(value) and found.get(n) == value]
    return leftovers | carried | {name: found[name] for name in equal}


def _shared(value: Any, twins: Mapping[str, Any], carried: Mapping[str, Any]) -> Any:
    for name, twin in twins.items():
        if value is twin:
            return carried[name]
    alike = {name: twin for name, twin in twins.items() if twin.strides == carried[name].strides}
    return Copies(carried, alike).adopted(value)


def _left_by_python(loops: Loops) -> dict[str, Any]:
    values = loops.translation.values
    nests = nests_of(loops.translation.program, values)
    with as_plain_python(), progress("Working out the loops' variables in Python", nests):
        run = run_reference(python_reference(loops).run, values)
    copies = Copies(values, run.inputs)
    return {name: copies.adopted(value) for name, value in run.outcome.leftovers.items()}


def _worked_out(loops: Loops, options: Options) -> dict[str, Any]:
    """The leftovers with no Python run to take them from: a second program that is not shown."""
    if not loops.leftovers:
        return {}
    leftovers = translate_leftovers(loops, loops.leftovers)
    if leftovers.has_arrays:
        arrays = [name for name in loops.carried if name in arrays_in(loops.translation.values)]
        leftovers = translate_leftovers(loops, [*loops.leftovers, *arrays])
    cut = only_result(leftovers.translation)
    fetch(cut.values.values())
    copies = Copies.of(cut.values if written_inputs(cut.program) else {})
    values = {**cut.values, **copies.values}
    if iterations_of(nests_of(cut.program, values)) < UNKNOWN_TRIPS:  # not worth compiling
        result = interpret(cut.program, values)
    else:
        options = options.updated(passes=None)  # nothing checks this run, so no pass of the user's
        result = execute(lower(cut, options), values, options).result
    return {
        name: with_arrays(copies.adopted(value), source_of)
        for name, value in leftovers.values(result).items()
    }
