"""Threads on memory. The expected numbers are worked out by hand from docs/counters.md."""

import dataclasses
import gc
import json
import weakref

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda
from kernelkit.notebook.inspector import answerer, panels_of
from kernelkit.runtime.running import keeping, replay


@cuda.jit
def strided(a, out, stride, start):
    words = cuda.shared.array(2048, a.dtype)
    t = cuda.threadIdx.x
    value = a[cuda.grid(1) * stride + start]
    words[t * max(stride, 1)] = value
    cuda.syncthreads()
    out[cuda.grid(1)] = words[t * stride]


@cuda.jit
def chase(links):
    i = cuda.grid(1)
    if i % 2:
        for _ in range(3):
            links[i] = links[i] + 2
        cuda.atomic.add(links, 2 * (links[i] % 16), 1)


def run(stride=1, start=0, dtype=np.float32, blocks=2, threads=64, size=8192, **options):
    a, out = np.ones(size, dtype), np.zeros(blocks * threads, dtype)
    return kk.emulate(strided, blocks, threads, a, out, stride, start, **options)


def shown(report, at=None, **request):
    """The answer for the access at this position in the list, as the browser gets it."""
    ask = answerer(report)
    answer = ask({"ask": "threads", **request})
    if at is not None:
        answer = ask({"ask": "threads", **request, "site": answer["sites"][at]["site"]})
    return json.loads(json.dumps(answer, allow_nan=False))


def drawn(request):
    """For each lane, the labels of its row and its column."""
    window = request["window"]
    return {
        each["lane"]: tuple(window[f"{axis}s"][each[axis]]["label"] for axis in ("row", "column"))
        for each in window["touches"]
    }


@pytest.mark.parametrize(
    ("stride", "start", "sectors"),
    [(1, 0, range(4)), (1, 1, range(5)), (0, 9, [1]), (2, 0, range(8)), (16, 0, range(0, 64, 2))],
)
def test_a_request_has_the_aligned_sectors_that_it_touches(stride, start, sectors):
    answer = shown(run(stride, start), at=0)
    assert answer["request"]["sectors"] == list(sectors)
    assert answer["sites"][0]["cost"].startswith(f"{len(sectors)} sector")
    offsets = [lane["offset"] for lane in answer["request"]["lanes"]]
    assert offsets == [4 * (lane * stride + start) for lane in range(32)]


@pytest.mark.parametrize(
    ("dtype", "stride", "conflicts", "turns"),
    [
        *(
            (np.float32, *case)
            for case in [(0, 0, 1), (1, 0, 1), (2, 1, 2), (3, 0, 1), (32, 31, 32)]
        ),
        *((np.float64, *case) for case in [(1, 0, 2), (2, 2, 4)]),  # served by half warps
    ],
)
def test_banks_take_turns_as_the_emulator_counts(dtype, stride, conflicts, turns):
    report = run(stride, dtype=dtype, blocks=1, threads=32)
    request = shown(report, at=0, phase=1)["request"]
    assert len(request["turns"]) == turns
    assert sum(turn["isConflict"] for turn in request["turns"]) == conflicts
    assert f": {conflicts} bank conflict" in request["headline"]
    assert report.launches[0].counters.bank_conflicts == 2 * conflicts  # the store has as many


def test_any_block_warp_and_phase_can_be_chosen():
    answer = shown(run(blocks=100), at=1, block=[70], warp=1, phase=1)
    assert (answer["warps"], answer["phases"], answer["block"]) == (2, 2, [70, 0, 0])
    assert [(site["space"], site["action"]) for site in answer["sites"]] == [
        ("shared", "load"),
        ("global", "store"),
    ]
    assert answer["request"]["lanes"][3]["text"] == (
        "Lane 3 is thread 35. It stores `out[4515]`: 4 bytes from byte 18,060, in sector 564."
    )
    assert drawn(answer["request"])[3] == ("4512", "+3")


def test_the_most_wasteful_access_opens_first_and_numbers_are_brought_into_range():
    answer = shown(run(32), block=[-4, 9], warp=99, phase=0, turn=7)
    assert (answer["block"], answer["warp"], answer["turn"]) == ([0, 0, 0], 1, 0)
    assert answer["request"]["headline"] == "A store to `words` by 32 lanes: 31 bank conflicts"


@pytest.mark.parametrize("request_", [{"launch": 1}, {"launch": "a"}, {"warp": 0.5}])
def test_an_odd_request_gets_a_message(request_):
    with pytest.raises(kk.KernelKitError, match=r"no launch|whole numbers"):
        shown(run(), **request_)


def test_a_warp_may_have_64_lanes():
    wide = dataclasses.replace(kk.Arch.named("sm_90"), warp_size=64)
    report = run(2, blocks=1, threads=96, arch=wide)
    assert len(shown(report, at=0)["request"]["sectors"]) == 16
    assert shown(report, at=0, warp=1)["request"]["width"] == 32
    stores = [shown(report, at=1, warp=warp)["sites"][1]["waste"] for warp in (0, 1)]
    assert 2 * sum(stores) == report.launches[0].counters.bank_conflicts == 6


def test_a_block_runs_on_the_inputs_as_they_were_and_changes_nothing():
    links = np.zeros(64, np.int64)
    report = kk.emulate(chase, 2, 32, links)
    links[:] = 5
    for block in (1, 0, 1):
        answer = shown(report, at=-1, block=[block])
        assert {lane["offset"] for lane in answer["request"]["lanes"]} == {8 * 12}
    assert [site["turns"] for site in answer["sites"]] == [3, 3, 1, 1]
    assert [lane["lane"] for lane in answer["request"]["lanes"]] == list(range(1, 32, 2))
    assert "16 lanes update one element" in answer["request"]["why"]
    assert (links == 5).all()


def test_a_huge_array_is_summarised():
    request = shown(run(32, start=3_000_000, size=4_000_000), at=0)["request"]
    assert len(request["window"]["rows"]) == 32
    assert request["overview"]["map"] == "." * 48 + "#" + "." * 15
    assert len(json.dumps(request)) < 20_000


def test_a_generated_kernel_names_the_users_line_and_draws_rows_and_columns(notebook):
    notebook.define(a=np.ones((40, 64), np.float32), b=np.zeros((40, 64), np.float32))
    loops = "for i in range(40):\n    for j in range(64):\n        b[i, j] = a[i, j]"
    notebook.magic(loops, "--report report --skip coalesce --block 32,2")
    answer = shown(notebook["report"], at=0, block=[1, 4], warp=1)
    assert answer["sites"][0]["from"] == {"line": 4, "text": "        b[i, j] = a[i, j]"}
    assert drawn(answer["request"]) == {lane: (str(32 + lane), "9") for lane in range(8)}
    assert answer["request"]["sectors"] == [8 * row + 1 for row in range(32, 40)]


def test_a_long_trace_says_that_it_is_cut(monkeypatch):
    monkeypatch.setattr(replay, "MOST_ACCESSES", 100)
    answer = shown(run())
    assert "Only the block's first" in answer["note"]
    assert answer["phases"] == 1


def test_a_driver_keeps_its_first_launches(notebook):
    notebook.define(strided=strided, a=np.ones(64, np.float32), out=np.ones(32, np.float32))
    notebook.magic("for n in range(20):\n    strided[1, 32](a, out, 1, n)", "--report report")
    [data] = [each["data"] for each in panels_of(notebook["report"]) if each["kind"] == "threads"]
    assert data["note"] == "Copies were kept for 8 of the 20 launches."
    assert shown(notebook["report"], at=0, launch=7)["request"]["lanes"][0]["offset"] == 28


def test_inputs_that_are_too_large_are_not_kept():
    with pytest.raises(kk.KernelKitError, match=r"take 40 MB, and copies are kept only up to 32"):
        shown(run(size=10_000_000))


def test_copies_make_room_for_later_ones_and_die_with_their_report(monkeypatch):
    monkeypatch.setattr(keeping, "MOST_BYTES", 80_000)
    first, second, third = run(), run(), run()
    with pytest.raises(kk.KernelKitError, match="made room for later runs"):
        shown(first)
    assert shown(second)["request"]
    copy = weakref.ref(third.launches[0].replay.args.get()[0])
    del third
    gc.collect()
    assert copy() is None
