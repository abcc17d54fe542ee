"""Types and values are the device's."""

import math
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba import cuda, types

from kernelkit.emulator import compile_kernel

UNARY = """acos acosh asin asinh atan atanh ceil cos cosh degrees erf erfc exp exp2 expm1 fabs floor
gamma isfinite isinf isnan lgamma log log10 log1p log2 radians sin sinh sqrt tan tanh trunc"""
BINARY = "atan2 copysign fmod hypot nextafter pow remainder"
COMPLEX = "acos asinh atan cos cosh exp isfinite isinf isnan log phase sin sqrt tan tanh"

SCALARS = {
    "f": np.float32(1.5),
    "d": 2.5,
    "i": np.int32(3),
    "n": 4,
    "u": np.uint8(5),
    "w": np.uint64(6),
    "c": np.complex64(1 + 2j),
    "b": True,
}
PAIRS = ["ff", "fd", "fi", "ii", "uu", "wn"]
EXPRESSIONS = [
    *(f"math.{name}({x})" for name in UNARY.split() for x in "fu"),
    *(f"math.{name}({x}, {y})" for name in BINARY.split() for x, y in ["ff", "fd", "fi", "nn"]),
    *(f"cmath.{name}(c)" for name in COMPLEX.split()),
    *(f"{x} {op} {y}" for op in ["+", "/", "//", "%", "**"] for x, y in PAIRS),
    *(f"{f}({x}, {y})" for f in ["min", "max", "np.maximum"] for x, y in [*PAIRS, "bb"]),
    *["math.modf(f)[0]", "math.frexp(f)[0]", "math.frexp(d)[1]", "math.ldexp(f, i)", "max(f, 0)"],
    *["round(f)", "int(f)", "float(f)", "abs(c)", "abs(i)", "f ** 2", "c * 1j", "c * f", "c ** c"],
    *["b + b", "-u", "uint8(n)", "boolean(f)", "complex64(f)", "f * 0.5", "min(f, f, d)"],
    *["cuda.threadIdx.x", "cuda.gridDim.z", "cuda.grid(1)", "cuda.gridsize(2)[1]"],
]  # fmt: skip


@pytest.mark.skipif(
    getattr(cuda, "implementation", None) != "NVIDIA" or numba.config.ENABLE_CUDASIM,
    reason="needs numba-cuda",
)
def test_results_have_the_types_that_numba_cuda_gives_them(define, monkeypatch):
    from numba.cuda.compiler import run_frontend
    from numba.cuda.core.typed_passes import type_inference_stage
    from numba.cuda.descriptor import cuda_target

    card = SimpleNamespace(compute_capability=(9, 0))  # or else typing asks the driver
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    lines = "".join(f"    r{k} = {expression}\n" for k, expression in enumerate(EXPRESSIONS))
    kernel = define(f"@cuda.jit\ndef kernel({', '.join(SCALARS)}):\n{lines}").kernel
    args = tuple(SCALARS.values())
    (compiled,) = compile_kernel(kernel, args).code.thread.step.overloads.values()
    contexts = cuda_target.typing_context, cuda_target.target_context
    for context in contexts:
        context.refresh()
    device = type_inference_stage(
        *contexts, run_frontend(kernel.py_func), tuple(map(numba.typeof, args)), None
    )

    def results(typemap):
        return {text: types.unliteral(typemap[f"r{k}"]) for k, text in enumerate(EXPRESSIONS)}

    assert results(compiled.fndesc.typemap) == results(device.typemap)


NAN, INF = math.nan, math.inf
VALUES = {
    "math.floor(big)": 1e30,
    "math.ceil(-half)": -0.0,
    "math.trunc(nan)": NAN,
    "math.floor(float32(-half))": -1,
    "math.exp2(float32(3))": 8,
    "math.fmod(-7 * half, 2.0)": -1.5,
    "math.remainder(float32(7), float32(2))": -1,
    "math.nextafter(float32(1), float32(2))": 1 + 2**-23,
    "math.modf(5 * half)[0] + 10 * math.modf(float32(2.25))[1]": 20.5,
    "math.sqrt(float32(4 * half))": np.sqrt(np.float32(2)),
    "math.pow(float32(-2), int32(3)) + math.pow(8 * half, half)": -6,
    "math.log(-half)": NAN,
    "cmath.sqrt(complex64(-8 * half)).imag": 2,
    "min(nan, half)": 0.5,
    "max(float32(nan), half)": 0.5,
    "max(half, nan)": 0.5,
    "max(nan, zero)": NAN,  # with an integer, the device does as Python does
    "min(zero - 1, 2) + max(uint8(200), uint8(3))": 199,
    "np.minimum(half, nan)": NAN,
    "half / zero": INF,
    "7 // zero + 7 % zero": 0,
    "(zero - 2**62 - 2**62) // (zero - 1)": 0,
    "(zero - 7) // 2 * 10 + (zero - 7) % 2": -39,
    "half % float64(zero)": NAN,
    "-half // float64(zero)": -INF,
    "half % math.inf": NAN,  # 0 * inf, where Python gives 0.5
    "round(5 * half) + int(-3 * half)": 1,
    "int32(2**31 - 1 + zero) + int32(1)": 2**31,
    "uint8(zero + 300)": 44,
    "(1 + tiny) * (1 - tiny) - 1": 0,  # fused, it would be -tiny**2
}


def test_values_follow_the_device(define, launch):
    lines = "".join(f"    out[{k}] = {expression}\n" for k, expression in enumerate(VALUES))
    kernel = define(f"@cuda.jit\ndef kernel(out, big, half, nan, zero, tiny):\n{lines}").kernel
    out = np.zeros(len(VALUES))
    launch(kernel, 1, 1, out, 1e30, 0.5, NAN, 0, 2.0**-30)
    np.testing.assert_equal(
        dict(zip(VALUES, out.tolist(), strict=True)), {k: float(v) for k, v in VALUES.items()}
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_modulo_and_floor_division_are_exact_for_modest_quotients(launch, dtype):
    @cuda.jit
    def divide(x, y, rest):
        i = cuda.grid(1)
        rest[i] = x[i] % y[i]
        x[i] //= y[i]

    x, y = (np.random.default_rng(0).integers(-99, 99, (2, 4096)) / 10).astype(dtype)
    y[y == 0] = 3
    quotient, rest = x.copy(), np.empty_like(x)
    launch(divide, 16, 256, quotient, y, rest)
    assert rest.tobytes() == (x % y).tobytes()
    assert quotient.tobytes() == (x // y).tobytes()


def test_other_compiled_code_keeps_numbas_own_rules():
    assert numba.njit(lambda x: math.floor(x))(2.5).__class__ is int
    assert math.isnan(numba.njit(lambda x: min(x, 1.0))(NAN))
