"""The lines of the user's code that a wrong result is shown on."""

from __future__ import annotations

from kernelkit.errors import Span
from kernelkit.ir.aliases import family
from kernelkit.ir.nodes import Array, Assign, Block, Return, Store, Var, View
from kernelkit.ir.program import Program
from kernelkit.ir.walk import statements
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.references.reference import Reference


def places_of(lowering: Lowering, reference: Reference) -> dict[str, Span | None]:
    """For each input array and each result, the last line that writes it."""
    body = lowering.original.body
    places = {name: _last_write(name, body) or s.span for name, s in lowering.written.items()}
    for stmt in statements(body):
        if isinstance(stmt, Return):
            for name, part in reference.named(stmt.value).items():
                match part:
                    case View(Array(written)) | Var(written):
                        places.setdefault(name, _last_write(written, body) or stmt.span)
                    case _:
                        places.setdefault(name, stmt.span)
    return places


def _last_write(name: str, body: Block) -> Span | None:
    names = family([name], body)
    for stmt in reversed(list(statements(body))):
        match stmt:
            case Store(Array(written)) | Assign(Var(written)) if written in names and stmt.span:
                return stmt.span
    return None


def first_place(program: Program) -> Span | None:
    return next((stmt.span for stmt in statements(program.body) if stmt.span), None)
