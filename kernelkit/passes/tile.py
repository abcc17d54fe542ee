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

import math
from dataclasses import dataclass, replace
from functools import cached_property

from kernelkit.analysis.assumptions import exactly
from kernelkit.analysis.facts import Facts, facts_before
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import compare
from kernelkit.ir.estimates import Sizes, likely_sizes
from kernelkit.ir.inlining import inlined, set_in, without_unread
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Block, Dim, Expr, For, Launch, Space, Stmt
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption, Program
from kernelkit.ir.walk import rewrite, statements
from kernelkit.options import Options
from kernelkit.passes.grid.assuming import Assuming
from kernelkit.passes.step import Rewrite
from kernelkit.passes.tiling.frame import Frame, laid_out
from kernelkit.passes.tiling.kernels import Changed, each_kernel
from kernelkit.passes.tiling.loops import Splitter, loop_to_split, obstacle, with_fixed_windows
from kernelkit.passes.tiling.plans import Plan, Subject
from kernelkit.passes.tiling.reuse import Reuse
from kernelkit.passes.tiling.shapes import Shape, asked, offered, with_runs

LEAST_READS = 2**20  # with fewer, the launch takes about as long as they do
LEAST_SAVING = 2  # times fewer bytes from global memory. The cache would catch a smaller gain.
SLACK = 1.5  # the model counts no instructions, of which a larger patch needs fewer
NO_REUSE = (
    "there is no reuse to tile for\nNo box of an array is read by several threads of a block, "
    "or across its rows."
)


def tile(program: Program, options: Options) -> Rewrite:
    tiler = _Tiler(program, options)
    legal = (
        "Outputs are independent, so any thread may compute them, and a split loop keeps its order."
    )
    rewrite = each_kernel(program, tiler.tiled, legal)
    return replace(rewrite, program=rewrite.program.assuming(*tiler.assumptions))


def candidates(program: Program, options: Options) -> list[dict[str, tuple[int, ...]]]:
    """Values of `tile` and `block` that are worth trying on the program that this pass is given."""
    tiler, found = _Tiler(program, replace(options, tile=None)), list[Shape]()
    for launch in statements(program.body):
        if isinstance(launch, Launch):
            try:
                found += (
                    plan.shape for plan in tiler.plans(tiler.subject(launch, tiler.assuming()))
                )
            except Refusal:
                continue
    return [shape.options for shape in dict.fromkeys(found)]


@dataclass
class _Tiler:
    program: Program
    options: Options
    assumptions: tuple[Assumption, ...] = ()

    @cached_property
    def sizes(self) -> Sizes:
        """An array's twin on the device has the same shape."""
        sizes = likely_sizes(self.program)
        dims = (size for size in sizes if isinstance(size, Dim))
        return {**sizes, **{Dim(dim.array.at(Space.GLOBAL), dim.axis): sizes[dim] for dim in dims}}

    @cached_property
    def facts(self) -> dict[int, Facts]:
        return dict(facts_before(self.program))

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
            self._require_large(Frame.of(launch))
        assuming = self.assuming()
        subject = self.subject(launch, assuming)
        plan = self._asked(subject) if self.options.tile else self._best(subject)
        tiled = self._applied(plan, assuming)
        self.assumptions += tuple(assuming.made)
        return _explained(tiled, plan)

    def _require_large(self, frame: Frame) -> None:
        reuse = Reuse.of((*frame.located, *frame.work), self.program, self.options.limits)
        subject = Subject(frame, reuse, {}, self.sizes)
        reads = math.prod(subject.extents) * sum(subject.repeats(r.loops) for r in reuse.reads)
        if reads < LEAST_READS:
            raise Refusal(
                "too few reads for any reuse to pay for a tile\n"
                f"It makes about {reads:,} reads. Give `tile` to tile it all the same."
            )

    def subject(self, launch: Launch, assuming: Assuming) -> Subject:
        frame, arch = Frame.of(launch), self.options.limits
        if frame.may_end_early:
            raise Refusal(
                "a thread may end early, and would miss a barrier\n"
                "A thread that fails a check ends, and the others would wait for it."
            )

        def assume(count: Expr, value: int) -> bool:
            goal, why = compare(count, Op.EQ, value), "a tile has room for a loop of this length"
            return assuming.proves(self.facts[launch.origin], goal, exactly(assuming.sizes), why)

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

    def _block(self, subject: Subject) -> tuple[int, ...]:
        launch = subject.frame.launch
        return launch.block[: len(launch.counts)]

    def _asked(self, subject: Subject) -> Plan:
        arch, block = self.options.limits, self._block(subject)
        plan = Plan(subject, asked(block, self.options, bool(subject.splittable)))
        if not plan.loops:
            plan = Plan(subject, asked(block, self.options, has_tiles=False))
        if not plan.staged:
            raise _nothing_to_stage(plan)
        if plan.shared_bytes > arch.max_static_shared_bytes:
            raise Refusal(
                f"tile={self.options.tile} does not fit in shared memory\nIts tiles would take "
                f"{plan.shared_bytes:,} bytes, and a block has {arch.max_static_shared_bytes:,}. "
                "Give a smaller one, or x, y and a smaller depth, such as tile=(128, 128, 8)."
            )
        return plan

    def plans(self, subject: Subject) -> list[Plan]:
        """Those that stage something, and fit."""
        arch, block = self.options.limits, self._block(subject)
        plans = [Plan(subject, s) for s in offered(block, self.options, bool(subject.splittable))]
        if not any(plan.loops for plan in plans):
            plans = [Plan(subject, s) for s in offered(block, self.options, has_tiles=False)]
        if not any(plan.staged for plan in plans):
            raise _nothing_to_stage(plans[0])
        return [
            plan
            for plan in plans
            if 0 < plan.shared_bytes <= arch.max_static_shared_bytes
            and (plan.shape.patch == 1 or plan.registers <= arch.max_thread_registers // 2)
        ]

    def _best(self, subject: Subject) -> Plan:
        if not (plans := self.plans(subject)):
            raise Refusal("no tile fits in shared memory\nGive `tile` to try a smaller one.")
        seconds = [plan.seconds for plan in plans]
        plan = next(p for p, s in zip(plans, seconds, strict=True) if s <= SLACK * min(seconds))
        fetched = sum(map(subject.bytes_fetched, subject.reuse.reads)) + subject.bytes_stored
        if (saving := math.prod(subject.extents) * fetched / plan.global_bytes) < LEAST_SAVING:
            raise Refusal(
                "there is too little reuse to pay for a tile\n"
                f"It would move only {saving:.1f} times fewer bytes. Give `tile` to tile it all "
                "the same."
            )
        return plan

    def _applied(self, plan: Plan, assuming: Assuming) -> Launch:
        frame, shape, arch = plan.subject.frame, plan.shape, self.options.limits
        names, facts = self.names.copy(), self.facts[frame.launch.origin]
        operands = [each for each in plan.staged if each.scope]
        if operands and "register-tile" not in self.options.skip:
            shape = with_runs(shape, max(each.array.dtype.itemsize for each in operands), arch)

        splitter = Splitter(shape.depth, set_in(frame.launch.body), names)

        def in_tiles(stmt: Stmt) -> Block:
            if isinstance(stmt, For) and stmt.origin in plan.loops:
                return splitter.split(stmt, self.facts[stmt.origin])
            return (stmt,)

        def is_at_most(count: Expr, limit: int) -> bool:
            goal, why = compare(count, Op.LE, limit), "the iterations fit in one grid"
            return assuming.proves(facts, goal, assuming.ceilings(limit), why)

        work = rewrite(frame.work, in_tiles)
        frame = replace(frame, head=(*frame.head, *splitter.head), work=work)
        return laid_out(frame, shape.sides, arch, is_at_most, names)


def _nothing_to_stage(plan: Plan) -> Refusal:
    reuse = plan.subject.reuse
    if plan.subject.obstacle:
        why = plan.subject.obstacle
        return Refusal(f"no loop with reuse has room for a barrier\n{why[0].upper()}{why[1:]}.")
    if written := reuse.gainful(reuse.reads, plan.outputs, plan.tiles):
        name = written[0].array.name
        return Refusal(
            f"the only reuse is of an array that the kernel also writes\nA copy of {name} in "
            "shared memory could go stale."
        )
    return Refusal(NO_REUSE)


def _explained(launch: Launch, plan: Plan) -> Changed:
    def size(counts: list[int]) -> str:
        return "×".join(map(str, counts[:2]))

    shape, reuse = plan.shape, plan.subject.reuse
    threads, patch = ([getattr(s, part) for s in shape.sides] for part in ("threads", "patch"))
    loops = " and ".join(dict.fromkeys(loop.index.name for loop in plan.loops.values()))
    summary = f"tiles of {size(shape.edges)} outputs" + f", {shape.depth} deep" * bool(loops)
    each = f"a patch of {size(patch)}" if shape.patch > 1 else "one"
    whys = "; ".join(reuse.described(footprint, plan.outputs) for footprint in plan.staged)
    sentences = [
        f"a block owns {size(shape.edges)} outputs, and its {size(threads)} threads {each} each.",
        *([f"The loop over {loops} goes {shape.depth} iterations at a time."] if loops else []),
        f"There is reuse to stage: {whys}.",
    ]
    return Changed(launch, summary, " ".join(sentences))
