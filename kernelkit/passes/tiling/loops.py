"""Split a thread's loop into a loop over tiles and a loop through one.

    for k in range(n):        ->        for k0 in range(0, n - 7, 8):
        ...                                 for dk in range(8):
                                                k = k0 + dk
                                                ...
                                        if n % 8 > 0:
                                            for dk in range(n % 8):
                                                k = n - n % 8 + dk
                                                ...

The iterations keep their order. The ragged tile stands apart, so the others need no guard.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from kernelkit.analysis.facts import Facts
from kernelkit.analysis.footprints import constant_range
from kernelkit.analysis.reads import Read
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import (
    FALSE,
    TRUE,
    Linear,
    add,
    compare,
    constant,
    integer,
    larger,
    mod,
    mul,
    nth,
    simplified,
    sub,
    trip_count,
    upto,
)
from kernelkit.ir.estimates import Sizes, likely_count
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Assign, Block, Break, Expr, For, If, Map, Range, Stmt, Var, While
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    assigned,
    copied,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    subexpressions,
    substitute,
)
from kernelkit.passes.tiling.hoisting import may_raise

SHORT = 17  # iterations. Such a loop is not split: a tile holds all that it reads.


def is_short(loop: For) -> bool:
    span = constant_range(loop.range)
    return span is not None and len(span) <= SHORT


def with_fixed_windows(
    work: Block,
    reads: Sequence[Read],
    threads: Collection[Expr],
    sizes: Sizes,
    assume: Callable[[Expr, int], bool],
    names: Names,
) -> Block:
    """Give a constant range to each loop over a small window, such as a filter's taps.

    A halo's width must be known when the kernel is compiled. A lone loop that slides no window,
    such as a product's k, keeps its range however short this call makes it.
    """
    windows = {
        loop.origin
        for read in reads
        for loop in read.loops
        if read.loops[1:] or _slides(loop, read, threads)
    }

    changed = assigned(work).keys()

    def fixed(loop: Stmt) -> Block:
        if not isinstance(loop, For) or loop.origin not in windows or is_short(loop):
            return (loop,)
        bounds, count = loop.range, likely_count(loop.range, sizes) or 0
        if names_in(trip_count(bounds)) & changed:  # `assume` knows only their first values
            return (loop,)
        if not (0 < count <= SHORT and constant(bounds.step) and assume(trip_count(bounds), count)):
            return (loop,)
        if constant(bounds.start) is not None:
            return (
                replace(loop, range=replace(bounds, stop=simplified(nth(bounds, integer(count))))),
            )
        if names_in(bounds.start) & assigned(loop.body).keys() or reads_memory(bounds.start):
            return (loop,)
        turn = Var(names.fresh(f"d{loop.index.name}"), INT)
        index = Assign(loop.index, simplified(nth(bounds, turn)), span=loop.span)
        return (replace(loop, index=turn, range=upto(count), body=(index, *loop.body)),)

    return rewrite(work, fixed)


def _slides(loop: For | Map, read: Read, threads: Collection[Expr]) -> bool:
    """Whether an index adds the loop's to a thread's, as in `x[i + k]` or `range(i, i + 3)`."""
    indices = (
        Linear.of(substitute(at, {loop.index: add(loop.index, loop.range.start)}))
        for at in read.indices
    )
    return any(loop.index in at.terms and at.terms.keys() & threads for at in indices)


def loop_to_split(read: Read) -> For | None:
    """The innermost long loop that a read follows."""
    long = (loop for loop in read.loops if isinstance(loop, For) and not is_short(loop))
    return next((loop for loop in reversed(list(long)) if read.follows(loop.index)), None)


def obstacle(loop: For, path: Sequence[Stmt], private: Collection[str]) -> str | None:
    """Why a barrier cannot stand between this loop's tiles, if it cannot."""
    if not constant(loop.range.step):
        return f"The step of the loop over {loop.index.name} is not a constant."
    for stmt in (*path[: [each.origin for each in path].index(loop.origin)], loop):
        jumps = list(jumps_out(stmt.body)) if isinstance(stmt, For) else []
        header = expressions(stmt)
        if (
            isinstance(stmt, While)
            or reads_memory(*header)
            or not names_in(*header).isdisjoint(private)
            or any(stmt is not loop or isinstance(jump, Break) for jump in jumps)
        ):
            place = f"on line {stmt.span.line}" if stmt.span else "around it"
            return f"Control is not uniform {place}, so a block's threads could diverge before one."
    return None


@dataclass
class Splitter:
    depth: int
    in_kernel: Collection[str]  # the names that get their values there
    arch: Arch
    names: Names
    head: list[Assign] = field(default_factory=list)  # for the top of the kernel

    def split(self, loop: For, facts: Facts) -> Block:
        bounds, span, name, depth = loop.range, loop.span, loop.index.name, self.depth
        first, within = (Var(self.names.fresh(hint), INT) for hint in (f"{name}0", f"d{name}"))

        def through_tile(start: Expr, count: Expr, body: Block) -> For:
            index = Assign(loop.index, add(start, mul(within, bounds.step)), span=span)
            return For(within, upto(count), (index, *body), depth=depth, span=span)

        count = trip_count(bounds)
        if not facts.proves(compare(count, Op.GE, 0)):
            count = larger(count, 0)
        stop = sub(bounds.stop, mul(depth - 1, bounds.step))
        tiles = For(
            first,
            Range(bounds.start, stop, mul(depth, bounds.step)),
            (through_tile(first, integer(depth), loop.body),),
            span=span,
            origin=loop.origin,
            note=f"one tile of {depth} at a time",
        )
        whole = () if compare(count, Op.LT, depth) == TRUE else (tiles,)
        left = mod(count, depth)
        if (is_ragged := compare(left, Op.GT, 0)) == FALSE:
            return whole
        start = self._named(add(bounds.start, mul(sub(count, left), bounds.step)), loop)
        last: Stmt = through_tile(start, left, copied(loop.body))
        if is_ragged != TRUE:
            last = If(is_ragged, (last,), span=span)
        return (*whole, replace(last, note="the last tile is ragged"))

    def _named(self, start: Expr, loop: For) -> Expr:
        if constant(start) is not None or not names_in(start).isdisjoint(self.in_kernel):
            return start
        if any(may_raise(part, self.arch) for part in subexpressions(start)):
            return start
        var = Var(self.names.fresh(f"{loop.index.name}_rest"), INT)
        self.head.append(Assign(var, start, span=loop.span, note="where the whole tiles end"))
        return var
