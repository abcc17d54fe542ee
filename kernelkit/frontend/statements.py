"""Translate statements, keeping track of which assignments reach each point."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Iterator, Sequence

import numpy as np

from kernelkit.errors import CompileError
from kernelkit.frontend.assignments import assign, update
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.nests import copied
from kernelkit.frontend.expand.shapes import window
from kernelkit.frontend.expressions import closure, condition, expression
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.helpers import leave
from kernelkit.frontend.loops import condition_or_unknown, for_loop, while_loop
from kernelkit.frontend.masked import assigned_under_mask
from kernelkit.frontend.moves import as_returned
from kernelkit.frontend.outside import constant_value
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.refusals import unsupported
from kernelkit.frontend.values import NONE, Static, Value, describe
from kernelkit.frontend.webs import merged
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import FALSE
from kernelkit.ir.nodes import (
    Block,
    Break,
    Const,
    Continue,
    Expr,
    If,
    Result,
    Return,
    Stmt,
    Taken,
    Var,
    View,
)
from kernelkit.limits import BLOCKS, LOOPS, STATEMENTS


def statements(frame: Frame, nodes: Sequence[ast.stmt]) -> None:
    for node in nodes:
        if frame.reaching is not None:
            frame.spend(STATEMENTS, node)
            _start_afresh(frame.builder)
            with frame.builder.recovering(frame.span(node)):
                _statement(frame, node)
            _start_afresh(frame.builder)


def _start_afresh(builder: Builder) -> None:
    builder.unnamed = None
    builder.forget_recent()


def _block(frame: Frame, nodes: Sequence[ast.stmt]) -> Block:
    with frame.builder.nested() as block:
        statements(frame, nodes)
    return tuple(block)


def _statement(frame: Frame, node: ast.stmt) -> None:
    builder = frame.builder
    match node:
        case ast.Pass() | ast.AnnAssign(value=None) | ast.Expr(ast.Constant()):
            pass
        case ast.Global(names) | ast.Nonlocal(names) if not {*names} & {*frame.definition.assigned}:
            pass
        case ast.Expr(value):
            expression(frame, value)
        case ast.Assign([ast.Tuple(left)], ast.Tuple(right)) if _are_new(frame, left, right):
            for target, value in zip(left, right, strict=True):
                assign(frame, target, expression(frame, value))
        case ast.Assign([target], value) if assigned_under_mask(frame, target, None, value):
            pass
        case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
            assign(frame, target, expression(frame, value))
        case ast.Assign(targets, value):
            shared = builder.held(expression(frame, value))
            builder.unnamed = None
            for target in targets:
                assign(frame, target, shared)
        case ast.AugAssign(target, operator, value):
            if not assigned_under_mask(frame, target, operator, value):
                update(frame, target, operator, value)
        case ast.If():
            with frame.inside(BLOCKS, node):
                _branch(frame, node)
        case ast.For(orelse=[_, *_]) | ast.While(orelse=[_, *_]):
            raise CompileError("`else` on a loop is not supported. Set a flag before the `break`.")
        case ast.For():
            with frame.inside(LOOPS, node):
                for_loop(frame, node)
        case ast.While():
            with frame.inside(LOOPS, node):
                while_loop(frame, node)
        case ast.Break():
            frame.loops[-1].breaks.append(frame.reaching)
            _jump(frame, Break())
        case ast.Continue():
            frame.loops[-1].continues.append(frame.reaching)
            _jump(frame, Continue())
        case ast.Return(value):
            _return(frame, node, expression(frame, value) if value else NONE)
        case ast.Assert(test, message):
            words = _message(frame, message) if message else [f"assert {ast.unparse(test)}"]
            builder.require(condition(frame, test), AssertionError, *words)
        case ast.Raise(ast.Call(kind, [] | [_]) | (ast.Name() as kind), None):
            _raise(frame, node, expression(frame, kind))
        case ast.With([ast.withitem(context, None)], body) if _only_silences(frame, context):
            statements(frame, body)
        case ast.FunctionDef(name):
            frame.assign(name, closure(frame, node, name), node)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(frame, node)
        case _:
            raise unsupported(node)


def _are_new(frame: Frame, targets: list[ast.expr], values: list[ast.expr]) -> bool:
    """Whether `a, b = x, y` may be done one name at a time, which names a new array after each."""
    names = {target.id for target in targets if isinstance(target, ast.Name)}
    parts = [part for value in values for part in ast.walk(value)]
    in_use = {*(frame.reaching or ()), *(part.id for part in parts if isinstance(part, ast.Name))}
    is_spread = any(isinstance(value, ast.Starred) for value in values)
    return len(names) == len(targets) == len(values) and not is_spread and not names & in_use


def _only_silences(frame: Frame, context: ast.expr) -> bool:
    """`np.errstate(divide="ignore")`. Arithmetic faults are silent here in any case."""
    return (
        isinstance(context, ast.Call)
        and expression(frame, context.func) == Static(np.errstate)
        and all(expression(frame, each.value) == Static("ignore") for each in context.keywords)
    )


def _jump(frame: Frame, jump: Stmt) -> None:
    frame.builder.emit(jump)
    frame.reaching = None


def _branch(frame: Frame, node: ast.If) -> None:
    test = condition_or_unknown(frame, node.test)
    if isinstance(test, Const):  # such as `if out is None`: the other side may not even be typable
        return statements(frame, node.body if test.value else node.orelse)
    before = frame.reaching
    then = _block(frame, node.body)
    after_then, frame.reaching = frame.reaching, before
    otherwise = _block(frame, node.orelse)
    frame.reaching = merged(after_then, frame.reaching)
    return frame.builder.emit(If(test, then, otherwise))


def _return(frame: Frame, node: ast.Return, value: Value) -> None:
    if frame.caller is None:
        _jump(frame, Return(as_result(frame.builder, as_returned(frame.builder, value))))
    elif node is frame.definition.body[-1] and not frame.returns:
        frame.tail, frame.is_tail_new = value, value == frame.builder.new_array
    else:
        leave(frame, value, node)


def as_result(builder: Builder, value: Value) -> Result:
    """A value in the form that a `Return` holds."""
    match value:
        case tuple():
            return tuple(as_result(builder, part) for part in value)
        case Static(None):
            return None
        case View():
            return value
        case Window(array, takings=tuple() as takings):
            return Taken(array, (), takings)
        case Window():
            return copied(builder, window(builder, value))
    if isinstance(value, Expr):
        return cast(value, value.type)
    raise CompileError(
        f"cannot return {describe(value)}. Return numbers, arrays or tuples of them."
    )


def _message(frame: Frame, node: ast.expr) -> Iterator[str | Expr]:
    """The parts of an error's text. A field that is more than a name stays as it is written."""
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            for part in parts:
                yield from _message(frame, part)
        case ast.FormattedValue(ast.Name() as name, format_spec=None) if isinstance(
            value := expression(frame, name), Var
        ):
            yield value
        case _:
            yield ast.unparse(node)


def _raise(frame: Frame, node: ast.Raise, kind: Value) -> None:
    error = kind.value if isinstance(kind, Static) else None
    if not (isinstance(error, type) and issubclass(error, Exception)):
        raise unsupported(node)
    if error.__module__ != "builtins":
        raise unsupported(node)
    arguments = node.exc.args if isinstance(node.exc, ast.Call) else []
    frame.builder.require(FALSE, error, *(part for a in arguments for part in _message(frame, a)))
    frame.reaching = None


def _import(frame: Frame, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        try:
            if isinstance(node, ast.ImportFrom):
                value = getattr(importlib.import_module(node.module or ""), alias.name)
            else:
                value = importlib.import_module(alias.name if alias.asname else name)
        except (ImportError, AttributeError) as error:
            raise CompileError(f"{error}. Check the import.") from None
        frame.assign(name, constant_value(value), alias, borrow=True)
