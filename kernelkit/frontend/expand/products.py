"""Sums of products. Each is spelled as `einsum` does, with a label on every axis.

A @ B, or "ik,kj->ij"       ->      for i in range(n):
                                        for j in range(m):
                                            total = 0.0
                                            for k in range(depth):
                                                total += A[i, k] * B[k, j]
                                            temp[i, j] = total
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import partial, reduce

import numpy as np

from kernelkit.errors import CompileError, located
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.expand.folds import accumulator, fold_in, identity
from kernelkit.frontend.expand.nests import Indices, computed, elementwise, loops, operand, stand_in
from kernelkit.frontend.expand.shapes import (
    axes_of,
    common_length,
    fixed_integer,
    flattened,
    require_equal,
    shape_words,
    stretched_index,
)
from kernelkit.frontend.promotion import as_numpy, cast, ufunc
from kernelkit.frontend.values import NONE, Static, Value, as_tuple, scalar
from kernelkit.frontend.window import Window
from kernelkit.ir.arithmetic import integer
from kernelkit.ir.nodes import Expr, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import Scalar

Labels = Sequence[Hashable]
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def _contracted(
    builder: Builder, views: Sequence[Window], labels: Sequence[Labels], output: Labels
) -> Value:
    """Multiply the views, and sum over each label that the output lacks."""
    found: dict[Hashable, list[Expr]] = {}
    for view, own in zip(views, labels, strict=True):
        for label, length in zip(own, view.shape, strict=True):
            found.setdefault(label, []).append(length)
    message = _mismatch(views)
    lengths = {label: common_length(builder, each, message) for label, each in found.items()}
    summed = [label for label in lengths if label not in output]
    type = Scalar(np.result_type(*(view.dtype for view in views)))

    def product(at: dict[Hashable, Expr]) -> Expr:
        def factor(view: Window, own: Labels) -> Expr:
            pairs = zip(own, view.shape, strict=True)
            indices = [stretched_index(builder, at[label], n, lengths[label]) for label, n in pairs]
            return cast(view.at(indices), type)

        return reduce(partial(ufunc, Op.MUL), map(factor, views, labels))

    def element(indices: Indices) -> Expr:
        at = dict(zip(output, indices, strict=True))
        if not summed:
            return product(at)
        total = accumulator(builder, Op.ADD, identity(Op.ADD, type))
        with loops(builder, [lengths[label] for label in summed]) as inner:
            fold_in(builder, Op.ADD, total, product(at | dict(zip(summed, inner, strict=True))))
        return total

    return computed(builder, tuple(lengths[label] for label in output), element)


def _mismatch(views: Sequence[Window]) -> list[str | Expr]:
    shapes = [part for view in views for part in (" and ", *shape_words(view.shape))]
    return ["shapes ", *shapes[1:], " do not fit together in this product"]


def _paired(builder: Builder, a: Window, b: Window, these: list[int], those: list[int]) -> Window:
    """`b`, once the axes to be summed are known to match. Unlike the rest, they never stretch."""
    mine, theirs = tuple(a.shape[k] for k in these), tuple(b.shape[k] for k in those)
    require_equal(builder, mine, theirs, ValueError, *_mismatch([a, b]))
    same = dict(zip(those, mine, strict=True))
    return b.resized(tuple(same.get(axis, length) for axis, length in enumerate(b.shape)))


def _summed_over(
    builder: Builder, a: Window, b: Window, these: list[int], those: list[int]
) -> Value:
    b = _paired(builder, a, b, these, those)
    shared = dict(zip(those, these, strict=True))
    left, right = range(a.ndim), [shared.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    output = [label for label in (*left, *right) if label not in these]
    return _contracted(builder, [a, b], [left, right], output)


def matmul(builder: Builder, x1: Value, x2: Value) -> Value:
    if isinstance(x1, Expr) or isinstance(x2, Expr):
        raise located(ValueError)("`@` needs an array on each side. Use `*` for a number.")
    a, b = operand(builder, x1), operand(builder, x2)
    b = _paired(builder, a, b, [a.ndim - 1], [max(0, b.ndim - 2)])
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    left, right = [*_stack(a.ndim - 2), *rows, "k"], [*_stack(b.ndim - 2), "k", *columns]
    output = [*_stack(max(a.ndim, b.ndim) - 2), *rows, *columns]
    return _contracted(builder, [a, b], [left, right], output)


def _stack(count: int) -> range:
    """Labels for leading axes, which line up from the right."""
    return range(-count, 0)


def dot(builder: Builder, a: Value, b: Value, axis_of_b: int = -2) -> Value:
    if isinstance(a, Expr) or isinstance(b, Expr):
        return elementwise(builder, _strong_product, a, b)
    left, right = operand(builder, a), operand(builder, b)
    return _summed_over(builder, left, right, [left.ndim - 1], [max(0, right.ndim + axis_of_b)])


def _strong_product(*factors: Value) -> Expr:
    return ufunc(Op.MUL, *(as_numpy(scalar(each)) for each in factors))


def outer(builder: Builder, a: Value, b: Value) -> Value:
    views = [flattened(operand(builder, each)) for each in (a, b)]
    return _contracted(builder, views, ["i", "j"], "ij")


def tensordot(builder: Builder, a: Value, b: Value, axes: Value = NONE) -> Value:
    left, right = operand(builder, a), operand(builder, b)
    if not isinstance(axes, tuple):
        count = 2 if axes == NONE else fixed_integer(builder, axes, "axes")
        if count > min(left.ndim, right.ndim):
            raise located(ValueError)(f"these arrays do not both have {count} axes to sum over.")
        axes = tuple(tuple(map(integer, each)) for each in (_stack(count), range(count)))
    if len(axes) != 2 or len(as_tuple(axes[0])) != len(as_tuple(axes[1])):
        raise located(ValueError)("`axes` takes as many axes of one array as of the other.")
    these, those = axes_of(builder, axes[0], left.ndim), axes_of(builder, axes[1], right.ndim)
    return _summed_over(builder, left, right, these, those)


def einsum(builder: Builder, subscripts: Value, *operands: Value, optimize: Value = NONE) -> Value:
    if not isinstance(subscripts, Static) or not isinstance(subscripts.value, str):
        raise CompileError('`einsum` needs its subscripts as a string. Write them as "ij,j->i".')
    inputs, arrow, wanted = subscripts.value.replace(" ", "").partition("->")
    views, terms = [operand(builder, each) for each in operands], inputs.split(",")
    if len(terms) != len(views):
        raise _bad_subscripts(f"name {len(terms)} arrays, and there are {len(views)}")
    labels = [_labels(term, view.ndim) for term, view in zip(terms, views, strict=True)]
    for view, own in zip(views, labels, strict=True):  # a diagonal needs a square
        firsts = tuple(view.shape[own.index(label)] for label in own)
        require_equal(builder, view.shape, firsts, ValueError, *_mismatch([view]))
    counts = Counter(label for own in labels for label in own)
    stacked = sum(isinstance(label, int) for label in counts)
    if not arrow:
        wanted = "..." + "".join(sorted(k for k, n in counts.items() if n == 1 and type(k) is str))
    output = _labels(wanted, len(wanted.replace("...", "")) + stacked)
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise _bad_subscripts("give the result a letter twice, or one that no input has")
    result = _contracted(builder, views, labels, output)
    if not isinstance(result, View):
        return result
    if result.ndim > 1:  # NumPy lays it out in whichever order was quickest to fill
        builder.reordered.add(result.array.name)
    if len(views) == 1 and len(output) == len(counts):
        return stand_in(builder, result, views[0].array, "Use np.transpose or np.diagonal.")
    return result


def _labels(term: str, ndim: int) -> Labels:
    if parts := _TERM.fullmatch(term):
        extra = ndim - len(parts[1] + parts[3])
        if extra == 0 or (extra > 0 and parts[2]):
            return [*parts[1], *_stack(extra), *parts[3]]
    raise _bad_subscripts(f"have {term!r} for {ndim} axes")


def _bad_subscripts(fault: str) -> Exception:
    return located(ValueError)(f"the subscripts of `einsum` {fault}. Give each axis one letter.")
