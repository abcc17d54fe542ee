"""Collect the statements of a program as they are made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from kernelkit.errors import KernelKitError, Span
from kernelkit.frontend.outside import Outside
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.source import Definition
from kernelkit.frontend.values import Value, with_scalars
from kernelkit.frontend.webs import Webs
from kernelkit.ir.arithmetic import TRUE
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Array, Assign, Bind, Check, Const, Dim, Expr, Stmt, Store, Var, View
from kernelkit.ir.program import Assumption
from kernelkit.ir.walk import contains, names_in, reads_memory


@dataclass
class Builder:
    """The state of one round of translation. `webs` and `definitions` outlast it."""

    webs: Webs
    definitions: dict[Hashable, Definition]  # by function, or by its node
    names: Names
    outside: Outside = field(default_factory=Outside)
    assumptions: list[Assumption] = field(default_factory=list)
    errors: list[KernelKitError] = field(default_factory=list)
    span: Span | None = None  # of the statement in hand
    block: list[Stmt] = field(default_factory=list)
    changing: set[str] = field(default_factory=set)  # names that may be given a second value
    column_major: set[str] = field(default_factory=set)
    unnamed: Array | None = None  # just allocated, and still to be named after its variable
    _named: dict[Hashable, str] = field(default_factory=dict)

    def emit(self, *stmts: Stmt) -> None:
        self.block += (stmt if stmt.span else replace(stmt, span=self.span) for stmt in stmts)

    def require(self, condition: Expr, error: type[Exception], *message: str | Expr) -> None:
        if condition != TRUE:
            self.emit(Check(condition, error, message))

    @contextmanager
    def nested(self) -> Iterator[list[Stmt]]:
        """Send statements to a new block for a while."""
        outer, self.block = self.block, []
        try:
            yield self.block
        finally:
            self.block = outer

    @contextmanager
    def recovering(self, span: Span | None) -> Iterator[None]:
        """Note an error and go on: a later round may know enough to translate this."""
        outer, self.span = self.span, span
        try:
            yield
        except KernelKitError as error:
            error.span = error.span or span
            self.errors.append(error)
        finally:
            self.span = outer

    def name(self, key: Hashable, choose: Callable[[], str]) -> str:
        if key not in self._named:
            self._named[key] = choose()
        return self._named[key]

    def temporary(self, value: Expr, hint: str = "value") -> Var:
        var = Var(self.names.fresh(hint), value.type)
        self.emit(Assign(var, cast(value, var.type)))
        return var

    def shared(self, value: Expr) -> Expr:
        """Something short that stands for a value which is about to be used twice."""
        return value if isinstance(value, Const | Var | Dim) else self.temporary(value)

    def held(self, value: Value, hint: str = "value") -> Value:
        """The value as it is now, whatever is assigned or stored later."""
        if isinstance(value, tuple):
            return tuple(self.held(part, hint) for part in value)
        if isinstance(value, View) and value.array.name in self.changing:
            snapshot = replace(value.array, name=self.names.fresh(hint))
            self.emit(Bind((snapshot,), (value.array,)))
            value = View(snapshot, value.indices)
        return with_scalars(value, lambda part: self.held_scalar(part, hint))

    def held_scalar(self, value: Expr, hint: str = "value") -> Expr:
        may_change = reads_memory(value) or names_in(value) & self.changing
        return self.temporary(value, hint) if may_change else value

    def in_order(self, steps: Iterable[Callable[[], Value]]) -> list[Value]:
        """Evaluate from left to right, though a helper on the right writes what the left reads."""
        values: list[Value] = []
        for step in steps:
            with self.nested() as effects:
                value = step()
            if contains(tuple(effects), Store):
                values = [self.held(earlier) for earlier in values]
            self.emit(*effects)
            values.append(value)
        return values
