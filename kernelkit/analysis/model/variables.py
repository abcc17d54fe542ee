"""The model follows integers, bools and shapes. It leaves floats and elements to the data."""

from __future__ import annotations

from kernelkit.ir.arithmetic import shape_of
from kernelkit.ir.nodes import Alloc, Array, Bind, Block, Dim, Expr, Var
from kernelkit.ir.walk import assigned


def key(name: Var | Dim) -> str:
    """`n` for a variable, and `A.0` for a length of an array."""
    return name.name if isinstance(name, Var) else f"{name.array.name}.{name.axis}"


def owner_of(key: str) -> str:
    """The name of its variable or its array."""
    return key.partition(".")[0]


def is_shape_key(key: str) -> bool:
    return owner_of(key) != key


def shape_keys(array: Array) -> list[str]:
    return [key(Dim(array, axis)) for axis in range(array.ndim)]


def changed_keys(block: Block) -> list[str]:
    return [
        each
        for target in assigned(block).values()
        for each in (shape_keys(target) if isinstance(target, Array) else [target.name])
    ]


def new_shapes(stmt: Alloc | Bind) -> dict[str, Expr]:
    """The lengths that a statement gives to its arrays."""
    if isinstance(stmt, Alloc):
        return dict(zip(shape_keys(stmt.array), stmt.shape, strict=True))
    return {
        name: length
        for target, source in zip(stmt.targets, stmt.sources, strict=True)
        for name, length in zip(shape_keys(target), shape_of(source), strict=True)
    }


def axes_in_memory(array: Array, column_major: frozenset[str]) -> range:
    """The contiguous axis comes last."""
    return range(array.ndim)[:: -1 if array.name in column_major else 1]
