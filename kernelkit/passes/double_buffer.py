"""Keep two of each tile, and fill one while the other is in use.

                                        fill(tile[0], first)
    for k0 in range(first, n, 8):       for k0 in range(first, n, 8):
        fill(tile, k0)                      now = (k0 - first) // 8 % 2
        barrier()                  ->       barrier()
        use(tile)                           if k0 + 8 < n:
        barrier()                               fill(tile[1 - now], k0 + 8)
                                            use(tile[now])
                                        barrier()

Legal because the loop changes nothing that a later copy reads. One barrier does the work of both:
after it the tile in use is full, and every thread is done with the other. The parts of this pass
and the next are in `pipelining`.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import (
    TRUE,
    add,
    constant,
    floordiv,
    integer,
    mod,
    precedes_stop,
    simplified,
    sub,
)
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Assign, Barrier, Block, Expr, If, Launch, Map, Stmt, Var
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.teams import shared_bytes
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    copied,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    statements,
    stored,
    with_blocks,
)
from kernelkit.options import Options
from kernelkit.passes.common.sizes import sizes_on_device
from kernelkit.passes.common.trees import every
from kernelkit.passes.pipelining.prefetch import Halves, halves_of
from kernelkit.passes.pipelining.tile_copies import async_obstacle, without_unused_arrays
from kernelkit.passes.pipelining.tile_loops import TileLoop, tile_loops, with_buffer
from kernelkit.passes.step import Rewrite, where


def double_buffer(program: Program, options: Options) -> Rewrite:
    if not any(map(tile_loops, statements(program.body))):
        raise Refusal("no loop copies one tile after another to shared memory")
    doubler = _Doubler(options, sizes_on_device(program), Names.of(program))
    body = rewrite(program.body, doubler.kernel)
    if not doubler.done:
        summaries = [summary for summary, _ in doubler.declined]
        raise Refusal("\n".join([summaries[0], *(detail for _, detail in doubler.declined)]))
    reason = [
        "the next tile is fetched while this one is in use",
        *doubler.done,
        *(detail for _, detail in doubler.declined),
        "The loop changes nothing that a later copy reads. One barrier now does the work of two: "
        "after it the tile in use is full, and every thread is done with the other.",
    ]
    return Rewrite(replace(program, body=body), "\n".join(reason))


@dataclass
class _Doubler:
    options: Options
    sizes: Sizes
    names: Names
    done: list[str] = field(default_factory=list)
    declined: list[tuple[str, str]] = field(default_factory=list)  # a summary, and a sentence

    def kernel(self, stmt: Stmt) -> Block:
        if not isinstance(stmt, Launch):
            return (stmt,)
        launch, taken = stmt, set[str]()
        for origin in [each.loop.origin for each in tile_loops(launch)]:
            [tiled] = (each for each in tile_loops(launch) if each.loop.origin == origin)
            if not taken.isdisjoint(tile.name for tile in tiled.tiles):
                continue  # it shares its tiles with an earlier loop, and uses their first buffer
            if obstacle := self._obstacle(tiled, launch):
                summary, detail = obstacle
                self.declined.append((summary, f"{where(tiled.loop)}{detail}"))
            else:
                launch = replace(launch, body=self._doubled(launch.body, tiled, launch))
                taken.update(tile.name for tile in tiled.tiles)
        return (launch,)

    def _obstacle(self, tiled: TileLoop, launch: Launch) -> tuple[str, str] | None:
        loop, tiles = tiled.loop, {tile.name for tile in tiled.tiles}
        if (count := likely_count(loop.range, self.sizes)) is not None and count < 2:
            return "there is no second tile to fetch", f"{loop.index.name} takes one value at most."
        lets = [let.value for let in tiled.lets]
        read = live_in(tiled.copies) | names_in(*expressions(loop), *lets)
        changed = {*assigned(tiled.use), *stored(tiled.use)}
        changed |= live_in(loop.body) & assigned(loop.body).keys()
        if culprits := sorted(read & changed):
            summary = "the next tile depends on the work on this one"
            return summary, f"The loop changes {listed(culprits)}, which its copies need."
        is_regular = constant(loop.range.step) and not reads_memory(*expressions(loop), *lets)
        if not is_regular or any(jumps_out(loop.body)):
            return "the next tile is not known in advance", "Data decides how the loop goes on."
        allocs = every(Alloc, launch.body)
        more = shared_bytes(tuple(alloc for alloc in allocs if alloc.array.name in tiles))
        needed, room = shared_bytes(launch.body) + more, self.options.limits.max_static_shared_bytes
        if needed > room:
            summary = "two of each tile do not fit in shared memory"
            return summary, f"That would take {needed:,} bytes, and a block has {room:,}."
        return None

    def _doubled(self, block: Block, tiled: TileLoop, launch: Launch) -> Block:
        """Outside the loop, as for a ragged last tile, the first buffer serves."""
        new: list[Stmt] = []
        for stmt in block:
            if stmt.origin == tiled.loop.origin:
                new += self._pipelined(tiled, launch)
            else:
                stmt = with_blocks(stmt, lambda inner: self._doubled(inner, tiled, launch))
                new.append(with_buffer(stmt, tiled.tiles, integer(0)))
        return tuple(new)

    def _pipelined(self, tiled: TileLoop, launch: Launch) -> Block:
        loop, bounds, span = tiled.loop, tiled.loop.range, tiled.loop.span
        now, following = Var(self.names.fresh("now"), INT), add(loop.index, bounds.step)

        def in_buffer(block: Block, buffer: Expr) -> Block:
            return rewrite(block, lambda stmt: (with_buffer(stmt, tiled.tiles, buffer),))

        def if_there(position: Expr, block: Block, note: str) -> Block:
            if (is_there := simplified(precedes_stop(position, bounds))) == TRUE or not block:
                return block
            return (If(is_there, block, span=span, note=note),)

        # What lies past the edge in every step is filled in once, in both buffers.
        edges = tiled.steady_edges

        def filling_both(stmt: Stmt) -> Block:
            stmt = with_buffer(stmt, tiled.tiles, integer(0))
            if isinstance(stmt, If) and stmt.origin in edges:
                second = in_buffer(copied(edges[stmt.origin]), integer(1))
                stmt = replace(stmt, otherwise=stmt.otherwise + second)
            return (stmt,)

        def not_filling(stmt: Stmt) -> Block:
            if isinstance(stmt, If) and stmt.origin in edges:
                stmt = replace(stmt, otherwise=())
            return (stmt,)

        first = copied(rewrite(tiled.copies_at(bounds.start), filling_both))
        ahead = without_unused_arrays(rewrite(tiled.copies_at(following), not_filling))
        ahead = in_buffer(ahead, sub(1, now))
        halves = [self._halves(copy, launch) for copy in ahead]
        registers, fetches, stores = (sum(part, ()) for part in zip(*halves, strict=True))
        turn = floordiv(sub(loop.index, bounds.start), bounds.step)
        body = (
            *tiled.lets,
            Assign(now, mod(turn, 2), span=span),
            Barrier(span=span, note="this tile is full, and the other is free"),
            *if_there(following, fetches, "fetch the next tile"),
            *in_buffer(tiled.use, now),
            *if_there(following, stores, "by now the next tile has arrived in registers"),
        )
        how = " They wait in registers until the work on this one is done." * bool(stores)
        self.done.append(
            f"{where(loop)}There are two buffers for {listed(tile.name for tile in tiled.tiles)}, "
            f"and each step of {loop.index.name} fetches the next step's elements.{how}"
        )
        opening = if_there(bounds.start, first, "fetch the first tile")
        return (*registers, *opening, replace(loop, body=body), Barrier(span=span))

    def _halves(self, copy: Stmt, launch: Launch) -> Halves:
        """A plain copy stalls at its store until its load is back, so the work goes in between."""
        may_be_async = "async-copy" not in self.options.skip
        if not isinstance(copy, Map) or (
            may_be_async and not async_obstacle(copy, self.options.limits)
        ):
            return Halves((), (copy,), ())
        return halves_of(copy, launch, self.names)
