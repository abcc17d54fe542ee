"""The host's check of one index, which a pass builds and the emitter writes as one short call."""

from __future__ import annotations

from kernelkit.errors import Span
from kernelkit.ir.nodes import Check, Dim, Expr, Stmt


def index_check(condition: Expr, index: Expr, axis: Dim, span: Span | None) -> Check:
    """`condition` is what is left to test of `index` being in bounds, given what is known."""
    return Check(condition, IndexError, _message(index, axis), span=span)


def checked_index(stmt: Stmt) -> tuple[Expr, Dim] | None:
    """The index and the axis, if `index_check` made this statement."""
    match stmt:
        case Check(message=(_, index, _, Dim() as axis)) if not isinstance(index, str):
            return (index, axis) if stmt.message == _message(index, axis) else None
    return None


def _message(index: Expr, axis: Dim) -> tuple[str | Expr, ...]:
    words = f" is out of bounds for axis {axis.axis} of {axis.array.name}, which has size "
    return ("index ", index, words, axis)
