"""A thread's side of the operations that several threads do together.

    cuda.shfl_sync(mask, x, 0)  ->  receive(context, wait(site, SHUFFLE, send(context, mask, x, 0)))

`send` leaves the operands in the thread's mail, the scheduler answers there while the thread waits,
and `receive` makes the result out of that answer. The scheduler has only three answers: a sum over
the block, another lane's value, and the lanes whose value is the same.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from kernelkit.emulator.device.registers import lane_bits, lane_of
from kernelkit.emulator.emitting import WORD, Typed, intrinsic
from kernelkit.emulator.locating import refusal
from kernelkit.emulator.thread import Mail, Wait, mail_pointer

_EXCHANGED = (types.int32, types.int64, types.float32, types.float64)


@dataclass(frozen=True)
class Collective:
    kind: Wait
    parameters: str
    send: Any = None
    receive: Any = None


def _post(builder: Any, thread: Any, mail: Mail, word: Any) -> None:
    builder.store(word, mail_pointer(builder, thread, mail))


def _post_mask(context: Any, builder: Any, thread: Any, mask: Any, type_: Any) -> None:
    _post(builder, thread, Mail.MASK, context.cast(builder, mask, type_, types.int64))


def _post_bits(builder: Any, thread: Any, value: Any) -> None:
    _post(builder, thread, Mail.VALUE, builder.zext(builder.bitcast(value, _bits(value)), WORD))


def _bits(value: Any) -> Any:
    widths = {ir.FloatType(): 32, ir.DoubleType(): 64}
    return ir.IntType(widths[value.type]) if value.type in widths else value.type


def _need_integer(what: str, type_: Any, least_bits: int = 0) -> None:
    if not isinstance(type_, types.Integer) or type_.bitwidth < least_bits:
        wide = f" of {least_bits} bits or more" if least_bits else ""
        raise refusal(f"{what} must be an integer{wide}, not {type_}. Convert it with int32(...).")


@intrinsic
def _send_mask(typing: Any, thread: Any, mask: Any) -> Typed:
    _need_integer("a mask", mask)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _post_mask(context, builder, args[0], args[1], mask)

    return types.none(thread, mask), emit


def _shuffle(kind: Wait, source: Callable[[Any, Any, Any], Any]) -> Collective:
    """`source` emits the lane to read, from the thread's own and the call's last argument."""

    def send_shuffle(typing: Any, thread: Any, mask: Any, value: Any, offset: Any) -> Typed:
        _need_integer("a mask", mask)
        _need_integer("a shuffle's last argument", offset, least_bits=32)
        if (value := types.unliteral(value)) not in _EXCHANGED:
            raise refusal(
                f"a GPU shuffles int32, int64, float32 and float64, but not {value}. "
                "Convert the value to one of those, and convert the result back."
            )

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            given = lane_bits(builder, args[0], context.cast(builder, args[3], offset, types.int64))
            _post_mask(context, builder, args[0], args[1], mask)
            _post_bits(builder, args[0], args[2])
            _post(builder, args[0], Mail.SOURCE, source(builder, lane_of(builder, args[0]), given))
            return args[2]

        return value(thread, mask, value, offset), emit

    last = {Wait.SHUFFLE: "src_lane", Wait.SHUFFLE_XOR: "lane_mask"}.get(kind, "delta")
    return Collective(kind, f"mask value {last}", intrinsic(send_shuffle), _receive_value)


@intrinsic
def _receive_value(typing: Any, thread: Any, like: Any) -> Typed:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(mail_pointer(builder, args[0], Mail.ANSWER))
        return builder.bitcast(builder.trunc(word, _bits(args[1])), args[1].type)

    return like(thread, like), emit


@intrinsic
def _send_vote(typing: Any, thread: Any, mask: Any, predicate: Any) -> Typed:
    _need_integer("a mask", mask)
    if not isinstance(predicate, types.Integer | types.Boolean):
        raise refusal(f"a vote takes a bool or an integer, not {predicate}. Compare it with 0.")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _post_mask(context, builder, args[0], args[1], mask)
        _post_bits(builder, args[0], cgutils.is_not_null(builder, args[2]))

    return types.none(thread, mask, predicate), emit


@intrinsic
def _send_match(typing: Any, thread: Any, mask: Any, value: Any) -> Typed:
    _need_integer("a mask", mask)
    cases = [types.none(type_) for type_ in _EXCHANGED]
    if not (case := typing.resolve_overload("match", cases, (value,), {})):
        raise refusal(f"a GPU matches integers and floats, not {value}. Match its parts in turn.")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _post_mask(context, builder, args[0], args[1], mask)
        _post_bits(builder, args[0], args[2])

    return types.none(thread, mask, *case.args), emit


@intrinsic
def _send_count(typing: Any, thread: Any, predicate: Any) -> Typed:
    _need_integer("the predicate of syncthreads_count, _and or _or", predicate)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _post_bits(builder, args[0], cgutils.is_not_null(builder, args[1]))

    return types.none(thread, types.int32), emit


class _Reply:
    """The mail after a wait, as LLVM values."""

    def __init__(self, builder: Any, thread: Any) -> None:
        self.builder = builder
        self.value, self.answer, self.everyone = (
            builder.load(mail_pointer(builder, thread, mail))
            for mail in (Mail.VALUE, Mail.ANSWER, Mail.MASK)
        )

    def unanimous(self) -> Any:
        return self.builder.icmp_unsigned("==", self.answer, self.everyone)

    def ballot(self) -> Any:
        others = self.builder.xor(self.everyone, self.answer)
        return self.builder.select(self.nonzero(self.value), self.answer, others)

    def nonzero(self, word: Any) -> Any:
        return cgutils.is_not_null(self.builder, word)

    def int32(self, value: Any) -> Any:
        return self.builder.trunc(self.builder.zext(value, WORD), cgutils.int32_t)

    def all_or_none(self) -> Any:
        return self.builder.select(self.unanimous(), self.everyone, WORD(0))


def _receiver(result: Any, read: Callable[[_Reply], Any]) -> Any:
    def receive(typing: Any, thread: Any, waited: Any) -> Typed:
        return result(thread, waited), lambda _, builder, __, args: read(_Reply(builder, args[0]))

    return intrinsic(receive)


def _count(read: Callable[[_Reply], Any]) -> Collective:
    receive = _receiver(types.int32, lambda reply: reply.int32(read(reply)))
    return Collective(Wait.COUNT, "predicate", _send_count, receive)


def _vote(kind: Wait, result: Any, read: Callable[[_Reply], Any]) -> Collective:
    return Collective(kind, "mask predicate", _send_vote, _receiver(result, read))


def _match(kind: Wait, result: Any, read: Callable[[_Reply], Any]) -> Collective:
    return Collective(kind, "mask value", _send_match, _receiver(result, read))


@cache
def collectives(mask_bits: int) -> dict[str, Collective]:
    """The masks that they give have the types of numba.cuda's, but a bit for every lane."""
    signed, unsigned = (types.Integer.from_bitwidth(mask_bits, sign) for sign in (True, False))

    def mask(read: Callable[[_Reply], Any]) -> Callable[[_Reply], Any]:
        return lambda reply: reply.builder.trunc(read(reply), ir.IntType(mask_bits))

    def match_all(reply: _Reply) -> Any:
        parts = [mask(_Reply.all_or_none)(reply), reply.unanimous()]
        return cgutils.make_anonymous_struct(reply.builder, parts)

    active = _receiver(unsigned, mask(lambda reply: reply.everyone))
    return _OF_ANY_WARP | {
        "activemask": Collective(Wait.ACTIVEMASK, "", None, active),
        "ballot_sync": _vote(Wait.BALLOT, signed, mask(_Reply.ballot)),
        "match_any_sync": _match(Wait.MATCH_ANY, signed, mask(lambda reply: reply.answer)),
        "match_all_sync": _match(Wait.MATCH_ALL, types.Tuple([signed, types.boolean]), match_all),
    }


_OF_ANY_WARP = {
    "syncthreads": Collective(Wait.BARRIER, ""),
    "syncthreads_count": _count(lambda reply: reply.answer),
    "syncthreads_and": _count(_Reply.unanimous),
    "syncthreads_or": _count(lambda reply: reply.nonzero(reply.answer)),
    "syncwarp": Collective(Wait.SYNCWARP, "mask", _send_mask),
    "shfl_sync": _shuffle(Wait.SHUFFLE, lambda builder, lane, source: source),
    "shfl_up_sync": _shuffle(Wait.SHUFFLE_UP, ir.IRBuilder.sub),
    "shfl_down_sync": _shuffle(Wait.SHUFFLE_DOWN, ir.IRBuilder.add),
    "shfl_xor_sync": _shuffle(Wait.SHUFFLE_XOR, ir.IRBuilder.xor),
    "all_sync": _vote(
        Wait.ALL, types.boolean, lambda r: r.builder.and_(r.unanimous(), r.nonzero(r.value))
    ),
    "any_sync": _vote(Wait.ANY, types.boolean, lambda r: r.nonzero(r.ballot())),
    "eq_sync": _vote(Wait.EQ, types.boolean, _Reply.unanimous),
}
