"""Wide and asynchronous copies, as calls of intrinsics that the module defines for itself.

    Copy(tile, (r, c), Load(A, (i, k)), count=4)    ->    copy_wide(tile, (r, c), A, (i, k), 16)

An intrinsic does not count a negative index from the end, so a pass must know that there is none.
"""

from __future__ import annotations

import ast
from dataclasses import replace

from kernelkit import intrinsics
from kernelkit.codegen.dialect import Dialect
from kernelkit.codegen.scope import Helper
from kernelkit.ir.nodes import Alloc, Array, Await, Block, Commit, Copy, Expr, Load, Stmt
from kernelkit.ir.verify import InvalidProgram
from kernelkit.ir.walk import rewrite, statements

_POINTER_TO = Helper("pointer_to", intrinsics.POINTER_TO, is_for_kernels=True)
_LEAST_ALIGNMENT = 8  # that numba.cuda lets an array ask for


def copy_call(stmt: Copy | Commit | Await, dialect: Dialect) -> str:
    def call(name: str, *arguments: str) -> str:
        fields = (("pointer_to", _POINTER_TO),)
        helper = Helper(name, intrinsics.TEXTS[name], intrinsics.DECORATOR, fields)
        return f"{dialect.scope.helper(helper)}({', '.join(arguments)})"

    def place(array: Array, indices: tuple[Expr, ...]) -> str:
        index = ast.Tuple([dialect.index(each) for each in indices])
        return f"{dialect.name(array)}, {ast.unparse(index)}"

    match stmt:
        case Commit():
            return call("commit_copies")
        case Await(pending):
            return call("wait_for_copies", str(pending))
        case Copy(target, to, Load(source, start), count, is_async):
            name, size = "copy_async" if is_async else "copy_wide", count * target.dtype.itemsize
            return call(name, place(target, to), place(source, start), str(size))
    raise InvalidProgram("a copy must take its elements from an array", stmt)


def aligned_for_copies(body: Block) -> Block:
    """A copy's index can be aligned only if the start of its shared or local array is."""
    needed: dict[Array, int] = {}
    for stmt in statements(body):
        if isinstance(stmt, Copy) and isinstance(stmt.value, Load) and stmt.count > 1:
            size = max(stmt.count * stmt.array.dtype.itemsize, _LEAST_ALIGNMENT)
            for array in (stmt.array, stmt.value.array):
                needed[array] = max(size, needed.get(array, 0))

    def aligned(stmt: Stmt) -> Block:
        if isinstance(stmt, Alloc) and needed.get(stmt.array, 0) > (stmt.alignment or 0):
            return (replace(stmt, alignment=needed[stmt.array]),)
        return (stmt,)

    return rewrite(body, aligned) if needed else body
