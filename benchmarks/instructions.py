"""Count the instructions in our hot loops, beside those of CUDA C. These are counts, not times.

Run it as `python -m benchmarks.instructions`. It needs NVIDIA's compiler, but no GPU.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import kernelkit as kk
from benchmarks.gpu.ladders import RUNGS, matmul
from benchmarks.sass import baselines, hot_loop

GOAL = 1.10  # times the baseline's instructions for each unit of work


def matmul_transposed(A: Any, B: Any, C: Any) -> None:
    for i in range(A.shape[0]):
        for j in range(B.shape[0]):
            total = 0.0
            for k in range(A.shape[1]):
                total += A[i, k] * B[j, k]
            C[i, j] = total


def total(x: Any) -> Any:
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


@dataclass(frozen=True)
class Row:
    name: str
    lowering: kk.Lowering
    baseline: str  # a kernel in baselines.cu
    unit: str = "FFMA"
    has_goal: bool = False


def rows(arch: str) -> Iterator[Row]:
    def lowered(function: Callable[..., Any], arrays: Sequence[Any], **options: Any) -> kk.Lowering:
        return kk.kernel(function, arch=arch, **options).lower(*arrays)

    def squares(size: int, dtype: Any = np.float32, order: Any = "C") -> list[Any]:
        return [np.empty((size, size), dtype, each) for each in (order, "C", "C")]

    # Each rung is streamlined, or Numba's own overhead would hide what the rung changes.
    climbed = [rung for rung in RUNGS if rung not in ((), ("streamline",))]
    everything = [name for rung in climbed[1:] for name in rung]
    plain = lowered(matmul, squares(4096), skip=[*everything, "streamline"])
    yield Row("naive, not streamlined", plain, "naive")
    for number, added in enumerate(climbed):
        later = [name for rung in climbed[number + 1 :] for name in rung]
        baseline = "tiled" if "register-tile" in later else "register_tiled"
        name = f"+ {', '.join(added)}" if number else "naive"
        lowering = lowered(matmul, squares(4096), skip=later)
        yield Row(name, lowering, baseline if number else "naive", has_goal=not later)
    yield Row("1024³", lowered(matmul, squares(1024)), "register_tiled", has_goal=True)
    yield Row("1000³", lowered(matmul, squares(1000)), "register_tiled")
    yield Row("1001³", lowered(matmul, squares(1001)), "register_tiled")
    yield Row("A transposed", lowered(matmul, squares(4096, order="F")), "register_tiled")
    yield Row("B transposed", lowered(matmul_transposed, squares(4096)), "register_tiled")
    yield Row("float64", lowered(matmul, squares(4096, np.float64)), "register_tiled", "DFMA")
    yield Row("sum of 2²⁸", lowered(total, [np.empty(2**28, np.float32)]), "sum", "FADD", True)


def measured(row: Row, arch: str) -> tuple[str, bool]:
    """A line of the table, and whether the row meets its goal, if it has one."""
    ours = hot_loop(row.lowering.sass(), row.unit)
    theirs = hot_loop(baselines(arch)[row.baseline], "FADD" if row.baseline == "sum" else "FFMA")
    resources = row.lowering.resources().values()
    registers = max(each.registers for each in resources)
    spills = sum(each.spill_bytes for each in resources)
    ratio = ours.per_unit / theirs.per_unit
    has_narrow_loads = ours.count("LDS.128") < ours.count("LDS") / 2
    is_met = ratio <= GOAL and not (spills or ours.is_nested or has_narrow_loads)
    notes = ["(an inner loop only)"] * ours.is_nested
    notes += ["met" if is_met else "missed"] * row.has_goal
    line = (
        f"{row.name:24}{len(ours.opcodes):6} /{ours.count(row.unit):5}{ours.per_unit:8.2f}"
        f"{theirs.per_unit:8.2f}{ratio:7.2f}{ours.count('LDS.128'):9}{ours.count('LDGSTS'):9}"
        f"{registers:6}{spills:7}  {' '.join(notes)}"
    )
    return line.rstrip(), is_met or not row.has_goal


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="sm_90")
    arch = parser.parse_args(argv).arch
    print(f"Instructions in the hot loop for each FMA or element, on {arch}. None is a time.")
    print(f"{'':24}{'loop / units':>13}    each  CUDA C  ratio  LDS.128 cp.async  regs spills")
    all_met = True
    for row in rows(arch):
        line, is_met = measured(row, arch)
        print(line, flush=True)
        all_met &= is_met
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
