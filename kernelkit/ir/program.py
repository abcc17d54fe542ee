"""A whole function: what comes in, what it was specialised for, and its statements."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kernelkit.ir.nodes import Array, Block, Expr, Var
from kernelkit.ir.printing import block_text


@dataclass(frozen=True)
class Fixed:
    """An argument that is compiled in: None, a string, a tuple, a dtype or a function."""

    value: Any


@dataclass(frozen=True)
class Input:
    """An argument, or a global that the code reads.

    An array that arrives twice has one name in the IR: that of its first input.
    """

    name: str
    binding: Var | Array | Fixed
    is_global: bool = False


@dataclass(frozen=True)
class Assumption:
    """A fact about the inputs that the program relies on, and its host function checks."""

    condition: Expr
    why: str


@dataclass(frozen=True)
class Program:
    name: str
    signature: inspect.Signature = field(compare=False)
    inputs: tuple[Input, ...]
    body: Block
    assumptions: tuple[Assumption, ...] = ()
    column_major: frozenset[str] = frozenset()  # arrays whose first axis is the contiguous one
    # The integer inputs and shapes that this call has. They guide choices, and prove nothing:
    # a pass that relies on one must say so in an Assumption.
    sizes: Mapping[Expr, int] = field(default_factory=dict, compare=False)

    @property
    def input_arrays(self) -> tuple[Array, ...]:
        bindings = (input.binding for input in self.inputs)
        return tuple(dict.fromkeys(array for array in bindings if isinstance(array, Array)))

    def assuming(self, *more: Assumption) -> Program:
        distinct = {each.condition: each for each in (*self.assumptions, *more)}
        return replace(self, assumptions=tuple(distinct.values()))

    def __str__(self) -> str:
        return block_text(self.body)

    def svg(self) -> str:
        """The program as a dataflow graph."""
        return str(_graphs().program_svg(self))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": str(self), "text/html": _graphs().program_html(self)}


def _graphs() -> Any:
    # Loaded on demand, so that `import kernelkit` needs no Graphviz.
    return importlib.import_module("kernelkit.notebook.graph")
