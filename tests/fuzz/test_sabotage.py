"""The checks can fail: take a barrier, a guard or an atomic out of a kernel, and each is caught."""

import json
import re
from dataclasses import replace

import pytest

from kernelkit.codegen.emit import emit
from kernelkit.ir.nodes import Apply, Atomic, Barrier, If, Load, Store, Transfer
from kernelkit.ir.walk import rewrite, statements
from kernelkit.passes.pipeline import PIPELINE
from tests.fuzz.__main__ import main
from tests.fuzz.case import Case
from tests.fuzz.oracle import judge

PRODUCT = Case(
    """
def f(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
""",
    "a, b, c = (data(shape, 'int32', 1) for shape in [(n, p), (p, m), (n, m)])",
    ((4, 4, 8),),
    {"tile": 4, "skip": ["vectorize", "double-buffer", "async-copy", "register-tile"]},
)
DOUBLING = Case(
    "def f(a):\n    for i in range(len(a)):\n        a[i] *= 2", "a = data(n, 'int32', 1)"
)
COUNTING = Case(
    "def f(a, bins):\n    for i in range(len(a)):\n        bins[a[i] % 2] += 1",
    "a, bins = data(n, 'int32', 1), data(2, 'int32', 1)",
    options={"reduce": "atomic"},
)


def unprotected(atomic):
    old = Load(atomic.array, atomic.indices)
    return (Store(old.array, old.indices, Apply(atomic.op, (old, atomic.value), old.type)),)


def sabotage_the_last_pass(monkeypatch, kind, instead, number=0):
    last = PIPELINE["place-transfers"]

    def sabotaged(program, options):
        done = last(program, options)
        body = done.program.body
        victims = [stmt.origin for stmt in statements(body) if isinstance(stmt, kind)]
        body = rewrite(body, lambda s: instead(s) if s.origin == victims[number] else (s,))
        return replace(done, program=replace(done.program, body=body))

    monkeypatch.setitem(PIPELINE, "place-transfers", sabotaged)


@pytest.mark.parametrize(
    ("case", "kind", "number", "instead", "fault"),
    [
        (PRODUCT, Barrier, 0, lambda _: (), "Race in _note"),
        (PRODUCT, Barrier, 1, lambda _: (), "Race in _note"),
        (COUNTING, Atomic, 0, unprotected, "Race in _note"),
        (DOUBLING, If, -1, lambda guard: guard.then, "DeviceFault in _element"),
        (DOUBLING, Transfer, -1, lambda _: (), "wrong result"),
    ],
    ids=["barrier after the copy", "barrier before the next", "atomic", "guard", "transfer"],
)
def test_the_interpreter_catches_a_lost(case, kind, number, instead, fault, monkeypatch):
    assert not judge(case).fault
    sabotage_the_last_pass(monkeypatch, kind, instead, number)
    assert judge(case).fault == f"place-transfers: {fault}"


@pytest.mark.parametrize(
    ("case", "pattern", "instead", "number", "kind"),
    [
        (PRODUCT, r"cuda\.syncthreads\(\)", "pass", 1, "race"),
        (DOUBLING, r"if i < .*:", "if True:", 0, "out-of-bounds"),
        (COUNTING, r"cuda\.atomic\.add\((\w+), (.+), (.+)\)", r"\1[\2] += \3", 0, "race"),
    ],
    ids=["barrier", "guard", "atomic"],
)
def test_the_emulator_catches_a_lost(case, pattern, instead, number, kind, monkeypatch):
    """Only the emitted text is changed, so every step of the IR is still right."""

    def sabotaged(program, values):
        module = emit(program, values)
        found = list(re.finditer(pattern, text := module.source))[number]
        changed = text[: found.start()] + found.expand(instead) + text[found.end() :]
        return replace(module, source=changed)

    monkeypatch.setattr("kernelkit.runtime.lowering.emit", sabotaged)
    assert judge(case, "emulator").fault == f"the emulator: a finding of the kind {kind}"


def test_a_run_goes_on_past_a_failure_and_prints_it_shrunk(monkeypatch, tmp_path, capsys):
    source = """
def f(a, b):
    for i in range(len(b)):
        b[i] = abs(b[i] + 1) * 2
    return a[0] + 1
"""
    failing = Case(source, "a = data(n, 'int32', 1)\nb = data(n, 'int32', 2)", options={"tile": 2})
    passing = Case("def f(a):\n    return a[0]", DOUBLING.setup)
    monkeypatch.setattr("tests.fuzz.__main__.numbered", lambda _, at: [failing, passing][at])
    sabotage_the_last_pass(monkeypatch, Store, lambda _: ())
    assert main(["--programs=2", f"--log={tmp_path / 'log'}"]) == 1
    lines = (tmp_path / "log").read_text().splitlines()
    assert [json.loads(each)["fault"] for each in lines] == ["place-transfers: wrong result", ""]
    printed = capsys.readouterr().out
    assert re.search(
        r'def f\(b\):\n    for i in range\(len\(b\)\):\n        b\[i\] = \w\n"""', printed
    )
    assert "tile'" not in printed
