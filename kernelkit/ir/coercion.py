"""Bring a tree that a user built into the form that the nodes' annotations promise.

Lists become tuples, blocks in a block are spliced into it, and numbers become constants. Anything
else that does not belong is an error, which says where it stands.
"""

from __future__ import annotations

import functools
import typing
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from keyword import iskeyword
from types import UnionType
from typing import Any

import numpy as np

from kernelkit.errors import Span
from kernelkit.ir.evaluate import convert
from kernelkit.ir.nodes import (
    Array,
    Assign,
    Block,
    Const,
    Expr,
    If,
    Return,
    Select,
    Statement,
    Stmt,
    Store,
    Var,
    While,
)
from kernelkit.ir.types import DTYPES, Scalar, is_number

_BREADTH = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}  # of each kind of number
_NAMES: dict[Any, str] = {
    Expr: "an expression",
    Stmt: "a statement",
    Block: "a list of statements",
    Scalar: "a type, such as ir.INT or another expression's `.type`,",
}


class Malformed(TypeError):
    span: Span | None = None  # of the nearest statement round the fault that has one


def constant_of(number: Any, type: Scalar | None = None) -> Const:
    """As in NumPy, a number takes the type of what it meets, but loses no fraction to it."""
    own = Scalar.of(number)
    type = type or own
    is_broader = _BREADTH[own.kind] > _BREADTH[type.kind]
    if is_broader or (type.is_integer and int(number) not in type.limits):
        raise Malformed(f"the number {number!r} does not fit the type {type}")
    return Const(type.python(convert(number, type)), type)


def as_block(statements: Any, place: str) -> Block:
    return tuple(formed(each, Stmt, place) for each in _spliced(statements))


def _spliced(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | Iterator):
        for part in value:
            yield from _spliced(part)
    else:
        yield value


def formed(value: Any, kind: Any, place: str) -> Any:
    """`kind` is the annotation of the place where `value` stands."""
    if isinstance(kind, typing.ForwardRef):  # a result's annotation mentions itself by name
        kind = _annotations(Return)["value"]
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if kind == Block:
        return as_block(value, place)
    if origin in (UnionType, typing.Union):
        if is_number(value) and Const in members:
            return constant_of(value)
        for member in members:
            if _is_a(value, member):
                return formed(value, member, place)
    elif origin is tuple and _is_a(value, kind):
        kinds = members[:1] * len(value) if members[-1] is ... else members
        if len(kinds) == len(value):
            return tuple(formed(*pair, place) for pair in zip(value, kinds, strict=True))
    elif _is_a(value, kind):
        return _with_formed_fields(value) if is_dataclass(value) else value
    raise Malformed(f"{place} holds {described(value)}, where {_name(kind)} belongs")


def _is_a(value: Any, kind: Any) -> bool:
    origin = typing.get_origin(kind) or kind
    if origin is tuple:
        return isinstance(value, tuple | list)
    return isinstance(value, origin)


def _is_supported(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype in DTYPES


def _with_formed_fields(node: Any) -> Any:
    match node:
        case Span():
            return node
        case Scalar(dtype) | Array(_, dtype) if not _is_supported(dtype):
            raise Malformed(f"{dtype!r:.40} is not a dtype that kernels can use")
        case Var(str(name)) | Array(str(name)) if iskeyword(name) or not name.isidentifier():
            raise Malformed(f"{name!r:.40} cannot be the name of a variable")
        case If(bool() as known) | Select(bool() as known) | While(False as known):
            raise Malformed(
                f"{type(node).__name__}.condition is Python's {known}. `a == b` asks now whether "
                "two nodes are the same; ir.apply(ir.Op.EQ, a, b) compares their values later"
            )
        case Assign(Var(_, Scalar() as wanted), value) if is_number(value):
            node = replace(node, value=constant_of(value, wanted))
        case Store(Array(_, dtype), _, value) if is_number(value):
            node = replace(node, value=constant_of(value, Scalar(dtype)))
        case Const(value, Scalar() as wanted) if is_number(value):
            if type(value) is not wanted.python:
                node = replace(node, value=constant_of(value, wanted).value)
    try:
        parts = {
            name: formed(getattr(node, name), kind, f"{type(node).__name__}.{name}")
            for name, kind in _annotations(node.__class__).items()
        }
    except Malformed as error:
        if isinstance(node, Statement) and isinstance(node.span, Span):
            error.span = error.span or node.span
        raise
    return replace(node, **parts)


@functools.cache
def _annotations(kind: Any) -> Mapping[str, Any]:
    hints = typing.get_type_hints(kind)
    return {each.name: hints[each.name] for each in fields(kind) if each.init}


def _name(kind: Any) -> str:
    origin = typing.get_origin(kind) or kind
    if kind in _NAMES or origin is tuple:
        return _NAMES.get(kind, "a tuple")
    if origin in (UnionType, typing.Union):
        return " or ".join(map(_name, typing.get_args(kind)))
    return "None" if origin is type(None) else _with_article(origin.__name__)


def described(value: Any) -> str:
    if value is None:
        return "None"
    if is_dataclass(value) or isinstance(value, list | tuple):
        return _with_article(type(value).__name__)
    return f"the {type(value).__name__} {value!r:.40}"


def _with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'AEIOUaeiou' else 'a'} {noun}"
