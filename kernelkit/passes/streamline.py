"""Write hot kernels in the way that Numba compiles best. Nothing changes but their speed.

    for k in range(n):                  k = 0
        total += a[i, k]        ->      while k < n:
                                            total += a[uint64(i), uint64(k)]
                                            k += 1

Numba tests every signed index for counting from the end, and its `range` leaves bookkeeping in the
loop. Together they can cost more than the arithmetic. The cast is legal where the index is proved
never to be negative, and the `while` where the step is positive and the bounds stay as they are.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernelkit.analysis.signs import NOT_NEGATIVE, POSITIVE
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import constant, trip_count
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Block,
    Continue,
    For,
    Form,
    Launch,
    Level,
    Map,
    Space,
    Stmt,
    Store,
    While,
)
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.walk import (
    assigned,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    statements,
    touched,
)
from kernelkit.options import Options
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.sizes import likely_iterations, likely_threads, sizes_on_device
from kernelkit.passes.common.trees import every, own_accesses
from kernelkit.passes.step import Rewrite, where
from kernelkit.passes.tiling.whole_tiles import with_whole_tiles

# Either makes a kernel hot.
HOT_ITERATIONS = 2**19  # of inner loops, in all threads together
MANY_THREADS = 2**22

MOST_UNROLLED = 16  # copies of a loop's body. More would crowd the cache of instructions.

_WHY = {
    "whole tiles": "The host function checks that the sizes are multiples of the tiles, so no "
    "guard can fail. Other sizes are lowered afresh.",
    "unsigned indices": "Numba tests a signed index for counting from the end. These are proved "
    "never to be negative, so a cast to uint64 drops the test.",
    "while loops": "A `while` with a counter takes the same steps as `range`, with less "
    "bookkeeping.",
    "alignment": "A shared array that is known to be aligned can be read 16 bytes at a time.",
    "unrolling": "With a loop written out, the compiler can load for one step while it computes "
    "another.",
}


def streamline(program: Program, options: Options) -> Rewrite:
    launches = list(every(Launch, program.body))
    if not launches:
        raise Refusal("there is no kernel")
    sizes = sizes_on_device(program)
    hot = {each.origin: arrays for each in launches if (arrays := _hot_arrays(each, sizes))}
    if not hot:
        raise Refusal("too little work to be worth making the code harder to read")
    arch, proofs, assuming = options.limits, Proofs(program), Assuming.of(program)
    changes: list[tuple[Launch, str, str]] = []

    def streamlined(stmt: Stmt) -> Block:
        if not isinstance(stmt, Launch) or stmt.origin not in hot:
            return (stmt,)
        if not arch.is_basic and any(map(_feeds_a_patch, statements(stmt.body))):
            guarded, stmt = stmt, with_whole_tiles(stmt, proofs, assuming)
            if stmt is not guarded:
                changes.append((stmt, "whole tiles", "drops the guards at the edges"))
        body = rewrite(stmt.body, lambda inner: (_faster(inner, proofs, arch),))
        doubtful = set(_maybe_negative(stmt.body, hot[stmt.origin], proofs))
        unsigned = tuple(name for name in hot[stmt.origin] if name not in doubtful)
        launch = replace(stmt, body=body, unsigned=unsigned)
        changes.extend((launch, kind, what) for kind, what in _changes(stmt, launch))
        return (launch,)

    body = rewrite(program.body, streamlined)
    if not changes:
        raise Refusal("no index is proved never to be negative, and no loop can be simpler")
    kinds = [kind for kind in _WHY if any(kind == each for _, each, _ in changes)]
    details = (f"{where(launch)}{launch.name} {what}." for launch, _, what in changes)
    reason = [", ".join(kinds), *details, " ".join(_WHY[kind] for kind in kinds)]
    return Rewrite(replace(program, body=body).assuming(*assuming.made), "\n".join(reason))


def _hot_arrays(launch: Launch, sizes: Sizes) -> list[str]:
    """Those that are touched often enough for their indices to matter."""
    if likely_threads(launch, sizes) >= MANY_THREADS:
        often = launch.body
    elif likely_iterations(launch, sizes) >= HOT_ITERATIONS:
        often = tuple(filter(_repeats, statements(launch.body)))
    else:
        return []
    return [name for name, array in touched(often).items() if array.space is not Space.LOCAL]


def _repeats(stmt: Stmt) -> bool:
    return isinstance(stmt, For | While) or (isinstance(stmt, Map) and stmt.level is Level.TEAM)


def _maybe_negative(body: Block, arrays: list[str], proofs: Proofs) -> Iterator[str]:
    for stmt in statements(body):
        for access in own_accesses(stmt):
            if access.array.name in arrays and not all(
                constant(index) is not None or proofs.is_at_least(index, NOT_NEGATIVE, stmt)
                for index in access.indices
            ):
                yield access.array.name


def _faster(stmt: Stmt, proofs: Proofs, arch: Arch) -> Stmt:
    match stmt:
        case Alloc(array) if array.space is Space.SHARED and arch.copy_sizes:
            return replace(stmt, alignment=arch.widest_access_bytes)
        case For() if _feeds_a_patch(stmt):
            return replace(stmt, form=Form.UNROLLED)
        case For() if _can_count(stmt, proofs):
            return replace(stmt, form=Form.WHILE)
    return stmt


def _feeds_a_patch(loop: Stmt) -> bool:
    """Whether a short loop reads shared memory into a patch of registers, in loops of its own.

    The compiler unrolls the loops over the patch, and then finds this one too large.
    """
    if not isinstance(loop, For) or None in map(constant, expressions(loop)):
        return False
    if not 1 < (constant(trip_count(loop.range)) or 0) <= MOST_UNROLLED:
        return False
    spaces = {array.space for array in touched(loop.body).values()}
    inner = [stmt for stmt in statements(loop.body) if _repeats(stmt)]
    is_plain = all(
        isinstance(each, For)
        and each.form is Form.RANGE
        and constant(each.range.stop) is not None
        and all(array.space is not Space.SHARED for array in _stored_by(each))
        for each in inner
    )
    has_jumps = any(jumps_out(loop.body))
    return bool(inner) and is_plain and spaces == {Space.SHARED, Space.LOCAL} and not has_jumps


def _stored_by(loop: For) -> Iterator[Array]:
    return (stmt.array for stmt in every(Store, loop.body))


def _can_count(loop: For, proofs: Proofs) -> bool:
    """A loop of constant length keeps its `range`, which the compiler may unroll."""
    stop, step = loop.range.stop, loop.range.step
    return (
        constant(trip_count(loop.range)) is None
        and not reads_memory(stop, step)
        and names_in(stop, step).isdisjoint([loop.index.name, *assigned(loop.body)])
        and not any(isinstance(jump, Continue) for jump in jumps_out(loop.body))
        and proofs.is_at_least(step, POSITIVE, loop)
    )


def _changes(before: Launch, after: Launch) -> Iterator[tuple[str, str]]:
    """Each kind of change, and the words for it."""
    pairs = zip(statements(before.body), statements(after.body), strict=True)
    changed = [new for old, new in pairs if isinstance(new, For) or old != new]

    def indices(form: Form) -> list[str]:
        return [each.index.name for each in changed if isinstance(each, For) and each.form is form]

    aligned = [each.array.name for each in changed if isinstance(each, Alloc)]
    for kind, words, names in (
        ("unsigned indices", "gives unsigned indices to {}", after.unsigned),
        ("while loops", "counts {} with `while`", indices(Form.WHILE)),
        ("alignment", "aligns {}", aligned),
        ("unrolling", "writes out the loop over {}", indices(Form.UNROLLED)),
    ):
        if names:
            yield kind, words.format(listed(dict.fromkeys(names)))
