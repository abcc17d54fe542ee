"""Compute a temporary's elements where they are read, so that its loops disappear.

    for j in range(m):
        t[j] = 2 * b[j]                         for i in range(n):
    for i in range(n):                  ->          for j in range(m):
        for j in range(m):                              t_j = 2 * b[j]
            c[i, j] = a[i, j] + t[j]                    c[i, j] = a[i, j] + t_j

Legal when those loops fill all of t and do nothing else, every index of t is in bounds, and nothing
that they read changes before the last reader ends.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import integer, simplified, upto
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import live_in
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Assign,
    Block,
    Expr,
    For,
    Load,
    Select,
    Stmt,
    Store,
    Var,
)
from kernelkit.ir.ops import MATH_FUNCTIONS, Op
from kernelkit.ir.printing import as_written, listed
from kernelkit.ir.types import INT
from kernelkit.ir.walk import (
    all_subexpressions,
    assigned,
    copied,
    names_in,
    rewrite_expressions,
    with_blocks,
    with_expressions,
    with_operands,
)
from kernelkit.passes.common.trees import as_loaded, element_of, every, with_variables
from kernelkit.passes.fusing.state import State
from kernelkit.passes.fusing.survey import Order
from kernelkit.passes.fusing.sweeps import Site, Sweep, is_plain, sites
from kernelkit.passes.fusing.traffic import iterations, moved

# Work is counted in additions. A GPU does dozens in the time that it takes to fetch one element.
DIVISION, FUNCTION = 4, 12
CHEAP = 8  # so little hides behind the other loads of a loop, however often it is repeated
WORTH_A_TRIP = 24  # the extra work for each element that beats storing it and loading it again


@dataclass(frozen=True)
class Producer:
    """A sweep that gives every element of a temporary its value, and does nothing else."""

    alloc: Alloc
    sweep: Sweep
    store: Store

    @staticmethod
    def of(alloc: Alloc, stmt: Stmt, state: State) -> Producer | None:
        sweep = state.sweep(stmt)
        if not sweep or sweep.order is not Order.FREE or sweep.has_inner_loops:
            return None
        match list(every(Store, sweep.body)):
            case [store] if store is sweep.body[-1] and store.array == alloc.array:
                variables = assigned(sweep.body).keys()
                is_private = variables.isdisjoint(live_in(sweep.body) | state.survey.outliving)
                reads = (site.element.array for site in sites(sweep.body) if not site.is_write)
                fills = _covers(element_of(store), sweep.loops, alloc, state)
                if is_private and fills and alloc.array not in reads:
                    return Producer(alloc, sweep, store)
        return None

    @property
    def work(self) -> int:
        """For one element, in additions."""
        return sum(map(_work, set(all_subexpressions(self.sweep.body))))

    def computing(self, element: Load, var: Var, state: State) -> Block:
        """Statements that leave this element's value in `var`, with variables of their own."""
        pairs = zip(self.store.indices, element.indices, strict=True)
        values: dict[Expr, Expr] = {own: index for own, index in pairs if isinstance(own, Var)}
        renaming: dict[Expr, Expr] = {}
        for old, times in Counter(stmt.var for stmt in every(Assign, self.sweep.body)).items():
            renaming[old] = new = Var(state.survey.names.fresh(old.name), old.type)
            if times == 1:
                state.introduced.add(new)
        result = Assign(var, as_loaded(self.store), span=self.store.span)
        block = with_variables((*self.sweep.body[:-1], result), {**values, **renaming})
        return copied(rewrite_expressions(block, _with_simple_indices))


def _with_simple_indices(expr: Expr) -> Expr:
    if isinstance(expr, Load):
        return Load(expr.array, tuple(map(simplified, expr.indices)))
    return with_operands(expr, _with_simple_indices)


def _work(expr: Expr) -> int:
    match expr:
        case Apply(op) if op in MATH_FUNCTIONS:
            return FUNCTION
        case Apply(Op.POW, (_, power)):
            return FUNCTION if names_in(power) else DIVISION
        case Apply(Op.DIV | Op.FLOORDIV | Op.MOD):
            return DIVISION
        case Apply(type=type):
            return int(type != INT)  # sums of indices fold into addresses
    return int(isinstance(expr, Load | Select))


def _covers(element: Load, loops: Sequence[For], alloc: Alloc, state: State) -> bool:
    """Whether these loops bring the indices to each element of the array, once."""
    unused: dict[Expr, For] = {loop.index: loop for loop in loops}
    for index, length in zip(element.indices, alloc.shape, strict=True):
        if (index, length) == (integer(0), integer(1)):
            continue
        loop = unused.pop(index, None)
        if loop is None or loop.range != upto(loop.range.stop):
            return False
        if state.survey.equal_if(length, loop.range.stop, alloc, loops[0]) != ():
            return False
    return not unused


def inlined(producer: Producer, rest: Block, state: State, may_repeat: bool) -> Block:
    """`rest` follows the producer, up to the last reader. Raises Refusal."""
    array = producer.alloc.array
    readers = [stmt for stmt in rest if array.name in state.effects(stmt).touches]
    if not all(isinstance(stmt, For) and is_plain(stmt) for stmt in readers):
        raise Refusal("more than a plain loop nest reads it")
    uses = _uses(producer, readers)
    _require_steady_inputs(producer, rest, state)
    _require_gain(producer, readers, uses, state, may_repeat)
    if any(state.survey.order(loop) is Order.FIXED for use in uses for loop in use.loops):
        raise Refusal("a loop that reads it must run in order")
    _require_same_errors(producer, rest, uses, state)
    for stmt in readers:
        state.merge(stmt, producer.sweep.outer)
    origins = {stmt.origin for stmt in readers}
    return tuple(
        _computed_in((stmt,), producer, state)[0] if stmt.origin in origins else stmt
        for stmt in rest
    )


def _require_steady_inputs(producer: Producer, rest: Block, state: State) -> None:
    """Nothing that the producer reads may change in `rest`, and nor may the temporary itself."""
    sweep = producer.sweep
    varying = set_in((sweep.outer,))
    inputs = live_in(sweep.body) - varying
    changed = set(inputs & set_in(rest))
    for store in every(Store, rest):
        for name in state.survey.may_write(store) & inputs:
            own = (site.element for site in sites(sweep.body) if site.element.array.name == name)
            is_apart = (state.survey.never_writes(store, element, varying) for element in own)
            if name == producer.alloc.array.name or not all(is_apart):
                changed.add(name)
    if changed:
        raise Refusal(f"{listed(sorted(changed))} is changed before its last reader has finished")


def _uses(producer: Producer, readers: Sequence[Stmt]) -> list[Site]:
    """Equal loads in one run of statements count as one."""
    array = producer.alloc.array
    found = [site for site in sites(tuple(readers)) if site.element.array == array]
    if not all(site.loops for site in found):
        raise Refusal("a loop takes its range from it")
    return list({(site.block, site.element): site for site in found}.values())


def _require_gain(
    producer: Producer, readers: Sequence[Stmt], uses: list[Site], state: State, may_repeat: bool
) -> None:
    """An element that is read once costs nothing more. Any other must be cheap to repeat."""
    sizes = state.survey.sizes
    size = max(1, iterations(producer.sweep.loops, sizes))
    broadcast = [use for use in uses if not _moves_with(use.element, use.loops)]
    if len(uses) == 1 and not broadcast and iterations(uses[0].loops, sizes) <= 2 * size:
        return
    times = max(2, round(sum(iterations(use.loops, sizes) for use in uses) / size))
    refusal = Refusal(f"each element would be computed about {times} times")
    if not may_repeat or (len(uses) - 1) * producer.work > WORTH_A_TRIP:
        raise refusal
    if broadcast:
        if producer.work > CHEAP or not all(_streams(use, readers) for use in broadcast):
            raise refusal
    elif (times - 1) * producer.work > WORTH_A_TRIP:
        raise refusal
    own = size * producer.alloc.array.dtype.itemsize
    inputs = moved(producer.sweep.outer, sizes).bytes - own
    if (len(readers) - 1) * inputs > (len(readers) + 1) * own:
        raise Refusal("reading its inputs again would move more bytes than it does")


def _moves_with(element: Load, loops: Sequence[For]) -> bool:
    return {loop.index.name for loop in loops} <= names_in(*element.indices)


def _streams(use: Site, readers: Sequence[Stmt]) -> bool:
    """Whether each iteration goes to memory anyway. One of a matmul does not, once it is tiled."""
    beside = (site for site in sites(tuple(readers)) if site.block == use.block)
    return any(_moves_with(site.element, use.loops) for site in beside)


def _require_same_errors(producer: Producer, rest: Block, uses: list[Site], state: State) -> None:
    """Inlining drops the temporary's own bounds, and the elements that nothing reads."""
    alloc, survey = producer.alloc, state.survey
    whole = [use for use in uses if _covers(use.element, use.loops, alloc, state)]
    if len(whole) < len(uses) and not survey.stays_in_bounds(alloc.array):
        raise Refusal("an index into it may be negative or out of bounds")
    may_leave = any(state.effects(stmt).may_leave for stmt in rest)
    if may_leave or all(use.is_conditional for use in whole):
        for origin in sorted(state.parts_of(producer.sweep.outer)):
            if element := survey.may_stray(origin):
                raise Refusal(f"`{as_written(element)}` may raise, even for an element left unread")


def _computed_in(block: Block, producer: Producer, state: State) -> Block:
    """With each load of the temporary computed just before the statement that needs it."""
    new: list[Stmt] = []
    known: dict[Load, Var] = {}

    def computed(expr: Expr) -> Expr:
        expr = with_operands(expr, computed)
        if not isinstance(expr, Load) or expr.array != producer.alloc.array:
            return expr
        if expr not in known:
            known[expr] = state.variable_for(expr)
            new.extend(producer.computing(expr, known[expr], state))
        return known[expr]

    for stmt in block:
        stmt = with_expressions(stmt, computed)
        new.append(with_blocks(stmt, lambda inner: _computed_in(inner, producer, state)))
        changed = state.survey.changed_by(stmt)
        for element in [each for each in known if not names_in(each).isdisjoint(changed)]:
            del known[element]
    return tuple(new)
