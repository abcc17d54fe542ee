"""Put a probe at each access, branch and run of arithmetic, however the kernel spells it."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, ir, lowering
from numba.np.arrayobj import load_item

from kernelkit.emulator.checks.instrumenting import effects
from kernelkit.emulator.checks.instrumenting.probes import AxisIndex, Probe
from kernelkit.emulator.checks.monitor.state import LOAD, PEEK, STORE
from kernelkit.emulator.emitting import WORD, parts_of, typed_parts
from kernelkit.emulator.native import item_size

_ADDING = ("mean", "prod", "std", "sum", "var")


class Probing(lowering.Lower):  # type: ignore[misc]
    """A mixin for numba's lowering. The Python function must carry a `survey` and `marks`."""

    def pre_lower(self) -> None:
        super().pre_lower()
        function, type_of = self.func_ir.func_id.func, self._type_of
        survey = function.survey
        self.probe = self.builder.probe = Probe(self, survey, function.marks)
        written = effects.written_parameters(self.blocks, type_of, survey.written)
        survey.written[function] = survey.written.get(function, frozenset()) | written
        survey.kernel_writes = written  # the kernel is lowered last
        survey.narrowed_sizes.update(effects.narrowed_sizes(self.blocks, type_of))
        survey.asks_for_float64 |= effects.asks_for_float64(self.blocks, type_of)

    def _type_of(self, variable: Any) -> Any:
        """One that may be None counts as what it is otherwise, as it does when numba uses it."""
        type_ = self.typeof(variable.name)
        return type_.type if isinstance(type_, types.Optional) else type_

    def _value(self, variable: Any) -> Any:
        value, type_ = self.loadvar(variable.name), self.typeof(variable.name)
        return self.context.cast(self.builder, value, type_, self._type_of(variable))

    def lower_block(self, block: Any) -> None:
        counts: Counter[int] = Counter()
        first_on_line: dict[tuple[str, int], int] = {}
        for statement in block.body:
            if count := effects.flops(statement, self._type_of):
                node = statement.loc.line
                if effects.promotes(statement, self._type_of):
                    self.probe.count_flops(node, WORD(count), promotes=True)
                else:
                    span = self.probe.marks[node].span
                    counts[first_on_line.setdefault((span.file, span.line), node)] += count
        for node, count in counts.items():
            self.probe.count_flops(node, WORD(count))
        super().lower_block(block)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Branch) and not self.probe.mark.is_ours:
            test, type_ = self._value(statement.cond), self._type_of(statement.cond)
            self.probe.branch(self.context.cast(self.builder, test, type_, types.bool_))
        is_store = isinstance(statement, ir.SetItem | ir.StaticSetItem | ir.SetAttr)
        if not (is_store and self._stored(statement)):
            super().lower_inst(statement)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        match expression.op:
            case "getitem" | "static_getitem" | "getattr":
                return self._load(result, expression)
            case "iternext":
                return self._next(result, expression)
            case "exhaust_iter":
                self._read_whole(expression.value)
            case "binop" if expression.fn is operator.contains:
                self._read_whole(expression.lhs)
            case "call":
                self._call(expression)
        return super().lower_expr(result, expression)

    # Subscripts

    def _load(self, result: Any, expression: Any) -> Any:
        owner, probe = self._type_of(expression.value), self.probe
        if isinstance(owner, types.Record):
            probe.record(LOAD, owner, self._value(expression.value), self._field(owner, expression))
        if not (target := self._target(expression.value, expression)):
            return super().lower_expr(result, expression)
        type_, array, indices = target
        if isinstance(result, types.Array):
            return self._view(LOAD, *target, result, super().lower_expr(result, expression))[0]
        if isinstance(type_.dtype, types.Record):  # a reference: only its fields are accessed
            return probe.pointer(probe.site(LOAD, 0, indices), *target, only_read=False)
        pointer = probe.element(PEEK if probe.mark.is_peek else LOAD, type_, array, indices)
        element = load_item(self.context, self.builder, type_, pointer)
        return self.context.cast(self.builder, element, type_.dtype, result)

    def _stored(self, statement: Any) -> bool:
        """Whether the store has been emitted, besides its probe."""
        owner, probe, builder = self._type_of(statement.target), self.probe, self.builder
        if isinstance(owner, types.Record):
            name, held = self._field(owner, statement), None
            if isinstance(member := owner.typeof(name), types.Number | types.Boolean):
                given = self._value(statement.value), self._type_of(statement.value)
                held = probe.held(member[::1], *given)
            probe.record(STORE, owner, self._value(statement.target), name, held)
        if not (target := self._target(statement.target, statement)):
            return False
        (type_, array, indices), given = target, self._type_of(statement.value)
        is_element = len(indices) == type_.ndim
        is_one_value = is_element or isinstance(given, types.Number | types.Boolean | types.Record)
        if isinstance(given, types.Record):
            probe.record(LOAD, given, self._value(statement.value))
        held = probe.held(type_, self._value(statement.value), given) if is_one_value else None
        index = _index_of(statement)
        if is_element:
            builder.store(builder.load(held), probe.element(STORE, *target, held), align=1)
            return True
        # It fills a slice. Tell of each element of the view that the same subscript would give.
        operands = (type_, self._type_of(index))
        getitem = self.context.typing_context.resolve_value_type(operator.getitem)
        signature = self.context.typing_context.resolve_function_type(getitem, operands, {})
        cast = self.context.cast(builder, self._value(index), operands[1], signature.args[1])
        view = self.context.get_function(getitem, signature)(builder, (array, cast))
        view, is_inside = self._view(STORE, *target, signature.return_type, view)
        probe.every_element(STORE, signature.return_type, view, held)
        with builder.if_then(is_inside):
            super().lower_inst(statement)
        return True

    def _field(self, record: Any, access: Any) -> str:
        key = access.attr if _is_attribute(access) else access.index
        key = self._type_of(key).literal_value if isinstance(key, ir.Var) else key
        return str(list(record.fields)[key] if isinstance(key, int) else key)

    def _target(self, variable: Any, access: Any) -> tuple[Any, Any, list[AxisIndex]] | None:
        """If this is a subscript of an array: its type, its value, and its integer indices."""
        type_, index = self._type_of(variable), _index_of(access)
        if index is None or not isinstance(type_, types.Array | types.NumpyFlatType):
            return None
        kind, value = self._type_of(index), self._value(index)
        if isinstance(type_, types.NumpyFlatType):
            flat = self.context.make_helper(self.builder, type_, self._value(variable))
            place = self.context.cast(self.builder, value, kind, types.intp)
            return type_.array_type, flat.array, self._unravel(type_.array_type, flat.array, place)
        if isinstance(kind, types.StringLiteral):  # a field of every record
            return None
        taking = sum(each not in (types.none, types.ellipsis) for each in parts_of(kind))
        indices, axis = [], 0
        for place, (each, part) in enumerate(typed_parts(self.builder, kind, value)):
            if isinstance(each, types.Integer | types.Boolean | types.IntEnumMember):
                word = self.context.cast(self.builder, part, each, types.intp)
                is_deliberate = bool(self.probe.mark.from_the_end >> place & 1)
                indices.append(
                    AxisIndex(axis, word, not getattr(each, "signed", True), is_deliberate)
                )
            axis += type_.ndim - taking if each == types.ellipsis else each != types.none
        return type_, self._value(variable), indices

    def _unravel(self, type_: Any, array: Any, place: Any) -> list[AxisIndex]:
        builder, indices = self.builder, []
        shape = self.probe.view(type_, array).shape
        for axis in range(type_.ndim - 1, 0, -1):
            length = builder.extract_value(shape, axis)
            length = builder.select(cgutils.is_null(builder, length), WORD(1), length)
            place, rest = builder.udiv(place, length), builder.urem(place, length)
            indices.append(AxisIndex(axis, rest))
        return [AxisIndex(0, place, is_unsigned=True), *reversed(indices)][: type_.ndim]

    def _view(
        self,
        action: int,
        type_: Any,
        array: Any,
        indices: list[AxisIndex],
        view_type: Any,
        view: Any,
    ) -> tuple[Any, Any]:
        """A row out of bounds becomes empty, with no address. Also tells whether it is inside."""
        if not indices:
            return view, cgutils.true_bit
        context, builder = self.context, self.builder
        whole = self.probe.view(type_, array)
        site = self.probe.site(action, 0, indices)
        is_inside = cgutils.is_not_null(
            builder, self.probe.checked(site, whole, indices, WORD(1), None)
        )
        return builder.select(is_inside, view, context.get_constant_null(view_type)), is_inside

    # Whole arrays

    def _read_whole(self, variable: Any) -> None:
        type_ = self._type_of(variable)
        if isinstance(type_, types.Array) and type_.ndim == 1:  # of more axes, it takes only views
            self.probe.every_element(LOAD, type_, self._value(variable))

    def _call(self, call: Any) -> None:
        function, probe = self._type_of(call.func), self.probe
        name, key = effects.function_name(function), getattr(function, "typing_key", None)
        is_ufunc = isinstance(key, np.ufunc)
        if not (is_ufunc or name == "fill" or name in effects.REDUCTIONS):
            return
        operands = [(self._type_of(arg), arg) for arg in call.args]
        if isinstance(function, types.BoundFunction):
            operands.insert(0, (function.this, call.func))
        for place, (type_, variable) in enumerate(operands):
            if not isinstance(type_, types.Array):
                continue
            array = self._value(variable)
            if name == "fill":
                given, value = operands[1]
                held = probe.held(type_, self._value(value), given)
                probe.every_element(STORE, type_, array, held)
                continue
            is_output = isinstance(key, np.ufunc) and place >= key.nin
            probe.every_element(STORE if is_output else LOAD, type_, array)
            if (is_output or name in _ADDING) and isinstance(type_.dtype, types.Float):
                probe.count_flops(self.loc.line, probe.view(type_, array).nitems)

    # Iteration

    def _next(self, result: Any, expression: Any) -> Any:
        iterator = expression.value
        reads = list(self._next_elements(self._type_of(iterator), self._value(iterator)))
        pair = super().lower_expr(result, expression)
        if reads:
            with self.builder.if_then(self.context.pair_second(self.builder, pair, result)):
                for element, pointer in reads:
                    self.probe.access(self.probe.site(LOAD, item_size(element)), pointer)
        return pair

    def _next_elements(self, type_: Any, value: Any) -> Iterator[tuple[Any, Any]]:
        """The type and the place of each element that an iterator is about to read."""
        context, builder = self.context, self.builder
        if isinstance(type_, types.EnumerateType):
            inner = context.make_helper(builder, type_, value).iter
            yield from self._next_elements(type_.source_type, inner)
        elif isinstance(type_, types.ZipType):
            for place, source in enumerate(type_.source_types):
                yield from self._next_elements(source, builder.extract_value(value, place))
        elif isinstance(
            type_, types.ArrayIterator | types.NumpyFlatType | types.NumpyNdEnumerateType
        ):
            array_type, iterator = type_.array_type, context.make_helper(builder, type_, value)
            view = self.probe.view(array_type, iterator.array)
            if isinstance(array_type.dtype, types.Record):
                return
            if isinstance(type_, types.ArrayIterator):
                if array_type.ndim == 1:
                    at = [builder.load(iterator.index)]
                    pointer = cgutils.get_item_pointer(context, builder, array_type, view, at)
                    yield array_type.dtype, pointer
            elif array_type.layout == "C":
                yield array_type.dtype, builder.gep(view.data, [builder.load(iterator.index)])
            else:
                last = cgutils.gep_inbounds(builder, iterator.pointers, array_type.ndim - 1)
                yield array_type.dtype, builder.load(last)


def _index_of(access: Any) -> Any:
    """The variable that holds a subscript's index. An attribute has none."""
    if _is_attribute(access):
        return None
    return access.index if isinstance(access.index, ir.Var) else access.index_var


def _is_attribute(access: Any) -> bool:
    return isinstance(access, ir.SetAttr) or getattr(access, "op", None) == "getattr"
