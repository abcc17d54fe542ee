"""A kernel's source with its counters, and what NVIDIA's compiler makes of it."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkit.analysis.occupancy import occupancy
from kernelkit.arch import Arch
from kernelkit.codegen.module import KernelSpec
from kernelkit.emulator.checks.results import Counters
from kernelkit.errors import Span, TargetError
from kernelkit.notebook.inspector.listings import ptx_instructions, sass_instructions
from kernelkit.notebook.inspector.subjects import Data, Subject, chosen, lowerings_of, users_line
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.report import Launch, Report
from kernelkit.runtime.running.replay import Replay
from kernelkit.runtime.wording.counting import HEADINGS
from kernelkit.runtime.wording.units import counted, size_text

MOST_KERNELS = 24
MOST_INSTRUCTIONS = 6000


@dataclass(frozen=True)
class _Kernel:
    name: str
    arch: Arch
    text: Callable[[], list[Span]]
    listing: Callable[[], Any]
    launches: list[Launch]
    threads: int | None  # in a block


def _kernels(subject: Subject) -> list[_Kernel]:
    launches = subject.launches if isinstance(subject, Report) else ()
    found = [
        _generated(lowering, spec, launches)
        for lowering in lowerings_of(subject)
        for spec in lowering.module.kernels
    ]
    if isinstance(subject, Report):
        found += _hand_written(subject)
    return found[:MOST_KERNELS]


def _generated(lowering: Lowering, spec: KernelSpec, everything: Sequence[Launch]) -> _Kernel:
    module = lowering.module

    def text() -> list[Span]:
        functions = (n for n in ast.parse(module.source).body if isinstance(n, ast.FunctionDef))
        node, lines = next(n for n in functions if n.name == spec.name), module.source.split("\n")
        numbers = range(node.lineno, (node.end_lineno or 0) + 1)
        return [Span(module.file, n, lines[n - 1], 0, 0) for n in numbers]

    namesakes = (each for each in everything if each.name == spec.name)
    launches = [
        each for each in namesakes if any(s.file == module.file for s in each.emitted_lines)
    ]
    return _Kernel(
        spec.name,
        lowering.arch,
        text,
        lambda: _toolchain().generated_listing(module, spec, lowering.arch),
        launches,
        next((each.threads for each in lowering.cost.kernels if each.name == spec.name), None),
    )


def _hand_written(report: Report) -> Iterator[_Kernel]:
    firsts: dict[Any, tuple[Launch, Replay]] = {}
    for launch in report.launches:
        if launch.replay and launch.name in report.hand_written:
            firsts.setdefault(launch.replay.kernel, (launch, launch.replay))
    for first, replay in firsts.values():
        yield _Kernel(
            first.name,
            replay.arch,
            functools.partial(_text_of, replay.kernel.py_func),
            functools.partial(_listing_of, replay),
            [each for each in report.launches if each.name == first.name],
            math.prod(first.block),
        )


def _text_of(function: Any) -> list[Span]:
    (lines, first), file = inspect.getsourcelines(function), function.__code__.co_filename
    return [Span(file, n, text.rstrip(), 0, 0) for n, text in enumerate(lines, first)]


def _listing_of(replay: Replay) -> Any:
    return _toolchain().listing(replay.kernel, replay.types, replay.arch)


def _toolchain() -> Any:
    # Loaded on demand, since it brings NVIDIA's bindings with it.
    return importlib.import_module("kernelkit.codegen.toolchain")


def summary(subject: Subject) -> Data | None:
    names = [kernel.name for kernel in _kernels(subject)]
    return {"kernels": names} if names else None


def source(subject: Subject, request: Data) -> Data:
    """This part needs no toolkit. The counters are summed over the kernel's checked launches."""
    kernel = chosen(_kernels(subject), request, "kernel")
    text, totals = kernel.text(), dict[int, Counters]()
    for launch in kernel.launches:
        for span, counters in (launch.emitted_lines or launch.lines).items():
            if span.file == text[0].file and text[0].line <= span.line <= text[-1].line:
                totals[span.line] = totals.get(span.line, Counters()) + counters
    used = [name for name in HEADINGS if any(getattr(each, name) for each in totals.values())]
    lines = [
        {
            "line": span.line,
            "text": span.text,
            "from": users_line(subject, span),
            "counts": [getattr(totals.get(span.line, Counters()), name) for name in used],
        }
        for span in text
    ]
    return {"headings": [HEADINGS[name] for name in used], "lines": lines}


def code(subject: Subject, request: Data) -> Data:
    kernel = chosen(_kernels(subject), request, "kernel")
    if not kernel.arch.has_cuda_warps:
        raise TargetError(
            f"NVIDIA's compiler knows warps of {Arch.warp_size} lanes, and this code was made for "
            f"{kernel.arch.warp_size}."
        )
    listing, file = kernel.listing(), kernel.text()[0].file
    ptx = list(ptx_instructions(listing.ptx, file, kernel.name))
    sass = list(sass_instructions(listing.sass, file, kernel.name))
    operations = Counter(_operation(each.text) for each in sass if not each.text.endswith(":"))
    is_cut = max(len(ptx), len(sass)) > MOST_INSTRUCTIONS
    return {
        "arch": "sm_{}{}".format(*kernel.arch.compute_capability),
        "figures": list(_figures(kernel, listing.resources)),
        "ptx": [each._asdict() for each in ptx[:MOST_INSTRUCTIONS]],
        "sass": [each._asdict() for each in sass[:MOST_INSTRUCTIONS]],
        "mix": f"{counted(operations.total(), 'SASS instruction')}: "
        + ", ".join(f"{count:,} {name}" for name, count in operations.most_common(6)),
        "note": f"Only the first {MOST_INSTRUCTIONS:,} lines are shown." * is_cut,
    }


def _operation(instruction: str) -> str:
    return next(word for word in instruction.split() if word[0] != "@").partition(".")[0]


def _figures(kernel: _Kernel, resources: Any) -> Iterator[Data]:
    dynamic = next((each.replay.shared_bytes for each in kernel.launches if each.replay), 0)
    shared = resources.shared_bytes + dynamic
    yield {"value": str(resources.registers), "name": "registers for each thread"}
    yield {"value": size_text(shared), "name": "shared memory for each block"}
    yield {"value": size_text(resources.spill_bytes), "name": "spilled by each thread"}
    if kernel.threads:
        held = occupancy(kernel.arch, kernel.threads, resources.registers, shared)
        name = f"occupancy: room for {counted(held.blocks, 'block')}, limited by {held.limit}"
        yield {"value": f"{held.fraction:.0%}", "name": name}
