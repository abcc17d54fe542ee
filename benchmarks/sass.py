"""Find a kernel's hot loop in its machine code, and compile CUDA C to compare it with."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cuda.bindings import nvrtc

from kernelkit.codegen.toolchain import disassembled

_LINE = re.compile(
    r"^(?P<label>\.L\w+):|^\s+/\*[0-9a-f]+\*/\s+(?P<guard>@\S+\s+)?(?P<opcode>[\w.]+)(?P<operands>[^;]*);",
    re.MULTILINE,
)


@dataclass(frozen=True)
class HotLoop:
    opcodes: tuple[str, ...]  # from the target of a backward branch to that branch
    unit: str  # the opcode that does the work
    is_nested: bool  # a loop around it has instructions too, which are not counted

    def count(self, opcode: str) -> int:
        """`LDS` counts `LDS.128` too, and `LDG.128` counts `LDG.E.128`."""
        name, *suffixes = opcode.split(".")
        parts = (each.split(".") for each in self.opcodes)
        return sum(first == name and set(suffixes) <= set(rest) for first, *rest in parts)

    @property
    def per_unit(self) -> float:
        return len(self.opcodes) / self.count(self.unit)


def hot_loop(sass: str, unit: str) -> HotLoop:
    """Of the innermost loops that hold `unit`, the one with the most, or else the shortest."""
    loops = [loop for _, text in functions(sass) for loop in _innermost(text, unit)]
    if not loops:
        raise ValueError(f"no loop holds an instruction {unit}")
    return max(loops, key=lambda loop: (loop.count(unit), -len(loop.opcodes)))


def _innermost(function: str, unit: str) -> Iterator[HotLoop]:
    opcodes, spans = _parsed(function)
    working = [s for s in spans if HotLoop(opcodes[s.start : s.stop], unit, False).count(unit)]
    return (
        HotLoop(opcodes[span.start : span.stop], unit, any(_holds(s, span) for s in working))
        for span in working
        if not any(_holds(span, other) for other in working)
    )


def _holds(outer: range, inner: range) -> bool:
    return outer != inner and outer.start <= inner.start and inner.stop <= outer.stop


def _parsed(sass: str) -> tuple[tuple[str, ...], list[range]]:
    """The opcodes, and the positions that each loop spans."""
    opcodes: list[str] = []
    labels: dict[str, int] = {}
    loops: dict[int, range] = {}
    for line in _LINE.finditer(sass):
        if line["label"]:
            labels[line["label"]] = len(opcodes)
            continue
        opcodes.append(line["opcode"])
        target = re.search(r"\.L\w+", line["operands"])
        if line["opcode"] == "EXIT" and not line["guard"]:
            labels.clear()  # code beyond the end is a detour, whose way back is no loop
        elif line["opcode"].startswith("BRA") and target and target[0] in labels:
            loops[labels[target[0]]] = range(labels[target[0]], len(opcodes))
    return tuple(opcodes), list(loops.values())


def functions(sass: str) -> Iterator[tuple[str, str]]:
    """The name and the text of each kernel in a listing."""
    _, *parts = re.split(r"^(?=\.text\.\S+:$)", sass, flags=re.MULTILINE)
    return ((part.partition(":")[0].removeprefix(".text."), part) for part in parts)


@functools.cache
def baselines(arch: str) -> dict[str, str]:
    """The machine code of each kernel in baselines.cu, compiled by NVRTC."""
    source = Path(__file__).with_name("baselines.cu")
    _, program = nvrtc.nvrtcCreateProgram(source.read_bytes(), source.name.encode(), 0, [], [])
    try:
        [status] = nvrtc.nvrtcCompileProgram(program, 1, [f"--gpu-architecture={arch}".encode()])
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            raise RuntimeError(f"NVRTC cannot compile {source.name} for {arch}: {status.name}")
        cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
    return dict(functions(disassembled(bytes(cubin))))
