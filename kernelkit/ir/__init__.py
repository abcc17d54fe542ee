"""The intermediate representation, and all that a pass of your own needs.

A program is an immutable tree. Look through it with `find`, and make a changed copy with `rewrite`
and `substitute`. Expressions combine with `+ - * / // %`, and with `apply` for the rest.

Only the names in `__all__` are public. The modules of this package are not.
"""

# Read them in this order:
#
#   nodes, types, ops, program      what a program is made of
#   walk, relocating                looking inside it, and rebuilding it
#   arithmetic, names               making new indices, conditions and variables
#   syntax, printing                its text
#   evaluate, interpret, lockstep   its meaning
#   verify                          the rules that it keeps
#   liveness, aliases, uniformity   what holds at each statement
#   estimates                       how large its loops are likely to be
#   jumps, inlining, slicing        small rewrites that many passes share
#   teams, index_checks             forms that passes build and the emitter reads
#   toolkit, shorthand, signatures  the functions and operators for a user's pass
#   coercion, admit                 taking in what such a pass returns
#   remembering                     caches on nodes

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
