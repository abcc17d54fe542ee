"""Give each outer iteration a block, whose threads share out the inner maps and wait in between.

    for i in parallel(n):                   for i in parallel(n):
        for j in parallel(m):                   for j in together(m):
            t[i, j] = 2 * a[i, j]       ->          t[i, j] = 2 * a[i, j]
        for j in parallel(m):                   barrier()
            b[i, j] = t[i, m - 1 - j]           for j in together(m):
                                                    b[i, j] = t[i, m - 1 - j]

Legal because a barrier stands wherever an element changes hands. A variable that one thread works
out for the others goes through an array of one element.
"""

from __future__ import annotations

import math
from dataclasses import replace

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import TRUE, integer, is_entered
from kernelkit.ir.nodes import Alloc, Array, Assign, Barrier, Block, If, Level, Map, Stmt, Var
from kernelkit.ir.printing import listed
from kernelkit.ir.teams import is_team_map
from kernelkit.ir.walk import assigned, expressions, names_in, reads_memory, rewrite, statements
from kernelkit.passes.common.cells import cell_for, read_from, written_to
from kernelkit.passes.common.nests import (
    in_order,
    is_last_iteration,
    outermost_maps,
    with_outermost_maps,
)
from kernelkit.passes.common.wording import loops_named, plural
from kernelkit.passes.flatten.barriers import with_barriers
from kernelkit.passes.flatten.crossings import Crossings
from kernelkit.passes.flatten.extents import count_of, likely_width
from kernelkit.passes.flatten.leaders import beside, exported, with_leaders
from kernelkit.passes.flatten.sampling import team_picture
from kernelkit.passes.flatten.setting import Outcome, Setting


def as_team(setting: Setting, obstacle: str) -> Outcome:
    """No variable may be read after the nest, and no array of the team may have a fill."""
    if setting.reductions:
        raise Refusal(f"{obstacle}, and the loops around are a reduction already")
    led = with_leaders(setting.body, setting)
    shared_out = with_outermost_maps(led, lambda piece: _shared_out(piece, setting))
    body = with_barriers(shared_out, Crossings.of(shared_out, setting))
    siblings, each = list(outermost_maps(setting.body)), setting.indices
    barriers = sum(isinstance(stmt, Barrier) for stmt in statements(body))
    sentences = [
        f"each {each} gets a block, whose threads share out {loops_named(siblings)}.",
        f"One thread for each iteration would not do, since {obstacle}.",
    ]
    if barriers:
        sentences.append("A barrier makes the block wait wherever an element changes hands.")
    if arrays := [stmt.array.name for stmt in beside(body) if isinstance(stmt, Alloc)]:
        sentences.append(f"Shared memory holds {listed(arrays)}.")
    summary = f"a block for each {each}" + f", with {plural(barriers, 'barrier')}" * bool(barriers)
    return Outcome(body, summary, " ".join(sentences), box=team_picture(setting, body))


def widest(setting: Setting) -> int | None:
    """The most iterations that one of the maps would have to share out, in this call."""
    widths = []
    for loop in outermost_maps(setting.body):
        inner = replace(setting, maps=(*setting.maps, loop), body=loop.body)
        count = likely_width(count_of(loop, setting), setting)
        deeper = widest(inner) if _inner_map(loop, {loop.index.name}) else 1
        widths.append(math.inf if count is None else count * (deeper or 1))
    return None if math.inf in widths else int(max(widths))


def _inner_map(loop: Map, indices: set[str]) -> Map | None:
    """The map directly inside, if its iterations can be shared out along with this one's."""
    match loop.body:
        case (Map() as inner,) if inner.reductions == loop.reductions:
            bounds = expressions(inner)
            is_box = names_in(*bounds).isdisjoint(indices | assigned(inner.body).keys())
            return inner if is_box and not reads_memory(*bounds) else None
    return None


def _together(loop: Map, indices: set[str]) -> Map:
    indices = indices | {loop.index.name}
    if inner := _inner_map(loop, indices):
        body: Block = (_together(inner, indices),)
    else:
        body = rewrite(loop.body, lambda stmt: (in_order(stmt) if isinstance(stmt, Map) else stmt,))
    return replace(loop, body=body, level=Level.TEAM)


def _shared_out(piece: Map, setting: Setting) -> Block:
    cells: dict[Var, Array] = {}
    for target in exported(piece, setting):
        if isinstance(target, Array):
            raise Refusal(f"one thread would make {target.name}, which others then need")
        cells[target] = cell_for(target, setting.context.names.fresh(f"{target.name}_shared"))
    if not cells:
        return (piece if is_team_map(piece) else _together(piece, set()),)
    span = piece.span
    stores: Block = tuple(written_to(cell, var, span) for var, cell in cells.items())
    reads: Block = tuple(
        Assign(var, read_from(cell, var), span=span) for var, cell in cells.items()
    )
    if not is_team_map(piece):
        stores = (If(is_last_iteration([piece]), stores, span=span),)
    if (entered := is_entered(piece.range)) != TRUE:
        reads = (If(entered, reads, span=span),)
    allocs: list[Stmt] = [Alloc(cell, (integer(1),), span=span) for cell in cells.values()]
    return (*allocs, _together(replace(piece, body=(*piece.body, *stores)), set()), *reads)
