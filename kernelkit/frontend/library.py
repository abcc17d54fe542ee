"""Functions that a GPU lacks, written in the Python that we compile. Calls to them are inlined."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

FACTORIALS = tuple(math.factorial(n) for n in range(21))  # 21! does not fit in 64 bits


def gcd(a: Any, b: Any) -> Any:
    while b != 0:
        a, b = b, a % b
    return abs(a)


def lcm(a: Any, b: Any) -> Any:
    return abs(a // gcd(a, b) * b) if b != 0 else b


def isqrt(n: int) -> int:
    if n < 0:
        raise ValueError("isqrt() needs a number that is not negative")
    root = int(math.sqrt(n))
    return root - 1 if root * root > n else root  # past 2**52, the float may round up


def factorial(n: int) -> int:
    if not 0 <= n <= 20:
        raise ValueError("factorial() fits in 64 bits only from 0 to 20")
    return FACTORIALS[n]


def perm(n: int, k: int) -> int:
    ways = 1
    for taken in range(min(k, n + 1)):
        ways *= n - taken
    return ways


def comb(n: int, k: int) -> int:
    ways = int(0 <= k <= n)
    for taken in range(min(k, n - k)):
        common = gcd(ways, taken + 1)  # divide first, so that nothing overflows on the way
        ways = ways // common * ((n - taken) // ((taken + 1) // common))
    return ways


def power_mod(base: int, exponent: int, modulus: int) -> int:
    if exponent < 0 or not 0 < abs(modulus) <= 3_037_000_499:
        raise ValueError("pow() needs an exponent from 0, and a modulus whose square fits in int64")
    result, base = 1 % modulus, base % modulus
    while exponent > 0:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def isclose(a: float, b: float, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    gap = abs(a - b)
    return a == b or (gap < math.inf and gap <= max(rel_tol * max(abs(a), abs(b)), abs_tol))


def numpy_isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return a == b or (np.isfinite(b) and abs(a - _inexact(b)) <= atol + rtol * abs(_inexact(b)))


def _inexact(x: Any) -> Any:
    """The gap between two integers may wrap."""
    return x if x.dtype.kind in ("f", "c") else x * 1.0


def log_base(x: float, base: float) -> float:
    return math.log(x) / math.log(base)


def ldexp(x: float, exponent: int) -> float:
    half = exponent // 2  # 2 ** exponent alone may overflow where the product does not
    return x * 2.0**half * 2.0 ** (exponent - half) if x != 0 else x


def frexp(x: float) -> tuple[float, int]:
    exponent = 0
    if x != 0 and math.isfinite(x):
        exponent = math.floor(math.log2(abs(x))) + 1
        scaled = abs(ldexp(x, -exponent))  # the logarithm may have rounded across a power of two
        exponent += (scaled >= 1) - (scaled < 0.5)
    return ldexp(x, -exponent), exponent


def modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x)
    return np.copysign(0 if np.isinf(x) else x - whole, x), whole


def remainder(x: float, y: float) -> float:
    rest = math.fmod(x, y)
    is_odd = abs(math.fmod(x, 2 * y)) >= abs(y)
    if abs(rest) > abs(y) / 2 or (abs(rest) == abs(y) / 2 and is_odd):
        rest -= math.copysign(y, x)
    return rest


def cbrt(x: Any) -> Any:
    root = np.copysign(abs(x) ** (1 / 3), x)
    # One Newton step makes up for 1 / 3 not being a third.
    return root - (root - x / (root * root)) / 3 if root != 0 and np.isfinite(root) else root


def exp2(x: Any) -> Any:
    return 2.0**x


def degrees(x: Any) -> Any:
    return x * (180 / math.pi)


def radians(x: Any) -> Any:
    return x * (math.pi / 180)


def absolute(x: Any) -> Any:
    return abs(x)


def power(base: Any, exponent: Any) -> Any:
    return base**exponent


def square(x: Any) -> Any:
    return x * x


def reciprocal(x: Any) -> Any:
    return x.dtype.type(1 / x)


def sign(x: Any) -> Any:
    return x.dtype.type(int(x > 0) - int(x < 0)) if x == x else x


def signbit(x: Any) -> Any:
    return np.copysign(1.0, x) < 0


def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else np.maximum(sign(x), 0)


def sinc(x: Any) -> Any:
    return np.sin(math.pi * x) / (math.pi * x) if x != 0 else 1


def logaddexp(a: Any, b: Any) -> Any:
    return np.maximum(a, b) + (np.log1p(np.exp(-abs(a - b))) if a != b else math.log(2))


def fmin(a: Any, b: Any) -> Any:
    return b if b < a or a != a else a


def fmax(a: Any, b: Any) -> Any:
    return b if b > a or a != a else a


def clip(x: Any, a_min: Any, a_max: Any) -> Any:
    raised = x if a_min is None else np.maximum(x, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def round_to(x: Any, decimals: int) -> Any:
    scale = 10.0 ** abs(decimals)
    return np.rint(x * scale) / scale if decimals >= 0 else np.rint(x / scale) * scale


def round_integer(n: int, digits: int) -> int:
    step: int = 10 ** max(-digits, 0)
    steps, rest = divmod(n, step)
    return step * (steps + (2 * rest + steps % 2 > step))  # a tie goes to the even one


def angle(z: Any) -> Any:
    return np.arctan2(z.imag, z.real)


def rect(radius: float, phase: float) -> complex:
    return complex(radius * math.cos(phase), radius * math.sin(phase))
