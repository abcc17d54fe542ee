"""Ask the cost model about the bank conflicts of one statement, apart from its kernel."""

from __future__ import annotations

from dataclasses import replace

from kernelkit.analysis.model.tally import kernel_costs
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import integer, upto, zero
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Alloc, Assign, Block, If, Launch, Level, Map, Space, Stmt, Var
from kernelkit.ir.program import Program
from kernelkit.ir.teams import hardware_maps, with_thread_body
from kernelkit.ir.walk import mentioned, rewrite, touched
from kernelkit.passes.common.trees import every


def conflicts_of(stmt: Stmt, launch: Launch, program: Program, arch: Arch) -> int:
    """In one block that runs it once, with every thread taking every branch."""
    if all(array.space is not Space.SHARED for array in touched((stmt,)).values()):
        return 0
    body = rewrite((stmt,), lambda s: (*s.then, *s.otherwise) if isinstance(s, If) else (s,))
    given = live_in(body) - {loop.index.name for loop in hardware_maps(launch)}
    unset = (each for name, each in mentioned(body).items() if name in given)
    opening: Block = (
        *every(Alloc, launch.body),
        *(Assign(each, zero(each.type)) for each in unset if isinstance(each, Var)),
    )

    def one_block(each: Stmt) -> Block:
        if isinstance(each, Map) and each.level is Level.GRID:
            each = replace(each, range=upto(1), strided=False)
        return (each,)

    alone = with_thread_body(launch, (*opening, *body))
    alone = replace(alone, grid=(integer(1),) * 3, body=rewrite(alone.body, one_block))
    [cost] = kernel_costs(replace(program, body=(alone,)), arch)
    return cost.counters["bank_conflicts"].value or 0
