"""Know the intrinsics of a generated module by their code, wherever a user has pasted them.

A name would prove nothing: a function called `wait_for_copies` may have been edited to do anything.
Comments, layout and the function's own name may differ.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache, lru_cache
from types import CodeType, FunctionType, ModuleType

from kernelkit import intrinsics
from kernelkit.emulator import source
from kernelkit.errors import CompileError, Span

_TOUCHING_MEMORY = {"asm", "InlineAsm", "load", "store"}


def intrinsic_name(value: object, at: Span) -> str | None:
    """Which of ours this is. Another is refused if the CPU might not run it as a GPU would."""
    definition = getattr(value, "_defn", None)
    if not isinstance(definition, FunctionType) or f"{definition.__module__}".startswith("numba."):
        return None
    if not _TOUCHING_MEMORY & _names_in(definition.__code__):
        return None
    if name := _known().get(_code_of(definition)):
        return name
    raise CompileError(
        f"the emulator cannot tell what the intrinsic `{definition.__name__}` does to memory. It "
        f"runs only {', '.join(intrinsics.TEXTS)}, with the code that kernelkit generates for "
        "them. Copy them again from a lowering's source, or run this on a GPU.",
        at,
    )


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


@lru_cache(maxsize=64)
def _code_of(function: FunctionType, is_helper: bool = False) -> str:
    outer = source.outer_names(function)

    def meaning(name: str) -> str:
        match value := outer.get(name):
            case ModuleType():
                return value.__name__.rpartition(".")[2]
            case FunctionType() if not is_helper:
                return _code_of(value, is_helper=True)
        return "unknown"

    return _normalised(source.parse(function), meaning)


@cache
def _known() -> dict[str, str]:
    plain = {word: word for word in (*intrinsics.IMPORTS, "name", "pointer_to")}

    def code(text: str) -> str:
        (tree,) = ast.parse(text.format_map(plain)).body
        assert isinstance(tree, ast.FunctionDef)
        return _normalised(tree, lambda n: code(intrinsics.POINTER_TO) if n == "pointer_to" else n)

    return {code(text): name for name, text in intrinsics.TEXTS.items()}


def _normalised(tree: ast.FunctionDef, meaning: Callable[[str], str]) -> str:
    """Its parameters and body, with each global name replaced by what it stands for."""
    body = tree.body[1:] if ast.get_docstring(tree) else tree.body
    nodes = [node for part in (tree.args, *body) for node in ast.walk(part)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    for node in names:
        node.id = node.id if node.id in own else meaning(node.id)
    return "".join(map(ast.dump, (tree.args, *body)))
