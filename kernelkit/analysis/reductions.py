"""Does a loop touch a variable or an array only to fold values into it?

It does if every write is an update with one associative operator, and nothing else reads it.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from kernelkit.analysis.accesses import arrays_used
from kernelkit.analysis.definitions import Definitions, are_apart
from kernelkit.analysis.folds import NOUNS, NoReduction, mixed
from kernelkit.analysis.updates import Update, Updates
from kernelkit.ir.aliases import Pairs, partners
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import Liveness, live_in
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Block,
    Const,
    Expr,
    For,
    If,
    Load,
    Reduction,
    Return,
    Stmt,
    Store,
    Var,
    View,
)
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.printing import headline
from kernelkit.ir.walk import (
    assigned,
    blocks,
    contains,
    expressions,
    loads_in,
    mentioned,
    names_in,
    operands,
    rewrite,
    statements,
    subexpressions,
    substituted,
    with_blocks,
)


@dataclass(frozen=True)
class Recognised:
    body: Block  # with the updates in canonical form
    reductions: tuple[Reduction, ...]  # an array may have one for each of its elements
    hastened: tuple[Load, ...]  # now evaluated where Python may skip them


def candidates(loop: For, live_after: Collection[str]) -> Iterator[Var | Array]:
    """What goes from one iteration to the next, by a quick look."""
    targets = assigned(loop.body)
    kept = live_in(loop.body, frozenset(targets).intersection(live_after))
    yield from (var for var in targets.values() if isinstance(var, Var) and var.name in kept)
    stores = [stmt for stmt in statements(loop.body) if isinstance(stmt, Store)]
    read = {load.array for load in loads_in(loop.body)}
    updated = (s.array for s in stores if s.array in read or isinstance(s.value, Const))
    for array in dict.fromkeys(array for array in updated if array.name not in targets):
        axes = zip(*(store.indices for store in stores if store.array == array), strict=True)
        if not any(set(axis) == {loop.index} for axis in axes):
            yield array


def recognised(
    loop: For, target: Var | Array, live_after: Collection[str], aliases: Pairs
) -> Recognised | NoReduction | None:
    """None for what does not even look like an accumulator: it is never made from itself."""
    updates = Updates(target, live_after)
    try:
        body = updates.body(_without_loans(loop.body, target, live_after), Definitions(aliases))
        if not updates.found or (updates.overwrites and all(map(_is_flag, updates.found))):
            return None
        body = _without_temporaries(replace(loop, body=body), updates)
        _require_one_operator(updates)
        _require_no_other_use(body, updates)
    except NoReduction as obstacle:
        return obstacle
    if others := (partners(target.name, aliases) - {target.name}) & arrays_used(body):
        return NoReduction(f"{min(others)} may be the same array")
    reductions = (
        Reduction(target, each.term.family, tuple(v for v in _variables(body) if v in each.along))
        for each in updates.found
    )
    loads = (part for part in subexpressions(*updates.hastened) if isinstance(part, Load))
    return Recognised(body, tuple(dict.fromkeys(reductions)), tuple(loads))


def _without_loans(body: Block, target: Var | Array, live_after: Collection[str]) -> Block:
    """`t = s`, a loop that adds to t, and `s = t`: a helper that is handed s may as well use it."""
    for stmt in statements(body):
        match stmt:
            case Assign(copy, Var() as source) if source == target and copy.name not in live_after:
                shorter = _in_place(body, stmt, source)
                body = body if copy.name in mentioned(shorter) else shorter
    return body


def _in_place(block: Block, loan: Assign, target: Var) -> Block:
    """With the target in place of its copy, from the loan until the copy is assigned back."""

    def renamed(stmt: Stmt) -> Block:
        if isinstance(stmt, Assign) and stmt.var == loan.var:
            return (replace(stmt, var=target),)
        return (stmt,)

    origins, repaid = [stmt.origin for stmt in block], Assign(target, loan.var)
    if loan.origin not in origins:
        return tuple(with_blocks(s, lambda inner: _in_place(inner, loan, target)) for s in block)
    start = origins.index(loan.origin)
    stop = block.index(repaid, start) if repaid in block[start:] else start
    between = block[start + 1 : stop]
    if not contains(between, For) or target.name in mentioned(between) or any(jumps_out(between)):
        return block
    between = rewrite(substituted(between, {loan.var: target}), renamed)
    return (*block[:start], *between, *block[stop + 1 :])


def _variables(body: Block) -> Iterator[Var]:
    return (var for var in assigned(body).values() if isinstance(var, Var))


def _is_flag(update: Update) -> bool:
    return isinstance(update.term.value, Const) and update.held.type.kind == "b"


def _without_temporaries(loop: For, updates: Updates) -> Block:
    """Drop the copies of the running value, which the updates no longer need."""
    body, own = loop.body, {update.stmt.origin for update in updates.found}
    readers = (s for s in statements(body) if s.origin not in own and _reads(s, updates))
    copies = {*assigned(tuple(readers)), *(var.name for var in updates.improved)}
    copies -= {updates.target.name}
    while copies:
        kept = tuple(each for each in _variables(body) if each.name in updates.live_after)
        liveness = Liveness.of((replace(loop, body=body), Return(kept)))

        def if_needed(stmt: Stmt, liveness: Liveness = liveness) -> Block:
            match stmt:
                case Assign(var) if var.name in copies - liveness.after[stmt.origin]:
                    return ()
                case If() if not any(blocks(stmt)):
                    return ()
            return (stmt,)

        if (leaner := rewrite(body, if_needed)) == body:
            break
        body = leaner
    return body


def _reads(stmt: Stmt, updates: Updates) -> bool:
    match stmt:
        case Alloc(fill=View(array)) if array == updates.target:
            return True
    return any(map(updates.is_read_in, expressions(stmt)))


def _require_one_operator(updates: Updates) -> None:
    distinct = {
        (u.held, u.term.family, u.term.restarts, u.along, u.comparison): u for u in updates.found
    }
    for one, other in itertools.combinations(distinct.values(), 2):
        match one.held, other.held:
            case Load(_, here), Load(_, there) if are_apart(here, there):
                continue
        if NOUNS[one.term.family] != NOUNS[other.term.family]:
            is_certain = one.held == other.held and not (_is_flag(one) or _is_flag(other))
            raise mixed(one.term.family, other.term.family, is_certain)
        if (one.along, one.comparison) != (other.along, other.comparison):
            raise NoReduction("its updates differ in their ties or in what they set")
        if (one.term.family, one.term.restarts) != (other.term.family, other.term.restarts):
            raise NoReduction("its updates differ in what they make of a NaN")


def _require_no_other_use(body: Block, updates: Updates) -> None:
    if updates.overwrites:
        raise NoReduction(f"`{headline(updates.overwrites[0])}` overwrites it")
    own = {stmt.origin for update in updates.found for stmt in statements((update.stmt,))}
    # Asking `if x > best` or `if found` may only be a spelling that we do not know.
    is_arithmetic = all(u.term.family in (Op.ADD, Op.MUL, Op.BITXOR) for u in updates.found)
    improved = {var.name for var in updates.improved}
    for stmt in statements(body):
        if stmt.origin not in own and _reads(stmt, updates):
            is_used = isinstance(stmt, Assign | Store) and _is_used(stmt.value, updates)
            why = f"`{headline(stmt)}` reads its running value"
            raise NoReduction(why, is_arithmetic or is_used)
        uses = names_in(*expressions(stmt))
        if stmt.origin not in own and isinstance(stmt, Assign):
            uses |= {stmt.var.name}
        if shared := uses & improved:
            raise NoReduction(f"{min(shared)}, which is set along with it, is used elsewhere too")


def _is_used(expr: Expr, updates: Updates) -> bool:
    """Whether the running value goes into this one, rather than into a comparison."""
    if isinstance(expr, Apply) and expr.op in COMPARISONS:
        return False
    is_held = (expr.array if isinstance(expr, Load) else expr) == updates.target
    return is_held or any(_is_used(part, updates) for part in operands(expr))
