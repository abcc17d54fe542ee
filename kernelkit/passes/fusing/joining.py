"""Make one nest of two that go over the same box.

    for i in range(n):
        y[i] = f(x[i])                  for i in range(n):
    for k in range(n):          ->          y[i] = f(x[i])
        z[k] = y[k] + 1                     z[i] = y[i] + 1

Legal when no variable passes between the two, and they meet in an array only at the same
iteration. Then each element still sees the first loop before the second, and the joined loop is as
parallel as they were.
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import Linear, constant
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import Block, Check, Expr, For, Load, Stmt, Store, Var
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.program import Assumption
from kernelkit.ir.walk import expressions, names_in, reads_memory, stored
from kernelkit.passes.common.trees import every, with_variables
from kernelkit.passes.fusing.state import State
from kernelkit.passes.fusing.survey import Order
from kernelkit.passes.fusing.sweeps import Sweep, sites


def joined(first: Sweep, between: Block, second: Sweep, state: State) -> tuple[Block, For, Block]:
    """The one nest, with what stood between the two placed before or after it. Raises Refusal."""
    provided = _same_box_if(first, second, state)
    before, after = _moved_aside(first, between, second, state)
    _require_gain(first, second, state)
    _require_own_variables(first, second, state)
    one, other = state.effects(first.outer), state.effects(second.outer)
    indices = _indices(first, second, state)
    halves = [_in_terms_of(sweep, indices) for sweep in (first, second)]
    shared = (one.writes & other.touches) | (other.writes & one.touches)
    for name in sorted(shared):
        _require_own_elements(name, (*halves[0], *halves[1]), first, indices, state)
    # A loop that folds keeps its origin, since the survey knows it by that.
    kept = first if first.order is Order.FOLDS else second
    body: Block = (*halves[0], *halves[1])
    levels = zip(first.loops, second.loops, kept.loops, indices, strict=True)
    for a, b, loop, index in reversed(list(levels)):
        promised = a.promised and b.promised
        nest = replace(loop, index=index, body=body, promised=promised, span=a.span)
        body = (nest,)
    state.assumed += (Assumption(each, "merged loops must have one range") for each in provided)
    return before, nest, after


def _same_box_if(first: Sweep, second: Sweep, state: State) -> list[Expr]:
    """Only a value that passes from one nest to the other is worth an assumption."""
    different = Refusal("their ranges differ")
    if len(first.loops) != len(second.loops):
        raise different
    provided: list[Expr] = []
    for a, b in zip(first.loops, second.loops, strict=True):
        for one, other in zip(expressions(a), expressions(b), strict=True):
            if (needs := state.survey.equal_if(one, other, first.outer, second.outer)) is None:
                raise different
            provided += needs
    if provided and not state.effects(first.outer).writes & state.effects(second.outer).touches:
        raise different
    return provided


def _require_gain(first: Sweep, second: Sweep, state: State) -> None:
    pair = (first, second)
    one, other = (state.effects(sweep.outer) for sweep in pair)
    if any(s.has_inner_loops for s in pair) and any(s.order is Order.FOLDS for s in pair):
        raise Refusal("a reduction over all rows would hold back the work on each row")
    is_linked = bool(one.writes & other.touches)
    is_tiled = any(sweep.has_reuse for sweep in pair)
    if is_tiled and (not is_linked or all(sweep.has_inner_loops for sweep in pair)):
        raise Refusal("each nest is better tiled alone")
    if not is_linked and len({(_fastest(s, state), s.has_inner_loops) for s in pair}) > 1:
        raise Refusal("the nests walk through memory in different ways")


def _fastest(sweep: Sweep, state: State) -> int | None:
    """The depth of the loop that walks along memory in the last access, as a rule a store."""
    for site in reversed(list(sites(sweep.body))):
        element = site.element
        is_by_columns = element.array.name in state.survey.program.column_major
        for index in element.indices if is_by_columns else reversed(element.indices):
            for depth, own in enumerate(sweep.indices):
                if own.name in names_in(index):
                    return depth
    return None


def _moved_aside(first: Sweep, between: Block, second: Sweep, state: State) -> tuple[Block, Block]:
    """What stands between the nests goes before the first, or else waits until after the second."""
    before: list[Stmt] = []
    waiting: list[Stmt] = [first.outer]
    given = {array.name for array in state.survey.program.input_arrays}
    for stmt in between:
        own, passed = state.effects(stmt), list(map(state.effects, waiting))
        clashes = any(map(own.clashes, passed))
        # An error may come sooner, unless the caller could tell from an array.
        may_be_early = isinstance(stmt, Check) and not any(each.writes & given for each in passed)
        if own.may_leave and (clashes or not may_be_early):
            raise Refusal("the code between the loops may end the run")
        # After that, a store through the other name would not seem to reach the waiting code.
        if any(state.survey.ends_an_alias(stmt, each.touches) for each in passed):
            raise Refusal("the code between the loops rebinds an array that has two names")
        if not clashes:
            before.append(stmt)
        elif own.clashes(state.effects(second.outer)):
            raise Refusal("the code between the loops needs the first, and the second needs it")
        else:
            waiting.append(stmt)
    return tuple(before), tuple(waiting[1:])


def _indices(first: Sweep, second: Sweep, state: State) -> tuple[Var, ...]:
    """The first nest's, but for those whose names the second uses in another way."""
    taken = state.effects(second.outer).names - {index.name for index in second.indices}
    fresh = state.survey.names.fresh
    return tuple(Var(fresh(i.name), i.type) if i.name in taken else i for i in first.indices)


def _in_terms_of(sweep: Sweep, indices: tuple[Var, ...]) -> Block:
    values: dict[Expr, Expr] = dict(zip(sweep.indices, indices, strict=True))
    return sweep.body if sweep.indices == indices else with_variables(sweep.body, values)


def _require_own_variables(first: Sweep, second: Sweep, state: State) -> None:
    """Neither nest may need a variable as the other leaves it."""
    one, other = state.effects(first.outer), state.effects(second.outer)
    variables = (one.sets & live_in((second.outer,))) | (other.sets & live_in((first.outer,)))
    if second.order is Order.FOLDS:  # `if c: found = True` builds on a value that it never reads
        results = one.sets & other.sets & state.survey.outliving
        variables |= results & live_in(second.body, after=results)
    if variables:
        raise Refusal(f"one loop must finish with {listed(sorted(variables))} before the next")


def _require_own_elements(
    name: str, body: Block, box: Sweep, indices: tuple[Var, ...], state: State
) -> None:
    """Each loop must have an axis of the array along which all use one index, its own."""
    survey = state.survey
    stores = every(Store, body)
    names = set[str]().union(*(each for each in map(survey.may_write, stores) if name in each))
    found = dict.fromkeys(site.element for site in sites(body) if site.element.array.name in names)
    if name not in stored(body) or len({element.array for element in found}) > 1:
        raise Refusal(f"{listed(sorted(names))} may be one array")
    array = next(iter(found)).array
    varying = set_in(body) | {index.name for index in indices}
    axes = [list({Linear.of(e.indices[axis]).expr() for e in found}) for axis in range(array.ndim)]
    lines = [Linear.of(axis[0]) for axis in axes if len(axis) == 1]
    for index, loop in zip(indices, box.loops, strict=True):
        own = [line for line in lines if _follows(line, index, varying)]
        is_plain = any(_is_never_negative(line, index, loop) for line in own)
        if not is_plain and not (own and survey.stays_in_bounds(array)):
            raise Refusal(f"{_spelled(list(found))} may belong to different iterations")


def _follows(line: Linear, index: Var, varying: set[str]) -> bool:
    """Whether it is a multiple of the index, plus what is the same in every iteration."""
    rest = [term for term in line.terms if term != index]
    return index in line.terms and not reads_memory(*rest) and not names_in(*rest) & varying


def _is_never_negative(line: Linear, index: Var, loop: For) -> bool:
    """Else two iterations may meet, since `a[-1]` and `a[n - 1]` are one element."""
    start, step, factor = constant(loop.range.start), constant(loop.range.step), line.terms[index]
    if start is None or step is None or len(line.terms) > 1:
        return False
    return factor * step > 0 and factor * start + line.offset >= 0


def _spelled(found: list[Load]) -> str:
    return listed(f"`{as_written(element)}`" for element in found[:3])
