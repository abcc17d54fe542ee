"""Where a name that starts as 0, and later holds arrays, may still be that number.

    total = 0                   ->          total = zeros(m)
    for row in A:                           for row in A:
        total += row                            total += row

Zeros act as the number does in arithmetic, until that meets a real array. They do not in
`np.sum(total + 1)`. So we follow the arrays that Python may have as numbers, and refuse such uses.
"""

from __future__ import annotations

from collections.abc import Iterable

from kernelkit.errors import CompileError
from kernelkit.frontend.builder import Builder
from kernelkit.frontend.values import Method, Value
from kernelkit.frontend.webs import Assignment, Reaching

_MARK = "the number in "  # with a name, a key of `Reaching` that no variable can have
_REFUSAL = (
    "this uses a name that starts as 0 and later holds an array, and it may still be the number "
    "here. Start it as an array, with np.zeros."
)


def numbers_in(reaching: Reaching | None, name: str) -> frozenset[Assignment]:
    """The assignments that made a number which this name may hold, where we hold an array."""
    return frozenset(filter(None, (reaching or {}).get(_MARK + name, ())))


def with_numbers(reaching: Reaching | None, name: str, made: frozenset[Assignment]) -> Reaching:
    rest = {key: each for key, each in (reaching or {}).items() if key != _MARK + name}
    return {**rest, _MARK + name: made} if made else rest


def once_run(after: Reaching | None, if_run: Reaching | None) -> Reaching | None:
    """What reaches the end of a loop. For these numbers alone, we suppose that it was not empty."""
    if after is None or if_run is None:
        return after
    names = {key: each for key, each in after.items() if not key.startswith(_MARK)}
    return names | {key: each for key, each in if_run.items() if key.startswith(_MARK)}


def require_arrays(builder: Builder, values: Iterable[Value]) -> None:
    """For a use that would tell a number from an array of zeros."""
    for value in values:
        if isinstance(value, tuple):
            require_arrays(builder, value)
        elif builder.may_be_number(value.owner if isinstance(value, Method) else value):
            raise CompileError(_REFUSAL)


def require_unshared(reaching: Reaching | None, name: str) -> None:
    """Before `name += ...`, which would write another name's array, but not its number."""
    others = (key.removeprefix(_MARK) for key in reaching or () if key.startswith(_MARK))
    if any(numbers_in(reaching, o) & numbers_in(reaching, name) for o in others if o != name):
        raise CompileError(_REFUSAL)
