"""Estimate how many iterations a call makes, before making it.

Passes guess with `ir.estimates`, which gives up where a size varies. This always has an answer.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kernelkit.frontend.outside import sizes_of
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Alloc, Assign, Bind, Block, Dim, Expr, For, If, Loop, Map, Var, While
from kernelkit.ir.program import Program

UNKNOWN_TRIPS = 256
"""What a `while` loop counts as, or a range that depends on the contents of an array."""


@dataclass(frozen=True)
class Nest:
    """A loop that is inside no other."""

    loop: Loop
    indices: range | None
    iterations: int  # of its innermost bodies, together


def nests_of(program: Program, values: Mapping[str, Any]) -> list[Nest]:
    scalars = {i.binding: values[i.name] for i in program.inputs if isinstance(i.binding, Var)}
    known: dict[Expr, Any] = {**sizes_of(program.inputs, values)}
    known.update(scalars.items())
    return _nests(program.body, known)


def iterations_of(nests: list[Nest]) -> int:
    return sum(nest.iterations for nest in nests)


def _nests(block: Block, known: dict[Expr, Any]) -> list[Nest]:
    nests = []
    for stmt in block:
        match stmt:
            case Assign(var, value):
                _learn(known, {var: value})
            case Alloc(array, shape):
                _learn(known, {Dim(array, axis): length for axis, length in enumerate(shape)})
            case Bind(targets, sources):
                pairs = zip(targets, sources, strict=True)
                _learn(known, {Dim(t, k): Dim(s, k) for t, s in pairs for k in range(t.ndim)})
            case If(_, then, otherwise):
                nests += max(_nests(then, known), _nests(otherwise, known), key=iterations_of)
            case For() | Map() | While():
                nests.append(_nest(stmt, known))
    return nests


def _nest(loop: Loop, known: dict[Expr, Any]) -> Nest:
    indices, trips = None, UNKNOWN_TRIPS
    if not isinstance(loop, While):
        bounds = loop.range
        start, stop, step = (value_at(e, known) for e in (bounds.start, bounds.stop, bounds.step))
        known.pop(loop.index, None)
        if start is not None and stop is not None and step:
            indices = range(start, stop, step)
            trips = max(0, -((indices.start - indices.stop) // indices.step))  # len() may overflow
        if indices:
            known[loop.index] = indices[trips // 2]  # the middle row of a triangle is its average
    return Nest(loop, indices, trips * max(1, iterations_of(_nests(loop.body, known))))


def _learn(known: dict[Expr, Any], definitions: Mapping[Expr, Expr]) -> None:
    values = {name: value_at(expr, known) for name, expr in definitions.items()}
    for name, value in values.items():
        if value is None:
            known.pop(name, None)
        else:
            known[name] = value
