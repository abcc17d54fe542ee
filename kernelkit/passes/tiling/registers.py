"""Keep an element in a register while a loop works on it.

    for k in range(n):                    C_element = C[i, j]
        C[i, j] += x[k]          ->       for k in range(n):
                                              C_element += x[k]
                                          C[i, j] = C_element

A compiler will not do this itself, since for all it knows x and C overlap.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from kernelkit.analysis.definitions import are_apart
from kernelkit.analysis.facts import Facts
from kernelkit.arch import Arch
from kernelkit.ir.arithmetic import (
    TRUE,
    Linear,
    all_of,
    any_of,
    compare,
    is_entered,
    shape_of,
    sub,
    zero,
)
from kernelkit.ir.inlining import set_in
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Assign,
    Block,
    Expr,
    For,
    If,
    Load,
    Loop,
    Select,
    Space,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    blocks,
    expressions,
    names_in,
    reads_memory,
    rewrite,
    statements,
    stored,
    subexpressions,
    with_blocks,
    with_expressions,
)
from kernelkit.passes.common.proofs import Proofs
from kernelkit.passes.common.trees import (
    as_loaded,
    element_of,
    own_accesses,
    replaced,
    surely_evaluated,
)
from kernelkit.passes.tiling.frame import Frame
from kernelkit.passes.tiling.hoisting import may_raise


@dataclass
class Registers:
    frame: Frame
    proofs: Proofs
    arch: Arch
    names: Names
    unset: Collection[str]  # the arrays that may hold elements which were never set
    accumulators: list[Load] = field(default_factory=list)
    constants: list[Load] = field(default_factory=list)  # elements that are only read

    def kept(self, block: Block) -> Block:
        """Outer loops first, so that an element stays in its register for as long as it can."""
        for element in dict.fromkeys(_in_loops(block)):
            uses = [at for at, stmt in enumerate(block) if element in _elements((stmt,))]
            if not uses:  # its index was an element too, which is now a register
                continue
            start, stop = uses[0], uses[-1] + 1
            if self._may_keep(element, region := block[start:stop]):
                block = (*block[:start], *self._in_register(element, region), *block[stop:])
        return tuple(with_blocks(stmt, self.kept) for stmt in block)

    def _may_keep(self, element: Load, region: Block) -> bool:
        if reads_memory(*element.indices) or names_in(*element.indices) & set_in(region):
            return False
        if any(may_raise(part, self.arch) for part in subexpressions(*element.indices)):
            return False
        if element.array.name in self.unset and _adds_a_read(element, region):
            return False
        if element.array.name not in stored(self.frame.work):
            return bool(self.frame.launch.tile)  # across barriers, it would be loaded again
        others = (each for each in _elements(region) if each.array == element.array)
        return (
            any(_is_store(stmt, element) for stmt in statements(region))
            and element in all_subexpressions(region)
            and not any(jumps_out(region))
            and all(each == element or are_apart(each.indices, element.indices) for each in others)
            and self._when_own(element, region) is not None
        )

    def _when_own(self, element: Load, region: Block) -> Expr | None:
        """The condition on which an output may store its element back. None if none is known."""
        return TRUE if self._is_owned(element, region) else self._when_all_store(element, region)

    def _is_owned(self, element: Load, region: Block) -> bool:
        """Whether its indices tell this output from every other, in all the array's accesses.

        One that may be negative does not: `y[i - 3]` for i=0 is a later output's element too.
        """
        frame, facts = self.frame, self._facts_in(region)
        accesses = [each for each in _elements(frame.work) if each.array == element.array]
        varying, told = set_in(frame.launch.body), set[str]()
        for axis, index in enumerate(element.indices):
            moving = [term for term in Linear.of(index).terms if names_in(term) & varying]
            match moving:
                case [Var(name)] if all(each.indices[axis] == index for each in accesses):
                    told |= {name} if facts.proves(compare(index, Op.GE, 0)) else set()
        return told >= frame.indices

    def _when_all_store(self, element: Load, region: Block) -> Expr | None:
        """A condition under which every output stores its element, and without which none does.

        Their loop is parallel, so those stores cannot collide.
        """
        frame = self.frame
        private = {*frame.axes, *assigned((*frame.head, *frame.work))}

        def is_uniform(loop: For) -> bool:
            ends = expressions(loop)
            is_same = private.isdisjoint(names_in(*ends)) and not reads_memory(*ends)
            return is_same and not any(jumps_out(loop.body))

        def ways(block: Block) -> Iterator[Expr]:
            for stmt in block:
                if _is_store(stmt, element):
                    yield TRUE
                elif isinstance(stmt, For) and is_uniform(stmt):
                    yield from (all_of([is_entered(stmt.range), way]) for way in ways(stmt.body))

        def count(block: Block) -> int:
            return sum(each.array == element.array for each in _elements(block))

        found = list(ways(region))
        stores = sum(_is_store(stmt, element) for stmt in statements(region))
        is_exact = TRUE in found or len(found) == stores
        return any_of(found) if is_exact and count(region) == count(frame.work) else None

    def _in_register(self, element: Load, region: Block) -> Block:
        register = Var(self.names.fresh(f"{element.array.name}_element"), element.type)
        span, is_written = region[0].span, element.array.name in stored(region)
        (self.accumulators if is_written else self.constants).append(element)

        def changed(stmt: Stmt) -> Block:
            stmt = with_expressions(stmt, lambda expr: replaced(expr, {element: register}))
            if isinstance(stmt, Store) and _is_store(stmt, element):
                return (Assign(register, as_loaded(stmt), span=stmt.span, origin=stmt.origin),)
            return (replace(stmt, reductions=()) if isinstance(stmt, For) else stmt,)

        # The loop may never reach the element, which then need not exist.
        exists = all_of(self._doubts(element, region))
        region = rewrite(region, changed)
        if register.name in live_in(region, frozenset([register.name])):
            guarded = Select(exists, element, zero(element.type), element.type)
            value = element if exists == TRUE else guarded
            region = (Assign(register, value, span=span, note="keep it in a register"), *region)
        if not is_written:
            return region
        store = Store(element.array, element.indices, register, span=span)
        return (*region, store if exists == TRUE else If(exists, (store,), span=span))

    def _facts_in(self, region: Block) -> Facts:
        """Before its first statement that is not of this pass's own making."""
        return next(filter(None, (self.proofs.facts.get(stmt.origin) for stmt in region)))

    def _doubts(self, element: Load, region: Block) -> Iterator[Expr]:
        """What must be tested for the element to be in bounds, and this output's to store."""
        facts = self._facts_in(region)
        when = self._when_own(element, region) if element.array.name in stored(region) else None
        if when is not None and not facts.proves(when):
            yield when
        if any(_always_touches(stmt, element) for stmt in region):
            return
        for index, length in zip(element.indices, shape_of(element.array), strict=True):
            ends = (compare(sub(0, length), Op.LE, index), compare(index, Op.LT, length))
            yield from (end for end in ends if not facts.proves(end))


def _elements(block: Block) -> Iterator[Load]:
    """Each access to global memory, be it a load or a store."""
    accesses = (each for stmt in statements(block) for each in own_accesses(stmt))
    return (each for each in accesses if each.array.space is Space.GLOBAL)


def _in_loops(block: Block) -> Iterator[Load]:
    """The accesses in a block's loops. Those under an `if` wait for their own block's turn."""
    for stmt in block:
        if isinstance(stmt, Loop):
            yield from _elements(blocks(stmt)[0])


def _is_store(stmt: Stmt, element: Load) -> bool:
    return isinstance(stmt, Store) and element_of(stmt) == element


def _always_touches(stmt: Stmt, element: Load) -> bool:
    return _is_store(stmt, element) or element in surely_evaluated(*expressions(stmt))


def _adds_a_read(element: Load, block: Block, is_in_loop: bool = False) -> bool:
    """Whether loading the register would read the element where the program need not."""
    first = next(stmt for stmt in block if element in _elements((stmt,)))
    if element in surely_evaluated(*expressions(first)):
        return False
    if isinstance(first, For) and element in _elements(first.body):
        return _adds_a_read(element, first.body, is_in_loop=True)
    return is_in_loop or not _is_store(first, element)
