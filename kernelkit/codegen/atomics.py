"""Atomics and shuffles: the device's own where it has them, and built from those where not."""

from __future__ import annotations

import ast
from string import Template

import numpy as np

from kernelkit.codegen.arithmetic import ON_DEVICE, arithmetic_helper
from kernelkit.codegen.dialect import Dialect, Fit
from kernelkit.codegen.scope import Helper
from kernelkit.ir.nodes import Apply, Atomic, Shuffle
from kernelkit.ir.ops import Op
from kernelkit.ir.printing import headline
from kernelkit.ir.syntax import call
from kernelkit.ir.types import Scalar
from kernelkit.ir.verify import InvalidProgram

# The device's min and max treat a NaN as Python's do: one that arrives is dropped.
_OF_FLOATS = {Op.ADD: "add", Op.MIN: "min", Op.MAX: "max"}
_OF_INTEGERS = _OF_FLOATS | {
    Op.SUB: "sub",
    Op.MINIMUM: "min",
    Op.MAXIMUM: "max",
    Op.BITAND: "and_",
    Op.BITOR: "or_",
    Op.BITXOR: "xor",
}

_SWAP_INTEGER = """
def {name}(array, index, value):
    # The device has no such atomic. Swap the new value in, unless another thread came first.
    old = array[index]
    while True:
        seen = {cuda}.atomic.cas(array, index, old, {T}(old * value))
        if seen == old:
            return
        old = seen
"""
_SWAP_BITS = Template("""
def {name}(array, index, value):
    # The device has no such atomic. Swap the new value in, unless another thread came first.
    # Only integers can be swapped, so this works on the bits. A NaN's bits equal themselves.
    bits = array.view({np}.$bits)
    old = bits[index]
    while True:
        current = {np}.$bits(old).view({np}.$float)
        new = {np}.$float($combined).view({np}.$bits)
        seen = {cuda}.atomic.cas(bits, index, old, new)
        if seen == old:
            return
        old = seen
""")
_ADD_COMPLEX = Helper(
    "atomic_add_complex",
    """
def {name}(array, index, value):
    # The two parts of a sum never meet, so each can have an atomic of its own.
    {cuda}.atomic.add(array.real, index, value.real)
    {cuda}.atomic.add(array.imag, index, value.imag)
""",
    ON_DEVICE,
)


def atomic_text(atomic: Atomic, dialect: Dialect) -> str:
    op, value, type = atomic.op, atomic.value, Scalar(atomic.array.dtype)
    if op is Op.SUB and type.is_inexact:  # the device adds floats in one step, and only adds
        op, value = Op.ADD, Apply(Op.NEG, (value,), value.type)
    if type.dtype.itemsize < 4 or (type.kind == "c" and op is not Op.ADD):
        raise InvalidProgram(f"no GPU can do `{headline(atomic)}` on a {type}", atomic)
    native = _OF_INTEGERS if type.is_integer else _OF_FLOATS
    if type.kind == "c":
        function = dialect.scope.helper(_ADD_COMPLEX)
    elif op in native:
        function = f"{dialect.scope['cuda']}.atomic.{native[op]}"
    else:
        function = dialect.scope.helper(_by_swapping(op, type))
    indices = [dialect.index(index) for index in atomic.indices]
    index = ast.Tuple(indices) if indices[1:] else indices[0]
    array = ast.Name(dialect.name(atomic.array))
    return ast.unparse(call(function, array, index, dialect.tree(value, Fit.VALUE)))


def _by_swapping(op: Op, type: Scalar) -> Helper:
    word = op.value.__name__
    name = f"atomic_{word}_{type}"
    if type.is_integer:
        return Helper(name, _SWAP_INTEGER, ON_DEVICE, (("T", str(type)),))
    combined = "current * value" if op is Op.MUL else "{extreme}(current, value)"
    bits = f"int{8 * type.dtype.itemsize}"
    text = _SWAP_BITS.substitute(float=type, bits=bits, combined=combined)
    if op is Op.MUL:
        return Helper(name, text, ON_DEVICE)
    extreme = arithmetic_helper(word, type, on_device=True)
    return Helper(name, text, ON_DEVICE, (("extreme", extreme),))


def shuffle_text(shuffle: Shuffle, dialect: Dialect) -> str:
    """Only signed words and floats can be shuffled. Other types travel as those."""
    type, scope = shuffle.var.type, dialect.scope
    every_lane = ast.Name(hex(2**shuffle.lanes - 1))

    def taken(value: ast.expr) -> ast.expr:
        function = f"{scope['cuda']}.shfl_down_sync"
        return call(function, every_lane, value, dialect.tree(shuffle.distance))

    value = dialect.tree(shuffle.value)
    word = Scalar(np.dtype(f"int{8 * min(8, max(4, type.dtype.itemsize))}"))
    if type.kind == "c":
        parts = (taken(ast.Attribute(value, part)) for part in ("real", "imag"))
        tree: ast.expr = call(scope["complex"], *parts)
    elif type.kind == "f" or type.dtype == word.dtype:
        tree = taken(value)
    else:
        tree = dialect.converted(taken(dialect.converted(value, word)), type)
    return f"{shuffle.var.name} = {ast.unparse(tree)}"
