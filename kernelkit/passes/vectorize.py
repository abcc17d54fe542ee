"""Move neighbouring elements 16 bytes at a time: one instruction does the work of several.

    for r in together(8):                       for r in together(8):
        for c in together(128):          ->         for c in together(0, 128, 4):
            tile[r, c] = B[k + r, j + c]                copy(tile[r, c], B[k + r, j + c], count=4)

It does the same for a thread's own short loop over neighbours, and gives each thread of a large
elementwise kernel a run of them. Legal because the elements of a run are next to each other, the
first is aligned, and no iteration of the run needs what another writes. What that requires of the
sizes is an assumption, which the host function checks. The parts of this pass are in `vectors`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from kernelkit.analysis.facts import Facts
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import constant, integer
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Block, Copy, For, Launch, Map, Space, Stmt
from kernelkit.ir.printing import listed, text
from kernelkit.ir.program import Program
from kernelkit.ir.teams import is_team_map, team_chain, thread_body, with_thread_body
from kernelkit.ir.walk import contains, rewrite, statements, touched, with_blocks
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.sizes import likely_threads, sizes_on_device
from kernelkit.passes.common.trees import every
from kernelkit.passes.pipelining.tile_copies import bytes_moved, fenced_copies, is_tile_copy
from kernelkit.passes.step import Rewrite, where
from kernelkit.passes.vectors.conflicts import conflicts_of
from kernelkit.passes.vectors.elementwise import Elementwise
from kernelkit.passes.vectors.iteration import Iteration, is_straight
from kernelkit.passes.vectors.operands import in_runs
from kernelkit.passes.vectors.runs import Runs

ENOUGH_THREADS = 2**20  # for a quarter of them to fill a large GPU

Widened = TypeVar("Widened", bound=Stmt)


def vectorize(program: Program, options: Options) -> Rewrite:
    arch = options.limits
    if not contains(program.body, Launch):
        raise Refusal("there is no kernel")
    if not arch.copy_sizes:
        raise Refusal(f"arch {arch.name} has no wide accesses")
    sizes = sizes_on_device(program)
    widener = _Widener(program, arch)

    def kernel(stmt: Stmt) -> Block:
        if not isinstance(stmt, Launch):
            return (stmt,)
        is_large = likely_threads(stmt, sizes) >= ENOUGH_THREADS
        if is_large or any(map(is_tile_copy, statements(stmt.body))):
            return (widener.kernel(stmt, is_large),)
        return (stmt,)

    body = rewrite(program.body, kernel)
    if not widener.widths:
        if widener.declined:
            raise Refusal("\n".join(["no access can be made wider", *widener.declined]))
        raise Refusal("there is no tile to copy, and no large elementwise kernel")
    made = widener.assuming.made
    checks = listed(f"`{text(each.condition)}`" for each in made) if made else ""
    reason = [
        f"neighbouring elements move {max(widener.widths)} bytes at a time",
        *widener.done,
        *widener.declined,
        "The elements of each run lie side by side, and the first is aligned."
        + f" The host function checks that {checks}. Other sizes are lowered afresh." * bool(made),
    ]
    return Rewrite(replace(program, body=body).assuming(*made), "\n".join(dict.fromkeys(reason)))


@dataclass
class _Widener:
    program: Program
    arch: Arch
    widths: list[int] = field(default_factory=list)  # in bytes
    done: list[str] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)

    @cached_property
    def assuming(self) -> Assuming:
        return Assuming.of(self.program)

    @cached_property
    def _names(self) -> Names:
        return Names.of(self.program)

    @cached_property
    def _proofs(self) -> Proofs:
        return Proofs(self.program)

    def kernel(self, launch: Launch, is_large: bool) -> Launch:
        if is_large and (plain := Elementwise.of(launch, self._names)):
            return self._elementwise(plain)
        fenced, liveness = fenced_copies(thread_body(launch)), Liveness.of(launch.body)

        def visit(stmt: Stmt) -> Stmt:
            if is_team_map(stmt):
                return self._loop(stmt, launch, frozenset()) if stmt.origin in fenced else stmt
            if isinstance(stmt, For) and is_straight(stmt.body):
                return self._loop(stmt, launch, liveness.after[stmt.origin])
            return with_blocks(stmt, lambda block: tuple(map(visit, block)))

        return self._operands(with_thread_body(launch, tuple(map(visit, thread_body(launch)))))

    def _operands(self, launch: Launch) -> Launch:
        allocs = every(Alloc, launch.body)
        rows = {
            each.array: constant(each.shape[-1])
            for each in allocs
            if each.array.space is Space.SHARED
        }

        def fetched(stmt: Stmt) -> Block:
            if not isinstance(stmt, For):
                return (stmt,)
            copies = in_runs(
                stmt, rows, lambda at: self._proofs.is_at_least(at, 0, stmt), self.arch
            )
            for copy in copies[:1]:
                self.widths.append(bytes_moved(copy))
                name = copy.array.name
                self.done.append(f"{where(stmt)}Each load into {name} moves {copy.count} elements.")
            return copies or (stmt,)

        return replace(launch, body=rewrite(launch.body, fetched))

    def _elementwise(self, plain: Elementwise) -> Launch:
        launch = plain.launch
        facts = plain.facts(self._proofs.before(thread_body(launch)[0]))
        arrays = touched(launch.body).values()

        def widened(runs: Runs) -> Launch:
            plain.require_guard(facts, runs.count)
            # Rows must be whole runs anyway. A single row need not be.
            body = runs.widened(may_be_ragged=all(array.ndim == 1 for array in arrays))
            return plain.with_runs(body, runs.count)

        counts = self._counts(launch.body)
        return self._widest(launch, plain.iteration, facts, widened, counts) or launch

    def _loop(self, outer: For | Map, launch: Launch, live: frozenset[str]) -> Stmt:
        loop = team_chain(outer)[-1] if isinstance(outer, Map) else outer
        start, stop = constant(loop.range.start), constant(loop.range.stop)
        if start is None or stop is None or loop.range.step != integer(1):
            return outer
        if not is_straight(loop.body):
            return outer

        def widened(runs: Runs) -> Stmt:
            bounds = replace(loop.range, step=integer(runs.count))
            wide = replace(loop, range=bounds, body=runs.widened())
            [new] = rewrite((outer,), lambda s: (wide if s.origin == loop.origin else s,))
            before, after = (conflicts_of(s, launch, self.program, self.arch) for s in (outer, new))
            if after > before:
                raise Refusal("wider accesses would bring bank conflicts")
            return new

        counts = [n for n in self._counts(loop.body) if start % n == 0 and stop % n == 0]
        iteration = Iteration.of(loop.index, loop.body, live)
        facts = self._proofs.before(loop.body[0])
        return self._widest(outer, iteration, facts, widened, counts) or outer

    def _counts(self, body: Block) -> list[int]:
        """The lengths of run that suit every array, longest first."""
        arrays = [array for array in touched(body).values() if array.space is not Space.LOCAL]
        if all(array.space is not Space.GLOBAL for array in arrays):
            return []
        widest = max(array.dtype.itemsize for array in arrays)
        return [size // widest for size in self.arch.copy_sizes if size > widest]

    def _widest(
        self,
        stmt: Stmt,
        iteration: Iteration,
        facts: Facts,
        widened: Callable[[Runs], Widened],
        counts: list[int],
    ) -> Widened | None:
        """An attempt that fails leaves no assumption and no name behind."""
        obstacles = []
        for count in counts:
            assuming = replace(self.assuming, made=list(self.assuming.made))
            names = self._names.copy()
            try:
                new = widened(
                    Runs(iteration, count, facts, assuming, names, self.program.column_major)
                )
            except Refusal as refusal:
                obstacles.append(refusal.reason)
                continue
            if copies := list(every(Copy, (new,))):
                self.assuming, self._names = assuming, names
                self.widths += map(bytes_moved, copies)
                arrays = listed(_far_ends(copies))
                self.done.append(f"{where(stmt)}Each access to {arrays} moves {count} elements.")
                return new
        if obstacles:
            self.declined.append(f"{where(stmt)}No wide access, since {obstacles[0]}.")
        return None


def _far_ends(copies: list[Copy]) -> list[str]:
    """The global arrays, or else the shared ones."""
    arrays = touched(tuple(copies)).values()
    far = Space.GLOBAL if any(array.space is Space.GLOBAL for array in arrays) else Space.SHARED
    return [array.name for array in arrays if array.space is far]
