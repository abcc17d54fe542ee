"""Translate a function for one set of arguments."""

from __future__ import annotations

import ast
import inspect
import itertools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.errors import CompileError, Span
from kernelkit.frontend.budget import require_shallow
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.writing import refuse_written_stand_ins
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.index_names import with_users_indices
from kernelkit.frontend.outside import Dependency, is_column_major, sizes_of
from kernelkit.frontend.source import Definition, definition_of, syntax_of
from kernelkit.frontend.statements import statements
from kernelkit.frontend.values import NeedsConstant
from kernelkit.frontend.webs import Assignment, Webs
from kernelkit.ir.aliases import family
from kernelkit.ir.arithmetic import compare, shape_of
from kernelkit.ir.jumps import placeholders_for
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Block, Expr, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program

MOST_ROUNDS = 100


@dataclass(frozen=True)
class Translation:
    program: Program
    values: Mapping[str, Any]  # of the inputs, for this call
    dependencies: tuple[Dependency, ...]
    expanded: frozenset[int] = frozenset()  # the loops that whole-array statements became
    written: str = ""  # the code as the user has it, if there are such loops


def translate(function: FunctionType, arguments: Mapping[str, Any]) -> Translation:
    signature = inspect.signature(function, follow_wrapped=False)
    spec = syntax_of(function).args
    file = function.__code__.co_filename
    if packed := spec.vararg or spec.kwarg:
        reason = f"`*{packed.arg}` is not supported in a kernel's signature. Name each argument."
        raise CompileError(reason, Span.of(packed, file))
    nodes = {arg.arg: arg for arg in (*spec.posonlyargs, *spec.args, *spec.kwonlyargs)}

    def one_round(frame: Frame) -> None:
        for name, value in arguments.items():
            with frame.builder.recovering(Span.of(nodes[name], file)):
                enter(frame, name, value)
        if not frame.builder.errors:
            statements(frame, frame.definition.body)

    return finished(settled(definition_of(function), list(arguments), one_round), signature)


def enter(frame: Frame, name: str, given: Any) -> None:
    """Give a parameter its value. It has first claim on its own name."""
    is_rebound = frame.is_variable(name, None)
    value = frame.builder.outside.argument(name, given, is_rebound)
    assignment = Assignment(frame.path, name, None)
    if isinstance(value, Var):
        frame.ir_name(name, value.type)
        frame.builder.changing.update({name} & {*frame.definition.assigned})
    else:
        frame.ir_name(name, frame.builder.webs.leader(assignment))
    if _is_transposed(frame.builder.outside.values[name]):
        frame.builder.column_major.add(name)
    frame.assign(name, value, None, borrow=True)


def settled(
    definition: Definition, parameters: list[str], one_round: Callable[[Frame], None]
) -> Frame:
    """Translate again and again, until a round learns nothing new about the variables."""
    webs = Webs()
    definitions: dict[Hashable, Definition] = {}
    given: dict[Expr, int] = {}
    for _ in range(MOST_ROUNDS):
        webs.changed = webs.reshaped = False
        names = Names([definition.name, *parameters, *definition.assigned])
        frame = Frame(Builder(webs, definitions, names), definition, statements, parameters)
        unrolled = len(webs.unrolled)
        outside = frame.builder.outside
        outside.sizes.update(given)  # an input `total = 0` takes its shape from later inputs
        one_round(frame)
        given = sizes_of(
            (each for each in outside.inputs if each.name in parameters), outside.values
        )
        if len(webs.unrolled) > unrolled:  # what was learnt of those loops no longer holds
            webs = Webs(changed=True, unrolled=webs.unrolled)
        webs.changed |= webs.reshaped and frame.builder.has_whole_arrays
        if not webs.changed:
            break
    if frame.builder.errors:
        first = frame.builder.errors[0]
        raise CompileError(first.reason, first.span) if isinstance(first, NeedsConstant) else first
    if webs.changed:
        reason = "the types of the variables here never settle. Give each a fixed type with a cast."
        raise CompileError(reason, frame.span(definition.body[0]))
    return frame


def finished(frame: Frame, signature: inspect.Signature) -> Translation:
    """Make a program of what the last round emitted."""
    builder, outside = frame.builder, frame.builder.outside
    require_shallow(tuple(builder.block))
    body = with_users_indices((*outside.aliases, *builder.block), outside.values, builder.names)
    # This also starts each marker at 0, which says that its name is unset.
    body = (*placeholders_for(body, given=outside.values), *body)
    inputs = tuple(outside.inputs)
    transposed = {name for name, value in outside.values.items() if _is_transposed(value)}
    column_major = _column_major(builder.column_major | transposed, body)
    refuse_written_stand_ins(builder, body)
    program = Program(
        frame.definition.name, signature, inputs, body, (), column_major, outside.sizes
    )
    program = program.assuming(*builder.assumptions, *_swapped_shapes(program))
    if not builder.has_whole_arrays:
        return Translation(program, outside.values, tuple(outside.dependencies))
    return Translation(
        program.assuming(*builder.sizes.assumptions),
        outside.values,
        tuple(outside.dependencies),
        frozenset(builder.expanded),
        ast.unparse(ast.Module(frame.definition.body, [])),
    )


def _is_transposed(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_column_major(value)


def _column_major(names: set[str], body: Block) -> frozenset[str]:
    """Arrays that trade names must agree on a layout."""
    return frozenset(name for name in names if family([name], body) <= names)


def _swapped_shapes(program: Program) -> list[Assumption]:
    """If arrays that trade names have one shape, what is known of it survives the trade."""
    found = []
    for one, other in itertools.combinations(program.input_arrays, 2):
        pairs = list(zip(shape_of(one), shape_of(other), strict=False))
        same = all(program.sizes[a] == program.sizes[b] for a, b in pairs)
        if same and other.name in family([one.name], program.body):
            why = f"{one.name} and {other.name} trade places"
            found += [Assumption(compare(a, Op.EQ, b), why) for a, b in pairs]
    return found
