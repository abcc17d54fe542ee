"""Emit the calls that tell the monitor of one function's accesses, branches and arithmetic.

    a[i]    ->    p = &a[i]
                  if not 0 <= i < len(a):  p = the monitor's verdict: wrapped round, or a stand-in
                  monitor(ACCESS, site, p)
                  *p

They are calls, rather than the checks themselves, so that a kernel compiles nearly as fast as ever.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.np.arrayobj import store_item

from kernelkit.emulator.checks.instrumenting import shortcuts
from kernelkit.emulator.checks.instrumenting.marking import Mark
from kernelkit.emulator.checks.monitor import state
from kernelkit.emulator.checks.monitor.state import Site, State
from kernelkit.emulator.device.copies import End, Grouping, move, spans_of
from kernelkit.emulator.emitting import WORD
from kernelkit.emulator.hooks import Event, tell
from kernelkit.emulator.native import item_size
from kernelkit.emulator.thread import thread_field
from kernelkit.errors import CompileError


@dataclass(frozen=True)
class ProbedSite:
    """One of the monitor's sites."""

    node: int
    action: int
    size: int = 0
    axes: tuple[int, ...] = ()  # those whose indices it checks
    promotes: bool = False
    spans: tuple[int, ...] = ()  # of an end of a copy: the elements that it covers along each axis
    asynchrony: int = 0


@dataclass
class Survey:
    """Filled in as a kernel and its functions are lowered. It holds for any with the same text."""

    sites: list[ProbedSite]
    skips_settled_reads: bool  # whether `shortcuts.read` suits it
    written: dict[object, frozenset[int]] = field(default_factory=dict)  # by Python function
    narrowed_sizes: set[int] = field(default_factory=set)
    kernel_writes: frozenset[int] = frozenset()
    widest: int = 0  # element, in bytes
    has_fences: bool = False
    asks_for_float64: bool = False


class AxisIndex(NamedTuple):
    axis: int
    value: Any
    is_unsigned: bool = False
    is_deliberate: bool = False  # if negative
    span: int = 1  # a wide copy also touches the elements after this one


class Probe:
    """`lowering` is numba's, for one function. Its `loc` tells which node is in hand."""

    def __init__(self, lowering: Any, survey: Survey, marks: Sequence[Mark]) -> None:
        self.lowering, self.survey, self.marks = lowering, survey, marks
        self.context, self.builder = lowering.context, lowering.builder

    @property
    def mark(self) -> Mark:
        return self.marks[int(self.lowering.loc.line)]

    def site(self, action: int, size: int = 0, indices: Sequence[AxisIndex] = ()) -> Any:
        axes = tuple(index.axis for index in indices)
        return WORD(self._add(ProbedSite(self.lowering.loc.line, action, size, axes)))

    def _add(self, site: ProbedSite) -> int:
        if len(self.survey.sites) == state.SITES:
            raise CompileError(
                f"the emulator can check at most {state.SITES} accesses and branches in a "
                "kernel's text. Put repeated code in a loop, or run it without checks.",
                self.mark.span,
            )
        self.survey.sites.append(site)
        return len(self.survey.sites) - 1

    def _monitor(self) -> Any:
        return thread_field(self.builder, self.lowering.fnargs[0], "monitor")

    def _tell(self, event: Event, *args: Any) -> Any:
        return tell(self.builder, self._monitor(), event, *args)

    def _state(self, name: str) -> Any:
        return State.load(self.builder, self._monitor(), name)

    def view(self, type_: Any, array: Any) -> Any:
        """An array's fields: `data`, `shape`, `strides` and `nitems`."""
        return self.context.make_array(type_)(self.context, self.builder, array)

    def branch(self, taken: Any) -> None:
        site, way = self.site(state.BRANCH).constant, self.builder.zext(taken, WORD)
        shortcuts.log(self.builder, self._monitor(), site, way)

    def meet(self) -> None:
        self.branch(cgutils.true_bit)

    def fence(self, block_only: bool) -> None:
        self.survey.has_fences = True
        self._tell(Event.FENCE, WORD(int(block_only)))

    def count_flops(self, node: int, count: Any, promotes: bool = False) -> None:
        builder = self.builder
        number = self._add(ProbedSite(node, state.ARITHMETIC, promotes=promotes))
        site = builder.add(self._state("sites"), WORD(number * Site.dtype().itemsize))
        Site.increase(builder, site, "flops", count)

    def access(self, site: Any, pointer: Any, value: Any = None) -> None:
        """`value` points at what a store will write, if that is known."""
        addresses = (self.builder.ptrtoint(p, WORD) if p else WORD(0) for p in (pointer, value))
        self._tell(Event.ACCESS, site, *addresses)

    def held(self, array_type: Any, value: Any, value_type: Any) -> Any:
        """A pointer to this value, as it would lie in such an array."""
        slot = cgutils.alloca_once(self.builder, self.context.get_data_type(array_type.dtype))
        element = self.context.cast(self.builder, value, value_type, array_type.dtype)
        store_item(self.context, self.builder, array_type, element, slot)
        return slot

    def atomic(self, type_: Any, array: Any, values: Sequence[Any], kinds: Sequence[Any]) -> Any:
        indices = [
            AxisIndex(axis, value, not getattr(kind, "signed", True))
            for axis, (value, kind) in enumerate(zip(values, kinds, strict=True))
        ]
        action = state.FETCHING_ATOMIC
        if self.mark.is_dropped:
            action = state.ATOMIC_STORE if self.mark.atomic == "exch" else state.ATOMIC
        return self.element(action, type_, array, indices)

    def element(
        self, action: int, type_: Any, array: Any, indices: Sequence[AxisIndex], value: Any = None
    ) -> Any:
        """Tell of an access, and give the pointer with which to make it."""
        size = item_size(type_.dtype)
        site = self.site(action, size, indices)
        pointer = self.pointer(site, type_, array, indices, action in (state.LOAD, state.PEEK))
        if self.mark.is_local and action in (state.LOAD, state.STORE):
            self._local_access(site, size, pointer, value, action == state.STORE)
        elif action == state.LOAD and self.survey.skips_settled_reads:
            address = self.builder.ptrtoint(pointer, WORD)
            shortcuts.read(self.builder, self._monitor(), site.constant, size, address)
        else:
            self.access(site, pointer, value)
        return pointer

    def _local_access(self, site: Any, size: int, pointer: Any, value: Any, is_store: bool) -> None:
        builder, monitor = self.builder, self._monitor()
        if not self.mark.endless:  # or the work might run out before a hang is found
            State.increase(builder, monitor, "local_accesses", WORD(1))
        is_done = shortcuts.local(builder, monitor, size, builder.ptrtoint(pointer, WORD), is_store)
        with builder.if_then(builder.not_(is_done), likely=False):
            self.access(site, pointer, value)

    def pointer(
        self, site: Any, type_: Any, array: Any, indices: Sequence[AxisIndex], only_read: bool
    ) -> Any:
        """To the element, or to a harmless stand-in if it is out of bounds."""
        builder, view = self.builder, self.view(type_, array)
        values = [index.value for index in indices]
        plain = cgutils.get_item_pointer(self.context, builder, type_, view, values)
        self.survey.widest = max(self.survey.widest, item_size(type_.dtype))
        stand_in = "zeros" if only_read else "sink"
        address = self.checked(site, view, indices, builder.ptrtoint(plain, WORD), stand_in)
        return builder.inttoptr(address, plain.type)

    def checked(
        self, site: Any, view: Any, indices: Sequence[AxisIndex], plain: Any, stand_in: str | None
    ) -> Any:
        """The address to use: `plain`, unless an index is negative or too large.

        The monitor then wraps it round, or finds it out of bounds. That gives the address in the
        field `stand_in` of its state, or else 0.
        """
        builder = self.builder
        lengths = [self._room(view, index) for index in indices]
        strays = cgutils.false_bit
        for index, length in zip(indices, lengths, strict=True):
            strays = builder.or_(strays, builder.icmp_unsigned(">=", index.value, length))
        before = builder.block
        with builder.if_then(strays, likely=False):
            row = builder.inttoptr(self._state("indices"), WORD.as_pointer())
            flags = 0
            for place, (index, length) in enumerate(zip(indices, lengths, strict=True)):
                stride = builder.extract_value(view.strides, index.axis)
                for offset, word in enumerate((index.value, length, stride)):
                    builder.store(word, builder.gep(row, [WORD(3 * place + offset)]))
                flags |= index.is_deliberate << place | index.is_unsigned << len(indices) + place
            data = builder.ptrtoint(view.data, WORD)
            verdict = self._tell(Event.STRAY_INDEX, site, data, WORD(len(indices)), WORD(flags))
            if stand_in:
                is_out = cgutils.is_null(builder, verdict)
                verdict = builder.select(is_out, self._state(stand_in), verdict)
            stray = builder.block
        address = builder.phi(WORD)
        address.add_incoming(plain, before)
        address.add_incoming(verdict, stray)
        return address

    def _room(self, view: Any, index: AxisIndex) -> Any:
        """How many places there are along this axis at which the access could begin."""
        builder, length = self.builder, self.builder.extract_value(view.shape, index.axis)
        if index.span == 1:
            return length
        room = builder.sub(length, WORD(index.span - 1))
        return builder.select(builder.icmp_signed("<", room, WORD(0)), WORD(0), room)

    def copy_from(self, end: End, type_: Any, array: Any, index: Any) -> Any:
        return self._copy_end(end, type_, array, index, WORD(0))

    def copy_to(self, end: End, type_: Any, array: Any, index: Any, source: Any) -> None:
        target = self._copy_end(end, type_, array, index, self.builder.ptrtoint(source, WORD))
        if not end.is_async:
            move(self.builder, target, source, end.size)

    def _copy_end(self, end: End, type_: Any, array: Any, index: Any, source: Any) -> Any:
        """Tell of one end, and give the pointer with which to touch it."""
        builder, spans = self.builder, tuple(spans_of(end, type_))
        indices = [
            AxisIndex(axis, value, is_unsigned=True, span=spans[axis])
            for axis, value in enumerate(cgutils.unpack_tuple(builder, index))
        ]
        action, asynchrony, stand_in = (
            (state.STORE, state.ASYNC_STORE, "sink")
            if end.is_target
            else (state.LOAD, state.ASYNC_LOAD, "zeros")
        )
        probed = ProbedSite(self.lowering.loc.line, action, end.size, tuple(range(type_.ndim)))
        site = WORD(self._add(replace(probed, spans=spans, asynchrony=asynchrony * end.is_async)))
        self.survey.widest = max(self.survey.widest, end.size)
        pointer = self.pointer(site, type_, array, indices, only_read=not end.is_target)
        address = self._tell(Event.COPY_END, site, builder.ptrtoint(pointer, WORD), source)
        address = builder.select(cgutils.is_null(builder, address), self._state(stand_in), address)
        return builder.inttoptr(address, cgutils.voidptr_t)

    def group_copies(self, grouping: Grouping) -> None:
        if grouping.pending is None:
            self._tell(Event.COPIES_COMMITTED)
        else:
            self._tell(Event.COPIES_AWAITED, WORD(grouping.pending))

    def every_element(self, action: int, type_: Any, array: Any, value: Any = None) -> None:
        context, builder = self.context, self.builder
        view, site = self.view(type_, array), self.site(action, item_size(type_.dtype))
        shape = cgutils.unpack_tuple(builder, view.shape, type_.ndim)
        with cgutils.loop_nest(builder, shape, WORD) as indices:
            self.access(
                site, cgutils.get_item_pointer(context, builder, type_, view, indices), value
            )

    def record(
        self, action: int, type_: Any, record: Any, only: str | None = None, value: Any = None
    ) -> None:
        """Tell of an access to one field of a record, or to each. A nested array is a view."""
        start = self.builder.bitcast(record, cgutils.voidptr_t)
        for name in [only] if only else type_.fields:
            member = type_.typeof(name)
            is_nested = isinstance(member, types.Array | types.Record)
            if not (only and action == state.LOAD and is_nested):
                pointer = self.builder.gep(start, [WORD(type_.offset(name))])
                self.access(self.site(action, item_size(member)), pointer, value)
