"""Subscripts that select many elements: slices, `None`, `...`, integer arrays and masks.

A gather is a window whose map reads an array: `a[order]` has `a[order[i]]` at i. Unlike a slice it
is copied when it is read. A mask is first turned into the indices of its true elements.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernelkit.errors import located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.folds import scan
from kernelkit.frontend.expand.nests import (
    Indices,
    allocated,
    copied,
    loops,
    only_if,
    operand,
    store,
    tabulated,
)
from kernelkit.frontend.expand.shapes import (
    ONE,
    ZERO,
    at_least,
    common_shape,
    flattened,
    is_whole_axis,
    require_equal,
    shape_words,
    simplest,
    stretched,
    unravelled,
    window,
)
from kernelkit.frontend.promotion import INT64, cast, truth
from kernelkit.frontend.values import NONE, Slice, Static, Value, as_index, is_array, is_tuple
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.arithmetic import (
    add,
    ceildiv,
    compare,
    integer,
    mul,
    smaller,
    sub,
    within,
)
from kernelkit.ir.nodes import Apply, Expr, Select, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT

ELLIPSIS, EVERYTHING = Static(...), Slice(NONE, NONE, NONE)


def items_of(where: Value) -> tuple[Value, ...]:
    """A tuple has an item for each axis. A list is one item."""
    return where if is_tuple(where) else (where,)


def is_gather(where: Value) -> bool:
    return any(is_array(item) or isinstance(item, tuple) for item in items_of(where))


def is_mask(value: Value) -> bool:
    return isinstance(value, View | Window) and value.dtype.kind == "b"


def taken(builder: Builder, owner: Value, where: Value) -> Value:
    """`owner[where]`"""
    view = selected(builder, owner, where)
    if not is_gather(where):
        return simplest(builder, view)
    items = items_of(where)
    result = copied(builder, view, [Window.of(each) for each in (owner, *items) if is_array(each)])
    if view.ndim > 1 and not is_gather(items[:1]):  # NumPy has the gathered axes outermost
        builder.reordered.add(result.array.name)
    return result


def selected(builder: Builder, owner: Value, where: Value) -> Window:
    """The elements that `owner[where]` reads or writes, with nothing copied yet."""
    view = window(builder, owner)
    given = [operand(builder, i) if is_gather((i,)) else i for i in items_of(where)]
    items = [_steadied(builder, item) for item in _spelled_out(builder, view, given)]
    arrays = {at: item for at, item in enumerate(items) if isinstance(item, Window)}
    gathered = common_shape(builder, [each.shape for each in arrays.values()])
    # NumPy puts the gathered axes where their indices stand, or first if those stand apart.
    picks = [at for at, item in enumerate(given) if isinstance(item, Window | Expr)]
    is_together = bool(arrays) and picks[-1] - picks[0] == len(picks) - 1
    first = next(at for at, i in enumerate(items) if isinstance(i, Window | Expr)) if picks else 0
    before = first if is_together else 0

    # The result's axes are the gathered ones, and one that each slice or None keeps.
    own = own_indices(len(items) + len(gathered))
    kept = iter([*own[:before], *own[before + len(gathered) :]])
    shape, indices = list[Expr](), list[Expr]()
    for at, item in enumerate(items):
        axis = len(indices)
        if at in arrays:
            chosen = stretched(builder, _positions(builder, view, axis, arrays[at]), gathered)
            indices.append(cast(chosen.at(own[before : before + len(gathered)]), INT))
        elif item == NONE:
            shape.append(ONE)
            next(kept)
        elif isinstance(item, Slice):
            start, count, step = _sliced(builder, item, view.shape[axis])
            shape.append(count)
            indices.append(add(mul(next(kept), step), start))
        else:
            indices.append(_position(builder, view, axis, as_index(item)))
    shape[before:before] = gathered
    is_by_masks = all(map(is_mask, filter(is_array, given)))
    result = view.through(tuple(shape), indices, view.is_contiguous and _is_one_stretch(items))
    if arrays:
        return replace(result, may_repeat=not is_by_masks)
    while items and items[-1] == EVERYTHING:
        items.pop()
    return result.taken_from(view, "__getitem__", *map(_as_argument, items))


def _steadied(builder: Builder, item: Value) -> Value:
    """With its numbers as they are now, since a view outlasts later assignments."""
    if isinstance(item, Slice):
        return Slice(*(_steadied(builder, each) for each in item.parts))
    return item if item == NONE or isinstance(item, Window) else builder.steady(as_index(item))


def _as_argument(item: Value) -> object:
    if isinstance(item, Slice):
        return tuple(map(_as_argument, item.parts))
    return None if item == NONE else item


def _spelled_out(builder: Builder, view: Window, given: Sequence[Value]) -> list[Value]:
    """With no `...` and no masks, and an item for every axis."""
    used = sum(
        item.ndim if isinstance(item, Window) and is_mask(item) else item not in (NONE, ELLIPSIS)
        for item in given
    )
    if used > view.ndim or given.count(ELLIPSIS) > 1:
        reason = f"too many indices for a {view.ndim}-D array. Give it at most {view.ndim}."
        raise located(IndexError)(reason)
    items: list[Value] = []
    for item in given if ELLIPSIS in given else [*given, ELLIPSIS]:
        if item == ELLIPSIS:
            items += [EVERYTHING] * (view.ndim - used)
        elif isinstance(item, Window) and is_mask(item):
            covered = view.shape[len(items) - items.count(NONE) :][: item.ndim]
            words = ["a mask of shape ", *shape_words(item.shape), " does not fit axes of shape "]
            require_equal(builder, item.shape, covered, IndexError, *words, *shape_words(covered))
            if item not in builder.selections:  # `a[m] = b[m] + c[m]` counts the mask once
                builder.selections[item] = nonzero(builder, item)
            items += (window(builder, each) for each in builder.selections[item])
        else:
            items.append(item)
    return items


def _is_one_stretch(items: Sequence[Value]) -> bool:
    """Whether they are numbers, then one slice with no gaps, and then whole axes."""
    rest = [item for item in items if item != NONE]
    while rest and isinstance(rest[0], Expr):
        rest.pop(0)
    has_no_gaps = all(isinstance(item, Slice) and item.step in (NONE, ONE) for item in rest)
    return has_no_gaps and all(item == EVERYTHING for item in rest[1:])


def _position(builder: Builder, view: Window, axis: int, index: Expr) -> Expr:
    """An index that can go into the view's map: checked, and counted from the start."""
    if is_whole_axis(builder, view, axis):
        return index
    length, is_at_most = view.shape[axis], builder.sizes.is_at_most
    if is_at_most(0, index) and is_at_most(add(index, 1), length):
        return index
    if is_at_most(index, -1) and is_at_most(0, add(index, length)):
        return add(index, length)
    index = builder.shared(index)
    words = f" is out of bounds for axis {axis} with size "
    builder.require(within(index, length), IndexError, "index ", index, words, length)
    wrapped = Select(compare(index, Op.LT, 0), add(index, length), index, INT)
    return builder.temporary(wrapped, "position")


def _positions(builder: Builder, view: Window, axis: int, chosen: Window) -> Window:
    """An array of indices that can go into the view's map, and that no write to it changes."""
    if chosen.dtype.kind not in "iu":
        reason = f"an array of indices must hold integers, not {chosen.dtype}."
        raise located(IndexError)(f"{reason} Convert it with `.astype(int)`.")
    if is_whole_axis(builder, view, axis) and not builder.may_share(view.array, chosen.array):
        return chosen

    def element(indices: Indices) -> Expr:
        return _position(builder, view, axis, cast(chosen.at(indices), INT))

    return window(builder, tabulated(builder, chosen.shape, element))


# Slices


def _sliced(builder: Builder, bounds: Slice, length: Expr) -> tuple[Expr, Expr, Expr]:
    """The first index, how many there are, and the step."""
    start, stop, given_step = (None if each == NONE else as_index(each) for each in bounds.parts)
    step = given_step or ONE

    def going(is_up: bool) -> tuple[Expr, Expr]:
        ends = (ZERO, length) if is_up else (integer(-1), sub(length, 1))
        first = _clipped(builder, start, length, *ends) if start else ends[not is_up]
        end = _clipped(builder, stop, length, *ends) if stop else ends[is_up]
        distance, stride = (sub(end, first), step) if is_up else (sub(first, end), sub(0, step))
        return first, ceildiv(at_least(builder, distance, ZERO), stride)

    if (is_up := builder.sizes.is_at_most(1, step)) or builder.sizes.is_at_most(step, -1):
        first, count = going(is_up)
    else:
        builder.require(compare(step, Op.NE, 0), ValueError, "slice step cannot be zero")
        pairs = zip(going(True), going(False), strict=True)
        first, count = (Select(compare(step, Op.GT, 0), up, down, INT) for up, down in pairs)
    return _short(builder, first, "start"), _short(builder, count, "length"), step


def _short(builder: Builder, size: Expr, hint: str) -> Expr:
    """A size that is too intricate to reason about gets a name."""
    return builder.temporary(size, hint) if _has_choice(size) else size


def _has_choice(size: Expr) -> bool:
    return isinstance(size, Select) or (
        isinstance(size, Apply) and any(map(_has_choice, size.args))
    )


def _clipped(builder: Builder, bound: Expr, length: Expr, least: Expr, most: Expr) -> Expr:
    """One end of a slice, counted from the start and held within the axis."""

    def from_the_start() -> Expr:
        return bound if builder.sizes.is_at_most(bound, most) else smaller(bound, most)

    def from_the_end() -> Expr:
        return at_least(builder, add(length, bound), least)

    if builder.sizes.is_at_most(0, bound):
        return from_the_start()
    if builder.sizes.is_at_most(bound, -1):
        return from_the_end()
    return Select(compare(bound, Op.LT, 0), from_the_end(), from_the_start(), INT)


# Masks


def nonzero(builder: Builder, a: Value) -> tuple[View, ...]:
    """A running count of the true elements tells each one where its indices go."""
    view = operand(builder, a)
    flat = flattened(view)
    flags = window(builder, tabulated(builder, flat.shape, lambda at: truth(flat.at(at))))
    counts = window(builder, scan(Op.ADD, builder, flags))
    size = flags.shape[0]
    total = cast(counts.at((sub(size, 1),)), INT)
    if not builder.sizes.is_at_most(1, size):
        total = Select(compare(size, Op.GT, 0), total, ZERO, INT)
    found = builder.temporary(total, "found")
    results = [allocated(builder, (found,), INT64.dtype, "chosen") for _ in view.shape]
    with loops(builder, flags.shape, promised=True) as at, only_if(builder, flags.at(at)):
        slot = sub(cast(counts.at(at), INT), 1)
        for result, index in zip(results, unravelled(at[0], view.shape), strict=True):
            store(builder, result.at((slot,)), index)
    builder.unnamed = None
    return tuple(View(result.array) for result in results)
