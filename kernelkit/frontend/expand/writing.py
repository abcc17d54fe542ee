"""Assign to many elements at once. NumPy reads the whole right side before it writes.

    a[1:] = a[:-1]          ->          for i in range(n - 1):
                                            temp[i] = a[i]
                                        for i in range(n - 1):
                                            a[i + 1] = temp[i]

The temporary is spared when no iteration can read what another one writes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.nests import Indices, copied, from_items, loops, only_if, store
from kernelkit.frontend.expand.scattering import contest
from kernelkit.frontend.expand.shapes import fitted, require_equal, shape_words, window
from kernelkit.frontend.promotion import cast
from kernelkit.frontend.values import Value, is_array, scalar
from kernelkit.frontend.window import Window, own_indices
from kernelkit.ir.aliases import Aliases, partners
from kernelkit.ir.arithmetic import add, integer, sub, upto
from kernelkit.ir.liveness import Liveness
from kernelkit.ir.nodes import Block, Check, Dim, Expr, For, Load, Range, Stmt, Store, Var, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import INT, Scalar
from kernelkit.ir.walk import (
    contains,
    loads_in,
    mentioned,
    reads_memory,
    rewrite,
    statements,
    subexpressions,
    substitute,
)

Combine = Callable[[Expr, Expr], Expr]  # an element as it is, and the value that it is given
Ranges = dict[Var, Range]


def _replacing(_: Expr, new: Expr) -> Expr:
    return new


def write(
    builder: Builder,
    target: Window,
    value: Value,
    combine: Combine = _replacing,
    mask: Window | None = None,
) -> None:
    """`target[...] = value`, or only where a mask over its first axes is true."""
    if target.is_read_only:
        raise read_only()
    builder.selections.clear()  # the target may be one of their masks
    if combine is _replacing and mask is None and _redirected(builder, target, value):
        return
    if isinstance(value, tuple):
        value = from_items(builder, value, target.dtype if combine is _replacing else None)
    source = apart(builder, target, window(builder, value)) if is_array(value) else None
    number = None if source else builder.shared(scalar(value))
    if mask:
        require_fitting_mask(builder, target, mask)
    with places(builder, target, mask, is_replaced=combine is _replacing) as indices:
        element, new = target.at(indices), source.at(indices) if source else number
        assert new is not None
        store(builder, element, combine(element, new))


@contextmanager
def places(
    builder: Builder, target: Window, mask: Window | None, is_replaced: bool = False
) -> Iterator[Indices]:
    """Loop over the elements that are to be written."""
    if target.is_read_only:
        raise read_only()
    builder.selections.clear()  # the target may be one of their masks
    is_winner = contest(builder, target) if is_replaced and target.may_repeat else None
    if mask:
        mask = apart(builder, target, mask.through(target.shape, own_indices(mask.ndim)))
    is_promised = _needs_promise(target) or is_winner is not None
    with loops(builder, target.shape, is_promised) as indices, ExitStack() as guards:
        for test in filter(None, (is_winner, mask.at if mask else None)):
            guards.enter_context(only_if(builder, test(indices)))
        yield indices


def require_fitting_mask(builder: Builder, view: Window, mask: Window) -> None:
    if mask.ndim > view.ndim:
        raise located(IndexError)("this mask has more axes than its array. Give it as many.")
    words = ["a mask of shape ", *shape_words(mask.shape), " does not fit the array's "]
    covered = view.shape[: mask.ndim]
    require_equal(builder, mask.shape, covered, IndexError, *words, *shape_words(view.shape))


def read_only() -> Exception:
    return located(ValueError)("this view is read-only. Write to its array, or to a copy.")


def write_result(
    builder: Builder, target: Window, result: Value, mask: Window | None = None
) -> None:
    """For `+=` and `out=`, which neither lose a kind of number nor drop axes."""
    view = window(builder, result)
    require_castable(view.dtype, target)
    if view.ndim > target.ndim:
        reason = f"a {view.ndim}-D result does not fit in a {target.ndim}-D array."
        raise located(ValueError)(f"{reason} Assign it to a new name.")
    write(builder, target, result, mask=mask)


def require_castable(dtype: np.dtype[np.generic], target: Window) -> None:
    if not np.can_cast(dtype, target.dtype, "same_kind"):
        raise located(TypeError)(
            f"cannot cast the {dtype} result to {target.dtype} in place. "
            "Convert it with `.astype`, or assign it to a new name."
        )


def _needs_promise(target: Window) -> bool:
    """Whether it has each element once, by indices that no analysis would see through."""
    parts = list(subexpressions(*target.indices))
    is_intricate = any(getattr(part, "op", None) in (Op.FLOORDIV, Op.MOD) for part in parts)
    return not target.may_repeat and (is_intricate or reads_memory(*target.indices))


def apart(builder: Builder, target: Window, source: Window) -> Window:
    """The source in the target's shape, from a copy if writing could change it."""
    fit, own = fitted(builder, source, target.shape), own_indices(target.ndim)
    ranges = dict(zip(own, map(upto, target.shape), strict=True))
    if _may_clash(builder, target, target.element(own), fit.element(own), ranges):
        return fitted(builder, window(builder, copied(builder, source)), target.shape)
    return fit


def _redirected(builder: Builder, target: Window, value: Value) -> bool:
    """If `value` has only just been computed, have its loops store into the target instead."""
    if not isinstance(value, View) or value.indices or value.array != builder.unnamed:
        return False
    start = builder.allocation_of(value.array)
    if start is None or not builder.block[start + 1 :] or _needs_promise(target):
        return False
    if target.part or target.may_repeat:
        return False
    nest, *later = builder.block[start + 1 :]
    stores = [stmt for stmt in statements((nest, *later)) if isinstance(stmt, Store)]
    shape = window(builder, value).shape
    if (
        not isinstance(nest, For)
        or [each.array for each in stores] != [value.array]
        or value.array.name in mentioned(tuple(later))
        or contains((nest,), Check)
        or len(shape) != target.ndim
        or not all(map(builder.sizes.are_equal, shape, target.shape))
    ):
        return False
    element = target.element(stores[0].indices)
    ranges = {s.index: s.range for s in statements((nest,)) if isinstance(s, For)}
    if any(_may_clash(builder, target, element, read, ranges) for read in loads_in((nest,))):
        return False

    def into_target(stmt: Stmt) -> Block:
        if not isinstance(stmt, Store):
            return (stmt,)
        stored = cast(stmt.value, Scalar(element.array.dtype))
        return (replace(stmt, array=element.array, indices=element.indices, value=stored),)

    builder.block[start:] = [*later, *rewrite((nest,), into_target)]
    builder.unnamed = None
    return True


def _may_clash(builder: Builder, target: Window, written: Load, read: Load, ranges: Ranges) -> bool:
    """Whether one iteration may write an element that another one reads."""
    if not builder.may_share(written.array, read.array):
        return False
    pairs = list(zip(written.indices, read.indices, strict=True))
    if not target.may_repeat and all(sub(one, other) == integer(0) for one, other in pairs):
        return False
    if written.array != read.array:
        return True
    others: dict[Expr, Expr] = {index: Var(f"other {index.name}", INT) for index in ranges}
    with ExitStack() as both:
        for index, bounds in ranges.items():
            both.enter_context(builder.sizes.looping(index, bounds))
            both.enter_context(builder.sizes.looping(Var(f"other {index.name}", INT), bounds))
        return not any(
            _never_meet(builder, one, substitute(other, others), Dim(read.array, axis))
            for axis, (one, other) in enumerate(pairs)
        )


def _never_meet(builder: Builder, one: Expr, other: Expr, length: Dim) -> bool:
    """Whether one index always lies before the other, on an axis of this length."""
    is_at_most = builder.sizes.is_at_most

    def from_the_start(index: Expr) -> Expr | None:
        if is_at_most(0, index):
            return index
        exact = builder.exact(length)
        return add(index, exact) if exact and is_at_most(index, -1) else None

    a, b = from_the_start(one), from_the_start(other)
    if a is None or b is None:
        return False
    return is_at_most(add(a, 1), b) or is_at_most(add(b, 1), a)


def refuse_written_stand_ins(builder: Builder, body: Block) -> None:
    """A copy that plays a view must not be written, nor outlive a write to its original."""
    if not builder.stand_ins:
        return
    aliases, liveness = Aliases.of(body), Liveness.of(body)
    for stmt in statements(body):
        for each in builder.stand_ins if isinstance(stmt, Store) else ():
            assert isinstance(stmt, Store)
            pairs = aliases.before[stmt.origin]
            written, copies = partners(stmt.array.name, pairs), partners(each.copy.name, pairs)
            is_stale = each.original.name in written and copies & liveness.after[stmt.origin]
            if stmt.origin != each.filling.origin and (is_stale or each.copy.name in written):
                line = f" on line {each.filling.span.line}" if each.filling.span else ""
                raise CompileError(
                    f"this writes to memory that a view{line} may share, and that view is a copy "
                    f"in compiled code. {each.way_out}",
                    stmt,
                )
