"""The intermediate representation, and all that a pass of your own needs.

A program is an immutable tree. Look through it with `find`, and make a changed copy with `rewrite`
and `substitute`. Expressions combine with `+ - * / // %`, and with `apply` for the rest.

Only the names in `__all__` are public. The modules of this package are not.
"""

from kernelkit.errors import Refusal
from kernelkit.ir.nodes import (
    Apply,
    Array,
    Assign,
    Barrier,
    Break,
    Cast,
    Const,
    Continue,
    Dim,
    For,
    If,
    Launch,
    Load,
    Map,
    Range,
    Return,
    Select,
    Store,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.toolkit import apply, find, fresh, rewrite, substitute
from kernelkit.ir.types import INT

__all__ = [
    "INT",
    "Apply",
    "Array",
    "Assign",
    "Barrier",
    "Break",
    "Cast",
    "Const",
    "Continue",
    "Dim",
    "For",
    "If",
    "Launch",
    "Load",
    "Map",
    "Op",
    "Program",
    "Range",
    "Refusal",
    "Return",
    "Select",
    "Store",
    "Var",
    "While",
    "apply",
    "find",
    "fresh",
    "rewrite",
    "substitute",
]
