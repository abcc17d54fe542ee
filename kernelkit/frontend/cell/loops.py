"""Translate a notebook's top-level loops, as a function of the variables that they read.

    total = 0.0                       def compute_total(n, first_total, x):
    for i in range(n):        ->          total = np.float64(first_total)
        total += x[i]                     for i in range(n):
                                              total += x[i]
                                          return total

That function returns only the *carried* variables. The other names that the loops assign, such as
indices and scratch values, are *leftovers*: returning them would clutter what learners read.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelkit.errors import CompileError, Span
from kernelkit.frontend.cell.exposure import exposed_reads, reads
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.mirrors import is_on_device
from kernelkit.frontend.promotion import common_type, literal
from kernelkit.frontend.source import Definition, bound_names, own_nodes
from kernelkit.frontend.statements import as_result, statements
from kernelkit.frontend.translate import Translation, enter, finished, settled
from kernelkit.frontend.values import NONE, Value, is_array
from kernelkit.frontend.webs import Assignment
from kernelkit.frontend.window import Window
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Array, Expr, Return
from kernelkit.ir.types import is_number


@dataclass(frozen=True)
class Loops:
    definition: Definition
    parameters: tuple[str, ...]
    carried: tuple[str, ...]
    translation: Translation

    @property
    def leftovers(self) -> list[str]:
        return [name for name in self.definition.assigned if name not in self.carried]

    def arguments(self, values: Mapping[str, Any]) -> list[Any]:
        """The values of `parameters`, from those of the program's inputs."""
        return [values[name] for name in self.translation.program.signature.parameters]

    def carried_values(self, result: Any) -> dict[str, Any]:
        return carried_by_name(self.carried, result)


def carried_by_name(carried: Sequence[str], result: Any) -> dict[str, Any]:
    """From what the program returned."""
    values = [result] if len(carried) == 1 else result or ()
    return dict(zip(carried, values, strict=True))


def translate_loops(
    body: list[ast.stmt], file: str, namespace: Mapping[str, Any], loops_run: bool = True
) -> Loops:
    """With `loops_run`, the `k` that is read after `for k in ...` is never an earlier cell's.

    That keeps it out of the program. If such a loop is empty after all, the program raises
    UnboundLocalError, and must be translated again without.
    """
    assigned = bound_names(body)
    exposed = [name for name in exposed_reads(body, loops_run) if name in namespace]
    parameters = [name for name in exposed if name in assigned or _is_data(namespace[name])]
    carried = [name for name in assigned if name in parameters]
    answers = [name for name in _never_read(body) if is_number(namespace.get(name))]
    definition = Definition(_name_for(body, carried), body, file, namespace, {})

    frame = _translated(definition, parameters, carried)
    if answers := [name for name in answers if _keeps_its_type(frame, name, namespace[name])]:
        parameters, carried = parameters + answers, carried + answers
        frame = _translated(definition, parameters, carried)
    translation = finished(frame, signature_of(frame))
    return Loops(definition, tuple(parameters), tuple(carried), translation)


def translate_statements(
    body: list[ast.stmt], file: str, namespace: Mapping[str, Any]
) -> Loops | None:
    """Statements with no loop, all of whose variables are results.

    None if one of those would come back as a copy, where Python leaves a view or a list.
    """
    parameters = [name for name in exposed_reads(body) if _is_data(namespace.get(name))]
    carried = bound_names(body)
    definition = Definition(_name_for(body, carried), body, file, namespace, {})
    frame = _translated(definition, parameters, carried)
    copies = {each.copy for each in frame.builder.stand_ins}
    if frame.reaching is None or not all(_is_returnable(frame.read(n), copies) for n in carried):
        return None
    return Loops(
        definition, tuple(parameters), tuple(carried), finished(frame, signature_of(frame))
    )


def _is_returnable(value: Value, copies: Collection[Array]) -> bool:
    if isinstance(value, tuple):
        return type(value) is tuple and all(_is_returnable(part, copies) for part in value)
    if is_array(value):
        return value.array not in copies and Window.of(value).takings is not None
    return isinstance(value, Expr) or value == NONE


def _is_data(value: Any) -> bool:
    return is_number(value) or isinstance(value, np.ndarray) or is_on_device(value)


def _never_read(body: list[ast.stmt]) -> list[str]:
    """Variables such as `found = i`, which are assigned only to be seen after the loops."""
    read = {name.id for name in reads(body)}
    targets = (t for node in own_nodes(body) if isinstance(node, ast.Assign) for t in node.targets)
    return [name for name in bound_names(targets) if name not in read]


def _keeps_its_type(frame: Frame, name: str, value: Any) -> bool:
    """Whether the old value can share a variable with the new ones, and not change their type."""
    new = [frame.builder.webs.values[each] for each in last_assignments(frame, name)]
    numbers = [each for each in new if isinstance(each, Expr)]
    if not new or numbers != new:
        return False
    shared = common_type([literal(value), *numbers])
    return all(each.type == shared for each in numbers)


def last_assignments(frame: Frame, name: str) -> list[Assignment]:
    reaching = (frame.reaching or {}).get(name, ())
    return [each for each in frame.builder.webs.values if each in reaching]


def _name_for(body: list[ast.stmt], carried: Sequence[str]) -> str:
    """`compute_C`, after what the loops write."""
    stored = []
    for node in own_nodes(body):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            stored.append(next(reads([node.value]), ast.Name("")).id)
    exposed = exposed_reads(body)
    outputs = list(dict.fromkeys([*(name for name in stored if name in exposed), *carried]))
    taken = [*bound_names(body), *(name.id for name in reads(body))]
    return Names(taken).fresh("_".join(["compute", *(outputs or _never_read(body))[:2]]))


def signature_of(frame: Frame) -> inspect.Signature:
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = (input.name for input in frame.builder.outside.inputs if not input.is_global)
    return inspect.Signature([inspect.Parameter(name, kind) for name in names])


def _translated(definition: Definition, parameters: list[str], carried: Sequence[str]) -> Frame:
    def one_round(frame: Frame) -> None:
        if translate_body(frame) and carried:
            with frame.builder.recovering(frame.span(definition.body[-1])):
                results = tuple(as_result(frame.builder, frame.read(name)) for name in carried)
                frame.builder.emit(Return(results if len(results) > 1 else results[0]))

    frame = settled(definition, parameters, one_round)
    _refuse_changing_globals(frame)
    return frame


def translate_body(frame: Frame) -> bool:
    """Translate the loops, and say whether they may come to an end."""
    definition = frame.definition
    first_read = exposed_reads(definition.body)
    for name in frame.parameters:
        with frame.builder.recovering(frame.span(first_read.get(name, definition.body[0]))):
            _enter(frame, name, definition.globals[name])
    if not frame.builder.errors:
        statements(frame, definition.body)
    return frame.reaching is not None and not frame.builder.errors


def _enter(frame: Frame, name: str, value: Any) -> None:
    """A name has one type in the IR, and `total = 0` may not have the type of the loops' `total`.

    The loops then keep the name, and the value comes in as `first_total`.
    """
    builder, entry = frame.builder, Assignment(frame.path, name, None)
    web = builder.webs.members.get(entry, {})
    later = (builder.webs.values[each] for each in web if each != entry)
    numbers = [each for each in later if isinstance(each, Expr)]
    if is_number(value) and numbers and _changes_type(literal(value), numbers):
        given = builder.outside.argument(builder.names.fresh(f"first_{name}"), value)
        frame.assign(name, given, None, borrow=True)
    else:
        enter(frame, name, value)


def _changes_type(first: Expr, later: Sequence[Expr]) -> bool:
    return common_type([first, *later]) != first.type


def _refuse_changing_globals(frame: Frame) -> None:
    """A helper reads its globals once, before the loops. So the loops may not assign one."""
    definition = frame.definition
    for node in own_nodes(definition.body):
        match node:
            case ast.Name(name, ast.Store()) if frame.builder.outside.has_captured(
                (id(definition.globals), name)
            ):
                raise CompileError(
                    f"these loops assign `{name}`, which a function that they call reads as a "
                    f"global. Pass `{name}` to that function as an argument.",
                    Span.of(node, definition.file),
                )
