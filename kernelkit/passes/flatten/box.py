"""Give the inner maps one axis of the grid, where each element stays with one thread.

    for i in parallel(n):                   for i in parallel(n):
        count[i] += 1                           for j in parallel(max(m, p, 1)):
        for j in parallel(m):                       if j == 0:
            a[i, j] += 1            ->                  count[i] += 1
        for k in parallel(p):                       if j < m:
            b[i, k] += 2                                a[i, j] += 1
                                                    if j < p:
                                                        b[i, j] += 2

A thread runs its own share of each piece in the order of the text. So this is legal exactly when
the new loop is parallel, which is what the analysis of dependences is asked.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kernelkit.analysis.assumptions import relations_of, sizes_in
from kernelkit.analysis.knowledge import Place, in_range
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import (
    TRUE,
    add,
    all_of,
    compare,
    constant,
    integer,
    is_entered,
    mod,
    nth,
    precedes_stop,
    sub,
    trip_count,
    upto,
)
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import (
    Alloc,
    Assign,
    Block,
    Check,
    Expr,
    For,
    Guard,
    Map,
    Range,
    Stmt,
    Var,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import listed, range_arguments
from kernelkit.ir.program import Assumption
from kernelkit.ir.teams import is_team_map
from kernelkit.ir.types import INT
from kernelkit.ir.walk import expressions, mentioned, reads_memory, size_of, substituted
from kernelkit.passes.common.assuming import Assuming
from kernelkit.passes.common.nests import outermost_maps, targets_of, with_outermost_maps
from kernelkit.passes.common.wording import loops_named
from kernelkit.passes.flatten.axes import Axis, axis_for, common_range
from kernelkit.passes.flatten.crossings import require_own_elements
from kernelkit.passes.flatten.leaders import beside, exported, needs_leader, with_leaders
from kernelkit.passes.flatten.sampling import box_picture
from kernelkit.passes.flatten.setting import Outcome, Setting

LONGEST_END = 7  # nodes. A longer end of the range gets a name, and is left out of proofs


def unguarded(setting: Setting) -> Outcome | None:
    """The simplest case: the siblings have one range, and nothing beside them needs a leader."""
    siblings, others = list(outermost_maps(setting.body)), list(beside(setting.body))
    bounds = common_range(siblings, setting)
    if not bounds or any(map(is_team_map, outermost_maps(with_leaders(setting.body, setting)))):
        return None
    assuming = Assuming(setting.context.fixed_sizes)
    if any(_matters(stmt, setting) for stmt in others):
        # With a loop beside them, it pays to assume a thread rather than guard every turn.
        goal, has_loop = is_entered(bounds), any(isinstance(s, For | While) for s in others)
        sizes = sizes_in([goal, *setting.facts.about(goal)], assuming.sizes if has_loop else {})
        why = f"{loops_named(siblings)} must not be empty"
        if not assuming.proves(setting.facts, goal, list(relations_of(sizes)), why):
            return None
    return _merged(setting, setting.body, Axis(bounds), tuple(assuming.made))


def guarded(setting: Setting) -> Outcome:
    """The general case, with a guard on each piece. No variable may be read after the nest."""
    led = with_leaders(setting.body, setting)
    is_needed = any(
        _matters(stmt, setting) or (isinstance(stmt, Assign) and needs_leader(stmt, setting))
        for stmt in beside(setting.body)
    ) or any(map(is_team_map, outermost_maps(led)))
    siblings = list(outermost_maps(setting.body))
    return _merged(setting, led, axis_for(siblings, setting, is_needed), ())


def _matters(stmt: Stmt, setting: Setting) -> bool:
    """Whether it may raise an error or leave a value, so that it must run though no map does."""
    is_kept = isinstance(stmt, Assign) and stmt.var.name in setting.live
    return is_kept or isinstance(stmt, Check) or reads_memory(*expressions(stmt))


def _merged(setting: Setting, led: Block, axis: Axis, assumed: tuple[Assumption, ...]) -> Outcome:
    """`led` is the body, in which what must happen once stands in a leader's map."""
    pieces = list(outermost_maps(led))
    siblings = [piece for piece in pieces if not is_team_map(piece)]
    _require_own_variables(pieces, setting)
    index = _index_for(siblings, axis, setting)
    on_host, bounds = _named_ends(index, axis.range, setting)
    conditions = {piece.origin: _admitting(piece, index, axis, bounds, setting) for piece in pieces}
    body = with_outermost_maps(led, lambda piece: _region(piece, index, axis, bounds, conditions))
    loop = Map(index, bounds, body, span=siblings[0].span, origin=siblings[0].origin)
    loop = replace(loop, reductions=setting.reductions)
    provided = require_own_elements(replace(loop, range=axis.range), led, setting, on_host)
    return Outcome(
        (loop,),
        *_explained(siblings, len(pieces) - len(siblings), loop, axis, conditions),
        on_host=on_host,
        provided=(*assumed, *provided),
        box=box_picture(setting, pieces, index, axis.range, axis.is_counted, conditions),
    )


def _require_own_variables(pieces: Sequence[Map], setting: Setting) -> None:
    for piece in pieces:
        if own := targets_of(piece.reductions) - targets_of(setting.reductions):
            raise Refusal(f"the threads of {loops_named([piece])} add up {listed(sorted(own))}")
        if names := [target.name for target in exported(piece, setting)]:
            raise Refusal(f"one thread works out {listed(names)}, which others then need")
    if any(each.along for each in setting.reductions):
        raise Refusal("in another order, another of the equal values might be found first")
    led_alone = {stmt.origin for piece in pieces for stmt in beside(piece.body)}
    for stmt in beside(setting.body):
        if isinstance(stmt, Alloc) and stmt.origin not in led_alone:
            raise Refusal(f"the threads of one {setting.indices} share the array {stmt.array.name}")


def _index_for(siblings: Sequence[Map], axis: Axis, setting: Setting) -> Var:
    """The index that most siblings have, unless its name has another use in the body."""
    usual, _ = Counter(each.index for each in siblings).most_common(1)[0]
    names = setting.context.names
    if axis.is_counted:
        return Var(names.fresh(f"{usual.name}_number"), INT)
    others = with_outermost_maps(setting.body, lambda loop: () if loop.index == usual else (loop,))
    return Var(names.fresh(usual.name), INT) if usual.name in mentioned(others) else usual


def _named_ends(index: Var, bounds: Range, setting: Setting) -> tuple[Block, Range]:
    on_host: list[Stmt] = []

    def named(end: Expr, word: str) -> Expr:
        if size_of(end) <= LONGEST_END:
            return end
        var = Var(setting.context.names.fresh(f"{index.name}_{word}"), INT)
        if (value := value_at(end, setting.context.sizes)) is not None:
            setting.context.sizes[var] = value
        note = "" if on_host else "the box that holds the iterations of every inner loop"
        on_host.append(Assign(var, end, span=setting.body[0].span, note=note))
        return var

    ends = Range(named(bounds.start, "start"), named(bounds.stop, "stop"), bounds.step)
    return tuple(on_host), ends


def _admitting(piece: Map, index: Var, axis: Axis, bounds: Range, setting: Setting) -> Expr:
    """The condition on which a thread runs the piece, less what is sure to hold."""
    if is_team_map(piece):
        return compare(index, Op.EQ, bounds.start)
    scope = setting.scopes[piece.origin]
    known = scope.range(piece.range)
    if known == axis.range and not axis.is_counted:
        return TRUE
    short = (c for c in in_range(index, axis.range) if size_of(c) <= 3 * LONGEST_END)
    loops = (c for each in scope.loops.items() for c in in_range(*each))
    facts = setting.on_host.without({Place(index.name)}).also(*loops, *short)
    written, followed = (_conditions(index, each, axis) for each in (piece.range, known))
    pairs = zip(written, followed, strict=True)
    return all_of(one for one, other in pairs if reads_memory(other) or not facts.proves(other))


def _conditions(index: Var, bounds: Range, axis: Axis) -> tuple[Expr, ...]:
    if axis.is_counted:
        return (precedes_stop(nth(bounds, index), bounds),)
    started, unfinished, *_ = in_range(index, bounds)
    if (step := constant(bounds.step)) is None:  # a variable, whose value the box has followed
        return started, unfinished, compare(mod(sub(index, bounds.start), bounds.step), Op.EQ, 0)
    distance = sub(index, bounds.start) if step > 0 else sub(bounds.start, index)
    return (
        started,
        unfinished,
        compare(mod(distance, abs(step)), Op.EQ, 0) if abs(step) > 1 else TRUE,
    )


def _region(
    piece: Map, index: Var, axis: Axis, bounds: Range, conditions: dict[int, Expr]
) -> Block:
    """A piece's body under its guard, in terms of the shared index."""
    note = ""
    if is_team_map(piece):
        body, admits = piece.body, Range(bounds.start, add(bounds.start, 1), integer(1))
        note = "this must run once, so one thread does it"
    elif axis.is_counted:
        found = Assign(piece.index, nth(piece.range, index), span=piece.span)
        body, admits = (found, *piece.body), upto(trip_count(piece.range))
    else:
        body, admits = substituted(piece.body, {piece.index: index}), piece.range
    if (condition := conditions[piece.origin]) == TRUE:
        return body
    return (Guard(condition, body, index=index, admits=admits, span=piece.span, note=note),)


def _explained(
    siblings: Sequence[Map], leaders: int, loop: Map, axis: Axis, conditions: dict[int, Expr]
) -> tuple[str, str]:
    name, is_one = loop.index.name, len(siblings) == 1
    has_guards = any(conditions[each.origin] != TRUE for each in siblings)
    summary = f"{name} joins the grid" if is_one else f"{len(siblings)} loops share the axis {name}"
    verb = "becomes" if is_one else "become"
    sentences = [
        f"{loops_named(siblings)} {verb} the axis {name}, range({range_arguments(loop.range)})."
    ]
    if axis.is_counted:
        sentences.append("It counts iterations, so that few threads idle whatever the indices are.")
    if has_guards:
        sentences.append("A guard picks out a loop's own iterations, and the other threads idle.")
    if leaders:
        sentences.append("The first thread alone runs what must happen once.")
    sentences.append("Each element stays with one thread, so no thread waits for another.")
    return summary, " ".join(sentences)
