"""Split a nest into several, each a launch of its own, so that a row can use many blocks.

    for i in parallel(n):                   for i in parallel(n):
        first = a[i, 0]                         first_of[i] = a[i, 0]
        for j in parallel(m):       ->      for i in parallel(n):
            a[i, j] -= first                    first = first_of[i]
                                                for j in parallel(m):
                                                    a[i, j] -= first

Legal because the outer iterations are independent, and each keeps the order of its own pieces. A
variable that crosses the split is worked out again if that takes no data, and is stored otherwise.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import constant
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Array,
    Assign,
    Block,
    Check,
    Expr,
    For,
    Map,
    Stmt,
    Store,
    Var,
    new_origin,
)
from kernelkit.ir.printing import listed
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    contains,
    expressions,
    mentioned,
    reads_memory,
    stored,
    touched,
)
from kernelkit.passes.common.cells import cell_for, read_from, written_to
from kernelkit.passes.common.nests import outermost_maps, targets_of
from kernelkit.passes.common.wording import plural
from kernelkit.passes.flatten.extents import is_for_the_host, may_fail
from kernelkit.passes.flatten.sampling import launches_picture
from kernelkit.passes.flatten.scopes import names_behind
from kernelkit.passes.flatten.setting import Outcome, Setting
from kernelkit.passes.flatten.temporaries import row_counts, row_of, temporaries


@dataclass(frozen=True)
class _Repeated:
    """A loop around maps, which the host takes over."""

    loop: For
    parts: tuple[Block | _Repeated, ...]


def split(setting: Setting, why: str) -> Outcome:
    """The outcome's body is the host's. No variable may be read after the nest."""
    parts = _parts(setting.body, setting)
    launches = list(_launches(parts))
    _require_splittable(parts, launches, setting)
    names, row = setting.context.names, row_of(setting)
    needs = {part[0].origin: _needed_by(part, setting) for part in launches}
    kept = dict.fromkeys(v for each in needs.values() for v, value in each.items() if value is None)
    cells = {var: cell_for(var, names.fresh(f"{var.name}_of"), len(row)) for var in kept}

    def launched(part: Block | _Repeated) -> Block:
        if isinstance(part, _Repeated):
            bounds = setting.scopes[part.loop.origin].range(part.loop.range)
            body = tuple(new for each in part.parts for new in launched(each))
            return (replace(part.loop, range=bounds, body=body, reductions=()),)
        span, live = part[0].span, setting.liveness.after[part[-1].origin]
        found = (
            Assign(var, value or read_from(cells[var], var, row), span=span)
            for var, value in needs[part[0].origin].items()
        )
        left = (var for var in cells if var.name in live and var.name in assigned(part))
        stores = (written_to(cells[var], var, part[-1].span, row) for var in left)
        return _nest((*found, *part, *stores), setting)

    body = tuple(new for part in parts for new in launched(part))
    counts, span = row_counts(setting), setting.maps[0].span
    count = plural(sum(1 for _ in outermost_maps(body)), "launch")
    sentences = [
        f"the loop over {setting.indices} is split into {count}, since {why}.",
        "A launch starts only when the one before it has finished.",
    ]
    if cells:
        sentences.append(f"An array carries {listed(var.name for var in cells)} across.")
    return Outcome(
        body,
        f"{setting.indices} is split into {count}",
        " ".join(sentences),
        tuple(Alloc(cell, counts, span=span) for cell in cells.values()),
        box=launches_picture(setting, launches),
    )


def _parts(block: Block, setting: Setting) -> tuple[Block | _Repeated, ...]:
    parts: list[Block | _Repeated] = []
    for stmt in block:
        if isinstance(stmt, For) and _can_move_to_host(stmt, setting):
            inner = _parts(stmt.body, setting)
            parts.append(_Repeated(stmt, inner))
        elif parts and isinstance(parts[-1], tuple) and not _must_wait(stmt, parts[-1], setting):
            parts[-1] += (stmt,)
        else:
            parts.append((stmt,))
    return tuple(parts)


def _can_move_to_host(loop: For, setting: Setting) -> bool:
    ends = [setting.scopes[loop.origin].known(end) for end in expressions(loop)]
    is_known = is_for_the_host(setting, *ends) and not may_fail(setting, *ends)
    is_steady = bool(constant(loop.range.step))
    return is_known and is_steady and contains(loop.body, Map) and not any(jumps_out(loop.body))


def _must_wait(stmt: Stmt, part: Block, setting: Setting) -> bool:
    """Whether a statement starts a new launch, rather than join the part before it."""
    if not contains((*part, stmt), Map):
        return False
    targets = targets_of(setting.reductions)
    if all(isinstance(each, Assign) for each in part) and targets.isdisjoint(mentioned(part)):
        return bool(stored((stmt,)) & touched(part).keys())
    if targets.isdisjoint(mentioned(part)) != targets.isdisjoint(mentioned((stmt,))):
        return True
    earlier, later = touched(part).keys(), touched((stmt,)).keys()
    return bool(stored(part) & later or stored((stmt,)) & earlier)


def _launches(parts: tuple[Block | _Repeated, ...]) -> Iterator[Block]:
    for part in parts:
        yield from _launches(part.parts) if isinstance(part, _Repeated) else (part,)


def _require_splittable(
    parts: tuple[Block | _Repeated, ...], launches: list[Block], setting: Setting
) -> None:
    targets = targets_of(setting.reductions)
    if parts == (setting.body,):
        raise Refusal("there is no place to split it")
    if temporaries(setting) or any(isinstance(stmt, Alloc) for part in launches for stmt in part):
        raise Refusal("an array of one iteration would have to outlive a launch")
    carried = (live_in(setting.body) & setting.private) - targets
    if carried or may_fail(setting, *row_counts(setting)):
        raise Refusal("its variables cannot be carried from one launch to the next")
    folding = [part for part in launches if not targets.isdisjoint(mentioned(part))]
    is_in_order = len(folding) == 1 and folding[0] in parts
    if any(each.along for each in setting.reductions) and not is_in_order:
        raise Refusal("in another order, another of the equal values might be found first")


def _needed_by(part: Block, setting: Setting) -> dict[Var, Expr | None]:
    """The variables that come from earlier parts, each with a value if it can be had again."""
    live = setting.liveness.before[part[0].origin] & setting.private
    live -= targets_of(setting.reductions)
    values = setting.scopes[part[0].origin].values

    def again(var: Var) -> Expr | None:
        value = values.get(var)
        if value is None or reads_memory(value) or names_behind(value) & setting.private:
            return None
        return value

    used = (each for each in mentioned(part).values() if not isinstance(each, Array))
    return {var: again(var) for var in used if var.name in live}


def _nest(body: Block, setting: Setting) -> Block:
    used = mentioned(body)
    is_folding = not targets_of(setting.reductions).isdisjoint(used)
    if not (is_folding or contains(body, Store, Check) or reads_memory(*all_subexpressions(body))):
        return ()
    for loop in reversed(setting.maps):
        reductions = tuple(each for each in loop.reductions if each.target.name in used)
        body = (replace(loop, body=body, reductions=reductions, origin=new_origin()),)
    return body
