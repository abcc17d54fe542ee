"""Which variables a thread needs after a barrier, and which of those it can work out again.

This reads numba's IR, in which every intermediate value and every loop's iterator is a variable.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import analysis, ir

from kernelkit.emulator.device.memory import is_array_maker


@dataclass(frozen=True)
class Flow:
    """Facts about one function."""

    live_in: dict[int, set[str]]
    assignments: dict[str, list[Any]]
    typemap: dict[str, Any]

    @staticmethod
    def of(blocks: dict[int, Any], typemap: dict[str, Any]) -> Flow:
        uses = analysis.compute_use_defs(blocks)
        graph = analysis.compute_cfg_from_blocks(blocks)
        assignments = defaultdict(list)
        for block in blocks.values():
            for assignment in block.find_insts(ir.Assign):
                assignments[assignment.target.name].append(assignment)
        live_in = analysis.compute_live_map(graph, blocks, uses.usemap, uses.defmap)
        return Flow(live_in, assignments, typemap)

    def live_after(self, statement: Any, block: Any) -> list[str]:
        """The variables that may be read, before they are assigned, once `statement` has run."""
        live = set().union(*(self.live_in[label] for label in block.terminator.get_targets()))
        for later in reversed(block.body):
            if later is statement:
                break
            if isinstance(later, ir.Assign):
                live.discard(later.target.name)
                live.update(operands_of(later.value))
            elif not isinstance(later, ir.Del):
                live.update(variable.name for variable in later.list_vars())
        return sorted(live)

    def recipe(self, name: str) -> list[Any] | None:
        """The assignments that give this variable its value again, if it can have only one.

        That is so for arguments, thread indices, shared arrays and arithmetic on them. Working
        these out is quicker than loading them, and LLVM can go on seeing which are constant.
        """
        steps: dict[str, Any] = {}

        def add(needed: str) -> bool:
            if needed in steps:
                return steps[needed] is not None
            steps[needed] = None  # stays None if the variable depends on itself
            match self.assignments[needed]:
                case [only] if self._is_pure(only) and all(map(add, operands_of(only.value))):
                    del steps[needed]  # so that it comes after its operands
                    steps[needed] = only
            return steps[needed] is not None

        return list(steps.values()) if add(name) else None

    def callee(self, value: Any) -> object:
        """The global that `value` calls, if it is such a call."""
        if not (isinstance(value, ir.Expr) and value.op == "call"):
            return None
        # If an argument branches, as `x if c else y` does, the function comes through copies.
        names, sources = [value.func.name], []
        for name in names:
            for source in (assignment.value for assignment in self.assignments[name]):
                if not isinstance(source, ir.Var):
                    sources.append(source)
                elif source.name not in names:
                    names.append(source.name)
        match sources:
            case [ir.Global() as only]:
                return only.value
        return None

    def inner_iterators(self, name: str) -> set[str]:
        """The variables whose iterators this one advances, as `enumerate(it)` does `it`."""
        found, todo = set[str](), [name]
        while todo:
            operands = {o for each in self.assignments[todo.pop()] for o in operands_of(each.value)}
            new = {o for o in operands - found if isinstance(self.typemap[o], types.IteratorType)}
            found, todo = found | new, [*todo, *new]
        return found - {name}

    def is_tuple(self, variable: Any) -> bool:
        return isinstance(self.typemap.get(variable.name), types.BaseTuple)

    def _is_pure(self, assignment: Any) -> bool:
        """Whether it reads no memory, and changes nothing but its target."""
        value = assignment.value
        if not isinstance(value, ir.Expr):
            return isinstance(value, ir.Arg | ir.Const | ir.Global | ir.Var)
        operands = [self.typemap[name] for name in operands_of(value)]
        match value.op:
            case "getattr" | "static_getitem" | "exhaust_iter" if self.is_tuple(value.value):
                return True
            case "getattr":
                return value.attr in ("shape", "size", "dtype")
            case "binop" | "unary":
                return all(isinstance(operand, types.Integer) for operand in operands)
            case "call":
                return is_array_maker(self.callee(value))
        return bool(value.op == "build_tuple")


def variables_in(value: Any) -> list[Any]:
    """Those that the right side of an assignment reads."""
    if isinstance(value, ir.Var):
        return [value]
    return list(value.list_vars()) if isinstance(value, ir.Expr) else []


def operands_of(value: Any) -> list[str]:
    return [variable.name for variable in variables_in(value)]


def holds_record(type_: Any) -> bool:
    if isinstance(type_, types.BaseTuple):
        return any(map(holds_record, type_))
    return isinstance(type_.type if isinstance(type_, types.Optional) else type_, types.Record)
