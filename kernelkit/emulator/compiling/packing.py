"""Give every kernel one signature, so that the scheduler is compiled once for all of them.

Python lays a launch's arguments out as words, and the kernel gets a second entry that reads them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

from kernelkit.emulator.emitting import WORD, WORD_BYTES, Typed, array_at, call_compiled, intrinsic
from kernelkit.emulator.stopping import emit_poll
from kernelkit.emulator.thread import THREAD_TYPE, thread_field

_SIGNATURE = types.int64(THREAD_TYPE, types.int64)
_SCALAR_WORDS = 2  # enough for a complex128


def packed(entry: int, args: Sequence[object], types_: Sequence[Any]) -> NDArray[np.int64]:
    """The address of the kernel's entry, and then its arguments. Keep those alive."""
    return np.array([entry, *_words(tuple(args), types.Tuple(types_))], np.int64)


def _words(value: Any, type_: Any) -> list[int]:
    if isinstance(type_, types.BaseTuple):
        return [word for part in zip(value, type_, strict=True) for word in _words(*part)]
    if isinstance(type_, types.Array):
        return [value.ctypes.data, *value.shape, *value.strides]
    data = np.array(value, as_dtype(type_)).tobytes().ljust(WORD_BYTES * _SCALAR_WORDS, b"\0")
    return list(np.frombuffer(data, np.int64))


def _entry_type(context: Any) -> Any:
    return context.call_conv.get_function_type(_SIGNATURE.return_type, _SIGNATURE.args)


def add_packed_entry(context: Any, step: Any, name: str, types_: Sequence[Any]) -> None:
    """Add to `step`'s LLVM module a function of a thread and the address of packed arguments."""
    convention = context.call_conv
    entry = cgutils.get_or_insert_function(step.module, _entry_type(context), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    thread, address = convention.decode_arguments(builder, _SIGNATURE.args, entry)
    emit_poll(context, builder, thread_field(builder, thread, "flag"))
    first = builder.inttoptr(address, WORD.as_pointer())
    words = (builder.gep(first, [WORD(position)]) for position in count(1))
    args = [thread, *(_unpacked(context, builder, words, each) for each in types_)]
    stop = call_compiled(context, builder, step, types.int64(THREAD_TYPE, *types_), args)
    convention.return_value(builder, stop)


def _unpacked(context: Any, builder: Any, words: Iterator[Any], type_: Any) -> Any:
    if isinstance(type_, types.BaseTuple):
        parts = [_unpacked(context, builder, words, part) for part in type_]
        return context.make_tuple(builder, type_, parts)
    if not isinstance(type_, types.Array):
        first, *_ = (next(words) for _ in range(_SCALAR_WORDS))
        pointer = builder.bitcast(first, context.get_data_type(type_).as_pointer())
        return context.unpack_value(builder, type_, pointer)
    address, *sizes = (builder.load(next(words)) for _ in range(1 + 2 * type_.ndim))
    data = builder.inttoptr(address, context.get_data_type(type_.dtype).as_pointer())
    return array_at(context, builder, type_, data, sizes[: type_.ndim], sizes[type_.ndim :])


@intrinsic
def run_thread(typing: Any, thread: Any, call: Any) -> Typed:
    """Run a thread until it waits or finishes, and say which. `call` comes from `packed`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = context.make_array(call)(context, builder, args[1]).data
        operands = [args[0], builder.ptrtoint(words, WORD)]
        entry = builder.inttoptr(builder.load(words), _entry_type(context).as_pointer())
        return call_compiled(context, builder, entry, _SIGNATURE, operands)

    return types.int64(THREAD_TYPE, call), emit
