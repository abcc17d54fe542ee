"""Apply the signatures that `cuda.jit` was given, as numba.cuda does.

A kernel's signature converts the numbers in a launch. A device function's converts its arguments
and its result, in the function's own text, so that it can still be inlined:

    def half(x):              def half(x):
        return x / 2    ->        x, = given = convert_arguments((x,))
                                  return convert_result(x / 2, given)
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import cache
from typing import Any

from numba import types
from numba.core.registry import cpu_target

from kernelkit.emulator.emitting import Typed, intrinsic
from kernelkit.emulator.locating import refusal
from kernelkit.emulator.rewriting.names import Names
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.syntax import own_returns
from kernelkit.errors import located


def parameter_types(
    name: str, signatures: Sequence[Any], given: tuple[Any, ...]
) -> tuple[Any, ...]:
    """A kernel's. An array keeps its own type, whose layout may be better known."""
    if not signatures:
        return given
    if not (signature := _chosen(signatures, given)):
        raise located(TypeError)(_mismatch(name, signatures, given))
    pairs = zip(given, signature.args, strict=True)
    return tuple(own if isinstance(own, types.Array) else declared for own, declared in pairs)


def _chosen(signatures: Sequence[Any], given: Sequence[Any]) -> Any:
    """The signature that suits arguments of these types best, or None if none can take them."""
    typing = cpu_target.typing_context
    return typing.resolve_overload("signature", signatures, given, {}, allow_ambiguous=True)


def _mismatch(name: str, signatures: Sequence[Any], given: Sequence[Any]) -> str:
    def listed(types_: Sequence[Any]) -> str:
        return f"({', '.join(str(types.unliteral(each)) for each in types_)})"

    return (
        f"{name} is declared for {' or '.join(listed(each.args) for each in signatures)}, "
        f"not {listed(given)}. Convert the arguments, or change the signature."
    )


def apply_signatures(function: Function, signatures: tuple[Any, ...], names: Names) -> None:
    tree, given = function.tree, names.fresh("given")
    results = tuple(signature.return_type for signature in signatures)
    convert_arguments, convert_result = _converters(tree.name, signatures, results)
    for node in own_returns(tree):
        if node.value:
            node.value = names.call(convert_result, node.value, ast.Name(given, ast.Load()))

    def parameters(use: ast.expr_context) -> ast.expr:
        return ast.Tuple([ast.Name(name, use) for name in function.parameters], use)

    targets = [parameters(ast.Store()), ast.Name(given, ast.Store())]
    tree.body.insert(0, ast.Assign(targets, names.call(convert_arguments, parameters(ast.Load()))))
    ast.fix_missing_locations(tree)


@cache  # the same intrinsics again, so that a kernel's key in the cache is the same
def _converters(
    name: str, signatures: tuple[Any, ...], results: tuple[Any, ...]
) -> tuple[Any, Any]:
    """`results` is part of the key because signatures are equal if their arguments are."""

    def convert_arguments(typing: Any, given: Any) -> Typed:
        if not (signature := _chosen(signatures, tuple(given))):
            raise refusal(_mismatch(name, signatures, given))
        declared = types.Tuple(signature.args)
        return declared(declared), lambda _, __, ___, args: args[0]

    def convert_result(typing: Any, result: Any, given: Any) -> Typed:
        declared = _chosen(signatures, tuple(given)).return_type or result
        if not typing.can_convert(result, declared):
            raise refusal(f"{name} is declared to return {declared}, not {result}. Change either.")
        return declared(declared, given), lambda _, __, ___, args: args[0]

    return intrinsic(convert_arguments), intrinsic(convert_result)
