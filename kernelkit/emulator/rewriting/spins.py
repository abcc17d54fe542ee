"""Let other threads run while one spins on a lock or a flag.

    while cuda.atomic.cas(lock, 0, 0, 1):         while cuda.atomic.cas(lock, 0, 0, 1):
        pass                                ->        wait(site, TURN, None)

A `while` loop is taken to spin if it uses an atomic's result, or holds a fence or a nanosleep.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from kernelkit.emulator.rewriting.syntax import dropped_values, nodes_in


def is_spin(loop: ast.While, observes: Callable[[ast.Call, bool], bool]) -> bool:
    """`observes` is asked about each call in the loop, and told whether its result is used."""
    dropped = dropped_values(loop)
    return any(observes(call, call not in dropped) for call in nodes_in(loop, ast.Call))


def give_turns(loop: ast.While, turn: Callable[[], ast.stmt]) -> None:
    """Only when the loop goes round, so that a first try that succeeds costs no wait."""

    def before_continues(block: list[ast.stmt]) -> None:
        for position, statement in reversed(list(enumerate(block))):
            match statement:
                case ast.Continue():
                    block.insert(position, turn())
                case ast.If(_, then, otherwise):
                    before_continues(then)
                    before_continues(otherwise)
                case ast.For(orelse=otherwise) | ast.While(orelse=otherwise):
                    before_continues(otherwise)

    before_continues(loop.body)
    loop.body.append(turn())
