"""Does an element pass from one thread to another, within one outer iteration?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from kernelkit.analysis.accesses import Access, Accesses
from kernelkit.analysis.collisions import Witness
from kernelkit.analysis.dependences import Conflict, Independent, LoopDependences, Undecided
from kernelkit.analysis.knowledge import Place
from kernelkit.analysis.tracing import accesses
from kernelkit.errors import Refusal
from kernelkit.ir.arithmetic import add, compare, integer, mul, nth, trip_count, upto
from kernelkit.ir.nodes import Alloc, Array, Assign, Block, Expr, For, If, Loop, Map, Stmt, Var
from kernelkit.ir.ops import Op
from kernelkit.ir.program import Assumption
from kernelkit.ir.teams import is_team_map, team_chain
from kernelkit.ir.types import INT
from kernelkit.ir.walk import blocks, statements, stored, touched, whole_arrays, with_blocks
from kernelkit.passes.common.nests import targets_of
from kernelkit.passes.flatten.setting import Setting, definitions

TURN = Var("#turn", INT)  # an iteration's number in a team's map. It decides the thread


def require_own_elements(
    loop: Map, led: Block, setting: Setting, on_host: Block
) -> list[Assumption]:
    """Refuse, unless the iterations of a merged loop are independent. `led` has its pieces."""
    shared = _revisited(led) - targets_of(setting.reductions)
    if not shared:
        return []
    facts = setting.facts.without({Place(loop.index.name)}).plus(definitions(on_host))
    found = _only(accesses(loop, stored(loop.body)), shared)
    match setting.context.dependences(found, facts).verdict():
        case Independent(provided):
            return [Assumption(each, "each element must stay with one thread") for each in provided]
        case Conflict(witness):
            raise Refusal(_described(witness, loop.index.name))
        case Undecided(why):
            raise Refusal(f"an element may pass from one thread to another, as {why}")


def _revisited(led: Block) -> frozenset[str]:
    """The written arrays that two pieces touch, or one piece twice. A map alone is parallel."""
    visits: dict[str, int] = defaultdict(int)

    def visit(block: Block, times: int) -> None:
        for stmt in block:
            is_piece = isinstance(stmt, Map)
            inner = 2 if isinstance(stmt, Loop) and not is_piece else times
            for name in touched((stmt if is_piece else with_blocks(stmt, lambda _: ()),)):
                visits[name] += times if is_piece else 2
            for part in () if is_piece else blocks(stmt):
                visit(part, inner)

    visit(led, 1)
    copied = (a.name for s in statements(led) if isinstance(s, Alloc) for a in whole_arrays(s))
    twice = {name for name, count in visits.items() if count > 1}
    return stored(led) & twice.union(copied)


def _only(found: Accesses, arrays: Collection[str]) -> Accesses:
    return replace(found, found=tuple(each for each in found.found if each.array.name in arrays))


def _described(witness: Witness, index: str) -> str:
    element = f"{witness.access.array.name}[{', '.join(map(str, witness.element))}]"
    verb = "write" if witness.access.is_write else "read"
    return (
        f"thread {index}={witness.other} would {verb} {element} in `{witness.access}`, "
        f"and thread {index}={witness.writer} would write it in `{witness.write}`"
    )


Touches = tuple[Access, ...]


@dataclass(frozen=True)
class Crossings:
    """The accesses of a team. Those to arrays whose elements never change hands are left out."""

    dependences: LoopDependences
    by_origin: dict[int | None, list[Access]]

    @staticmethod
    def of(body: Block, setting: Setting) -> Crossings:
        loop = For(TURN, upto(INT.limits[-1]), _as_one_turn(body))
        found = accesses(loop, stored(body), each_statement=True)
        dependences = setting.context.dependences(found, setting.facts)
        contested = dependences.contested()
        by_origin: dict[int | None, list[Access]] = defaultdict(list)
        for access in _only(found, contested).found:
            by_origin[access.origin].append(access)
        return Crossings(dependences, by_origin)

    def made_by(self, stmts: Iterable[Stmt]) -> Touches:
        return tuple(each for stmt in stmts for each in self.by_origin.get(stmt.origin, ()))

    def between(self, earlier: Touches, later: Touches) -> list[str]:
        """The arrays in which the two may meet, in different threads."""
        common = {each.array for each in earlier} & {each.array for each in later}
        one, other = ({each for each in side if each.array in common} for side in (earlier, later))
        found = tuple(dict.fromkeys(each for each in (*earlier, *later) if each.array in common))
        asked = replace(self.dependences, body=replace(self.dependences.body, found=found))
        written = asked.contested(one.__contains__, other.__contains__)
        return sorted(written | asked.contested(other.__contains__, one.__contains__))


def _as_one_turn(block: Block) -> Block:
    """What the thread does that takes iteration number TURN of each map."""
    return tuple(new for stmt in block for new in _turn_of(stmt))


def _turn_of(stmt: Stmt) -> Iterator[Stmt]:
    if isinstance(stmt, Alloc):  # the team shares it, like any array from outside
        return
    if not is_team_map(stmt):
        yield with_blocks(stmt, _as_one_turn)
    elif any(isinstance(each.target, Array) for each in stmt.reductions):
        yield stmt  # any thread may be the one that writes the result
    elif len(chain := team_chain(stmt)) == 1:
        found = Assign(stmt.index, nth(stmt.range, TURN))
        yield If(compare(TURN, Op.LT, trip_count(stmt.range)), (found, *stmt.body))
    else:
        yield from _numbered(chain)


def _numbered(chain: Sequence[Map]) -> Block:
    digits = [Var(f"#{loop.index.name}", INT) for loop in chain]
    pairs = list(zip(chain, digits, strict=True))

    def appended(number: Expr, pair: tuple[Map, Var]) -> Expr:
        return add(mul(number, trip_count(pair[0].range)), pair[1])

    found = (Assign(loop.index, nth(loop.range, digit)) for loop, digit in pairs)
    is_ours = compare(TURN, Op.EQ, reduce(appended, pairs, integer(0)))
    body: Block = (If(is_ours, (*found, *chain[-1].body)),)
    for loop, digit in reversed(pairs):
        body = (For(digit, upto(trip_count(loop.range)), body),)
    return body
