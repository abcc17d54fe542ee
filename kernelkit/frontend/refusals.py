"""Python that we do not compile, and what to write in its place."""

from __future__ import annotations

import ast

from kernelkit.errors import CompileError

_USE_AN_ARRAY = "Make an array with np.zeros, and fill it in a loop."
_ACCUMULATE = "Give it straight to Python's sum, min, max, any or all, or write a `for` loop."
_MOVE_OUT = "Move it out of the compiled code."

_ADVICE: list[tuple[tuple[type[ast.AST], ...], str, str]] = [
    ((ast.List,), "a list", _USE_AN_ARRAY),
    ((ast.ListComp,), "a list comprehension", _USE_AN_ARRAY),
    ((ast.Dict, ast.DictComp), "a dict", _USE_AN_ARRAY),
    ((ast.Set, ast.SetComp), "a set", "Use a tuple, or an array of flags."),
    ((ast.GeneratorExp,), "a generator expression", _ACCUMULATE),
    ((ast.Yield, ast.YieldFrom), "`yield`", "Store the values in an array."),
    ((ast.JoinedStr,), "an f-string", _MOVE_OUT),
    ((ast.NamedExpr,), "`:=`", "Assign on a line of its own."),
    ((ast.Starred,), "this `*`", "Name each item."),
    ((ast.Call,), "`**` in a call", "Name each argument."),
    ((ast.Attribute,), "assigning to an attribute", "Use a variable or an array element."),
    ((ast.Try, ast.TryStar), "`try`", "Test for the case with `if`."),
    ((ast.With,), "`with`", _MOVE_OUT),
    ((ast.Match,), "`match`", "Use `if` and `elif`."),
    ((ast.Delete,), "`del`", "Leave it out."),
    ((ast.Global,), "assigning to a `global`", "Return the value, or store it in an array."),
    ((ast.Nonlocal,), "assigning to a `nonlocal`", "Return the value, or store it in an array."),
    ((ast.ClassDef,), "a class", _MOVE_OUT),
    ((ast.Raise,), "this `raise`", 'Raise a built-in error with fixed text: ValueError("...").'),
]


def unsupported(node: ast.AST) -> CompileError:
    known = ((what, way_out) for kinds, what, way_out in _ADVICE if isinstance(node, kinds))
    what, way_out = next(known, (f"this Python ({type(node).__name__})", _MOVE_OUT))
    return CompileError(f"{what} is not supported in compiled code. {way_out}")
