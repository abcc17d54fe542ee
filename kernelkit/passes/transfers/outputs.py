"""The caller's arrays must come back from the device, whatever their names have come to mean.

    for t in range(steps):              u_given = u
        u = smooth(u)           ->      for t in range(steps):
                                            u = smooth(u)

The last copy goes through the name that stayed.
"""

from __future__ import annotations

from dataclasses import replace

from kernelkit.ir.aliases import family
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import Alloc, Array, Bind, Block
from kernelkit.ir.walk import assigned, defined, statements
from kernelkit.passes.common.trees import every


def traded_names(block: Block) -> frozenset[str]:
    """Those on either side of a rebinding."""
    binds = every(Bind, block)
    return frozenset(array.name for bind in binds for array in (*bind.targets, *bind.sources))


def with_holders(
    body: Block, outputs: list[Array], names: Names
) -> tuple[Block, dict[Array, Array]]:
    """The body, and for each array to bring back a name that still has it at the end."""
    holders: dict[Array, Array] = {}
    for array in outputs:
        relatives = family([array.name], body)
        if array.name not in assigned(body):
            holders[array] = array
        elif _only_swap(relatives, body):  # one of them has it, so bring them all back
            holders |= {each: each for each in (replace(array, name=n) for n in sorted(relatives))}
        else:
            at = next(at for at, stmt in enumerate(body) if array.name in assigned((stmt,)))
            holders[array] = replace(array, name=names.fresh(f"{array.name}_given"))
            note = f"the caller's array, whatever {array.name} comes to mean"
            hold = Bind((holders[array],), (array,), span=body[at].span, note=note)
            body = (*body[:at], hold, *body[at:])
    return body, holders


def _only_swap(relatives: frozenset[str], body: Block) -> bool:
    """Whether these names, once each has an array, do nothing but exchange them."""
    start = next((at for at, stmt in enumerate(body) if traded_names((stmt,)) & relatives), 0)
    made = [
        s.array.name for s in body[:start] if isinstance(s, Alloc) and s.array.name in relatives
    ]
    known = live_in(body) & relatives
    later = (stmt for stmt in statements(body) if {d.name for d in defined(stmt)} & relatives)
    swaps = [isinstance(stmt, Bind) and {*stmt.targets} == {*stmt.sources} for stmt in later]
    return sorted([*known, *made]) == sorted(relatives) and swaps.count(False) == len(made)
