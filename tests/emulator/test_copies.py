"""The intrinsics of a generated module, pasted above kernels that are written by hand."""

import linecache
from dataclasses import replace

import numba.cuda
import numpy as np
import pytest

import kernelkit as kk
from kernelkit.arch import DEFAULT_ARCH
from kernelkit.cuda import copies
from kernelkit.emulator import compile_kernel
from tests.codegen.running import needs_toolkit

PASTED = "from numba import cuda, float32\n" + copies._SOURCE

# Scalars switch statements off, so that one compilation shows many mistakes.
PIPELINE = """
@cuda.jit
def kernel(a, out, commits, pending, dropped):
    tile = cuda.shared.array((2, 256), float32, alignment=16)
    t = cuda.threadIdx.x
    copy_async(tile, (0, 4 * t), a, (0, 4 * t), 16)
    commit_copies()
    total = float32(0)
    for row in range(len(a)):
        if row + 1 < len(a):
            copy_async(tile, ((row + 1) % 2, 4 * t), a, (row + 1, 4 * t), 16)
        if commits:
            commit_copies()
        if pending == 1:
            wait_for_copies(1)
        if pending == 2:
            wait_for_copies(2)
        if dropped != 1:
            cuda.syncthreads()
        total += tile[row % 2, 255 - t]
        if dropped != 2:
            cuda.syncthreads()
    out[cuda.blockIdx.x, t] = total
"""
WIDE = """
@cuda.jit
def kernel(a, out, shift, stride):
    tile = cuda.shared.array(1024, float32, alignment=16)
    mine = cuda.local.array(4, float32, alignment=16)
    t = cuda.threadIdx.x
    copy_wide(tile, (stride * t,), a, (4 * t + shift,), 16)
    copy_wide(mine, (0,), tile, (stride * t,), 16)
    mine[1] += float32(1)
    copy_wide(out, (4 * t,), mine, (0,), 16)
"""
UNAWAITED = """
@cuda.jit
def kernel(a, out):
    tile = cuda.shared.array(64, float32)
    t = cuda.threadIdx.x
    copy_async(tile, (t,), a, (t,), 4)
    commit_copies()
    out[t] = tile[t]
    cuda.syncthreads()
    out[t] += tile[63 - t]
"""


def defined(text, above=PASTED):
    source = above + text
    file = f"<cell {hash(source)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"__name__": "cell"}
    exec(compile(source, file, "exec"), names)
    return names["kernel"]


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def only_finding(report):
    (finding,) = report.findings
    return finding


def pipeline(commits=True, pending=1, dropped=0, **options):
    a, out = floats(5, 256), floats(2, 64)
    report = kk.emulate(defined(PIPELINE), 2, 64, a, out, commits, pending, dropped, **options)
    return report, np.array_equal(out, [a.sum(axis=0)[:191:-1]] * 2)


@pytest.mark.parametrize("checks", [True, False])
def test_a_double_buffer_that_waits_is_right(checks):
    report, is_right = pipeline(checks=checks)
    assert is_right
    assert not report.findings


def test_an_asynchronous_copy_is_one_global_and_one_shared_request():
    counters = pipeline()[0].launches[0].counters
    assert (counters.global_load_requests, counters.global_load_sectors) == (20, 20 * 16)
    assert (counters.shared_requests, counters.bank_conflicts) == (20 + 20, 0)


@pytest.mark.parametrize("mistake", [{"pending": 0}, {"pending": 2}, {"commits": False}])
def test_a_copy_that_no_wait_covers_does_not_land(mistake):
    report, is_right = pipeline(**mistake)
    finding = only_finding(report)
    assert not is_right
    assert (finding.kind, finding.span.code) == ("race", "tile[row % 2, 255 - t]")
    assert "wait with a small enough n" in finding.message


@pytest.mark.parametrize(("dropped", "place"), [(1, "after the wait on line"), (2, "after line")])
def test_a_missing_barrier_is_not_taken_for_a_missing_wait(dropped, place):
    findings = pipeline(dropped=dropped)[0].findings
    assert {finding.kind for finding in findings} == {"race"}
    assert all(f"Add cuda.syncthreads() {place}" in each.message for each in findings)


def test_a_deleted_wait_is_one_race_that_names_it():
    finding = only_finding(kk.emulate(defined(UNAWAITED), 1, 64, floats(64), floats(64)))
    assert (finding.kind, finding.span.code, finding.count) == ("race", "tile[t]", 128)
    assert "thread 0 begins an asynchronous copy" in finding.message
    assert f"Before line {finding.span.line}, call wait_for_copies(0), and" in finding.message


def test_an_asynchronous_copy_goes_from_global_to_shared_memory():
    backwards = UNAWAITED.replace("(tile, (t,), a,", "(a, (t,), tile,")
    first = kk.emulate(defined(backwards), 1, 64, floats(64), floats(64)).findings[0]
    assert first.kind == "out-of-bounds"
    assert "only from global to shared memory" in first.message


def wide(shift=0, stride=4, threads=32, **options):
    a, out = floats(4 * threads + 4), floats(4 * threads)
    return kk.emulate(defined(WIDE), 1, threads, a, out, shift, stride, **options), out


@pytest.mark.parametrize("checks", [True, False])
def test_wide_copies_move_their_elements_between_all_memories(checks):
    report, out = wide(checks=checks)
    assert not report.findings
    assert np.array_equal(out, floats(128) + np.tile([0, 1, 0, 0], 32))


@pytest.mark.parametrize(("lanes", "stride", "conflicts"), [(32, 4, 0), (32, 8, 8), (64, 4, 0)])
def test_a_wide_copy_is_one_request_that_quarter_warps_share(lanes, stride, conflicts):
    report, _ = wide(0, stride, lanes, arch=replace(DEFAULT_ARCH, warp_size=lanes))
    counters = report.launches[0].counters
    assert (counters.global_load_requests, counters.global_load_sectors) == (1, lanes // 2)
    assert (counters.global_store_requests, counters.global_store_sectors) == (1, lanes // 2)
    assert (counters.shared_requests, counters.bank_conflicts) == (2, conflicts)


@pytest.mark.parametrize(
    ("shift", "words"),
    [
        (1, "in thread 0, global `a[1]` lies 4 bytes past a multiple of 16"),
        (8, "The 4 elements from `a[132]` on reach out of bounds"),
        (-4, "The 4 elements from `a[-4]` on reach out of bounds"),
    ],
)
def test_a_bad_address_is_an_error_on_its_line(shift, words):
    finding = only_finding(wide(shift)[0])
    assert finding.kind == "out-of-bounds"
    assert words in finding.message
    assert finding.span.code.startswith("copy_wide(tile")


def test_the_padding_that_is_advised_keeps_a_copy_aligned():
    assert all("pad each row by 4" in finding.message for finding in wide(stride=8)[0].findings)
    assert len(wide(stride=8)[0].findings) == 2


def test_a_bounded_launch_tests_the_last_element_too():
    args = (floats(6), floats(8), 0, 4)
    with pytest.raises(IndexError, match="axis 0 of `a`"):
        compile_kernel(defined(WIDE), args, bounded=True).launch((1, 1, 1), (2, 1, 1), args)


def test_a_card_without_asynchronous_copies_refuses_them():
    with pytest.raises(kk.KernelKitError, match="sm_75 has no asynchronous copies"):
        pipeline(arch="sm_75")


def test_intrinsics_are_known_by_their_code_and_not_their_names():
    def renamed(text):
        return text.replace("copy_wide", "copy4").replace("# One load", "# A single load")

    a, out = floats(128), np.zeros(128, np.float32)
    kk.emulate(defined(renamed(WIDE), renamed(PASTED)), 1, 32, a, out, 0, 4)
    assert out[4] == 4


@pytest.mark.parametrize(
    ("old", "new"), [("commit_group", "wait_all"), ("view, indices)", "view, indices, True)")]
)
def test_an_edited_intrinsic_is_refused(old, new):
    with pytest.raises(kk.KernelKitError, match="cannot tell what the intrinsic"):
        kk.emulate(defined(UNAWAITED, PASTED.replace(old, new)), 1, 64, floats(64), floats(64))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("copy_async(tile, t, a, (t,), 4)", "needs a tuple as the index"),
        ("copy_async(tile, (t,), a, (t,), 2)", "moves whole elements"),
        ("copy_async(tile, (t,), a, (t,), t)", "must be a constant"),
        ("copy_async(tile, (t,), a[::2], (t,), 4)", "contiguous array"),
        ("copy_async(tile, (t,), a, (t,))", "write this call as"),
    ],
)
def test_a_call_that_a_gpu_would_not_compile_is_refused(call, words):
    text = UNAWAITED.replace("copy_async(tile, (t,), a, (t,), 4)", call)
    with pytest.raises(kk.KernelKitError, match=words) as refusal:
        kk.emulate(defined(text), 1, 64, floats(64), floats(64), checks=False)
    assert call in refusal.value.span.text


PATCH = """
@cuda.jit
def kernel(a, out):
    patch = cuda.local.array((8, 8), float32, alignment=16)
    for m in range(8):
        for n in range(8):
            patch[m, n] = 0
    for k in range(len(a)):
        for m in range(8):
            for n in range(8):
                patch[m, n] += a[k, m] * a[k, 8 + n]
    for m in range(8):
        for n in range(2):
            copy_wide(out, (m, 4 * n), patch, (m, 4 * n), 16)
"""


IMPORTED = "from numba import cuda, float32\nfrom kernelkit.cuda.copies import *\n"


def test_imported_intrinsics_are_checked_like_pasted_ones():
    report = kk.emulate(defined(UNAWAITED, IMPORTED), 1, 64, floats(64), floats(64))
    assert only_finding(report).kind == "race"
    assert "wait_for_copies(0)" in only_finding(report).message


@needs_toolkit
def test_imported_intrinsics_compile_for_a_gpu():
    vector = numba.float32[::1]
    kernel = defined(UNAWAITED, IMPORTED).py_func
    assert "cp.async.ca" in numba.cuda.compile_ptx(kernel, (vector, vector), cc=(8, 0))[0]


@needs_toolkit
def test_on_a_gpu_a_patch_that_is_copied_in_a_loop_stays_in_registers():
    matrix = numba.float32[:, ::1]
    ptx, _ = numba.cuda.compile_ptx(defined(PATCH).py_func, (matrix, matrix), cc=(9, 0))
    assert ptx.count("st.global.v4") == 16
    assert ".local" not in ptx


UNROLLED = """
@cuda.jit
def kernel(a, out):
    tile = cuda.shared.array((2, 64), float32)
    t = cuda.threadIdx.x
    copy_async(tile, (0, t), a, (0, t), 4)
    commit_copies()
    for row in range(len(a)):
        wait_for_copies(0)  # its own copy
        cuda.syncthreads()  # those of the others
        if row + 1 < len(a):
            copy_async(tile, (1 - row % 2, t), a, (row + 1, t), 4)
            commit_copies()
        out[t] += tile[row % 2, 0]
        out[t] += tile[row % 2, 1]
        out[t] += tile[row % 2, 2]
    wait_for_copies(0)
"""


@pytest.mark.parametrize(
    ("deleted", "repair", "count"),
    [
        ("wait_for_copies(0)  # its own copy", "call wait_for_copies(0)", 1),
        ("cuda.syncthreads()  # those of the others", "syncthreads() after the wait", 2),
    ],
)
def test_a_line_deleted_from_an_unrolled_pipeline_gives_few_findings(deleted, repair, count):
    kernel = defined(UNROLLED.replace(deleted, ""))
    findings = kk.emulate(kernel, 1, 64, floats(4, 64), floats(64)).findings
    assert [repair in finding.message for finding in findings] == [True] * count
