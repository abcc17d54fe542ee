"""Find the accesses of one iteration of a loop.

    for i in range(n):
        j = 2 * i                       reads x[2 * i + 1]   if 2 * i < m
        if j < m:               ->      writes y[i]          if 2 * i < m
            y[i] = x[j + 1]

The body is run on symbols. What cannot be followed, such as a value that an inner loop carries or
an element that the loop also writes, becomes a new *unknown*.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from kernelkit.analysis.accesses import Access, Accesses, contents_of
from kernelkit.analysis.knowledge import in_range
from kernelkit.ir.arithmetic import FALSE, all_of, any_of, compare, negated, shape_of, upto
from kernelkit.ir.jumps import jumps_out
from kernelkit.ir.nodes import (
    Alloc,
    Apply,
    Array,
    Assign,
    Block,
    Break,
    Check,
    Continue,
    Dim,
    Expr,
    For,
    If,
    Load,
    Map,
    Range,
    Return,
    Select,
    Stmt,
    Store,
    Var,
    View,
    While,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import text
from kernelkit.ir.types import BOOL, INT, Scalar
from kernelkit.ir.walk import assigned, expressions, subexpressions, with_operands

LARGEST_VALUE = 80  # nodes: `x = x * x`, over and over, would double in size each time


def accesses(loop: For | Map, written: Collection[str], each_statement: bool = False) -> Accesses:
    """`written` names the arrays that the loop may store to, their aliases included.

    Arrays that the body allocates are left out. It must neither rebind arrays nor carry its own
    from one iteration to the next. Equal accesses count as one, unless `each_statement` is set.
    """
    targets = assigned(loop.body).values()
    allocated = {target.name for target in targets if isinstance(target, Array)}
    walk = _Walk(written, allocated, tells_origins=each_statement)
    walk.block(loop.body, walk.forgetting(targets, _Path({})))
    found = tuple(dict.fromkeys(walk.found))
    return Accesses(loop, found, walk.inner, walk.unknowns, tuple(walk.local_reads))


@dataclass(frozen=True)
class _Path:
    """What holds on the way to one statement."""

    values: Mapping[Expr, Expr]
    conditions: tuple[Expr, ...] = ()
    surely: tuple[Expr, ...] = ()  # as in `Access`

    def given(self, *conditions: Expr) -> _Path:
        return replace(self, conditions=(*self.conditions, *conditions))

    def setting(self, values: Mapping[Expr, Expr]) -> _Path:
        return replace(self, values={**self.values, **values})


@dataclass
class _Walk:
    written: Collection[str]
    allocated: Collection[str]
    found: list[Access] = field(default_factory=list)
    inner: dict[Var, Range] = field(default_factory=dict)
    unknowns: dict[Var, str] = field(default_factory=dict)
    local_reads: list[tuple[Access, tuple[Expr, ...]]] = field(default_factory=list)
    tells_origins: bool = False
    _origin: int | None = None
    # Where in `found` each element has been read, both by its spelling and by its value.
    _reads: dict[Load, list[int]] = field(default_factory=dict)

    def _fresh(self, type: Scalar) -> Var:
        return Var(f"#{len(self.inner) + len(self.unknowns)}", type)  # no Python name has a #

    def _unknown(self, type: Scalar, words: str) -> Var:
        self.unknowns[unknown := self._fresh(type)] = words
        return unknown

    def _index(self, bounds: Range) -> Var:
        self.inner[index := self._fresh(INT)] = bounds
        return index

    def _unknown_value(self, name: Expr) -> Var:
        return self._unknown(name.type, f"the value of {text(name)}")

    def _kept(self, name: Expr, value: Expr) -> Expr:
        return value if _is_small(value) else self._unknown_value(name)

    def forgetting(self, targets: Iterable[Var | Array], path: _Path) -> _Path:
        return path.setting({name: self._unknown_value(name) for name in _scalars_of(targets)})

    def _record(self, spelled: Load, indices: tuple[Expr, ...], path: _Path, writes: bool) -> None:
        access = Access(spelled, spelled.array, indices, path.conditions, path.surely, writes)
        if spelled.array.name in self.allocated:
            shape = tuple(path.values[length] for length in shape_of(spelled.array))
            self.local_reads += [] if writes else [(access, shape)]
            return
        keys = (spelled, Load(spelled.array, indices))
        earlier_reads = []
        for key in keys:
            if writes:
                earlier_reads += self._reads.get(key, [])
            else:
                self._reads.setdefault(key, []).append(len(self.found))
        for at in earlier_reads:
            self.found[at] = replace(self.found[at], is_update=True)
        self.found.append(replace(access, is_update=bool(earlier_reads), origin=self._origin))

    def value(self, expr: Expr, path: _Path) -> Expr:
        """Evaluate on symbols, and record what is read."""
        match expr:
            case Var() | Dim():
                return path.values.get(expr, expr)
            case Load(array):
                indices = tuple(self.value(index, path) for index in expr.indices)
                self._record(expr, indices, path, writes=False)
                if array.name in self.written or array.name in self.allocated:
                    return self._unknown(expr.type, contents_of(array))
                return Load(array, indices)
            case Apply(Op.AND | Op.OR as op, (left, right), type):
                left = self.value(left, path)
                goes_on = path.given(left if op is Op.AND else negated(left))
                return Apply(op, (left, self.value(right, goes_on)), type)
            case Select(condition, then, otherwise, type):
                condition = self.value(condition, path)
                then = self.value(then, path.given(condition))
                otherwise = self.value(otherwise, path.given(negated(condition)))
                return Select(condition, then, otherwise, type)
        return with_operands(expr, lambda part: self.value(part, path))

    def block(self, block: Block, path: _Path) -> _Path | None:
        """The path at the end of the block, or None if it always jumps away."""
        for stmt in block:
            if (after := self._statement(stmt, path)) is None:
                return None
            path = after
        return path

    def _statement(self, stmt: Stmt, path: _Path) -> _Path | None:
        self._origin = stmt.origin if self.tells_origins else None
        match stmt:
            case Assign(var, value):
                return path.setting({var: self._kept(var, self.value(value, path))})
            case Store(array, indices, value):
                self.value(value, path)
                element = tuple(self.value(index, path) for index in indices)
                self._record(Load(array, indices), element, path, writes=True)
            case Alloc():
                return self._alloc(stmt, path)
            case If():
                return self._branch(stmt, path)
            case For() | Map() | While():
                self._loop(stmt, path)
                return self.forgetting(assigned(stmt.body).values(), path)
            case Break() | Continue() | Return() | Check():
                for expr in expressions(stmt):
                    self.value(expr, path)
                return path if isinstance(stmt, Check) and stmt.condition != FALSE else None
        return path

    def _alloc(self, alloc: Alloc, path: _Path) -> _Path:
        shape = [self.value(length, path) for length in alloc.shape]
        match alloc.fill:
            case View(source, leading):  # a copy reads a whole row
                rest = [self._index(upto(length)) for length in shape]
                indices = (*(self.value(index, path) for index in leading), *rest)
                spelled = Load(source, (*leading, *[Var(":", INT)] * len(rest)))
                self._record(spelled, indices, path, writes=False)
            case fill if fill is not None:
                self.value(fill, path)
        pairs = zip(shape_of(alloc.array), shape, strict=True)
        return path.setting({dim: self._kept(dim, length) for dim, length in pairs})

    def _branch(self, branch: If, path: _Path) -> _Path | None:
        condition = self.value(branch.condition, path)
        then = self.block(branch.then, path.given(condition))
        otherwise = self.block(branch.otherwise, path.given(negated(condition)))
        if then is None or otherwise is None:
            return then or otherwise
        sides = [side.conditions[len(path.conditions) :] for side in (then, otherwise)]
        if max(map(len, sides)) > 1:  # one of them jumps away now and then
            either = any_of(map(all_of, sides))
            path = path.given(either if _is_small(either) else self._unknown(BOOL, "a condition"))
        merged = {}
        for name in _scalars_of(assigned((branch,)).values()):
            one, other = then.values[name], otherwise.values[name]
            merged[name] = self._kept(name, Select(condition, one, other, name.type))
        return path.setting(merged)

    def _loop(self, loop: For | Map | While, path: _Path) -> None:
        """Walk the body once, as any one of its iterations."""
        inside = self.forgetting(assigned(loop.body).values(), path)
        if isinstance(loop, While):
            inside = inside.given(self.value(loop.condition, inside))
        else:
            bounds = Range(*(self.value(bound, path) for bound in expressions(loop)))
            index = self._index(bounds)
            inside = inside.setting({loop.index: index}).given(*in_range(index, bounds))
            if not all(isinstance(jump, Continue) for jump in jumps_out(loop.body)):
                # Only its first iteration is sure to come.
                is_first = compare(index, Op.EQ, bounds.start)
                inside = replace(inside, surely=(*inside.surely, is_first))
        self.block(loop.body, inside)


def _scalars_of(targets: Iterable[Var | Array]) -> Iterator[Expr]:
    for target in targets:
        yield from shape_of(target) if isinstance(target, Array) else (target,)


def _is_small(expr: Expr) -> bool:
    return next(itertools.islice(subexpressions(expr), LARGEST_VALUE, None), None) is None
