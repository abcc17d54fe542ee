"""Lay each shared array out so that the threads of a warp do not queue at one bank.

    tile = shared(float32[32, 32])              tile = shared(float32[32, 33])
    ...                                 ->      ...
    out[j, i] = tile[thread_x, row]             out[j, i] = tile[thread_x, row]

Neighbouring words lie in neighbouring banks, so a column of 32 × 32 words lies all in one. A row
that is a word longer spreads it over them all. The model prices each layout on every access to the
array, and the cheapest of the best is taken. Legal because each element still has a place of its
own, and every access is rewritten alike. The parts of this pass are in `banks`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kernelkit.analysis.model.classes import Setting
from kernelkit.analysis.model.evaluating import Access, Trace
from kernelkit.analysis.model.lanes import TooMany
from kernelkit.analysis.model.running import traces
from kernelkit.analysis.model.tally import allocated_bytes, within_reach
from kernelkit.arch import Arch
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import constant, floordiv, integer, mod, mul
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Block,
    Dim,
    Expr,
    Launch,
    Load,
    Space,
    Stmt,
    Store,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import listed
from kernelkit.ir.program import Program
from kernelkit.ir.types import INT
from kernelkit.ir.walk import rewrite, statements, whole_arrays, with_expressions, with_operands
from kernelkit.options import Options
from kernelkit.passes.banks.layouts import Layout, layouts
from kernelkit.passes.banks.traffic import Traffic, operand_loads, traffic_of
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import every
from kernelkit.passes.step import Rewrite


@dataclass(frozen=True)
class _Choice:
    kernel: str
    array: Array
    layout: Layout
    before: Traffic
    after: Traffic


def pad_banks(program: Program, options: Options) -> Rewrite:
    if not any(_shared_allocs(program.body)):
        raise Refusal("not needed: nothing is in shared memory")
    arch = options.limits

    def choose(setting: Setting) -> list[_Choice | str]:
        return [each for trace in traces(program, setting) for each in _choices(trace, arch)]

    try:
        found = within_reach(choose, Setting(arch, program.column_major, whole_tiles=True))
    except TooMany:
        raise Refusal("the loops are too deep for the model to follow") from None
    choices = [each for each in found if isinstance(each, _Choice)]
    obstacles = [each for each in found if isinstance(each, str)]
    obstacles += (_left(each) for each in choices if each.after.conflicts and not each.layout.words)
    if not (changed := [each for each in choices if each.layout.words]):
        summary = (
            "no layout is known to be better" if obstacles else "not needed: no conflict to remove"
        )
        raise Refusal("\n".join([summary, *obstacles]))
    proofs = Proofs(program)

    def kernel(stmt: Stmt) -> Block:
        if not isinstance(stmt, Launch):
            return (stmt,)
        own = {each.array: each for each in choices if each.kernel == stmt.name}
        return (replace(stmt, body=rewrite(stmt.body, lambda s: (_moved(s, own, proofs),))),)

    reason = [
        _summary(changed),
        *map(_explained, changed),
        *obstacles,
        f"Shared memory has {arch.banks} banks, and each serves one word at a time. Every element "
        "still has a place of its own, and all the accesses go to the new places.",
    ]
    return Rewrite(replace(program, body=rewrite(program.body, kernel)), "\n".join(reason))


def _shared_allocs(block: Block) -> Iterator[Alloc]:
    return (alloc for alloc in every(Alloc, block) if alloc.array.space is Space.SHARED)


def _choices(trace: Trace, arch: Arch) -> Iterator[_Choice | str]:
    """For each shared array its best layout, or why it must stay as it is."""
    launch, operands = trace.launch, operand_loads(trace.launch.body)
    allocs = list(_shared_allocs(launch.body))
    room = arch.max_static_shared_bytes - allocated_bytes(launch, Space.SHARED)
    others = (stmt for stmt in statements(launch.body) if not isinstance(stmt, Store))
    used_whole = {array for stmt in others for array in whole_arrays(stmt)}
    for alloc in allocs:
        array, element_bytes = alloc.array, alloc.array.dtype.itemsize
        accesses = [
            each for each in trace.accesses if each.array == array and each.action != "atomic"
        ]
        if any(each.indices is None or each.lanes.trust.value is None for each in accesses):
            yield f"Data decides how {array.name} is read or written, so its conflicts are unknown."
        elif array not in used_whole and sum(each.array == array for each in allocs) == 1:
            shape = tuple(constant(length) or 0 for length in alloc.shape)
            # Aligning the array may leave a gap before it.
            spare = room - arch.widest_access_bytes * len(allocs)
            most = Layout(shape).size + max(0, spare) // element_bytes
            fitting = (each for each in layouts(shape, element_bytes, arch) if each.size <= most)
            layout, before, after = _best(fitting, accesses, operands, arch)
            room -= (layout.size - Layout(shape).size) * element_bytes
            yield _Choice(launch.name, array, layout, before, after)


def _best(
    candidates: Iterator[Layout], accesses: list[Access], operands: frozenset[Load], arch: Arch
) -> tuple[Layout, Traffic, Traffic]:
    """The one with the fewest turns, among those with no conflict if any has none."""
    priced = {}
    for layout in candidates:
        traffic = priced[layout] = traffic_of(accesses, operands, layout, arch)
        if not traffic.conflicts and not traffic.is_scattered:
            break
    best = min(priced, key=lambda layout: (priced[layout].conflicts > 0, priced[layout].turns))
    return best, next(iter(priced.values())), priced[best]


def _moved(stmt: Stmt, choices: Mapping[Array, _Choice], proofs: Proofs) -> Stmt:
    def placed(array: Array, indices: tuple[Expr, ...]) -> tuple[Expr, ...]:
        if array not in choices or not (layout := choices[array].layout).words:
            return indices
        # A negative index counts from the end, which is about to move.
        from_start = [
            index if proofs.is_at_least(index, 0, stmt) else mod(index, length)
            for index, length in zip(indices, layout.original, strict=True)
        ]
        return layout.placed(from_start, _arithmetic)

    def visit(expr: Expr) -> Expr:
        match expr := with_operands(expr, visit):
            case Load(array, indices):
                return Load(array, placed(array, indices))
            case Dim(array, axis) if array in choices:
                return integer(choices[array].layout.original[axis])
        return expr

    match new := with_expressions(stmt, visit):
        case Store(array, indices):
            return replace(new, indices=placed(array, indices))
        case Alloc(array) if choice := choices.get(array):
            layout, alignment = choice.layout, max(new.alignment or 0, choice.after.run_bytes)
            note = f"{layout.words}, {_purpose(choice)}" if layout.words else new.note
            shape = tuple(map(integer, layout.shape))
            return replace(new, shape=shape, alignment=alignment or None, note=note)
    return new


def _arithmetic(op: Op, left: Expr, right: Expr | int) -> Expr:
    tidy = {Op.FLOORDIV: floordiv, Op.MUL: mul}.get(op)
    return tidy(left, right) if tidy else Apply(op, (left, integer(right)), INT)


# The reason


def _purpose(choice: _Choice) -> str:
    if choice.after.run_bytes > choice.before.run_bytes:
        return "so that a thread's operands lie side by side"
    return "to spread a warp's accesses over the banks"


def _summary(changed: list[_Choice]) -> str:
    if len(changed) > 2:
        return f"{len(changed)} shared arrays get a new layout"
    return listed(f"{each.array.name} is {each.layout.words}" for each in changed)


def _explained(choice: _Choice) -> str:
    layout, before, after = choice.layout, choice.before, choice.after
    old, new = ("×".join(map(str, shape)) for shape in (layout.original, layout.shape))
    change = f"from {old} to {new}" if old != new else "in place"
    words = f"{choice.array.name} is {layout.words} {change}, {_purpose(choice)}. "
    words += f"By the model its conflicts go from {before.conflicts:,} to {after.conflicts:,}"
    if not after.run_bytes:
        return f"{words}."
    return f"{words}, once vectorize has made one load of each run of {after.run_bytes} bytes."


def _left(choice: _Choice) -> str:
    count = f"{choice.after.conflicts:,}"
    return f"{choice.array.name} keeps {count} conflicts: no layout that fits has fewer."
