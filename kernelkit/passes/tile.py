"""Give each block a tile of the outputs, and cut the loop that has reuse into tiles too.

    i, j = the thread's output            i0, j0 = the corner of the block's tile
    for k in range(n):                    for pi, pj in the thread's patch:
        total += A[i, k] * B[k, j]   ->       i, j = i0 + ..., j0 + ...
                                              for k0 in range(0, n - 7, 8):
                                                  for dk in range(8):
                                                      total += A[i, k0 + dk] * B[k0 + dk, j]
                                              ... and then the ragged tile

Between one k0 and the next, a block then reads only a small box of A and of B. Nothing is faster
yet: register-tile and stage-shared make use of that. Legal because the outputs are independent, and
each one's iterations keep their order. The parts of the three passes are in `tiling`.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.inlining import inlined, set_in, without_unread
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Block, Expr, For, Launch, Stmt
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.walk import rewrite, statements
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.sizes import sizes_on_device
from kernelkit.passes.step import Rewrite
from kernelkit.passes.tiling.choice import asked_plan, best_plan, offered_plans, require_large
from kernelkit.passes.tiling.frame import Frame
from kernelkit.passes.tiling.kernels import Changed, each_kernel
from kernelkit.passes.tiling.layout import laid_out, with_x_and_y_swapped
from kernelkit.passes.tiling.loops import Splitter, loop_to_split, obstacle, with_fixed_windows
from kernelkit.passes.tiling.plans import Plan, Subject
from kernelkit.passes.tiling.reuse import Reuse, described
from kernelkit.passes.tiling.shapes import Shape, with_runs


def tile(program: Program, options: Options) -> Rewrite:
    tiler = _Tiler(program, options)
    legal = (
        "Outputs are independent, so any thread may compute them, and a split loop keeps its order."
    )
    tiled = each_kernel(program, tiler.tiled, legal)
    return replace(tiled, program=tiled.program.assuming(*tiler.assumptions))


def candidates(program: Program, options: Options) -> list[dict[str, tuple[int, ...]]]:
    """Values of `tile` and `block` that are worth trying on the program that this pass is given."""
    tiler, found = _Tiler(program, options), list[Shape]()
    for launch in statements(program.body):
        if isinstance(launch, Launch):
            with contextlib.suppress(Refusal):
                plans = offered_plans(tiler.subject(launch, tiler.assuming()), options)
                found += (plan.shape for plan in plans)
    return [shape.options for shape in dict.fromkeys(found)]


@dataclass
class _Tiler:
    program: Program
    options: Options
    assumptions: tuple[Assumption, ...] = ()

    @cached_property
    def sizes(self) -> Sizes:
        return sizes_on_device(self.program)

    @cached_property
    def facts(self) -> Mapping[int, Facts]:
        return facts_before(self.program)

    @cached_property
    def names(self) -> Names:
        return Names.of(self.program)

    @cached_property
    def _fixed_sizes(self) -> Sizes:
        return Assuming.of(self.program).sizes

    def assuming(self) -> Assuming:
        """Each kernel has its own, so that one which stays as it is assumes nothing."""
        return Assuming(self._fixed_sizes)

    def tiled(self, launch: Launch) -> Changed:
        if self.options.tile is None:
            require_large(self._as_it_is(launch))
        assuming, choose = self.assuming(), asked_plan if self.options.tile else best_plan
        plan = choose(self.subject(launch, assuming), self.options)
        tiled = self._applied(plan, assuming)
        self.assumptions += tuple(assuming.made)
        return _explained(tiled, plan)

    def _as_it_is(self, launch: Launch) -> Subject:
        frame = Frame.of(launch)
        reuse = Reuse.of((*frame.located, *frame.work), self.program, self.options.limits)
        return Subject(frame, reuse, {}, self.sizes)

    def subject(self, launch: Launch, assuming: Assuming) -> Subject:
        """Pick the loops in which something could be staged."""
        plain, arch = self._as_it_is(launch), self.options.limits
        if plain.frame.may_end_early:
            raise Refusal(
                "a thread may end early, and would miss a barrier\n"
                "A thread that fails a check ends, and the others would wait for it."
            )
        may_swap = not self.options.block and "coalesce" not in self.options.skip
        swaps = may_swap and plain.stores_along_y
        frame = Frame.of(with_x_and_y_swapped(launch)) if swaps else plain.frame

        def assume(count: Expr, value: int) -> bool:
            goal, why = compare(count, Op.EQ, value), "a tile has room for a loop of this length"
            return assuming.fixes(self.facts[launch.origin], goal, why)

        work = without_unread(inlined(frame.work))
        reads = Reuse.of((*frame.located, *work), self.program, arch).reads
        work = with_fixed_windows(work, reads, frame.threads, self.sizes, assume, self.names)
        reuse = Reuse.of((*frame.located, *work), self.program, arch)
        spread = frame.threads if self.options.block and launch.block[2] > 1 else frame.threads[:2]
        private = reuse.private | {thread.name for thread in spread}
        found = {read: loop for read in reuse.reads if (loop := loop_to_split(read))}
        obstacles = {read: obstacle(loop, read.path, private) for read, loop in found.items()}
        loops = {loop.origin: loop for read, loop in found.items() if not obstacles[read]}
        innermost = {
            origin: loop
            for origin, loop in loops.items()
            if not any(inner.origin in loops for inner in statements(loop.body))
        }
        why_not = next(filter(None, obstacles.values()), None)
        return Subject(replace(frame, work=work), reuse, innermost, self.sizes, why_not)

    def _applied(self, plan: Plan, assuming: Assuming) -> Launch:
        frame, shape, arch = plan.subject.frame, plan.shape, self.options.limits
        names, facts = self.names.copy(), self.facts[frame.launch.origin]
        operands = [each for each in plan.staged if each.scope]
        if operands and "register-tile" not in self.options.skip:
            shape = with_runs(shape, max(each.array.dtype.itemsize for each in operands), arch)

        splitter = Splitter(shape.depth, set_in(frame.launch.body), arch, names)

        def in_tiles(stmt: Stmt) -> Block:
            if isinstance(stmt, For) and stmt.origin in plan.loops:
                return splitter.split(stmt, self.facts[stmt.origin])
            return (stmt,)

        work = rewrite(frame.work, in_tiles)
        frame = replace(frame, head=(*frame.head, *splitter.head), work=work)
        return laid_out(frame, shape.sides, arch, partial(assuming.fits_grid, facts), names)


def _explained(launch: Launch, plan: Plan) -> Changed:
    def size(counts: list[int]) -> str:
        return "×".join(map(str, counts[:2]))

    shape = plan.shape
    threads, patch = [side.threads for side in shape.sides], [side.patch for side in shape.sides]
    loops = " and ".join(dict.fromkeys(loop.index.name for loop in plan.loops.values()))
    summary = f"tiles of {size(shape.edges)} outputs" + f", {shape.depth} deep" * bool(loops)
    each = f"a patch of {size(patch)}" if shape.patch > 1 else "one"
    whys = "; ".join(described(footprint, plan.outputs) for footprint in plan.staged)
    sentences = [
        f"a block owns {size(shape.edges)} outputs, and its {size(threads)} threads {each} each.",
        *([f"The loop over {loops} goes {shape.depth} iterations at a time."] if loops else []),
        f"There is reuse to stage: {whys}.",
    ]
    return Changed(launch, summary, " ".join(sentences))
