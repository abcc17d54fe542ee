"""Turn each nest of maps into a kernel, with one thread for each iteration.

    for i in parallel(n):              if n > 0:
        y[i] = 2 * x[i]        ->          launch:
                                               for block_x in blocks.x((n + 255) // 256):
                                                   for thread_x in threads.x(256):
                                                       i = block_x * 256 + thread_x
                                                       if i < n:
                                                           y[i] = 2 * x[i]

Legal because the iterations of a map may run in any order. Each launch copies its own arrays
there and back, which is slow but right; place-transfers then spares what it can. The parts of this
pass are in `grid`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.analysis.signs import signs
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import TRUE, all_of, compare, is_entered, simplified
from kernelkit.ir.estimates import Sizes, likely_sizes
from kernelkit.ir.liveness import Liveness, live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Array,
    Block,
    Expr,
    For,
    If,
    Launch,
    Map,
    Return,
    Select,
    Space,
    Stmt,
    Transfer,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Program
from kernelkit.ir.relocating import moved
from kernelkit.ir.slicing import sliced
from kernelkit.ir.teams import has_team
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    contains,
    names_in,
    reads_memory,
    rewrite,
    rewrite_expressions,
    statements,
    stored,
    touched,
    with_blocks,
    with_operands,
)
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.nests import Nest, in_order, nest_of
from kernelkit.passes.common.wording import indices_named
from kernelkit.passes.grid.accumulators import Accumulators
from kernelkit.passes.grid.bounds import Guarded, guarded, is_sure_to_pass
from kernelkit.passes.grid.faults import Faults
from kernelkit.passes.grid.geometry import Geometry
from kernelkit.passes.grid.last_values import LastValues
from kernelkit.passes.grid.parameters import with_parameters
from kernelkit.passes.grid.placement import Placement
from kernelkit.passes.grid.stopping import stopping_together
from kernelkit.passes.step import Rewrite, where


def map_to_grid(program: Program, options: Options) -> Rewrite:
    if not contains(program.body, Map):
        raise Refusal("no loop is parallel, so all of the code runs on the CPU, compiled")
    names, sizes, assuming = Names.of(program), likely_sizes(program), Assuming.of(program)
    placement = Placement(program, sizes, options.limits, assuming, names)
    program = replace(program, body=placement.placed()).assuming(*assuming.made)
    if not contains(program.body, Map):
        summary = "no loop suits a kernel, so all of the code runs on the CPU, compiled"
        raise Refusal("\n".join([summary, *placement.declined]))
    facts, liveness = facts_before(program), Liveness.of(program.body)
    launcher = _Launcher(
        program.name, options, sizes, assuming, names, facts, signs(program), liveness
    )
    program = replace(program, body=launcher.launched(program.body, None)).assuming(*assuming.made)
    kernels = launcher.summaries
    reason = [
        kernels[0] if len(kernels) == 1 else f"{len(kernels)} kernels, launched in order",
        *launcher.details,
        *placement.declined,
        "Iterations that may run in any order may also run all at once. A guard idles the threads "
        "past the end, and an empty range launches nothing.",
    ]
    return Rewrite(program, "\n".join(reason))


@dataclass
class _Launcher:
    function: str
    options: Options
    sizes: Sizes
    assuming: Assuming
    names: Names
    facts: Mapping[int, Facts]
    signs: list[Expr]
    liveness: Liveness
    summaries: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)

    def launched(self, block: Block, faults: Faults | None) -> Block:
        return tuple(new for stmt in block for new in self._statement(stmt, faults))

    def _statement(self, stmt: Stmt, faults: Faults | None) -> Block:
        if is_sure_to_pass(stmt, self.facts):
            return ()
        if not contains((stmt,), Map):
            return (stmt,)
        # Reading the flags waits for the device, so do it once, after a loop that must end.
        if faults is None and (isinstance(stmt, Map) or _must_end(stmt)):
            faults = Faults(self.names)
            return faults.watching(self._statement(stmt, faults))
        if isinstance(stmt, Map) and faults:
            return self._kernel(stmt, faults)
        return (with_blocks(stmt, lambda inner: self.launched(inner, faults)),)

    def _kernel(self, outer: Map, faults: Faults) -> Block:
        nest, span = nest_of(outer), outer.span
        facts = self.facts[outer.origin].also(*self.signs)
        nest = replace(nest, body=rewrite(nest.body, _within_a_thread))
        live = self.liveness.after[outer.origin]
        entered = [is_entered(loop.range) for loop in nest.maps]
        is_at_most = partial(self.assuming.fits_grid, facts.also(*entered))
        safe = guarded(nest, self.facts, self.signs, self.assuming)
        last_values = LastValues.of(nest, live - nest.accumulated, self.names)
        flagged = stopping_together(faults.flagged(safe.body), self.names)
        work = last_values.in_kernel(replace(nest, body=flagged), self.names)
        results = Accumulators.of(replace(nest, body=work), live, self.names)
        if has_team(nest.body):
            geometry = Geometry.of_teams(nest, self.sizes, self.options)
        else:
            geometry = Geometry.of(nest.maps, self.sizes, self.options, is_at_most)
        kernel = results.marked(geometry.around(nest.maps, results.nest.body, self.names.copy()))
        read_later = live | live_in(last_values.repeated)
        parameters, kernel = with_parameters(kernel, read_later, self.names)
        name = self.names.fresh(f"{self.function}_kernel")
        self._explain(name, nest, geometry, safe)
        is_plain = not has_team(nest.body) and not any(loop.reductions for loop in nest.maps)
        counts = tuple(dimension.count for dimension in geometry.dimensions if is_plain)
        launch = _with_transfers(
            Launch(name, geometry.grid, geometry.block, kernel, counts=counts, span=span)
        )
        before = (*safe.on_host, *parameters, *last_values.allocations(), *results.before)
        run = (*before, *launch, *last_values.readings(), *results.after)
        if unsure := [condition for condition in entered if not facts.proves(condition)]:
            run = (If(all_of(unsure), run, span=span, note="a grid cannot be empty"),)
        return _with_known_directions((*run, *last_values.repeated), nest, facts)

    def _explain(self, name: str, nest: Nest, geometry: Geometry, safe: Guarded) -> None:
        shape = "×".join(str(dimension.threads) for dimension in geometry.dimensions)
        each = indices_named(nest.maps)
        summary = f"one thread for each {each}, in blocks of {shape}" if shape else "one thread"
        if geometry.team:
            summary = f"one block of {geometry.team} threads for each {each}"
        self.summaries.append(summary)
        sentences = [f"{where(nest.maps[0])}{name} has {summary}."]
        if not shape:
            sentences.append("It saves copying its arrays to the host and back.")
        if shared := sorted(nest.accumulated):
            sentences.append(f"So far each iteration makes its own update of {listed(shared)}.")
        if safe.on_host:
            sentences.append("The host first checks that the arrays are long enough.")
        if safe.checked_by_threads:
            accesses = listed(map(as_written, safe.checked_by_threads))
            sentences.append(f"Each thread checks the bounds of {accesses}.")
        self.details.append(" ".join(sentences))


def _must_end(stmt: Stmt) -> bool:
    """Whether a loop comes to its end, whatever a thread that fails leaves in the arrays."""
    if not isinstance(stmt, For | While) or contains(stmt.body, Return):
        return False
    tests = [each.condition for each in statements((stmt,)) if isinstance(each, While)]
    counting = sliced((stmt,), names_in(*tests)) if tests else ()
    return TRUE not in tests and not reads_memory(*tests, *all_subexpressions(counting))


def _with_known_directions(block: Block, nest: Nest, facts: Facts) -> Block:
    """A range has one formula for a positive step and one for a negative. Drop what cannot be."""
    tests = (compare(loop.range.step, Op.GT, 0) for loop in nest.maps)
    rising = {form for test in tests if facts.proves(test) for form in (test, simplified(test))}

    def chosen(expr: Expr) -> Expr:
        expr = with_operands(expr, chosen)
        return expr.then if isinstance(expr, Select) and expr.condition in rising else expr

    return rewrite_expressions(block, chosen)


def _within_a_thread(stmt: Stmt) -> Block:
    return (in_order(stmt) if isinstance(stmt, Map) and stmt.level is None else stmt,)


def _with_transfers(launch: Launch) -> Block:
    own = [target for target in assigned(launch.body).values() if isinstance(target, Array)]
    local = [array.name for array in own if array.space is not Space.SHARED]
    arrays = [array for array in touched(launch.body).values() if array not in own]
    spaces = dict.fromkeys(local, Space.LOCAL) | {array.name: Space.GLOBAL for array in arrays}
    written = [array for array in arrays if array.name in stored(launch.body)]
    return (
        *(Transfer(array, Space.GLOBAL, span=launch.span) for array in arrays),
        replace(launch, body=moved(launch.body, spaces)),
        *(Transfer(array, Space.HOST, span=launch.span) for array in written),
    )
