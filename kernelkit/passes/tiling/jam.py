"""Move the loops over a thread's patch inside its other loops: the jam of unroll-and-jam.

Statements that vary along the same axes share one nest of patch loops. A variable that outlives
its nest becomes a local array, which the compiler keeps in registers.

Outputs past the edge compute on fillers, so the hot loop needs no guard. That is allowed only for
statements that cannot fail and that store nothing.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from kernelkit.analysis.reads import loads_of
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import TRUE, zero
from kernelkit.ir.inlining import inlined, set_in, without_unread
from kernelkit.ir.jumps import jumps_out, placeholders, without_jumps
from kernelkit.ir.liveness import Live, Liveness, live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Axis,
    Block,
    Break,
    Continue,
    Expr,
    Filler,
    For,
    If,
    Load,
    Map,
    Select,
    Space,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.types import BOOL
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    blocks,
    copied,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    rewrite_expressions,
    statements,
    with_blocks,
    with_expressions,
    with_operands,
)
from kernelkit.passes.common.trees import as_type, replaced, with_variables
from kernelkit.passes.tiling.frame import Frame
from kernelkit.passes.tiling.hoisting import may_raise
from kernelkit.passes.tiling.varying import Axes, Varying


@dataclass
class Jam:
    frame: Frame
    arch: Arch
    names: Names
    operands: dict[tuple[Array, Axes, int], Var] = field(default_factory=dict)

    @cached_property
    def work(self) -> Block:
        """With no `continue` in its loops, and with their shared operands loaded first."""
        work = self._with_own_copies(rewrite(self.frame.work, self._without_continue))
        work = without_unread(inlined(work))
        return self._with_operands(work, Varying.of(self.frame, work))

    @cached_property
    def varying(self) -> Varying:
        return Varying.of(self.frame, self.work)

    def _with_own_copies(self, work: Block) -> Block:
        """A variable that comes from the host, and that an output may change, starts as a copy."""
        given = live_in(work)
        changed = (var for var in assigned(work).values() if isinstance(var, Var))
        own = {v: Var(self.names.fresh(v.name), v.type) for v in changed if v.name in given}
        copies = (Assign(copy, var, span=work[0].span) for var, copy in own.items())
        return (*copies, *with_variables(work, {var: own[var] for var in own}))

    def _without_continue(self, stmt: Stmt) -> Block:
        if not isinstance(stmt, For):
            return (stmt,)
        jumps = [jump for jump in jumps_out(stmt.body) if isinstance(jump, Continue)]
        body = without_jumps(stmt.body, jumps, lambda: Var(self.names.fresh("done"), BOOL))
        # A placeholder must not overwrite what an earlier turn has left for after the loop.
        own, kept = {each.origin for each in statements(stmt.body)}, self._live_after[stmt.origin]
        body = tuple(
            each
            for each in body
            if each.origin in own or not isinstance(each, Assign) or each.var.name not in kept
        )
        return (replace(stmt, body=body, reductions=()),)

    @cached_property
    def _live_after(self) -> Mapping[int, Live]:
        """Before any of this class's changes."""
        return Liveness.of(self.frame.work).after

    def _with_operands(self, block: Block, varying: Varying) -> Block:
        def visit(stmt: Stmt) -> Stmt:
            stmt = with_blocks(stmt, lambda inner: self._with_operands(inner, varying))
            if not isinstance(stmt, For):
                return stmt
            return replace(stmt, body=self._operands_first(stmt.body, varying))

        return tuple(visit(stmt) if varying.is_common(stmt) else stmt for stmt in block)

    def _operands_first(self, body: Block, varying: Varying) -> Block:
        """Load once what several outputs of the patch use."""
        changed, loaded = set_in(body), dict[Expr, Assign]()
        for stmt in body:
            users = self._loops(varying.of_statement(stmt))
            for load, when in loads_of(stmt):
                axes = varying.of_value(load)
                is_shared = self._loops(axes) != users and load.array.space is Space.GLOBAL
                if is_shared and not when and not names_in(load) & changed and load not in loaded:
                    key = (load.array, axes, len(loaded))
                    if key not in self.operands:
                        name = self.names.fresh(f"{load.array.name}_part")
                        self.operands[key] = Var(name, load.type)
                    loaded[load] = Assign(self.operands[key], load, span=stmt.span)

        read = partial(replaced, values={load: each.var for load, each in loaded.items()})
        first = sorted(loaded.values(), key=lambda each: Axis.X in varying.of_value(each.value))
        return (*first, *(with_expressions(stmt, read) for stmt in body))

    def _loops(self, axes: Axes) -> list[Map]:
        return [loop for loop in self.frame.patch if loop.axis in axes]

    def _runs(self, block: Block) -> Iterator[tuple[Axes | None, Block]]:
        """Neighbouring statements with the same axes. None stands for loops that are common."""
        varying = self.varying
        for axes, run in itertools.groupby(
            block, lambda stmt: None if varying.is_common(stmt) else varying.of_statement(stmt)
        ):
            yield axes, tuple(run)

    def _nests(self, block: Block) -> Iterator[tuple[Axes, Block]]:
        for axes, run in self._runs(block):
            if axes is None:
                yield from (n for stmt in run for inner in blocks(stmt) for n in self._nests(inner))
            else:
                yield axes, run

    @cached_property
    def _liveness(self) -> Liveness:
        return Liveness.of(self.work)

    @cached_property
    def arrays(self) -> dict[Var, tuple[Array, list[Map]]]:
        """The variables that become arrays, each with the loops that index it."""
        before, after = self._liveness.before, self._liveness.after
        ends = (before[run[0].origin] | after[run[-1].origin] for _, run in self._nests(self.work))
        lasting = frozenset().union(*ends)
        return {
            var: (Array(name, var.type.dtype, len(loops), Space.LOCAL), loops)
            for name, var in assigned(self.work).items()
            if isinstance(var, Var)
            and name in lasting
            and (loops := self._loops(self.varying.axes[name]))
        }

    @cached_property
    def allocs(self) -> list[Alloc]:
        return [
            Alloc(array, tuple(loop.range.stop for loop in loops))
            for array, loops in self.arrays.values()
        ]

    def thread_body(self) -> Block:
        allocs = [
            replace(alloc, note="with constant indices, these stay in registers" * (at == 0))
            for at, alloc in enumerate(self.allocs)
        ]
        body = self._jammed(self.work)
        return without_unread((*self.frame.head, *allocs, *body))

    def _jammed(self, block: Block) -> Block:
        new: list[Stmt] = []
        for axes, run in self._runs(block):
            if axes is None:
                new += (with_blocks(stmt, self._jammed) for stmt in run)
            else:
                new += self._nest(axes, run)
        return tuple(new)

    def _nest(self, axes: Axes, run: Block) -> Block:
        frame, span = self.frame, run[0].span
        if (guard := frame.guard_along(axes)) == TRUE:
            body = run
        elif self._is_harmless(run):
            body = rewrite_expressions(run, lambda expr: _with_fillers(expr, guard))
        else:
            # What these statements hand on may be read by others, which have no guard.
            new = self._liveness.after[run[-1].origin] - self._liveness.before[run[0].origin]
            unset = placeholders(var for name, var in assigned(run).items() if name in new)
            body = (*unset, If(guard, run, is_edge=True, span=span))
        located = (s for s in frame.located if self.varying.of_statement(s) <= axes)
        body = (*copied(tuple(located)), *rewrite(body, self._in_arrays))
        for loop in reversed(self._loops(axes)):
            body = (For(loop.index, loop.range, body, span=span),)
        return body

    def _is_harmless(self, run: Block) -> bool:
        """Whether fillers in place of what it loads can do nothing worse than give nonsense."""
        private = self.varying.axes.keys()

        def is_bounded(stmt: Stmt) -> bool:
            bounds = expressions(stmt)
            is_fixed = not reads_memory(*bounds) and not names_in(*bounds) & private
            return isinstance(stmt, Assign | If | Break | Continue) or (
                isinstance(stmt, For) and is_fixed
            )

        return all(map(is_bounded, statements(run))) and not any(
            may_raise(part, self.arch) for part in all_subexpressions(run)
        )

    def _in_arrays(self, stmt: Stmt) -> Block:
        def element(var: Var) -> Load:
            array, loops = self.arrays[var]
            return Load(array, tuple(loop.index for loop in loops))

        def read(expr: Expr) -> Expr:
            if not isinstance(expr, Var) or expr not in self.arrays:
                return with_operands(expr, read)
            return as_type(element(expr), expr.type)

        stmt = with_expressions(stmt, read)
        if not isinstance(stmt, Assign) or stmt.var not in self.arrays:
            return (stmt,)
        target = element(stmt.var)
        store = Store(target.array, target.indices, stmt.value)
        return (replace(store, span=stmt.span, origin=stmt.origin, note=stmt.note),)


def _with_fillers(expr: Expr, guard: Expr) -> Expr:
    if isinstance(expr, Load):
        return Select(guard, expr, Filler(zero(expr.type).value, expr.type), expr.type)
    return with_operands(expr, lambda part: _with_fillers(part, guard))
