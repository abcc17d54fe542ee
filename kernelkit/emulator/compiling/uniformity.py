"""Which variables hold the same value in all the threads that wait at a barrier.

    for start in range(0, n, 16):      # the counter is the same in all of them
        tile[t] = a[start + t]         # so this is one stretch of `a`,
        cuda.syncthreads()             # and they all go round again, or none does

The quick loops keep such a variable once for the block, and LLVM then sees what the comments say.

A variable varies if it is worked out from threadIdx, from memory or from one that varies, or is
assigned where the threads have parted at a branch and have not yet met again.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import analysis, ir

from kernelkit.emulator.compiling.liveness import Flow, operands_of
from kernelkit.emulator.rewriting.polling import not_negative
from kernelkit.emulator.thread import THREAD_TYPE, wait

_FIELDS = ("blockIdx", "blockDim", "gridDim", "resume", "flag")
_PURE = (range, bool, int, not_negative)
_PLAIN = (types.Number, types.Boolean, types.RangeType, types.RangeIteratorType, types.Pair)


def uniform_variables(blocks: dict[int, Any], flow: Flow) -> set[str]:
    graph = analysis.compute_cfg_from_blocks(blocks)
    waiting = {label for label, block in blocks.items() if _first_wait(block, flow) is not None}
    # Threads on a path with no wait ahead are as good as finished, and keep nothing.
    staying = _with_predecessors(waiting, graph)
    meetings = graph.post_dominators()
    varying = {
        name
        for name, assignments in flow.assignments.items()
        if not all(_reads_only_operands(each.value, flow) for each in assignments)
    }
    while True:
        before = len(varying)
        for name, assignments in flow.assignments.items():
            if any(varying.intersection(operands_of(each.value)) for each in assignments):
                varying.add(name)
            if name in varying and isinstance(flow.typemap.get(name), types.IteratorType):
                copied = (each.value for each in assignments if isinstance(each.value, ir.Var))
                varying.update(source.name for source in copied)  # they are one iterator
        for label, block in blocks.items():
            end = block.terminator
            is_fork = isinstance(end, ir.Branch) and staying.issuperset(end.get_targets())
            if is_fork and end.cond.name in varying:
                varying.update(_changed_apart(blocks, label, meetings[label] - {label}, flow))
        if len(varying) == before:
            return {name for name in flow.assignments if name not in varying}


def _with_predecessors(labels: set[int], graph: Any) -> set[int]:
    todo = list(labels)
    while todo:
        new = {label for label, _ in graph.predecessors(todo.pop())} - labels
        labels, todo = labels | new, [*todo, *new]
    return labels


def _first_wait(block: Any, flow: Flow) -> int | None:
    calls = (flow.callee(getattr(statement, "value", None)) for statement in block.body)
    return next((position for position, callee in enumerate(calls) if callee is wait), None)


def _changed_apart(blocks: dict[int, Any], fork: int, met: set[int], flow: Flow) -> Iterator[str]:
    """What may change after a branch, before the paths join or a barrier brings all together."""
    apart = _reached(blocks, fork, met, flow)
    if any(barrier is not None for barrier in apart.values()):
        apart = _reached(blocks, fork, set(), flow)  # some are held up, so the others join nobody
    for label, barrier in apart.items():
        for statement in blocks[label].body[:barrier]:
            if isinstance(statement, ir.Assign):
                yield statement.target.name
                if getattr(statement.value, "op", None) == "iternext":
                    yield statement.value.value.name


def _reached(
    blocks: dict[int, Any], fork: int, ends: set[int], flow: Flow
) -> dict[int, int | None]:
    """The blocks after `fork`, short of `ends` and as far as a barrier, each with its barrier."""
    todo, reached = list(blocks[fork].terminator.get_targets()), dict[int, int | None]()
    while todo:
        if (label := todo.pop()) not in reached and label not in ends:
            reached[label] = _first_wait(blocks[label], flow)
            if reached[label] is None:
                todo += blocks[label].terminator.get_targets()
    return reached


def _reads_only_operands(value: Any, flow: Flow) -> bool:
    """Whether equal operands give an equal result. Of the context, only some fields are equal."""
    if not isinstance(value, ir.Expr):
        return isinstance(value, ir.Arg | ir.Const | ir.Global | ir.Var)
    kinds = [flow.typemap.get(name) for name in operands_of(value)]
    match value.op:
        case "getattr" if kinds[0] == THREAD_TYPE:
            return value.attr in _FIELDS
        case "getattr":
            return flow.is_tuple(value.value) or value.attr in ("shape", "size")
        case "static_getitem" | "exhaust_iter":
            return flow.is_tuple(value.value)
        case "binop" | "inplace_binop" | "unary" | "getiter" | "iternext":
            return all(isinstance(kind, _PLAIN) for kind in kinds)
        case "call":
            callee = flow.callee(value)
            if callee is len:
                return True
            is_pure = isinstance(callee, types.Number) or any(callee is f for f in _PURE)
            return is_pure and all(isinstance(flow.typemap[a.name], _PLAIN) for a in value.args)
    return value.op in ("build_tuple", "pair_first", "pair_second", "cast")
