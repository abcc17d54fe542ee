"""What each call of a member of cuda turns into. To cover another member, add a case here."""

from __future__ import annotations

import ast
import inspect
from typing import Protocol

from kernelkit.arch import Arch
from kernelkit.emulator import atomics
from kernelkit.emulator.collectives import collectives
from kernelkit.emulator.memory import Declaration
from kernelkit.emulator.polling import Namespace
from kernelkit.emulator.registers import LANEMASKS, grid_index, grid_size
from kernelkit.emulator.scalars import SCALARS
from kernelkit.emulator.thread import Wait
from kernelkit.errors import CompileError, Span

FENCES = ("threadfence", "threadfence_block", "threadfence_system")
_ATOMICS = {f"atomic.{name}": "array index value" for name in atomics.OPERATIONS}
PARAMETERS = {
    **dict.fromkeys(("grid", "gridsize"), "ndim"),
    **dict.fromkeys(("shared.array", "local.array"), "shape dtype alignment"),
    "const.array_like": "ndarray",
    **dict.fromkeys((*FENCES, "lanemask_lt"), ""),
    **_ATOMICS,
    "atomic.cas": "array index old value",
    "atomic.compare_and_swap": "array old value",
    **{name: collective.parameters for name, collective in collectives(Arch.warp_size).items()},
    **{name: parameters for name, (parameters, _) in SCALARS.items()},
}
"""All the functions that a kernel may call, by their paths."""

_DEFAULTS = {"shared.array": None, "local.array": None, "syncwarp": -1}  # for the last parameter


class Caller(Namespace, Protocol):
    """What this file needs from the function that it rewrites."""

    @property
    def mask_bits(self) -> int: ...
    def own(self, *fields: str) -> ast.expr: ...
    def new_site(self, node: ast.expr) -> int: ...
    def wait(self, site: int, kind: Wait, sent: ast.expr) -> ast.expr: ...
    def span(self, node: ast.expr) -> Span: ...
    def access(
        self, array: ast.expr, index: ast.expr, at: ast.expr
    ) -> tuple[ast.expr, ast.expr]: ...
    def rewrite(self, node: ast.expr) -> ast.expr: ...


def cuda_call(path: str, node: ast.Call, caller: Caller) -> ast.expr:
    given = _by_position(path, node, caller.span(node))
    if path in _ATOMICS:
        return _atomic(path.removeprefix("atomic."), given, node, caller)
    args = [caller.rewrite(arg) for arg in given]
    if collective := collectives(caller.mask_bits).get(path):
        send, receive = collective.send, collective.receive
        sent = caller.call(send, caller.own(), *args) if send else ast.Constant(None)
        waited = caller.wait(caller.new_site(node), collective.kind, sent)
        return caller.call(receive, caller.own(), waited) if receive else waited
    if path in SCALARS:
        return caller.call(SCALARS[path][1], *args)
    if path in FENCES:
        fence = atomics.Fence(path == "threadfence_block", caller.new_site(node))
        return caller.call(fence, caller.own())
    match path.split("."):
        case ["shared" | "local" as space, _]:
            declaration = Declaration(space == "shared", caller.new_site(node))
            return caller.call(declaration, caller.own(), *args)
        case ["const", _]:
            return args[0]  # numba already makes a constant of a global array
        case ["lanemask_lt"]:
            return caller.call(LANEMASKS[caller.mask_bits], caller.own())
    return _per_axis(path, args[0], caller)


def _atomic(name: str, given: list[ast.expr], node: ast.Call, caller: Caller) -> ast.expr:
    if name == "compare_and_swap":
        given.insert(1, ast.copy_location(ast.Constant(0), node))
    element = caller.access(given[0], given[1], node)
    operands = ast.Tuple([caller.rewrite(arg) for arg in given[2:]], ast.Load())
    return caller.call(
        atomics.Atomic(name, caller.new_site(node)), caller.own(), *element, operands
    )


def _by_position(path: str, node: ast.Call, at: Span) -> list[ast.expr]:
    names = PARAMETERS[path].split()
    parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    if path in _DEFAULTS:
        parameters[-1] = parameters[-1].replace(default=ast.Constant(_DEFAULTS[path]))
    usage = f"write this call as cuda.{path}({', '.join(names)})"
    if any(isinstance(arg, ast.Starred) for arg in node.args):
        raise CompileError(f"{usage}, with no `*`", at)
    if node.keywords and (path.startswith("atomic.") or path in SCALARS or path == "syncwarp"):
        raise CompileError(f"{usage}: a GPU takes these arguments only by position", at)
    try:
        given = inspect.Signature(parameters).bind(
            *node.args, **{str(keyword.arg): keyword.value for keyword in node.keywords}
        )
    except TypeError as error:
        raise CompileError(f"{usage}: {error}", at) from None
    given.apply_defaults()
    return list(given.arguments.values())


def _per_axis(path: str, axes: ast.expr, caller: Caller) -> ast.expr:
    """Spelled out where it can be, because `guard` reads it."""
    if (count := caller.value_of(axes)) not in (1, 2, 3) or not isinstance(count, int):
        return caller.call(grid_index if path == "grid" else grid_size, caller.own(), axes)

    def along(axis: str) -> ast.expr:
        blocks = caller.own("blockIdx" if path == "grid" else "gridDim", axis)
        threads = ast.BinOp(blocks, ast.Mult(), caller.own("blockDim", axis))
        return (
            ast.BinOp(threads, ast.Add(), caller.own("threadIdx", axis))
            if path == "grid"
            else threads
        )

    return along("x") if count == 1 else ast.Tuple([*map(along, "xyz"[:count])], ast.Load())
