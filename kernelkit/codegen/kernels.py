"""A launch's body as a `@cuda.jit` function: what one thread does.

for block_x in blocks.x(count):                 i = cuda.blockIdx.x * cuda.blockDim.x
    for thread_x in threads.x(256):      ->         + cuda.threadIdx.x
        i = block_x * 256 + thread_x            if i < n:
        if i < n: ...                               ...
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from kernelkit.codegen.atomics import atomic_text, shuffle_text
from kernelkit.codegen.copies import aligned_for_copies, copy_call
from kernelkit.codegen.lines import Line, tuple_text
from kernelkit.codegen.loop_forms import in_its_form
from kernelkit.codegen.module import KernelSpec, Parameter
from kernelkit.codegen.numba_dialect import NumbaDialect
from kernelkit.codegen.scope import Scope
from kernelkit.codegen.statements import Writer, in_users_order, order_of
from kernelkit.ir.arithmetic import integer
from kernelkit.ir.jumps import jumps_out, without_jumps
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Atomic,
    Await,
    Axis,
    Barrier,
    Block,
    Commit,
    Copy,
    Dim,
    Expr,
    Launch,
    Level,
    Map,
    Range,
    Shuffle,
    Space,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Program
from kernelkit.ir.teams import dealt, shared_bytes
from kernelkit.ir.types import BOOL, INT, Scalar
from kernelkit.ir.walk import (
    all_subexpressions,
    rewrite,
    rewrite_expressions,
    substitute,
    with_operands,
)


@dataclass(frozen=True)
class Kernel:
    spec: KernelSpec
    arguments: tuple[Expr | Array, ...]  # what the host passes
    lines: list[Line]


class _KernelWriter(Writer):
    def allocation(self, alloc: Alloc) -> str:
        shape = tuple_text([self.dialect.text(length) for length in alloc.shape])
        element = self.dialect.type_name(Scalar(alloc.array.dtype))
        aligned = f", alignment={alloc.alignment}" if alloc.alignment else ""
        memory = f"{self.dialect.scope['cuda']}.{alloc.array.space.value}"
        return f"{memory}.array({shape}, {element}{aligned})"

    def statement(self, stmt: Stmt) -> list[Line]:
        match stmt:
            case Barrier():
                return self.line(stmt, f"{self.dialect.scope['cuda']}.syncthreads()")
            case Copy() | Commit() | Await():
                return self.line(stmt, copy_call(stmt, self.dialect))
            case Atomic():
                return self.line(stmt, atomic_text(stmt, self.dialect))
            case Shuffle():
                return self.line(stmt, shuffle_text(stmt, self.dialect))
        return super().statement(stmt)


def kernel_of(launch: Launch, program: Program, scope: Scope) -> Kernel:
    body = dealt(launch, scope.names).body
    body = rewrite(body, lambda stmt: _for_one_thread(stmt, launch, scope))
    body = aligned_for_copies(rewrite(body, in_its_form))
    # An array that stays on the host can still lend its length.
    lengths: dict[Expr, Expr] = {
        dim: Var(scope.fresh(f"{dim.array.name}_shape_{dim.axis}"), INT)
        for dim in dict.fromkeys(all_subexpressions(body))
        if isinstance(dim, Dim) and dim.array.space is Space.HOST
    }
    body = rewrite_expressions(body, lambda expr: substitute(expr, lengths))
    given: dict[Expr | Array, Expr] = {var: dim for dim, var in lengths.items()}
    read = filter(str.isidentifier, live_in(body))  # which `cuda.threadIdx.x` is not
    taken = in_users_order(set(read), body, program)
    name = scope.fresh(launch.name)
    writer = _KernelWriter(NumbaDialect(scope, on_device=True, unsigned=launch.unsigned))
    lines = writer.function(name, [each.name for each in taken], body)
    return Kernel(
        KernelSpec(name, tuple(_parameter(each, program) for each in taken)),
        tuple(given.get(each, each) for each in taken),
        [Line(f"@{scope['cuda']}.jit", launch.span, origin=launch.origin), *lines],
    )


def _parameter(value: Var | Array, program: Program) -> Parameter:
    if isinstance(value, Var):
        return Parameter(value.type)
    return Parameter(Scalar(value.dtype), value.ndim, order_of(value, program))


def _for_one_thread(stmt: Stmt, launch: Launch, scope: Scope) -> Block:
    """The hardware runs the maps over blocks and threads. Other maps are loops."""
    if not isinstance(stmt, Map):
        return (stmt,)
    body = stmt.body
    if stmt.level is None or stmt.strided:
        # A `return` ends one iteration, and this thread has more to do.
        body = without_jumps(body, jumps_out(body), lambda: Var(scope.fresh("done"), BOOL))
    if stmt.strided and shared_bytes(body) and not isinstance(body[-1], Barrier):
        body = (*body, Barrier(span=stmt.span, note="the next turn reuses the shared memory"))
    if stmt.level is None or stmt.axis is None:
        return (replace(stmt, body=body),)
    return _run_by_hardware(replace(stmt, body=body), stmt.axis, launch, scope)


def _run_by_hardware(loop: Map, axis: Axis, launch: Launch, scope: Scope) -> Block:
    """The body in terms of `cuda.blockIdx.x` and the like. Only a strided map stays a loop."""

    def hardware(member: str) -> Var:
        return Var(f"{scope['cuda']}.{member}.{axis.name.lower()}", INT)

    def times(left: Expr, right: Expr) -> Expr:
        return Apply(Op.MUL, (left, right), INT)

    own = hardware("blockIdx" if loop.level is Level.GRID else "threadIdx")
    index, count = loop.index if loop.strided else own, loop.range.stop
    threads = integer(launch.block[axis])
    spellings: dict[Expr, Expr] = {loop.index: index}
    if loop.level is Level.GRID:
        spellings[times(loop.index, threads)] = times(index, hardware("blockDim"))
    if isinstance(count, Apply) and count.op is Op.MIN and not loop.strided:  # a grid with a cap
        spellings[count] = hardware("gridDim")
        spellings[times(count, threads)] = times(hardware("gridDim"), hardware("blockDim"))

    def spelled(expr: Expr) -> Expr:
        return spellings.get(expr) or with_operands(expr, spelled)

    body = rewrite_expressions(loop.body, spelled)
    if loop.strided:
        return (replace(loop, range=Range(own, count, hardware("gridDim")), body=body),)
    if loop.note and body:
        return (replace(body[0], note=f"{loop.note}\n{body[0].note}"), *body[1:])
    return body
