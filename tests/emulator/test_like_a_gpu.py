"""The emulator compiles what numba-cuda compiles, with the same types, and refuses the rest."""

from types import SimpleNamespace

import numba
import numpy as np
import pytest
from numba import cuda, types

from kernelkit.emulator import compile_kernel
from kernelkit.emulator.rewriting import refusals
from kernelkit.errors import CompileError

ARGS = (np.ones(4, np.float32), np.ones(4, np.int32), np.ones((4, 4), np.uint8))
TYPED = [
    *("cuda.laneid", "cuda.warpsize", "cuda.lanemask_lt()", "cuda.activemask()"),
    *(f"cuda.syncthreads_{name}(i[0])" for name in ("count", "and", "or")),
    *(f"cuda.shfl_sync(-1, {value}, 0)" for value in ("a[0]", "i[0]", "1")),
    *(f"cuda.{name}_sync(-1, i[0])" for name in ("all", "any", "eq", "ballot")),
    *(f"cuda.match_{name}_sync(-1, m[0, 0])" for name in ("all", "any")),
    *(f"cuda.{name}({x})" for name in ("popc", "clz", "brev") for x in ("i[0]", "m[0, 0]", "1")),
    *("cuda.ffs(i[0])", "cuda.cbrt(a[0])", "cuda.cbrt(8)", "cuda.selp(a[0] > 0, 1, 2)"),
    *("cuda.fma(a[0], a[0], a[0])", "cuda.fma(a[0], 2, 1)", "cuda.fma(a[0], 2.0, a[0])"),
    *("cuda.atomic.add(a, 0, 1.0)", "cuda.atomic.cas(i, 0, 0, 1)", "cuda.atomic.max(i, 0, 1.5)"),
    *("cuda.shared.array(0, a.dtype)", "cuda.local.array(2, 'float32')", "a[0].view(np.int32)"),
    *("a.sum()", "sum(i)", "max(a)", "m.T", "a.reshape(2, 2)", "np.finfo(a.dtype).eps"),
]
UFUNCS = [u for name in refusals._NUMPY.split() if isinstance(u := getattr(np, name), np.ufunc)]
REFUSED = {
    "x = np.sqrt(a[0])": "Use math.sqrt",
    "x = np.abs(a[0])": r"Use abs\(x\)",
    "x = np.where(a[0] > 0, 1, 2)": "a if test else b",
    "x = np.zeros(3)": "cannot allocate",
    "x = np.random.rand()": "numba.cuda.random",
    "x = math.gcd(i[0], 2)": "no math.gcd",
    "x = math.log(a[0], 2)": "takes no base",
    "x = sorted(a)": "no sorted",
    "x = [1, 2]; a[0] = x[i[0]]": "a list",
    "x = plain(1)": "Put @cuda.jit",
    "x = a + a": "whole arrays",
    "a += 1": "whole arrays",
    "x = a[i]": "whole arrays",
    "x = np.sin(a)": "whole arrays",
    "x = a @ a": "no `@`",
    "a[:2] = a[2:]": "assign one array",
    "x = a.max()": r"no \.max",
    "x = a.copy()": r"no \.copy",
    "TABLE[0] = 1": "is constant",
    "x, y, z = cuda.threadIdx": "no tuples",
    "print(a)": "one by one",
    "print(f'{i[0]}')": "Give print its parts",
    "print(1, end='')": "no keywords",
    "x = cuda.shfl_sync(-1, np.uint32(1), 0)": "but not uint32",
    "x = cuda.shfl_sync(-1, a[0], 0, 16)": "too many",
    "x = cuda.ballot_sync(-1, a[0])": "Compare it with 0",
    "x = cuda.syncthreads_count(a[0] > 0)": r"not bool. Convert it with int32",
    "x = cuda.selp(True, a[0], 1.0)": "numbers of one type",
    "x = cuda.ffs(m[0, 0])": "no cuda.ffs of uint8",
    "cuda.atomic.add(m, (0, 0), 1)": "not of uint8",
    "cuda.atomic.exch(a, 0, 1)": "not of float32",
    "cuda.atomic.inc(i, 0, 1)": "not of int32",
    "cuda.atomic.add(a[0], 0, 1)": "an array and then an index",
    "cuda.atomic.add(a, (0, 0), 1)": "one integer",
    "x = cuda.shared.array(cuda.blockDim.x, float32)": "must be constant",
}


@pytest.fixture
def kernel_of(define):
    def kernel_of(*statements):
        text = "@cuda.jit\ndef kernel(a, i, m):\n" + "".join(f"    {s}\n" for s in statements)
        return define(text, TABLE=np.zeros(2), plain=lambda x: x).kernel

    return kernel_of


@pytest.fixture
def to_ptx(monkeypatch):
    if getattr(cuda, "implementation", None) != "NVIDIA" or numba.config.ENABLE_CUDASIM:
        pytest.skip("needs numba-cuda")
    card = SimpleNamespace(compute_capability=(9, 0))  # or else typing asks the driver
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: card)
    given = tuple(map(numba.typeof, ARGS))
    return lambda kernel, **options: cuda.compile_ptx(kernel.py_func, given, cc=(9, 0), **options)


def test_results_have_the_types_that_numba_cuda_gives_them(kernel_of, to_ptx):
    calls = [f"np.{u.__name__}({', '.join(['i[0]'] * u.nin)})" for u in UFUNCS]
    expressions = [*TYPED, *calls]
    lines = [f"r{k} = {expression}" for k, expression in enumerate(expressions)]
    results = f"return {', '.join(f'r{k}' for k in range(len(lines)))}"
    _, theirs = to_ptx(kernel_of(*lines, results), device=True)
    (compiled,) = compile_kernel(kernel_of(*lines), ARGS).code.thread.step.overloads.values()
    ours = [types.unliteral(compiled.fndesc.typemap[f"r{k}"]) for k in range(len(lines))]
    assert dict(zip(expressions, ours, strict=True)) == dict(zip(expressions, theirs, strict=True))


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize(("statement", "message"), REFUSED.items())
def test_what_a_gpu_would_not_compile_is_refused_at_its_line(
    kernel_of, statement, message, checked
):
    with pytest.raises(CompileError, match=message) as caught:
        compile_kernel(kernel_of("pass", statement), ARGS, checked)
    assert caught.value.line == 5


def test_numba_cuda_refuses_those_too(kernel_of, to_ptx):
    def compiles(statement):
        try:
            to_ptx(kernel_of(statement))
        except Exception:  # of many kinds: np.sqrt gives a bare KeyError
            return False
        return True

    # On np.random it recurses until the stack is full, which can break all its later compiles.
    statements = [statement for statement in REFUSED if "np.random" not in statement]
    assert [s for s in [*statements, "a[0] = 1"] if compiles(s)] == ["a[0] = 1"]
