"""The statements that read the same in a kernel, in a compiled loop and in the host function."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from kernelkit.codegen.dialect import Dialect, Fit
from kernelkit.codegen.lines import Line, called, comment, indented, plain, quoted, tuple_text
from kernelkit.codegen.literals import dtype_text
from kernelkit.ir.arithmetic import FALSE, opposite, shape_of
from kernelkit.ir.evaluate import convert
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Barrier,
    Bind,
    Block,
    Break,
    Check,
    Const,
    Continue,
    Dim,
    Expr,
    For,
    If,
    Load,
    Map,
    Return,
    Stmt,
    Store,
    Var,
    View,
    While,
)
from kernelkit.ir.printing import assignment, headline, range_arguments, result_text
from kernelkit.ir.program import Program
from kernelkit.ir.verify import InvalidProgram
from kernelkit.ir.walk import mentioned


@dataclass
class Writer(ABC):
    dialect: Dialect

    @abstractmethod
    def allocation(self, alloc: Alloc) -> str:
        """An expression that makes the array."""

    def function(
        self, name: str, parameters: Sequence[str], body: Block, opening: Sequence[Line] = ()
    ) -> list[Line]:
        if body and body[-1] == Return():
            body = body[:-1]
        lines = [*opening, *self.block(body)] or [Line("pass")]
        return [*plain(called(f"def {name}", parameters, ":")), *indented(lines)]

    def block(self, block: Block) -> list[Line]:
        lines: list[Line] = []
        for stmt in block:
            lines += (Line(text, stmt.span) for text in comment(stmt.note))
            lines += self.statement(stmt)
        return lines

    def statement(self, stmt: Stmt) -> list[Line]:
        dialect = self.dialect
        match stmt:
            case Assign(var, value):
                return self.line(stmt, assignment(dialect.tree(var), dialect.tree(value)))
            case Store(array, indices, value):
                target = dialect.tree(Load(array, indices))
                return self.line(stmt, assignment(target, dialect.stored(value)))
            case Alloc(array):
                return self.line(stmt, f"{dialect.name(array)} = {self.allocation(stmt)}")
            case Bind(targets, sources):
                sides = (", ".join(map(dialect.name, side)) for side in (targets, sources))
                return self.line(stmt, " = ".join(sides))
            case If():
                return self._branches("if", stmt)
            case While(condition, body):
                return self._headed(stmt, f"while {self.condition(condition)}", body)
            case For(index, bounds, body) | Map(index, bounds, body):
                values = f"{dialect.scope['range']}({range_arguments(bounds, dialect.text)})"
                return self._headed(stmt, f"for {index.name} in {values}", body)
            case Barrier():  # on the CPU, maps run one after another
                return []
            case Break() | Continue() | Return(None):
                return self.line(stmt, headline(stmt))
            case Return(value):
                return self.line(stmt, f"return {result_text(value, dialect.tree, dialect.name)}")
            case Check(condition):
                raising = self.line(stmt, self._raise(stmt))
                if condition == FALSE:
                    return raising
                test = self.line(stmt, f"if {self.condition(opposite(condition))}:")
                return [*test, *indented(raising)]
        raise InvalidProgram(f"only the host function can do `{headline(stmt)}`", stmt)

    def line(self, stmt: Stmt, text: str, copies: str | None = None) -> list[Line]:
        """A statement's own text, which is seldom more than one line."""
        return [Line(row, stmt.span, copies, stmt.origin) for row in text.split("\n")]

    def condition(self, condition: Expr) -> str:
        return self.dialect.text(condition, Fit.STORABLE)

    def _headed(self, stmt: Stmt, head: str, body: Block) -> list[Line]:
        return [*self.line(stmt, f"{head}:"), *indented(self.block(body) or [Line("pass")])]

    def _branches(self, keyword: str, branch: If) -> list[Line]:
        lines = self._headed(branch, f"{keyword} {self.condition(branch.condition)}", branch.then)
        match branch.otherwise:
            case ():
                return lines
            case (If(note="") as further,):
                return lines + self._branches("elif", further)
        return lines + self._headed(branch, "else", branch.otherwise)

    def _raise(self, check: Check) -> str:
        error = next(kind for kind in check.error.__mro__ if kind.__module__ == "builtins")
        if has_fixed_message(check):
            message = quoted("".join(map(str, check.message)))
        else:
            message = "f" + quoted("".join(map(self._field, check.message)))
        return called(f"raise {self.dialect.scope[error.__name__]}", [message])

    def _field(self, part: str | Expr) -> str:
        if isinstance(part, str):
            return part.replace("{", "{{").replace("}", "}}")
        if isinstance(part, Const):
            return str(convert(part.value, part.type))
        return f"{{{self.dialect.text(part)}{'!s' * part.type.is_inexact}}}"

    def shape(self, lengths: Sequence[Expr]) -> str:
        if isinstance(first := lengths[0], Dim) and tuple(lengths) == shape_of(first.array):
            return f"{self.dialect.name(first.array)}.shape"
        return tuple_text([self.dialect.text(length) for length in lengths])

    def numpy_allocation(self, alloc: Alloc, options: Iterable[str] = ()) -> str:
        dialect, scope = self.dialect, self.dialect.scope
        function, arguments = "empty", [self.shape(alloc.shape)]
        match alloc.fill:
            case View() as view:
                return f"{result_text(view, dialect.tree, dialect.name)}.copy({', '.join(options)})"
            case Const(text="0" | "0.0" | "0j" | "False"):
                function = "zeros"
            case Const(1):
                function = "ones"
            case fill if fill is not None:
                function = "full"
                arguments.append(ast.unparse(dialect.tree(fill, Fit.STORABLE)))
        arguments += (dtype_text(alloc.array.dtype, scope), *options)
        return f"{scope['np']}.{function}({', '.join(arguments)})"


def has_fixed_message(check: Check) -> bool:
    return all(isinstance(part, str) for part in check.message)


def order_of(array: Array, program: Program) -> str:
    return "F" if array.ndim > 1 and array.name in program.column_major else "C"


def in_users_order(names: Collection[str], body: Block, program: Program) -> list[Var | Array]:
    """What these names stand for in `body`: the inputs in their order, and then the rest."""
    found = mentioned(body)
    order = dict.fromkeys([*(input.name for input in program.inputs), *found])
    return [found[name] for name in order if name in names]
