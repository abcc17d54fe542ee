"""Remove the temporaries that nothing loads from any longer."""

from __future__ import annotations

from collections.abc import Iterator

from kernelkit.ir.arithmetic import TRUE, all_of, compare, shape_of
from kernelkit.ir.nodes import Alloc, Assign, Block, Check, Const, Dim, Stmt, Store
from kernelkit.ir.ops import Op
from kernelkit.ir.walk import names_in, reads_memory, rewrite, substituted
from kernelkit.passes.common.trees import as_loaded, element_of
from kernelkit.passes.fusing.state import State
from kernelkit.passes.fusing.sweeps import sites


def temporaries(block: Block, state: State) -> Iterator[Alloc]:
    """The arrays that the block makes for its own use, last first, whose shapes can be spelled."""
    last_use = {name: at for at, stmt in enumerate(block) for name in state.effects(stmt).names}
    for at, stmt in reversed(list(enumerate(block))):
        if isinstance(stmt, Alloc) and state.survey.is_temporary(stmt):
            life, lengths = block[at + 1 : last_use[stmt.array.name] + 1], names_in(*stmt.shape)
            is_steady = all(lengths.isdisjoint(state.effects(each).sets) for each in life)
            is_simple = stmt.fill is None or isinstance(stmt.fill, Const)
            if is_simple and is_steady and not reads_memory(*stmt.shape):
                yield stmt


def without_array(block: Block, array_origin: int, state: State) -> Block:
    """Its lengths are spelled out. `np.empty(-1)` still raises."""
    at, alloc = next((at, s) for at, s in enumerate(block) if s.origin == array_origin)
    assert isinstance(alloc, Alloc)
    state.removed.append(alloc.array)
    lengths = dict(zip(shape_of(alloc.array), alloc.shape, strict=True))
    rest = (
        substituted((stmt,), lengths)[0] if alloc.array.name in state.effects(stmt).names else stmt
        for stmt in block[at + 1 :]
    )
    tests = (compare(n, Op.GE, 0) for n in alloc.shape if not isinstance(n, Dim))
    doubt = all_of(test for test in tests if test != TRUE and not state.survey.proves(test, alloc))
    check = Check(doubt, ValueError, ("negative dimensions are not allowed",), span=alloc.span)
    return (*block[:at], *(check,) * (doubt != TRUE), *rest)


def without_unread(block: Block, state: State) -> Block:
    """Only for arrays that a fused nest stores to, always in bounds."""
    for alloc in list(temporaries(block, state)):
        array = alloc.array
        match [stmt for stmt in block if array.name in state.effects(stmt).touches]:
            case [nest] if nest.origin in state.parts and _is_only_written(nest, alloc, state):
                emptied = _without_stores(nest, alloc, state)
                block = tuple(emptied if stmt is nest else stmt for stmt in block)
                block = without_array(block, alloc.origin, state)
    return block


def _is_only_written(nest: Stmt, alloc: Alloc, state: State) -> bool:
    own = [site for site in sites((nest,)) if site.element.array == alloc.array]
    return all(site.is_write for site in own) and state.survey.stays_in_bounds(alloc.array)


def _without_stores(nest: Stmt, alloc: Alloc, state: State) -> Stmt:
    def kept(stmt: Stmt) -> Block:
        if not isinstance(stmt, Store) or stmt.array != alloc.array:
            return (stmt,)
        if not reads_memory(stmt.value):
            return ()
        # Its loads stay, since one of them may raise.
        var = state.variable_for(element_of(stmt))
        return (Assign(var, as_loaded(stmt), span=stmt.span),)

    return rewrite((nest,), kept)[0]
