"""Values that come from outside the compiled code: arguments, globals and closures."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import CompileError
from kernelkit.frontend.foreign import require_plain
from kernelkit.frontend.mirrors import Mirrors, is_on_device, resident
from kernelkit.frontend.promotion import literal
from kernelkit.frontend.source import plain_function, plain_method
from kernelkit.frontend.values import Listed, Slice, Static, Value, named_tuple
from kernelkit.ir.nodes import Array, Bind, Dim, Expr, Var, View
from kernelkit.ir.program import Fixed, Input
from kernelkit.ir.types import INT, is_number

LONGEST_TUPLE = 256
Reader = Callable[[], Any]


def is_column_major(array: NDArray[Any]) -> bool:
    strides = [abs(stride) for stride, n in zip(array.strides, array.shape, strict=True) if n > 1]
    return len(strides) > 1 and strides[0] < strides[-1]


def memory_of(array: NDArray[Any]) -> Hashable:
    """Equal for two arrays that are the same elements in the same order."""
    if array.size and (held := resident(array)):
        return held.place
    where = array.__array_interface__["data"][0] if array.size else id(array)
    return (where, array.shape, array.strides, array.dtype)


@dataclass(frozen=True, eq=False)
class _Identity:
    """Holds an object, so that its id cannot pass to another."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def fingerprint(value: Any, exact: bool = False) -> object:
    """Equal for two values that translate to the same IR."""
    if isinstance(value, np.ndarray):
        return (
            type(value),
            value.dtype,
            value.ndim,
            is_column_major(value),
            value.flags.c_contiguous,
        )
    if is_number(value):
        fits = not isinstance(value, int) or int(value) in INT.limits  # a subclass would search
        return (type(value), repr(value) if exact else fits)
    if isinstance(value, tuple | list):
        return (
            type(value),
            *(fingerprint(each, exact=True) for each in value[: LONGEST_TUPLE + 1]),
        )
    if isinstance(value, slice):
        return (slice, fingerprint((value.start, value.stop, value.step)))
    if isinstance(value, str | range | np.dtype):
        return value
    if method := plain_method(value):
        return method
    if function := plain_function(value):
        defaults = (function.__defaults__, tuple((function.__kwdefaults__ or {}).values()))
        return (_Identity(function), function.__code__, fingerprint(defaults))
    return _Identity(value)


def constant_value(value: Any) -> Value:
    """A value that is compiled in."""
    if is_number(value):
        return literal(value)
    if isinstance(value, np.ndarray) or is_on_device(value):
        raise CompileError("an array inside a tuple or a list is not supported. Pass it by itself.")
    if isinstance(value, tuple | list | range):
        if len(value) > LONGEST_TUPLE:
            kind = type(value).__name__
            raise CompileError(f"this {kind} is too long to compile in. Convert it with np.array.")
        if fields := getattr(value, "_fields", ()):
            return named_tuple(tuple(fields))(map(constant_value, value))
        return (tuple if isinstance(value, tuple) else Listed)(map(constant_value, value))
    if isinstance(value, slice):
        return Slice(*map(constant_value, (value.start, value.stop, value.step)))
    return Static(value)


@dataclass(frozen=True)
class Dependency:
    """Something outside that was read, and how to read it again at the next call."""

    read: Reader
    fingerprint: object
    input: str | None  # where its value goes, unless it was compiled in


@dataclass
class Outside:
    """The inputs of a program, as its translation finds them."""

    inputs: list[Input] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # by input
    sizes: dict[Expr, int] = field(default_factory=dict)  # integer inputs, and lengths
    dependencies: list[Dependency] = field(default_factory=list)
    aliases: list[Bind] = field(default_factory=list)  # to be made before the first statement
    _rebound: set[str] = field(default_factory=set)
    _arrays: dict[Hashable, Array] = field(default_factory=dict)
    _seen: dict[Hashable, Value] = field(default_factory=dict)
    _mirrors: Mirrors = field(default_factory=Mirrors)

    def argument(self, name: str, value: Any, is_rebound: bool = False) -> Value:
        if isinstance(value, list):
            raise CompileError(f"`{name}` is a list. Convert it with np.array({name}).")
        if is_rebound:
            self._rebound.add(name)
        return self._input(name, self._mirrors(value), is_global=False)

    def captured(self, key: Hashable, read: Reader, name: Callable[[], str]) -> Value:
        """A global or the like. Numbers and arrays become inputs, and need a name."""
        if key not in self._seen:
            value = self._mirrors(read())
            input = name() if is_number(value) or isinstance(value, np.ndarray) else None
            self._seen[key] = self._input(input, value, True) if input else constant_value(value)
            self.dependencies.append(Dependency(read, fingerprint(value), input))
        return self._seen[key]

    def decided(self, question: Callable[[], object]) -> bool:
        """The truth now of something that objects may change in place, such as `bool(options)`."""
        answer = bool(question())
        self.dependencies.append(Dependency(lambda: str(bool(question())), str(answer), None))
        return answer

    def has_captured(self, key: Hashable) -> bool:
        return key in self._seen

    def _input(self, name: str, value: Any, is_global: bool) -> Value:
        binding: Var | Array | Fixed
        result: Value
        if isinstance(value, np.ndarray):
            own = _array(name, value)
            binding = self._arrays.setdefault(memory_of(value), own)
            # One name serves for an array that comes twice, unless either name may be rebound.
            may_part = own != binding and self._rebound & {name, binding.name}
            if may_part:
                self.aliases.append(Bind((own,), (binding,)))
            result = View(own if may_part else binding)
        elif is_number(value):
            if isinstance(value, int) and int(value) not in INT.limits:
                raise CompileError(
                    f"`{name}` is {value}, and Python integers are 64 bits here. "
                    "Use np.uint64 or a float."
                )
            result = binding = Var(name, literal(value).type)
        else:
            binding, result = Fixed(value), constant_value(value)
        self.inputs.append(Input(name, binding, is_global))
        self.values[name] = value
        self.sizes.update(sizes_of([self.inputs[-1]], self.values))
        return result


def _array(name: str, value: NDArray[Any]) -> Array:
    require_plain(name, value)
    return Array(name, np.dtype(value.dtype.name), value.ndim)


def sharing(values: Iterable[Any]) -> tuple[int, ...]:
    """For each array among the values, the position of the first one that is the same array."""
    first: dict[Hashable, int] = {}
    arrays = (value for value in values if isinstance(value, np.ndarray))
    return tuple(first.setdefault(memory_of(array), at) for at, array in enumerate(arrays))


def sizes_of(inputs: Iterable[Input], values: Mapping[str, Any]) -> dict[Expr, int]:
    sizes: dict[Expr, int] = {}
    for input in inputs:
        match input.binding:
            case Array() as array:
                shape = values[input.name].shape
                sizes.update((Dim(array, axis), length) for axis, length in enumerate(shape))
            case Var(_, type) as var if type.is_integer:
                sizes[var] = values[input.name]
    return sizes
