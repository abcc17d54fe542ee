"""How far an inner loop may reach in any outer iteration, in terms that the host can evaluate.

    for i in parallel(n):
        for j in parallel(i + 1):       ->      j lies in (0, n), and has at most n values

A bound may be too wide, which only idles threads. It must never be too narrow.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kernelkit.analysis.knowledge import conjuncts
from kernelkit.ir.arithmetic import (
    TRUE,
    Linear,
    add,
    all_of,
    ceildiv,
    compare,
    constant,
    integer,
    is_entered,
    last,
    mul,
    simplified,
    sub,
    trip_count,
)
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Apply, Cast, Const, Expr, Map, Pick, Range, Select
from kernelkit.ir.ops import COMPARISONS, Op
from kernelkit.ir.types import INT
from kernelkit.ir.walk import names_in, reads_memory, size_of, subexpressions
from kernelkit.passes.common.extremes import extremes
from kernelkit.passes.flatten.scopes import Scope, names_behind
from kernelkit.passes.flatten.setting import Setting

LARGEST_BOUND = 120  # in nodes
SAFE = {Op.ADD, Op.SUB, Op.MUL, Op.NEG, Op.MIN, Op.MAX, Op.ABS, Op.AND, Op.OR, Op.NOT, *COMPARISONS}


@dataclass(frozen=True)
class Extent:
    low: Expr
    high: Expr  # one past the last
    gate: Expr = TRUE  # unless this holds, the loop is not reached and its ends may not exist

    @property
    def is_present(self) -> Expr:
        return all_of([self.gate, simplified(compare(self.low, Op.LT, self.high))])


def extent_of(loop: Map, setting: Setting) -> Extent | None:
    """The values that the index may take."""
    scope = setting.scopes[loop.origin]
    bounds = scope.range(loop.range)
    if (step := constant(bounds.step)) is None:
        return None
    is_exact = abs(step) > 1 and constant(trip_count(bounds)) is not None
    end = add(last(bounds), 1 if step > 0 else -1) if is_exact else bounds.stop
    low, high = (bounds.start, end) if step > 0 else (add(end, 1), add(bounds.start, 1))
    return _gated(_bound(low, -1, scope, setting), _bound(high, 1, scope, setting), scope, setting)


def count_of(loop: Map, setting: Setting) -> Extent | None:
    """From zero to the most iterations that the loop may have."""
    scope = setting.scopes[loop.origin]
    bounds = scope.range(loop.range)
    if step := constant(bounds.step):
        span = _bound(mul(sub(bounds.stop, bounds.start), step // abs(step)), 1, scope, setting)
        count = span and ceildiv(span, abs(step))
    else:
        count = _bound(trip_count(bounds), 1, scope, setting) or _longest(bounds, scope, setting)
    return _gated(integer(0), count, scope, setting)


def likely_width(extent: Extent | None, setting: Setting) -> int | None:
    if extent is None:
        return None
    width = Select(extent.is_present, sub(extent.high, extent.low), integer(0), INT)
    return value_at(width, setting.context.sizes)


def is_for_the_host(setting: Setting, *exprs: Expr) -> bool:
    return not reads_memory(*exprs) and names_behind(*exprs).isdisjoint(setting.varying)


def may_fail(setting: Setting, *exprs: Expr, given: Sequence[Expr] = ()) -> bool:
    """Whether the host might raise an error, if it evaluated these where Python would not."""
    facts = setting.on_host.also(*given) if given else setting.on_host

    def is_safe(part: Expr) -> bool:
        match part:
            case Apply(Op.FLOORDIV | Op.MOD, (_, divisor)) if divisor.type == INT:
                return facts.proves(compare(divisor, Op.NE, 0))
            case Apply(op):
                return op in SAFE
            case Cast(value):
                return not value.type.is_inexact
        return not isinstance(part, Pick)

    return not all(map(is_safe, subexpressions(*exprs)))


def extreme(op: Op, values: Iterable[Expr]) -> Expr:
    """The MIN or the MAX. Of values that differ by a constant, only one is kept."""
    best: dict[object, Linear] = {}
    for line in map(Linear.of, values):
        rival = best.setdefault(key := frozenset(line.terms.items()), line)
        if (line.offset > rival.offset) == (op is Op.MAX):
            best[key] = line
    return _balanced(op, [line.expr() for line in best.values()])


def _balanced(op: Op, values: Sequence[Expr]) -> Expr:
    if (half := len(values) // 2) == 0:
        return values[0]
    return Apply(op, (_balanced(op, values[:half]), _balanced(op, values[half:])), INT)


def _longest(bounds: Range, scope: Scope, setting: Setting) -> Expr | None:
    """Whatever its step, a range has no more values than lie between its ends."""
    return _bound(Apply(Op.ABS, (sub(bounds.stop, bounds.start),), INT), 1, scope, setting)


def _gated(low: Expr | None, high: Expr | None, scope: Scope, setting: Setting) -> Extent | None:
    """With the conditions around the loop that the host needs, to evaluate these ends safely."""
    if low is None or high is None:
        return None
    conditions = [part for each in scope.conditions for part in conjuncts(each)]
    usable = [c for c in conditions if is_for_the_host(setting, c) and not may_fail(setting, c)]
    if not may_fail(setting, low, high):
        # A loop that this call never reaches should not widen the box.
        shut = (each for each in usable if value_at(each, setting.context.sizes) in (False,))
        return Extent(low, high, all_of(shut))
    if not may_fail(setting, low, high, given=usable):
        return Extent(low, high, all_of(usable))
    # The host may evaluate these only where Python is sure to.
    entered = [is_entered(bounds) for bounds in scope.loops.values()]
    first, rest = entered[: len(setting.maps)], entered[len(setting.maps) :]
    may_gate_fail = may_fail(setting, *rest) or (rest and may_fail(setting, *conditions))
    if scope.may_be_skipped or may_gate_fail:
        return None
    gate = all_of([*first, *rest, *conditions])
    return Extent(low, high, gate) if is_for_the_host(setting, gate) else None


def _bound(expr: Expr, sign: int, scope: Scope, setting: Setting) -> Expr | None:
    """No value of `expr` is larger than this, or smaller if `sign` is -1."""
    expr = simplified(expr)
    if is_for_the_host(setting, expr):
        return expr
    if size_of(expr) > LARGEST_BOUND or reads_memory(expr):
        return None
    terms = Linear.of(expr).terms
    depths = {index.name: depth for depth, index in enumerate(scope.loops)}

    def urgency(term: Expr) -> tuple[bool, int]:
        """Choices go first, so that `min(n, i + 3) - max(0, i - 2)` loses its i."""
        return bool(_choices(term)), max(depths.get(name, -1) for name in names_in(term))

    term = max((each for each in terms if not is_for_the_host(setting, each)), key=urgency)
    rest, factor = sub(expr, mul(term, terms[term])), terms[term]
    way = sign if factor > 0 else -sign
    cases = _choices(term) or _ends(term, way, scope, setting)
    found = [_bound(add(rest, mul(case, factor)), sign, scope, setting) for case in cases]
    usable = [each for each in found if each is not None]
    widest, narrowest = (Op.MAX, Op.MIN) if sign > 0 else (Op.MIN, Op.MAX)
    if isinstance(term, Apply) and term.op is (Op.MIN if way > 0 else Op.MAX):
        return extreme(narrowest, usable) if usable else None  # either side is a bound
    return extreme(widest, usable) if usable and usable == found else None


def _choices(term: Expr) -> tuple[Expr, ...]:
    """The term is always one of these."""
    match term:
        case Apply(Op.MIN | Op.MAX, args):
            return args
        case Apply(Op.ABS, (operand,)):
            return operand, sub(0, operand)
        case Select(_, then, otherwise):
            return then, otherwise
    return ()


def _ends(term: Expr, sign: int, scope: Scope, setting: Setting) -> Sequence[Expr]:
    """Where `sign * term` may peak, as the innermost of its loops runs."""
    match term:
        case Apply(Op.MOD, (_, Const(int(divisor)))) if divisor > 0:
            return [integer(divisor - 1 if sign > 0 else 0)]
    indices = [index for index in scope.loops if index.name in names_in(term)]
    if not indices:
        return ()
    return extremes(term, {indices[-1]: scope.loops[indices[-1]]}, sign, setting.facts) or ()
