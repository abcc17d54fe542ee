"""What each call of a member of cuda, or of a copy, turns into. To cover another, add it here."""

from __future__ import annotations

import ast
import inspect

from kernelkit.arch import Arch
from kernelkit.emulator.device import atomics
from kernelkit.emulator.device.collectives import collectives
from kernelkit.emulator.device.copies import End, Grouping
from kernelkit.emulator.device.memory import Declaration
from kernelkit.emulator.device.registers import LANEMASKS, grid_index, grid_size
from kernelkit.emulator.device.scalars import SCALARS
from kernelkit.emulator.rewriting.caller import Caller
from kernelkit.emulator.rewriting.syntax import bound_arguments, is_starred
from kernelkit.errors import CompileError, Span

_FENCES = ("threadfence", "threadfence_block", "threadfence_system")
_ATOMICS = {f"atomic.{name}": "array index value" for name in atomics.OPERATIONS}
PARAMETERS = {
    **dict.fromkeys(("grid", "gridsize"), "ndim"),
    **dict.fromkeys(("shared.array", "local.array"), "shape dtype alignment"),
    "const.array_like": "ndarray",
    **dict.fromkeys((*_FENCES, "lanemask_lt"), ""),
    **_ATOMICS,
    "atomic.cas": "array index old value",
    "atomic.compare_and_swap": "array old value",
    **{name: collective.parameters for name, collective in collectives(Arch.warp_size).items()},
    **{name: parameters for name, (parameters, _) in SCALARS.items()},
}
"""All the functions that a kernel may call, by their paths."""

_COPY_PARAMETERS = {
    **dict.fromkeys(("copy_wide", "copy_async"), ("target", "to", "source", "start", "size")),
    "commit_copies": (),
    "wait_for_copies": ("pending",),
}
_DEFAULTS = {"shared.array": None, "local.array": None, "syncwarp": -1}  # for the last parameter


def cuda_call(path: str, node: ast.Call, caller: Caller) -> ast.expr:
    given = _by_position(path, node, caller.span(node))
    if path in _ATOMICS:
        return _atomic(path.removeprefix("atomic."), given, node, caller)
    args: list[ast.expr] = [caller.visit(arg) for arg in given]
    if collective := collectives(caller.unit.mask_bits).get(path):
        send, receive = collective.send, collective.receive
        sent = caller.call(send, caller.own(), *args) if send else ast.Constant(None)
        waited = caller.wait(caller.new_site(node), collective.kind, sent)
        return caller.call(receive, caller.own(), waited) if receive else waited
    if path in SCALARS:
        return caller.call(SCALARS[path][1], *args)
    if path in _FENCES:
        fence = atomics.Fence(path == "threadfence_block", caller.new_site(node))
        return caller.call(fence, caller.own())
    match path.split("."):
        case ["shared" | "local" as space, _]:
            declaration = Declaration(space == "shared", caller.new_site(node))
            return caller.call(declaration, caller.own(), *args)
        case ["const", _]:
            return args[0]  # numba already makes a constant of a global array
        case ["lanemask_lt"]:
            return caller.call(LANEMASKS[caller.unit.mask_bits], caller.own())
    return _per_axis(path, args[0], caller)


def _atomic(name: str, given: list[ast.expr], node: ast.Call, caller: Caller) -> ast.expr:
    if name == "compare_and_swap":
        given.insert(1, ast.copy_location(ast.Constant(0), node))
    element = caller.access(given[0], given[1], node)
    operands = ast.Tuple([caller.visit(arg) for arg in given[2:]], ast.Load())
    return caller.call(
        atomics.Atomic(name, caller.new_site(node)), caller.own(), *element, operands
    )


def _by_position(path: str, node: ast.Call, at: Span) -> list[ast.expr]:
    names = PARAMETERS[path].split()
    parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    if path in _DEFAULTS:
        parameters[-1] = parameters[-1].replace(default=ast.Constant(_DEFAULTS[path]))
    usage = f"write this call as cuda.{path}({', '.join(names)})"
    if is_starred(node):
        raise CompileError(f"{usage}, with no `*`", at)
    if node.keywords and (path.startswith("atomic.") or path in SCALARS or path == "syncwarp"):
        raise CompileError(f"{usage}: a GPU takes these arguments only by position", at)
    return bound_arguments(node, inspect.Signature(parameters), usage, at)


def _per_axis(path: str, axes: ast.expr, caller: Caller) -> ast.expr:
    """cuda.grid or cuda.gridsize, spelled out where it can be, because `guard` reads it."""
    if (count := caller.value_of(axes)) not in (1, 2, 3) or not isinstance(count, int):
        return caller.call(grid_index if path == "grid" else grid_size, caller.own(), axes)

    def along(axis: str) -> ast.expr:
        blocks = caller.own("blockIdx" if path == "grid" else "gridDim", axis)
        threads = ast.BinOp(blocks, ast.Mult(), caller.own("blockDim", axis))
        if path == "gridsize":
            return threads
        return ast.BinOp(threads, ast.Add(), caller.own("threadIdx", axis))

    return along("x") if count == 1 else ast.Tuple([*map(along, "xyz"[:count])], ast.Load())


def copy_call(name: str, node: ast.Call, caller: Caller) -> ast.expr:
    """`name` is that of a copy intrinsic."""
    parameters, at = _COPY_PARAMETERS[name], caller.span(node)
    if node.keywords or is_starred(node) or len(node.args) != len(parameters):
        raise CompileError(f"write this call as {name}({', '.join(parameters)}), by position", at)
    site = caller.new_site(node)
    if not parameters:
        return caller.call(Grouping(None, site), caller.own())
    if not isinstance(last := caller.value_of(node.args[-1]), int) or last < 0:
        raise CompileError(
            f"`{parameters[-1]}` is a part of the instruction, so it must be a constant from 0 up: "
            "a number or a global name.",
            at,
        )
    if name == "wait_for_copies":
        return caller.call(Grouping(last, site), caller.own())

    def end(is_target: bool, array: ast.expr, index: ast.expr, *more: ast.expr) -> ast.expr:
        function = End(is_target, name == "copy_async", last, ast.unparse(array), site)
        operands = (caller.own(), caller.visit(array), caller.visit(index), *more)
        return ast.copy_location(caller.call(function, *operands), node)

    target, to, source, start, _ = node.args
    return end(True, target, to, end(False, source, start))
