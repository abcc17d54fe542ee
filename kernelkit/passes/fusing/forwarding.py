"""Within one iteration, keep in variables what would make another trip to memory.

    t[i] = a[i] * 2                 a_i = a[i]
    c[i] = t[i] + a[i]      ->      t_i = a_i * 2
                                    t[i] = t_i
                                    c[i] = t_i + a_i

A variable that is then read only once goes back into the expression that reads it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from kernelkit.ir.inlining import set_in
from kernelkit.ir.nodes import Assign, Block, Expr, For, Load, Stmt, Store, Var
from kernelkit.ir.walk import (
    all_subexpressions,
    expressions,
    loads_in,
    names_in,
    reads_memory,
    size_of,
    substitute,
    substituted,
    with_blocks,
    with_expressions,
)
from kernelkit.passes.common.trees import as_loaded, element_of, replaced, surely_evaluated
from kernelkit.passes.fusing.state import State

LONGEST_LINE = 30  # nodes


def forwarded(
    block: Block, arrays: Collection[str], state: State, known: Mapping[Expr, Var] | None = None
) -> Block:
    """No element of these arrays is loaded if a variable can hold it from an earlier access."""
    known, new = dict(known or {}), list[Stmt]()
    to_come = Counter(loads_in(block))
    for stmt in block:
        for part in surely_evaluated(*expressions(stmt)):
            if not isinstance(part, Load) or part in known:
                continue
            if part.array.name in arrays and to_come[part] > 1:
                var = state.variable_for(part)
                new.append(Assign(var, replaced(part, known), span=stmt.span))
                known[part] = var
        to_come.subtract(loads_in((stmt,)))
        changed = state.survey.changed_by(stmt)
        recalled = with_expressions(stmt, partial(replaced, values=known))
        known = {load: var for load, var in known.items() if changed.isdisjoint(names_in(load))}
        if isinstance(stmt, Store) and isinstance(recalled, Store):
            element = element_of(stmt)
            is_steady = changed.isdisjoint(names_in(*element.indices))
            if stmt.array.name in arrays and to_come[element] and is_steady:
                known[element] = var = state.variable_for(element)
                new.append(Assign(var, as_loaded(recalled), span=stmt.span))
                recalled = replace(recalled, value=var)
        inside = partial(forwarded, arrays=arrays, state=state, known=known)
        new.append(with_blocks(recalled, inside))
    return tuple(new)


def without_relays(block: Block, state: State) -> Block:
    """Without the variables that this pass made, where they only pass a value on."""
    done: list[Stmt] = []
    rest = tuple(with_blocks(stmt, partial(without_relays, state=state)) for stmt in block)
    reads = Counter(part for part in all_subexpressions(rest) if isinstance(part, Var))
    while rest:
        stmt, rest = rest[0], rest[1:]
        match stmt:
            case Assign(var) if var not in state.introduced:
                done.append(stmt)
            case Assign(var, Var() as value) if value.name not in set_in(rest):
                rest = substituted(rest, {var: value})
                reads[value] += reads[var] - 1
            case Assign(var) if reads[var] == 1:
                shorter = _passed_on(stmt, rest, state)
                done += [] if shorter else [stmt]
                rest = shorter or rest
            case _:
                done.append(stmt)
    return tuple(done)


def _passed_on(assign: Assign, rest: Block, state: State) -> Block | None:
    """The later statements with the value in place of its one read, if that means the same."""
    var, value = assign.var, assign.value
    for at, stmt in enumerate(rest):
        own = expressions(stmt)
        if var.name in names_in(*own):
            # A load that moved under a condition could lose its IndexError.
            is_hidden = reads_memory(value) and var not in surely_evaluated(*own)
            if is_hidden or size_of(value, *own) > LONGEST_LINE or isinstance(stmt, For):
                return None
            reader = with_expressions(stmt, partial(substitute, values={var: value}))
            return (*rest[:at], reader, *rest[at + 1 :])
        if not state.survey.changed_by(stmt).isdisjoint(names_in(value)):
            return None
    return None
