"""The saved pictures, the machine code and the controls."""

import base64
import dataclasses
import json
import zlib
from xml.etree import ElementTree

import numba.cuda
import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda
from kernelkit.notebook.flags import parse_flags
from kernelkit.notebook.inspector import answerer, panels_of
from kernelkit.runtime import settings
from kernelkit.runtime.report import Timing

needs_toolkit = pytest.mark.skipif(
    getattr(numba.cuda, "implementation", None) != "NVIDIA", reason="numba-cuda is not installed"
)
GAIN = 2.0


def scale(a, b):
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            b[i, j] = GAIN * a[i, j]


@cuda.jit(device=True)
def mirrored(at):
    return 63 - at


@cuda.jit
def reverse(a):
    row = cuda.shared.array(64, np.float32)
    row[cuda.threadIdx.x] = a[cuda.threadIdx.x]
    a[cuda.threadIdx.x] = row[mirrored(cuda.threadIdx.x)]


def arrays(shape=(64, 64)):
    return np.ones(shape, np.float32), np.zeros(shape, np.float32)


@pytest.fixture(scope="module")
def report():
    return kk.kernel(scale, target="emulator").check(*arrays())


@pytest.fixture(scope="module")
def racy():
    return kk.emulate(reverse, 1, 64, np.ones(64, np.float32))


def panels(subject):
    return {each["kind"]: each["data"] for each in panels_of(subject)}


def ask(subject, what, **request):
    return json.loads(json.dumps(answerer(subject)({"ask": what, **request}), allow_nan=False))


def row(answer, name):
    return next(each for each in answer["counters"] if each["name"] == name)


def test_each_subject_has_the_panels_that_apply_and_they_are_small(report, racy):
    assert list(panels(report)) == ["threads", "machine", "timing", "controls"]
    assert list(panels(racy)) == ["race", "threads", "machine", "timing"]
    assert list(panels(report.lowering)) == ["machine", "controls"]
    assert [each["kind"] for each in panels_of(racy) if each["open"]] == ["race"]
    assert max(len(json.dumps(panels_of(each))) for each in (report, racy)) < 2500
    with pytest.raises(kk.KernelKitError, match="no answer to 'threads'"):
        ask(report.lowering, "threads")


def test_a_race_has_its_two_threads_on_the_one_element(racy):
    [race] = panels(racy)["race"]["races"]
    at, parties = race["columns"]["at"], {each["action"]: each for each in race["parties"]}
    assert (race["element"], race["array"]) == (f"row[{at}]", "shared row, 64")
    assert race["columns"]["first"] <= at < race["columns"]["first"] + race["columns"]["count"]
    assert parties["write"]["who"] == f"thread {at} writes it"
    assert parties["read"]["who"] == f"thread {63 - at} reads it"
    assert parties["read"]["line"] == parties["write"]["line"] + 1


@pytest.mark.parametrize(
    ("shape", "wrong", "cell", "last_rows"),
    [
        ((3, 4), np.s_[1:, 2], [1, 1], ["....", "..#.", "..#."]),
        ((129, 130), np.s_[127:, :4], [3, 3], ["++" + "." * 42]),
        ((130, 130), np.s_[129:, :4], [3, 3], ["." * 44, "#+" + "." * 42]),
    ],
)
def test_a_wrong_result_has_a_map(shape, wrong, cell, last_rows):
    def reference(a, b):
        b[:] = GAIN * a
        b[wrong] = 7

    checked = kk.kernel(scale).check(*arrays(shape), reference=reference)
    [found] = panels(checked)["mismatch"]["maps"]
    assert [found["cellHeight"], found["cellWidth"]] == cell
    assert found["map"].split()[-len(last_rows) :] == last_rows
    assert {(each["actual"], each["expected"]) for each in found["examples"]} == {("2.0", "7.0")}
    assert len(json.dumps(found)) < 5000


def test_the_emulators_time_is_never_a_gpus(report):
    timed = dataclasses.replace(report, timing=Timing(1, 0.002, 0.004, 0, 0.5))
    on_gpu = dataclasses.replace(timed, target="gpu", device="T4")
    emulated, real = (
        [(bar["name"], bar["text"], bar["where"]) for bar in panels(each)["timing"]["bars"][:-1]]
        for each in (timed, on_gpu)
    )
    python = ("the same loops in Python", "500 ms", "measured on the CPU")
    assert emulated == [python, ("the emulator", "4.0 ms", "on the CPU: not a GPU time")]
    assert real[1:] == [("kernels", "4.0 ms", "measured on T4"), ("copies", "2.0 ms", real[1][2])]


def test_each_line_of_the_generated_source_has_its_counters(report):
    answer = ask(report, "source")
    [line] = [each for each in answer["lines"] if any(each["counts"])]
    assert dict(zip(answer["headings"], line["counts"], strict=True)) == {
        "loads": 128,
        "load sectors": 512,
        "stores": 128,
        "store sectors": 512,
        "flops": 4096,
    }
    assert report.lowering.source.splitlines()[line["line"] - 1] == line["text"]
    assert line["from"]["text"].strip() == "b[i, j] = GAIN * a[i, j]"


def instructions_of(subject, words):
    [line] = [each["line"] for each in ask(subject, "source")["lines"] if words in each["text"]]
    code = ask(subject, "machine")
    own = (" ".join(i["text"] for i in code[kind] if i["line"] == line) for kind in ("ptx", "sass"))
    return *own, [figure["value"] for figure in code["figures"]]


@needs_toolkit
def test_machine_code_is_tied_to_generated_lines(report):
    ptx, sass, figures = instructions_of(report.lowering, "] = ")
    [resources] = report.lowering.resources().values()
    assert "st.global" in ptx
    assert "STG" in sass
    assert figures == [str(resources.registers), "0 bytes", "0 bytes", "100%"]


@needs_toolkit
def test_machine_code_is_tied_to_hand_written_lines(racy):
    ptx, sass, figures = instructions_of(racy, "= a[")
    assert ("st.shared" in ptx, "st.global" in ptx, "STS" in sass) == (True, False, True)
    assert figures[1] == "256 bytes"


def test_without_numba_cuda_the_source_stays_and_the_rest_says_how_to_get_it(report, monkeypatch):
    monkeypatch.setattr(numba.cuda, "implementation", "Built-in", raising=False)
    assert ask(report, "source")["lines"]
    with pytest.raises(kk.KernelKitError, match="numba-cuda, which is not installed"):
        ask(report, "machine")


def test_wide_warps_have_no_machine_code():
    wide = dataclasses.replace(kk.Arch.named("sm_90"), warp_size=64)
    with pytest.raises(kk.KernelKitError, match="made for 64"):
        ask(kk.kernel(scale, arch=wide).lower(*arrays()), "machine")


def test_the_flags_reproduce_the_settings(report):
    answer = ask(report, "settings", trial={"skip": "coalesce", "block": " 32, 2", "tile": ""})
    assert answer["flags"] == "%%kernelkit --skip coalesce --block 32,2"
    options = parse_flags(answer["flags"].removeprefix("%%kernelkit")).options
    sources = (report.lowering.source, kk.kernel(scale, **options).lower(*arrays()).source)
    for side, source in zip(("left", "right"), sources, strict=True):
        assert [line for run in answer["source"] for line in run[side]] == source.splitlines()
    assert answer["view"]["lowerings"][0]["source"] == sources[1]
    assert row(answer, "global load sectors")["numbers"] == [64 * 8, 64 * 64]
    assert [s["applied"] for s in answer["steps"] if s["name"] == "coalesce"] == [[True, False]]


def test_the_flags_undo_what_was_configured(monkeypatch):
    monkeypatch.setattr(settings, "_defaults", settings.resolved(block=64, skip="coalesce"))
    lowering = kk.kernel(scale, arch="sm_80").lower(*arrays())
    flags = ask(lowering, "settings", trial={"skip": "", "block": "auto"})["flags"]
    assert flags == "%%kernelkit --skip '' --block auto --arch sm_80"
    options = settings.resolved(**parse_flags(flags.removeprefix("%%kernelkit")).options)
    assert (options.skip, options.block) == (frozenset(), None)


def test_any_two_settings_compare_at_the_sizes_and_globals_of_the_call(monkeypatch):
    kernel = kk.kernel(scale)
    kernel.lower(*arrays())
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    lowering = kernel.lower(*arrays((96, 64)))
    monkeypatch.setitem(globals(), "GAIN", 4.0)
    answer = ask(lowering, "settings", trial={"block": "32,2"}, against={"skip": "coalesce"})
    assert answer["againstFlags"] == "%%kernelkit --skip coalesce"
    assert row(answer, "global load sectors")["numbers"] == [96 * 64, 96 * 8]
    assert "GAIN = 3.0" in answer["view"]["lowerings"][0]["source"]


@pytest.mark.parametrize(
    ("trial", "message"),
    [
        ({"tile": "wide"}, "tile takes one whole number"),
        ({"block": "64,64"}, "at most 1024 threads"),
        ({"tile": "24", "block": "16,16"}, "does not divide"),
        ({"reduce": "fast"}, "unknown way to reduce"),
        ({"skip": "unroll"}, "no pass named 'unroll'"),
        ({"lowering": 3}, "no lowering 3"),
        ({"run": True}, "No inputs were kept"),
    ],
)
def test_bad_settings_get_a_message(report, trial, message):
    with pytest.raises(kk.KernelKitError, match=message):
        ask(report.lowering, "settings", trial=trial)


def test_a_trial_runs_on_copies_and_has_panels_of_its_own(notebook):
    notebook.define(a=np.ones((64, 64), np.float32))
    notebook.magic(
        "for i in range(64):\n    for j in range(64):\n        a[i, j] += 1", "--report r"
    )
    trial = {"skip": "coalesce", "run": True}
    answer = ask(notebook["r"], "settings", trial=trial)
    assert row(answer, "global store sectors")["counted"] == "4,096"
    assert answer["view"]["verdict"].startswith("✓ Matches NumPy")
    assert [each["kind"] for each in answer["panels"]] == ["threads", "machine"]
    assert len(ask(notebook["r"], "threads", trial=trial)["request"]["sectors"]) == 32
    assert (notebook["a"] == 2).all()


def trial_verdict(report, **settings):
    return ask(report, "settings", trial={**settings, "run": True})["view"]["verdict"]


def test_a_trial_is_held_to_what_the_reference_gave_at_the_time(notebook):
    x = np.random.default_rng(0).random(20_000, np.float32)
    notebook.define(x=x, gain=np.float32(2), total=np.float32(0))
    source = "for i in range(len(x)):\n    total += gain * x[i]"
    notebook.magic(source, "--report r --skip parallelize")  # exact, so no variant was run
    notebook.define(gain=np.float32(3))
    x[:] = 0
    assert trial_verdict(notebook["r"], skip="").startswith("✓ Matches NumPy")


@pytest.mark.parametrize(
    ("source", "reference", "verdict"),
    [
        ("for i in range(8):\n    b[i] = -a[i]", "b[:] = -a", "✓ Matches `b[:] = -a`"),
        ("for i in range(8):\n    b[i] = -a[i]", "b[:] = a", "✗ Does not match `b[:] = a`"),
        ("def f(x):\n    return -x\nb = f(a)", "b = -a", "✓ Matches `b = -a`"),
        ("def f(x):\n    return -x\nb = abs(f(a))", "b = a + 0", "were not compared"),
    ],
)
def test_a_trial_is_held_to_the_cells_reference(notebook, source, reference, verdict):
    notebook.define(a=np.ones(8), b=np.zeros(8))
    notebook.attempt(f"%%kernelkit --report r --reference '{reference}'\n{source}")
    assert verdict in trial_verdict(notebook["r"])


def test_a_hand_written_kernel_is_on_the_roofline_by_its_counters(notebook):
    notebook.define(a=np.ones(256, np.float32), b=np.ones(1, np.float32))
    source = "@cuda.jit\ndef scaled(a, b):\n    a[cuda.grid(1)] *= b[0]\nscaled[1, 256](a, b)"
    notebook.attempt(f"%%kernelkit --report r\nfrom kernelkit import cuda\n{source}")
    plot = ElementTree.fromstring(
        zlib.decompress(base64.b64decode(panels(notebook["r"])["roofline"]["deflated"]))
    )
    ticks = {text.text: float(text.get("x")) for text in plot.findall(".//{*}text")[:6]}
    [point] = plot.findall(".//{*}circle")
    decades = (float(point.get("cx")) - ticks["0.1"]) / (ticks["1"] - ticks["0.1"])
    assert 0.1 * 10**decades == pytest.approx(256 / (32 * (32 + 8 + 32)), rel=0.01)
    assert {"float32 peak", "1\xa0\xa0scaled"} <= {*plot.itertext()}
