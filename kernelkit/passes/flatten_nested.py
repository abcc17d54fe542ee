"""Spread the maps inside a map over threads too, so that the whole nest is one kernel.

    for i in parallel(n):                   for i in parallel(n):
        for j in parallel(m):                   for j in parallel(max(m, p)):
            a[i, j] += 1            ->              if j < m:
        for k in parallel(p):                           a[i, j] += 1
            b[i, k] += 2                            if j < p:
                                                        b[i, j] += 2

The pass takes one level at a time, so siblings meet by their depth and never by their names. What
passes between the pieces of an outer iteration decides what the level becomes:

- nothing passes from thread to thread: one more axis of the grid (`flatten.box`);
- something does: a block for each outer iteration, with barriers (`flatten.team`);
- and a few blocks could not keep a GPU busy: a launch for each piece (`flatten.split`).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kernelkit.analysis.facts import Facts
from kernelkit.errors import Refusal
from kernelkit.ir.liveness import Live
from kernelkit.ir.nodes import Block, For, Load, Map, Stmt
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import assigned, contains, expressions, names_in, rewrite, subexpressions
from kernelkit.options import Options
from kernelkit.passes.common.nests import (
    changes_its_range,
    in_order,
    nest_of,
    outermost_maps,
    with_outermost_maps,
    with_steady_range,
)
from kernelkit.passes.common.trees import every
from kernelkit.passes.common.wording import loops_named, plural, summed_up
from kernelkit.passes.flatten import box
from kernelkit.passes.flatten.last_values import without_last_values
from kernelkit.passes.flatten.leaders import steps_in
from kernelkit.passes.flatten.setting import Context, Outcome, Setting, definitions, index_fact
from kernelkit.passes.flatten.split import split
from kernelkit.passes.flatten.team import as_team, widest
from kernelkit.passes.flatten.temporaries import fit_in_shared_memory, with_rows, without_fills
from kernelkit.passes.step import Rewrite, where

FEW_ROWS = 64  # fewer blocks than this leave much of a GPU idle
MANY_ROWS = 4096  # this many threads keep it busy with no help
LONG_ROW = 16_384  # iterations, which are worth a launch of their own
SMALLEST_TEAM = 4  # iterations. The three of a point in space are one thread's work
LONG_LOOP = 16  # iterations that must run in order


def flatten_nested(program: Program, options: Options) -> Rewrite:
    if not any(contains(nest_of(loop).body, Map) for loop in outermost_maps(program.body)):
        if any(contains(loop.body, Map) for loop in outermost_maps(program.body)):
            raise Refusal("the nested loops form a plain box already, so they share one grid")
        raise Refusal("no parallel loop holds another")
    flattener = _Flattener(Context(program, options.limits))
    body = with_outermost_maps(program.body, flattener.outermost)
    done = flattener.done
    if not done:
        inside = "the inner loops run inside each thread"
        raise Refusal("\n".join([summed_up(flattener.left, inside), *flattener.lines]))
    summary = summed_up(
        [each.summary for each in done], f"{plural(len(done), 'step')} flatten the nests"
    )
    program = replace(program, body=body).assuming(*(a for each in done for a in each.provided))
    boxes = tuple(each.box for each in done if each.box)
    return Rewrite(program, "\n".join([summary, *flattener.lines]), boxes)


@dataclass
class _Flattener:
    context: Context
    done: list[Outcome] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # summaries of what was left to the threads
    lines: list[str] = field(default_factory=list)
    splitting: list[str] = field(default_factory=list)  # the indices of the nests being split

    def outermost(self, outer: Map) -> Block:
        if not contains(nest_of(outer).body, Map):
            return (outer,)
        if self.context.shares_memory(outer):
            self._leave(nest_of(outer).body, "two of its arrays may be one")
            return (outer,)
        facts, count = self.context.facts_throughout(outer), len(self.done)
        before, steady = with_steady_range(outer, self.context.names)
        flat = self._nest(steady, facts, self.context.liveness.after[outer.origin])
        return (*before, *flat) if len(self.done) > count else (outer,)

    def _nest(self, outer: Map, facts: Facts, live: Live) -> Block:
        nest = nest_of(outer)
        if not contains(nest.body, Map):
            return (outer,)
        setting = Setting(self.context, nest.maps, nest.body, facts, live)
        if (body := self._without_unbounded(setting)) != setting.body:
            return self._further(setting, body)
        try:
            _require_gain(setting)
            return self._level(setting)
        except Refusal as refusal:
            self._leave(setting.body, refusal.reason)
            # What lies deeper may still be worth spreading, behind loops that now run in order.
            return self._further(setting, with_outermost_maps(body, lambda m: (in_order(m),)))

    def _level(self, setting: Setting) -> Block:
        """Raises Refusal, and then has recorded nothing."""
        obstacle = None
        try:
            if outcome := box.unguarded(setting):
                return self._then(setting, outcome)
        except Refusal as refusal:
            obstacle = refusal.reason
        freed = without_last_values(setting)
        setting = freed.setting
        if obstacle is None:
            try:
                return (*freed.before, *self._then(setting, box.guarded(setting)), *freed.after)
            except Refusal as refusal:
                obstacle = refusal.reason
        return (*freed.before, *self._in_stages(without_fills(setting), obstacle), *freed.after)

    def _in_stages(self, setting: Setting, obstacle: str) -> Block:
        """The threads of an outer iteration must wait for one another."""
        rows, width = setting.iterations, widest(setting)
        sums = any(loop.reductions for loop in outermost_maps(setting.body))
        if not sums and not _fills_a_team(rows, width, self.context.arch.warp_size):
            raise Refusal(f"{obstacle}, and a block for each {setting.indices} would be idle")
        if not fit_in_shared_memory(setting):
            return self._then(setting, with_rows(setting))
        is_long = not sums and (rows or FEW_ROWS) < FEW_ROWS and (width or 0) >= LONG_ROW
        pays = is_long or (setting.reductions and (sums or (rows or 0) < MANY_ROWS))
        if pays and setting.indices not in self.splitting:  # a part would be split without end
            why = f"{obstacle}, and {plural(rows or 0, 'block')} would leave most of a GPU idle"
            if outcome := _attempt(lambda: split(setting, why if is_long else obstacle)):
                self._record(setting, outcome)
                inner = replace(self, splitting=[*self.splitting, setting.indices])
                return (*outcome.on_host, *inner._launches(outcome.body, setting, setting.on_host))
        self._record(setting, outcome := as_team(setting, obstacle))
        return setting.around(outcome.body)

    def _launches(self, block: Block, setting: Setting, facts: Facts) -> Block:
        new: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For):
                inside = facts.plus([index_fact(stmt.index, stmt.range)])
                new.append(replace(stmt, body=self._launches(stmt.body, setting, inside)))
            elif isinstance(stmt, Map):
                new += self._nest(stmt, facts, setting.live)
        return tuple(new)

    def _then(self, setting: Setting, outcome: Outcome) -> Block:
        self._record(setting, outcome)
        facts = setting.on_host.plus(definitions(outcome.on_host))
        facts = facts.also(*(each.condition for each in outcome.provided))
        return (*outcome.on_host, *self._further(replace(setting, on_host=facts), outcome.body))

    def _further(self, setting: Setting, body: Block) -> Block:
        def flattened(outer: Map) -> Block:
            return self._nest(outer, setting.on_host, setting.live)

        return with_outermost_maps(setting.around(body), flattened)

    def _record(self, setting: Setting, outcome: Outcome) -> None:
        self.done.append(outcome)
        self.lines.append(f"{where(next(outermost_maps(setting.body)))}{outcome.why}")

    def _leave(self, body: Block, why: str) -> None:
        loops = list(outermost_maps(body))
        verdict = f"{loops_named(loops)} run{'s' * (len(loops) == 1)} inside each thread"
        self.left.append(verdict)
        self.lines.append(f"{where(loops[0])}{verdict}: {why}.")

    def _without_unbounded(self, setting: Setting) -> Block:
        def checked(loop: Map) -> Block:
            known = map(setting.scopes[loop.origin].known, expressions(loop))
            loads = (as_written(part) for part in subexpressions(*known) if isinstance(part, Load))
            if culprits := dict.fromkeys(f"`{load}`" for load in loads):
                why = f"the host sizes the grid, and cannot see {listed(culprits)}"
            elif changed := names_in(*expressions(loop)) & assigned(loop.body).keys():
                why = f"it changes {listed(sorted(changed))}, which gave its range"
            else:
                return rewrite((loop,), _unless_unsteady)
            self._leave((loop,), why)
            return (in_order(loop),)

        return with_outermost_maps(setting.body, checked)


def _unless_unsteady(stmt: Stmt) -> Block:
    """The last iteration of a deeper map is found from its range, which must stay as it was."""
    return (in_order(stmt) if isinstance(stmt, Map) and changes_its_range(stmt) else stmt,)


def _attempt(make: Callable[[], Outcome]) -> Outcome | None:
    try:
        return make()
    except Refusal:
        return None


def _fills_a_team(rows: int | None, width: int | None, warp_size: int) -> bool:
    if width is None:
        return rows is not None and rows < MANY_ROWS
    if rows is not None and rows < FEW_ROWS:  # the GPU has nothing better to do
        return width >= SMALLEST_TEAM
    return width >= (warp_size if (rows or 0) >= MANY_ROWS else warp_size // 4)


def _require_gain(setting: Setting) -> None:
    """More threads only shorten the maps, which is little use if a loop in order takes longer."""
    sizes = setting.context.sizes
    in_turn = steps_in(setting.body, sizes, maps_count=False)
    spread = steps_in(setting.body, sizes) - in_turn
    is_busy = (setting.iterations or 0) >= MANY_ROWS
    sums = any(loop.reductions for loop in every(Map, setting.body))
    dominates = in_turn >= (spread / 4 if is_busy else spread * 8)
    if in_turn >= LONG_LOOP and dominates and not sums:
        raise Refusal("more threads would gain little, as a loop beside must run in order")
