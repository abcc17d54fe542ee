"""Which names hold a value that may still be read.

Statements are told apart by their origin here, since two may well be equal.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from kernelkit.ir.arithmetic import FALSE, TRUE, is_entered
from kernelkit.ir.nodes import (
    Block,
    Break,
    Check,
    Continue,
    For,
    If,
    Launch,
    Loop,
    Map,
    Return,
    Stmt,
    While,
)
from kernelkit.ir.walk import defined, names_in, names_read

Live = frozenset[str]
NOTHING: Live = frozenset()


@dataclass(frozen=True)
class _Exits:
    """What is live where a `break` and a `continue` land."""

    broken: Live
    continued: Live


@dataclass
class Liveness:
    entered: Collection[int] = ()  # loops to treat as running at least once
    before: dict[int, Live] = field(default_factory=dict)
    after: dict[int, Live] = field(default_factory=dict)
    _read_by_body: dict[int, Live] = field(default_factory=dict)

    @staticmethod
    def of(block: Block) -> Liveness:
        liveness = Liveness()
        liveness.block(block, NOTHING, _Exits(NOTHING, NOTHING))
        return liveness

    def block(self, block: Block, live: Live, exits: _Exits) -> Live:
        """What is live before a block, given what is live after it."""
        for stmt in reversed(block):
            self.after[stmt.origin] = live
            live = self.before[stmt.origin] = self._through(stmt, live, exits) | names_read(stmt)
        return live

    def _through(self, stmt: Stmt, live: Live, exits: _Exits) -> Live:
        match stmt:
            case If(_, then, otherwise):
                return self.block(then, live, exits) | self.block(otherwise, live, exits)
            case For() | Map() | While():
                return self._loop(stmt, live)
            case Launch():
                return live | self.block(stmt.body, NOTHING, exits)
            case Break():
                return exits.broken
            case Continue():
                return exits.continued
            case Return():
                return NOTHING
            case Check(condition) if condition == FALSE:
                return NOTHING
        return live - {target.name for target in defined(stmt)}

    def _loop(self, loop: Loop, live: Live) -> Live:
        if isinstance(loop, While):
            index, is_sure = NOTHING, loop.condition == TRUE
            repeat = NOTHING if is_sure else live | names_in(loop.condition)
        else:
            index, repeat = frozenset([loop.index.name]), live
            is_sure = loop.origin in self.entered or is_entered(loop.range) == TRUE
        # Whatever the body reads before writing is live around the back edge too.
        if loop.origin not in self._read_by_body:
            reads = self.block(loop.body, NOTHING, _Exits(NOTHING, NOTHING))
            self._read_by_body[loop.origin] = reads - index
        repeat |= self._read_by_body[loop.origin]
        first = self.block(loop.body, repeat, _Exits(live, repeat)) - index
        return first if is_sure else first | repeat


def live_in(block: Block, after: Live = NOTHING, entered: Collection[int] = ()) -> Live:
    """The names whose value from before `block` may be read in it, or where `after` is read."""
    return Liveness(entered).block(block, after, _Exits(after, after))
