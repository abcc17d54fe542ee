"""Find races as the interpreter runs a kernel, at far less cost than on the emulator.

The interpreter runs one thread at a time up to each barrier. So a thread that stores back what it
has just read does no harm there, though on a GPU it could undo another thread's store.
"""

from collections import defaultdict
from dataclasses import dataclass
from unittest import mock

import numpy as np

from kernelkit.ir import interpret as interpreter
from kernelkit.ir.nodes import Atomic, Load, Shuffle, Store

RIVALS = {
    "read": ("write", "atomic"),
    "write": ("read", "write", "atomic"),
    "atomic": ("read", "write"),
}


class Race(Exception):
    pass


@dataclass(eq=False)
class Thread:
    block: list
    barriers: int = 0  # that it has passed
    is_in_atomic: bool = False


@dataclass(frozen=True)
class Access:
    thread: Thread
    barriers: int
    written: bytes | None
    memory: np.ndarray  # held, so that no other array gets its id

    def races_with(self, other):
        """Two stores of one value, as to a flag, do no harm."""
        is_ordered = self.thread.block is other.thread.block and self.barriers != other.barriers
        is_harmless = self.written is not None and self.written == other.written
        return not (self.thread is other.thread or is_ordered or is_harmless)


def interpret_watching(program, values, arch):
    accesses = defaultdict(list)  # of the present launch, by element and kind

    @dataclass
    class Watched(interpreter._Machine):
        thread: Thread | None = None

        def _launch(self, launch):
            accesses.clear()
            super()._launch(launch)

        def run(self, block):
            if self.thread or not self.team:
                return super().run(block)
            self.thread = Thread(self.team)
            return _counting_barriers(super().run(block), self.thread)

        def _lookup(self, expr):
            if self.thread and isinstance(expr, Load) and not self.thread.is_in_atomic:
                self._note("read", expr.array, self._element(expr.array, expr.indices))
            return super()._lookup(expr)

        def _act(self, stmt):
            if not (self.thread and isinstance(stmt, Store | Atomic)) or self.thread.is_in_atomic:
                return super()._act(stmt)
            element = self._element(stmt.array, stmt.indices)
            self.thread.is_in_atomic = isinstance(stmt, Atomic)
            super()._act(stmt)
            self.thread.is_in_atomic = False
            return self._note(
                "atomic" if isinstance(stmt, Atomic) else "write", stmt.array, element
            )

        def _note(self, kind, array, element):
            memory = self.values[array]
            place = (id(memory), *(at % n for at, n in zip(element, memory.shape, strict=True)))
            written = memory[element].tobytes() if kind == "write" else None
            access = Access(self.thread, self.thread.barriers, written, memory)
            for rival in RIVALS[kind]:
                if any(map(access.races_with, accesses.get((place, rival), ()))):
                    raise Race(f"{kind} and {rival} of {array.name}{list(element)}")
            accesses[place, kind].append(access)

    with mock.patch.object(interpreter, "_Machine", Watched):
        return interpreter.interpret(program, values, arch=arch)


def _counting_barriers(running, thread):
    given = None
    while True:
        try:
            wait = running.send(given)
        except StopIteration as end:
            return end.value
        given = yield wait
        thread.barriers += not isinstance(wait.at, Shuffle)
