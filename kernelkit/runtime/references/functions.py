"""Functions as references: the kernel's own, or another that the user gives."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from kernelkit.emulator import interruptible
from kernelkit.errors import OptionError
from kernelkit.runtime.references.reference import NUMPY, Outcome, Reference, named_results
from kernelkit.runtime.references.swap import Swap
from kernelkit.runtime.running.execute import call_by_name


@dataclass(frozen=True)
class Parameters:
    """A kernel's parameters, by how one call gave them their values."""

    names: Sequence[str]
    by_position: Sequence[str]
    by_keyword: Sequence[str]
    by_default: Sequence[str]


def own_reference(function: FunctionType, signature: inspect.Signature) -> Reference:
    def run(values: Mapping[str, Any], swap: Swap) -> Outcome:
        stand_in = swap.own(function)
        arguments = {name: swap(values[name]) for name in signature.parameters}
        return Outcome(named_results(call_by_name(stand_in, signature, arguments)))

    def run_compiled(values: Mapping[str, Any], swap: Swap) -> Outcome:
        arguments = (values[name] for name in signature.parameters)
        return Outcome(named_results(interruptible(swap.own(function))(*arguments)))

    return Reference(NUMPY, run, run_compiled)


def other_reference(function: Callable[..., Any], parameters: Parameters) -> Reference:
    positions, keywords = _way_to_call(function, parameters)

    def run(values: Mapping[str, Any], swap: Swap) -> Outcome:
        args = (swap(values[name]) for name in positions)
        named = {name: swap(values[name]) for name in keywords}
        return Outcome(named_results(swap(function)(*args, **named)))

    name = getattr(function, "__name__", "")
    return Reference(
        f"`{name}`" if name.isidentifier() else "the reference", run, is_same_code=False
    )


def _way_to_call(
    function: Callable[..., Any], given: Parameters
) -> tuple[Sequence[str], Sequence[str]]:
    """As the kernel was called, or else all by position, since it may have names of its own."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # it is written in C
        return given.by_position, given.by_keyword
    shared = [name for name in given.by_default if name in signature.parameters]
    for positions, keywords in (
        (given.by_position, [*given.by_keyword, *shared]),
        (given.names, []),
    ):
        try:
            signature.bind(*positions, **dict.fromkeys(keywords))
        except TypeError:
            continue
        return positions, keywords
    raise OptionError(
        f"the reference takes ({', '.join(signature.parameters)}), and cannot be called like the "
        f"kernel. Give it the parameters ({', '.join(given.names)})."
    )
