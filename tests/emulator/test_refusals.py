import numpy as np
import pytest
from numba import cuda

from kernelkit.emulator import compile_kernel
from kernelkit.errors import CompileError, KernelKitError

STATEMENTS = [
    ("cuda.cg.this_grid().sync()", "does not run cuda.cg.this_grid in a kernel. To wait for"),
    ("a[0] = cuda.lane_id", "does not run cuda.lane_id in a kernel. Check the spelling"),
    ("a[0] = cuda.grid(a.size)", "must be a constant: 1, 2 or 3"),
    ("wait = cuda.syncthreads", r"Call it here, with brackets: cuda.syncthreads\("),
    ("a[0] = cuda.blockIdx * cuda.blockDim.x", "an axis is missing"),
    ("a[cuda.threadIdx] = 1", "an axis is missing"),
    ("a[0] = a[cuda.threadIdx]", "an axis is missing"),
    ("a[0] = a[a.size / 2]", "this index is a float. Divide with //"),
    ("a[a.size / 2] = 1", "this index is a float"),
    ("cuda.syncthreads(1)", r"write this call as cuda.syncthreads\(\)"),
    ("s = cuda.shared.array(a.size, float32)", "must be constant"),
    ("s = cuda.local.array((N, N + 1), float32)", "with no arithmetic on them"),
    ("s = cuda.local.array(0, float32)", "Only a shared array of one axis"),
    ("s = cuda.shared.array(4)", "missing a required argument: 'dtype'"),
    ("s = cuda.shared.array(4, 4)", "type of element"),
    ("s = cuda.shared.array(4, float32, alignment=12)", "power of two"),
    ("return cuda.local.array(4, float32)", "ends with its function"),
    ("a[0] = missing", "`missing` is not defined"),
    ("m = math", "Name a member"),
    ("f = kernel", "Call it by name"),
    ("kernel(a)", "recursion"),
    ("twice(1, 2)", r"write this call as twice\(x\): too many"),
    ("abs(**a)", "cannot compile this syntax"),
    ("import math", "cannot import"),
    ("a[0, 0] = 1", "numba cannot compile kernel: No implementation of function"),
    ("a[0] = np.zeros(3)[0]", "cannot allocate memory.*cuda.local.array"),
]


@cuda.jit(device=True)
def twice(x):
    return 2 * x


@pytest.mark.parametrize(("statement", "message"), STATEMENTS)
def test_what_cannot_run_is_refused_at_its_line(define, statement, message):
    text = f"""
        @cuda.jit(device=True)
        def helper(a):
            {statement}

        @cuda.jit
        def kernel(a):
            helper(a)
    """
    with pytest.raises(CompileError, match=message) as caught:
        compile_kernel(define(text, N=4, twice=twice).kernel, (np.zeros(4),))
    assert caught.value.line == 4


def test_a_kernel_cannot_return_a_value():
    @cuda.jit
    def kernel():
        return 1

    with pytest.raises(CompileError, match="cannot return a value") as caught:
        compile_kernel(kernel, ())
    assert caught.value.span.code == "return 1"


def test_a_typing_error_in_a_file_is_located():
    @cuda.jit
    def kernel(a):
        a[0] = a.colour

    with pytest.raises(CompileError, match="Unknown attribute 'colour'") as caught:
        compile_kernel(kernel, (np.zeros(1),))
    assert caught.value.span.code == "a[0] = a.colour"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), r"kernel\(a\) takes 1 argument, not 0"),
        (([1, 2],), r"argument 1 is \[1, 2\]"),
        ((2**70,), "integers up to 64 bits"),
        ((np.zeros(1, np.float16),), "an array of float16"),
        ((np.zeros(1, object),), "an array of object"),
    ],
)
def test_bad_arguments_are_refused(define, args, message):
    with pytest.raises(KernelKitError, match=message):
        compile_kernel(define("@cuda.jit\ndef kernel(a):\n    pass").kernel, args)


def test_a_plain_function_or_one_without_source_is_refused():
    with pytest.raises(CompileError, match=r"Put @cuda\.jit above it"):
        compile_kernel(len, ())
    names = {}
    exec("def kernel(): pass", names)
    with pytest.raises(CompileError, match="cannot find the source of kernel"):
        compile_kernel(cuda.jit(names["kernel"]), ())


@pytest.mark.parametrize(
    ("own", "helpers", "message", "line"),
    [
        ("*args", "b=1", r"a kernel cannot take `\*args`", 7),
        ("a, **named", "b=1", r"cannot pass `\*\*named`", 7),
        ("a, *, n=3", "b=1", "keyword-only", 7),
        ("a", "b=1, *, n=3", "keyword-only", 3),  # numba would give `n` the value that is for `b`
    ],
)
def test_parameters_that_numba_cannot_pass_are_refused(define, own, helpers, message, line):
    text = f"""
        @cuda.jit(device=True)
        def helper(a, {helpers}):
            return a + b

        @cuda.jit
        def kernel({own}):
            helper(1, 5)
    """
    with pytest.raises(CompileError, match=message) as caught:
        compile_kernel(define(text).kernel, (np.zeros(4),))
    assert caught.value.line == line
