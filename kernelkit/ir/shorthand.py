"""Python's arithmetic operators on expressions: `loop.index + 1` builds a node.

There are no comparisons. `if loop.range.stop < 8:` would be true whatever the loop is.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NoReturn

from kernelkit.ir.ops import Op


def _operator(op: Op, is_reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        toolkit = importlib.import_module("kernelkit.ir.toolkit")  # late, as it imports the nodes
        return toolkit.apply(op, *(reversed(operands) if is_reflected else operands))

    return method


def _comparison(op: Op) -> Callable[..., NoReturn]:
    def method(left: Any, right: Any) -> NoReturn:
        raise TypeError(
            f"`{left}` is a node, and has no value until the program runs. To compare it then, "
            f"build ir.apply(ir.Op.{op.name}, {left}, {right}). "
            "To compare it now, match it with ir.Const(value)."
        )

    return method


class Shorthand:
    __add__, __radd__ = _operator(Op.ADD), _operator(Op.ADD, is_reflected=True)
    __sub__, __rsub__ = _operator(Op.SUB), _operator(Op.SUB, is_reflected=True)
    __mul__, __rmul__ = _operator(Op.MUL), _operator(Op.MUL, is_reflected=True)
    __truediv__, __rtruediv__ = _operator(Op.DIV), _operator(Op.DIV, is_reflected=True)
    __floordiv__, __rfloordiv__ = _operator(Op.FLOORDIV), _operator(Op.FLOORDIV, is_reflected=True)
    __mod__, __rmod__ = _operator(Op.MOD), _operator(Op.MOD, is_reflected=True)
    __neg__ = _operator(Op.NEG)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (Op.LT, Op.LE, Op.GT, Op.GE))

    def __str__(self) -> str:
        return str(importlib.import_module("kernelkit.ir.printing").text(self))
