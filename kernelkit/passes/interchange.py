"""Move a loop that must run in order inside the maps that it holds.

    for k in range(p):                          for i in parallel(n):
        for i in parallel(n):                       for j in parallel(m):
            for j in parallel(m):       ->              for k in range(p):
                C[i, j] += A[i, k] * B[k, j]                C[i, j] += A[i, k] * B[k, j]

One launch then does the work of p. Legal when each element stays with one thread, which meets the
values of k in their order. It is flatten-nested's simplest case, with no map around.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kernelkit.errors import Refusal
from kernelkit.ir.estimates import likely_count
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Assign, Block, For, If, Map, Stmt
from kernelkit.ir.printing import headline, listed
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.walk import blocks, contains, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.nests import outermost_maps
from kernelkit.passes.common.sizes import MANY_LAUNCHES
from kernelkit.passes.common.wording import summed_up
from kernelkit.passes.flatten.box import unguarded
from kernelkit.passes.flatten.leaders import beside
from kernelkit.passes.flatten.setting import Context, Outcome, Setting
from kernelkit.passes.parallel.decisions import short_name
from kernelkit.passes.step import Rewrite, where


def interchange(program: Program, options: Options) -> Rewrite:
    if not any(isinstance(stmt, For) and contains(stmt.body, Map) for stmt in beside(program.body)):
        raise Refusal("no loop that runs in order holds a parallel one")
    mover = _Mover(Context(program, options.limits))
    body = mover.block(program.body)
    if not mover.moved:
        raise Refusal("\n".join(["the loops around the parallel ones stay outside", *mover.lines]))
    reason = [
        summed_up(mover.moved, "loops that run in order move inside the threads"),
        *mover.lines,
        "Each element stays with one thread, which updates it in the same order as before.",
    ]
    return Rewrite(replace(program, body=body).assuming(*mover.provided), "\n".join(reason))


@dataclass
class _Mover:
    context: Context
    moved: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    provided: list[Assumption] = field(default_factory=list)

    def block(self, block: Block) -> Block:
        return tuple(new for stmt in block for new in self._statement(stmt))

    def _statement(self, stmt: Stmt) -> Block:
        if isinstance(stmt, Map) or not any(contains(inner, Map) for inner in blocks(stmt)):
            return (stmt,)
        if isinstance(stmt, For):
            try:
                return self._moved_inside(stmt)
            except Refusal as refusal:
                name = stmt.index.name
                self.lines.append(f"{where(stmt)}{name} stays on the host: {refusal.reason}.")
        return (with_blocks(stmt, self.block),)

    def _moved_inside(self, loop: For) -> Block:
        self._require_plain(loop)
        live = self.context.liveness.after[loop.origin]
        setting = Setting(self.context, (), (loop,), self.context.facts_throughout(loop), live)
        if carried := live_in((loop,)) & setting.private:
            raise Refusal(f"every thread would have to keep track of {listed(sorted(carried))}")
        outcomes: list[Outcome] = []
        while contains(setting.body, Map) and (outcome := _next_level(setting, bool(outcomes))):
            outcomes.append(outcome)
            (axis,) = outermost_maps(outcome.body)
            setting = replace(setting, maps=(*setting.maps, axis), body=axis.body)
        if not outcomes:
            raise Refusal("the parallel loops in it do not have one range throughout")
        self._require_threads(loop, setting)
        name, indices = short_name(loop), listed(each.index.name for each in setting.maps)
        self.moved.append(f"{name} moves inside {indices}")
        self.lines.append(f"{where(loop)}{self.moved[-1]}, so one launch does all of its turns.")
        self.provided += (each for outcome in outcomes for each in outcome.provided)
        return (
            *(stmt for each in outcomes for stmt in each.on_host),
            *setting.around(setting.body),
        )

    def _require_plain(self, loop: For) -> None:
        for stmt in (*jumps_out(loop.body), *beside(loop.body)):
            if not isinstance(stmt, Assign | If | For):
                raise Refusal(f"`{headline(stmt)}` stands between its launches")
        if any(each.reductions for each in outermost_maps(loop.body)):
            raise Refusal("each of its turns has a reduction to finish")
        if self.context.shares_memory(loop):
            raise Refusal("two of its arrays may be one")

    def _require_threads(self, loop: For, setting: Setting) -> None:
        turns = likely_count(loop.range, self.context.sizes) or 0
        is_all = not contains(setting.body, Map)
        threads = setting.iterations if is_all else None
        if turns >= MANY_LAUNCHES and threads is not None and threads < self.context.arch.warp_size:
            raise Refusal("less than a warp of threads would do all of its turns")


def _next_level(setting: Setting, is_optional: bool) -> Outcome | None:
    try:
        return unguarded(setting)
    except Refusal:
        if is_optional:
            return None
        raise
