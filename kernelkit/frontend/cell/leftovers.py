"""The indices and scratch values that a cell's loops leave behind, as Python would.

The compiled function does not return them. So the loops are translated a second time, into a
program that does, and `final_values` cuts that down to the little work that they need.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkit.frontend.cell.loops import Loops, last_assignments, signature_of, translate_body
from kernelkit.frontend.frame import Frame, holds_closure
from kernelkit.frontend.translate import Translation, finished, settled
from kernelkit.frontend.values import Static, Value
from kernelkit.frontend.window import Window
from kernelkit.ir.nodes import Expr, Result, Return, View


@dataclass(frozen=True)
class Leftovers:
    """The same loops, returning other variables. Each may be unset, or have one of many types."""

    translation: Translation
    variants: Mapping[str, Mapping[int, Value]]  # by name, then by the value of its marker

    @property
    def has_arrays(self) -> bool:
        slots = (slot for variants in self.variants.values() for slot in variants.values())
        return any(isinstance(part, View) for slot in slots for part in _parts(slot))

    def values(self, result: Sequence[Any]) -> dict[str, Any]:
        """The variables that were assigned, from what the program returned."""
        parts, found = iter(result), {}
        for name, variants in self.variants.items():
            marker = next(parts)
            for number, slot in variants.items():
                own = iter([next(parts) for _ in _parts(slot)])
                if number == marker:
                    found[name] = _assembled(slot, own)
        return found


def translate_leftovers(loops: Loops, names: Collection[str]) -> Leftovers:
    """The namespace must still be as `translate_loops` found it."""
    variants: dict[str, dict[int, Value]] = {}

    def one_round(frame: Frame) -> None:
        webs, results = frame.builder.webs, list[Result]()
        for name in names:
            webs.mark(frame.path, name)
        if not translate_body(frame):
            return
        for name in names:
            last = last_assignments(frame, name)
            for assignment in last:  # even a loop's index must now outlive its loop
                webs.join([assignment])
            slots = [frame.slot(each) for each in last if not holds_closure(webs.values[each])]
            known = enumerate(frame.variants.get(name, []), start=1)
            variants[name] = {number: slot for number, slot in known if slot in slots}
            if variants[name]:
                results.append(frame.marker(name))
                results += (part for slot in variants[name].values() for part in _parts(slot))
        frame.builder.emit(Return(tuple(results)))

    frame = settled(loops.definition, list(loops.parameters), one_round)
    translation = finished(frame, signature_of(frame))
    return Leftovers(translation, {name: slots for name, slots in variants.items() if slots})


def _parts(slot: Value) -> Iterator[Expr | View]:
    """A row goes as its array and its position, since one that is unset could not be taken."""
    match slot:
        case tuple():
            for item in slot:
                yield from _parts(item)
        case View(array, indices):
            yield from (View(array), *indices)
        case Window(array, shape):
            yield from (View(array), *shape, *slot.parts[1])
        case _ if isinstance(slot, Expr):
            yield slot


def _assembled(slot: Value, parts: Iterator[Any]) -> Any:
    match slot:
        case tuple():
            return tuple(_assembled(item, parts) for item in slot)
        case View(_, indices):
            whole, position = next(parts), tuple(next(parts) for _ in indices)
            return whole[position] if position else whole
        case Window():
            whole, shape = next(parts), [next(parts) for _ in slot.shape]
            return slot.viewing(whole, shape, [next(parts) for _ in slot.indices])
        case Static(value):
            return value
    return next(parts)
