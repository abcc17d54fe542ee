"""Choose the one range that stands for the ranges of all the siblings.

    (100, 140) and (120, 190)       ->      (100, 190)      their bounding box
    (0, 40) and (9000, 9070)        ->      (0, 70)         counted, as the box would be idle

Siblings are the outermost maps in the body of one nest.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kernelkit.analysis.facts import Facts
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import (
    TRUE,
    add,
    all_of,
    any_of,
    compare,
    constant,
    integer,
    is_entered,
    negated,
    sub,
)
from kernelkit.ir.nodes import Expr, Map, Range, Select
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT
from kernelkit.passes.flatten.extents import (
    Extent,
    count_of,
    extent_of,
    extreme,
    is_for_the_host,
    likely_width,
    may_fail,
)
from kernelkit.passes.flatten.setting import Setting

MOSTLY_IDLE = 4  # a box this many times as wide as its longest loop is not worth launching
MOST_TRIED = 3  # ranges, in the search for one that is not empty


@dataclass(frozen=True)
class Axis:
    range: Range
    is_counted: bool = False  # its values number each loop's iterations, from zero


def common_range(siblings: Sequence[Map], setting: Setting) -> Range | None:
    """The range that all the siblings have, in every outer iteration, if they have one."""
    first, *others = (setting.scopes[loop.origin].range(loop.range) for loop in siblings)
    ends = (first.start, first.stop, first.step)
    if not is_for_the_host(setting, *ends) or may_fail(setting, *ends):
        return None
    if not setting.on_host.proves(compare(first.step, Op.NE, 0)):
        return None

    def is_same(other: Range) -> bool:
        pairs = zip(ends, (other.start, other.stop, other.step), strict=True)
        equal = all_of(compare(one, Op.EQ, two) for one, two in pairs)
        return is_for_the_host(setting, equal) and setting.on_host.proves(equal)

    is_reached = likely_width(count_of(siblings[0], setting), setting) != 0
    return first if is_reached and all(map(is_same, others)) else None


def axis_for(siblings: Sequence[Map], setting: Setting, is_needed: bool) -> Axis:
    """`is_needed` asks for a thread even if every range is empty, to run what stands beside."""
    axis = _tightest(siblings, setting, is_needed)
    if not is_needed or setting.facts.proves(is_entered(axis.range)):
        return axis
    start, stop = axis.range.start, axis.range.stop
    if (constant(axis.range.step) or 0) > 0:
        stop = extreme(Op.MAX, [stop, add(start, 1)])
    else:
        stop = extreme(Op.MIN, [stop, sub(start, 1)])
    return replace(axis, range=replace(axis.range, stop=stop))


def _tightest(siblings: Sequence[Map], setting: Setting, is_needed: bool) -> Axis:
    if (common := common_range(siblings, setting)) and (constant(common.step) or not is_needed):
        return Axis(common)
    extents = [extent_of(loop, setting) for loop in siblings]
    counts = [count_of(loop, setting) for loop in siblings]
    box, counted = _hull(extents, setting), _hull(counts, setting)
    width, longest = likely_width(box, setting), likely_width(counted, setting)
    if width is not None and longest is not None:
        is_idle = width > max(MOSTLY_IDLE * longest, 2 * setting.context.arch.warp_size)
        box = None if is_idle else box
    if chosen := box or counted:
        return Axis(Range(chosen.low, chosen.high, integer(1)), is_counted=box is None)
    raise Refusal("the host cannot tell how many iterations to launch")


def _hull(given: Sequence[Extent | None], setting: Setting) -> Extent | None:
    """The smallest extent that holds all of these. An empty one adds nothing."""
    if None in given:
        return None
    facts, distinct = setting.facts, list(dict.fromkeys(filter(None, given)))
    widest = max(distinct, key=lambda each: likely_width(each, setting) or 0)
    extents = [each for each in distinct if each is widest or not _holds(widest, each, facts)]

    def is_like_the_widest(each: Extent) -> bool:
        one, other = each.is_present, widest.is_present
        return each.gate == TRUE and _implies(one, other, facts) and _implies(other, one, facts)

    if all(map(is_like_the_widest, extents)):
        lows, highs = [each.low for each in extents], [each.high for each in extents]
    else:
        by_width = sorted(extents, key=lambda each: -(likely_width(each, setting) or 0))
        inside = _inside(by_width[:MOST_TRIED], facts)
        lows = [_unless_absent(each, each.low, Op.GE, inside, facts) for each in extents]
        highs = [_unless_absent(each, each.high, Op.LE, inside, facts) for each in extents]
    return Extent(extreme(Op.MIN, lows), extreme(Op.MAX, highs))


def _implies(premise: Expr, conclusion: Expr, facts: Facts) -> bool:
    return premise == conclusion or facts.proves(any_of([negated(premise), conclusion]))


def _holds(outer: Extent, inner: Extent, facts: Facts) -> bool:
    ends = (compare(outer.low, Op.LE, inner.low), compare(inner.high, Op.LE, outer.high))
    return _implies(inner.is_present, all_of([outer.gate, *ends]), facts)


def _inside(extents: Sequence[Extent], facts: Facts) -> Expr:
    """A value that lies in one of the extents, unless all are empty."""
    if len({each.low for each in extents}) == 1 and constant(extents[0].low) is not None:
        return extents[0].low
    if sure := next((e for e in extents if e.gate == TRUE and facts.proves(e.is_present)), None):
        return sure.low
    *others, final = extents
    found = final.low if final.gate == TRUE else Select(final.gate, final.low, integer(0), INT)
    for each in reversed(others):
        found = found if each.low == found else Select(each.is_present, each.low, found, INT)
    return found


def _unless_absent(extent: Extent, end: Expr, harmless: Op, inside: Expr, facts: Facts) -> Expr:
    """An end of the extent, or `inside` if it is empty and its end would stretch the hull."""
    stays_inside = compare(end, harmless, inside)
    if end == inside:
        return end
    if _implies(negated(Extent(extent.low, extent.high).is_present), stays_inside, facts):
        return end if extent.gate == TRUE else Select(extent.gate, end, inside, INT)
    return Select(extent.is_present, end, inside, INT)
