"""C's structs and pointers, for compiled code that shares its memory with NumPy.

    class Lane(Struct):             lanes = Lane.table(32)      in Python, a structured array
        tail: int                   lanes[3].tail += 1          in compiled code, through a pointer

numba's own arrays and records would do, but are slower to pass about and much slower to compile.
"""

from __future__ import annotations

import operator
from functools import cache
from typing import TYPE_CHECKING, Any, Self, get_type_hints

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.typing import templates
from numpy.typing import NDArray

from kernelkit.emulator.emitting import WORD, Typed, intrinsic


class Struct:
    """Each field is one word: an integer, or a pointer to Words, Bytes or another Struct."""

    @classmethod
    @cache
    def fields(cls) -> dict[str, type]:
        return get_type_hints(cls)

    @classmethod
    @cache
    def dtype(cls) -> np.dtype[Any]:
        return np.dtype([(name, np.int64) for name in cls.fields()])

    @classmethod
    def table(cls, length: int) -> NDArray[Any]:
        return np.zeros(length, cls.dtype())

    @classmethod
    def field_pointer(cls, builder: Any, address: Any, name: str) -> Any:
        struct = builder.inttoptr(address, WORD.as_pointer())
        return builder.gep(struct, [WORD(list(cls.fields()).index(name))])

    @classmethod
    def load(cls, builder: Any, address: Any, name: str) -> Any:
        return builder.load(cls.field_pointer(builder, address, name))

    @classmethod
    def increase(cls, builder: Any, address: Any, name: str, amount: Any) -> None:
        pointer = cls.field_pointer(builder, address, name)
        builder.store(builder.add(builder.load(pointer), amount), pointer)

    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> Self: ...


class Words:
    if TYPE_CHECKING:

        def __getitem__(self, index: int) -> int: ...
        def __setitem__(self, index: int, value: int) -> None: ...


class Bytes(Words):
    pass


def type_for(annotation: type | None) -> Any:
    plain = {int: types.int64, bool: types.boolean, type(None): types.none, None: None}
    return plain[annotation] if annotation in plain else _Pointer(annotation)


def pointer_to(target: type) -> Any:
    """A function for compiled code that makes a pointer of an address."""

    def cast(typing: Any, address: Any) -> Typed:
        return _Pointer(target)(types.int64), lambda _, __, ___, args: args[0]

    return intrinsic(cast)


class _Pointer(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.__name__}*")


@extending.register_model(_Pointer)
class _PointerModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: _Pointer) -> None:
        super().__init__(manager, pointer, WORD)


def _field_type(pointer: Any, name: str) -> Any:
    return type_for(pointer.target.fields().get(name))


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):  # type: ignore[misc]
    key = _Pointer

    def generic_resolve(self, pointer: _Pointer, name: str) -> Any:
        return _field_type(pointer, name)


def _get_field(context: Any, builder: Any, pointer: Any, address: Any, name: str) -> Any:
    return pointer.target.load(builder, address, name)


def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    pointer, given = signature.args
    value = context.cast(builder, args[1], given, _field_type(pointer, name))
    builder.store(value, pointer.target.field_pointer(builder, args[0], name))


def _item_pointer(builder: Any, pointer: _Pointer, address: Any, index: Any) -> Any:
    item = ir.IntType(8) if pointer.target is Bytes else WORD
    return builder.gep(builder.inttoptr(address, item.as_pointer()), [index])


def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = signature.args[0]
    if issubclass(pointer.target, Struct):
        return builder.add(args[0], builder.mul(args[1], WORD(pointer.target.dtype().itemsize)))
    return builder.zext(builder.load(_item_pointer(builder, pointer, *args)), WORD)


def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> None:
    item = _item_pointer(builder, signature.args[0], *args[:2])
    builder.store(builder.trunc(args[2], item.type.pointee), item)


class _GetItem(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, keywords: Any) -> Any:
        if not isinstance(pointer := args[0], _Pointer):
            return None
        item = pointer if issubclass(pointer.target, Struct) else types.int64
        return item(pointer, types.int64)


class _SetItem(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: Any, keywords: Any) -> Any:
        if not isinstance(pointer := args[0], _Pointer):
            return None
        return types.none(pointer, types.int64, types.int64)


templates.infer_global(operator.getitem)(_GetItem)
templates.infer_global(operator.setitem)(_SetItem)
extending.lower_getattr_generic(_Pointer)(_get_field)
extending.lower_setattr_generic(_Pointer)(_set_field)
extending.lower_builtin(operator.getitem, _Pointer, types.int64)(_get_item)
extending.lower_builtin(operator.setitem, _Pointer, types.int64, types.int64)(_set_item)

bytes_at, words_at = pointer_to(Bytes), pointer_to(Words)
