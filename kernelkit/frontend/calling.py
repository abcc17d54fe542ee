"""A rule stands for a library's function: it makes a result from the arguments' values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkit.errors import CompileError
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.values import Value, scalar
from kernelkit.ir.nodes import Expr

Inline = Callable[..., Value]  # takes a function of the library, and its arguments


@dataclass(frozen=True)
class Calling:
    """What a rule may do besides building an expression."""

    builder: Builder
    inline: Inline


Rule = Callable[..., Value]  # takes a Calling, and then the arguments


def call_rule(name: str, rule: Rule, /, *args: Any, **named: Value) -> Value:
    """Apply a rule, or say why the user's arguments do not fit it."""
    bound_arguments(inspect.signature(rule), name, args, named)
    return rule(*args, **named)


def bound_arguments(
    signature: inspect.Signature, name: str, args: Sequence[Any], named: Mapping[str, Value]
) -> inspect.BoundArguments:
    try:
        return signature.bind(*args, **named)
    except TypeError as error:
        raise CompileError(f"cannot call `{name}` like this: {error}. Check the call.") from None


def counted(name: str, count: int, values: tuple[Value, ...]) -> list[Expr]:
    if len(values) != count:
        raise CompileError(f"`{name}` takes {count} numbers here, not {len(values)}. Pass {count}.")
    return [scalar(value) for value in values]
