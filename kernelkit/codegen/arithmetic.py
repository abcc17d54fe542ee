"""Small functions for the operations where Numba's or Python's answer is not NumPy's.

A module holds only those that it uses. `{T}` is the operands' type, and `{F}` that of their parts.
"""

from __future__ import annotations

import numpy as np

from kernelkit.codegen.scope import Helper
from kernelkit.ir.types import Scalar

ON_DEVICE = "@{cuda}.jit(device=True)"
ON_HOST = '@{njit}(error_model="numpy")'

_TEXTS = {
    "python_min": """
def {name}(a, b):
    # As in Python, a NaN wins only if it comes first.
    return b if b < a else a
""",
    "python_max": """
def {name}(a, b):
    # As in Python, a NaN wins only if it comes first.
    return b if b > a else a
""",
    "minimum": """
def {name}(a, b):
    # As in NumPy, a NaN always wins.
    return a if a < b or a != a else b
""",
    "maximum": """
def {name}(a, b):
    # As in NumPy, a NaN always wins.
    return a if a > b or a != a else b
""",
    "remainder": """
def {name}(a, b):
    # The device's own % loses digits when a / b is large. fmod is exact.
    zero = {T}(0)
    rest = {math}.fmod(a, b)
    if rest == zero:
        return {math}.copysign(zero, b)
    return rest + b if (rest < zero) != (b < zero) else rest
""",
    "floor_divide": """
def {name}(a, b):
    # The device's own // loses digits when a / b is large. fmod is exact.
    zero, one = {T}(0), {T}(1)
    if b == zero:
        return a / b
    rest = {math}.fmod(a, b)
    near = (a - rest) / b  # a whole number, but for rounding
    if rest != zero and (rest < zero) != (b < zero):
        near -= one
    if near == zero:
        return {math}.copysign(zero, a / b)
    whole = {math}.floor(near)
    return whole + one if near - whole > {T}(0.5) else whole
""",
    "rint": """
def {name}(x):
    # From here up every {T} is whole, so the sum rounds x, with ties going to even.
    big = {T}(2**{fraction_bits})
    return {math}.copysign({abs}(x) + big - big, x) if {abs}(x) < big else x
""",
    "trunc": """
def {name}(x):
    # On Numba's simulator math.trunc refuses a float32.
    return {math}.copysign({math}.floor({abs}(x)), x)
""",
    "shift_left": """
def {name}(a, count):
    # The hardware leaves a longer shift undefined.
    return {T}(a << count) if 0 <= count < {bits} else {T}(0)
""",
    "shift_right": """
def {name}(a, count):
    # The hardware leaves a longer shift undefined.
    return {T}(a >> count) if 0 <= count < {bits} else {T}(-1 if a < 0 else 0)
""",
    "power": """
def {name}(base, exponent):
    # By squaring. Numba's own ** may go through a logarithm, and round.
    result, left = {T}(1), {uint64}(exponent)
    while left:
        if left & {uint64}(1):
            result = {T}(result * base)
        base, left = {T}(base * base), left >> {uint64}(1)
    return result
""",
    "divide": """
def {name}(a, b):
    # Numba's own / raises an error for zero. Scaling keeps the squares from overflowing.
    if {abs}(b.real) < {abs}(b.imag):
        a, b = {complex}(a.imag, -a.real), {complex}(b.imag, -b.real)
    elif b.real == {F}(0) and b.imag == {F}(0):
        return {complex}(a.real / {F}(0), a.imag / {F}(0))
    ratio = b.imag / b.real
    scale = {F}(1) / (b.real + b.imag * ratio)
    real, imag = a.real + a.imag * ratio, a.imag - a.real * ratio
    return {complex}(real * scale, imag * scale)
""",
    "python_divide": """
def {name}(a, b):
    # Python divides where NumPy multiplies by a reciprocal, and the last bits differ.
    return {complex}(a) / {complex}(b) if b != 0 else {divide}(a, b)
""",
    "complex_power": """
def {name}(base, exponent):
    # As in NumPy, small whole exponents multiply.
    zero, n = {F}(0), exponent.real
    if base == {T}(0) and exponent != {T}(0):
        return {T}(0) if n > zero else {T}({complex}({math}.nan, {math}.nan))
    if exponent.imag == zero and {abs}(n) < {F}(100) and n == {F}({int}(n)):
        whole = {power}(base, {int}({abs}(n)))
        return {divide}({T}(1), whole) if n < zero else whole
    return {T}({cmath}.exp(exponent * {cmath}.log(base)))
""",
}


def arithmetic_helper(name: str, type: Scalar, on_device: bool) -> Helper:
    text, decorator = _TEXTS[name], ON_DEVICE if on_device else ON_HOST
    name = name if on_device else f"host_{name}"
    if not any(word in text for word in ("{T}", "{F}", "{divide}")):  # one serves all types
        return Helper(name, text, decorator)
    fields: dict[str, str | Helper] = {"T": type.dtype.name, "bits": str(8 * type.dtype.itemsize)}
    if type.is_inexact:
        info = np.finfo(type.dtype)
        fields |= {"F": info.dtype.name, "fraction_bits": str(info.nmant)}
    for other in ("power", "divide"):
        if f"{{{other}}}" in text:
            fields[other] = arithmetic_helper(other, type, on_device)
    return Helper(f"{name}_{type.dtype.name}", text, decorator, tuple(fields.items()))


# In plain Python these raise an error where a GPU gives a value.

DIVIDE = Helper(
    "divide",
    """
def {name}(a, b):
    return a / b if b else {complex}({np}.divide(a, b))
""",
)
GAMMA = Helper(
    "gamma",
    """
def {name}(x):
    try:
        return {math}.gamma(x)
    except ({ValueError}, {OverflowError}):
        return {math}.nan if x < 0 else {math}.copysign({math}.inf, x)
""",
)
LGAMMA = Helper(
    "lgamma",
    """
def {name}(x):
    try:
        return {math}.lgamma(x)
    except ({ValueError}, {OverflowError}):
        return {math}.inf
""",
)
