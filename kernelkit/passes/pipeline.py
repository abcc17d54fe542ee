"""The passes, in their order, and the record of what each one did."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from kernelkit.errors import OptionError, Refusal
from kernelkit.ir.program import Program
from kernelkit.ir.verify import verify
from kernelkit.options import Options
from kernelkit.passes.async_copy import async_copy
from kernelkit.passes.coalesce import coalesce
from kernelkit.passes.costing import with_costs
from kernelkit.passes.double_buffer import double_buffer
from kernelkit.passes.find_reductions import find_reductions
from kernelkit.passes.flatten_nested import flatten_nested
from kernelkit.passes.fuse import fuse
from kernelkit.passes.interchange import interchange
from kernelkit.passes.lower_reductions import lower_reductions
from kernelkit.passes.map_to_grid import map_to_grid
from kernelkit.passes.pad_banks import pad_banks
from kernelkit.passes.parallelize import parallelize
from kernelkit.passes.place_transfers import place_transfers
from kernelkit.passes.register_tile import register_tile
from kernelkit.passes.stage_shared import stage_shared
from kernelkit.passes.step import Rewrite, Step
from kernelkit.passes.streamline import streamline
from kernelkit.passes.tile import tile
from kernelkit.passes.vectorize import vectorize

Pass = Callable[[Program, Options], Rewrite]

PIPELINE: dict[str, Pass] = {
    "fuse": fuse,
    "find-reductions": find_reductions,
    "parallelize": parallelize,
    "interchange": interchange,
    "flatten-nested": flatten_nested,
    "coalesce": coalesce,
    "map-to-grid": map_to_grid,
    "lower-reductions": lower_reductions,
    "tile": tile,
    "register-tile": register_tile,
    "stage-shared": stage_shared,
    "pad-banks": pad_banks,
    "vectorize": vectorize,
    "double-buffer": double_buffer,
    "async-copy": async_copy,
    "streamline": streamline,
    "place-transfers": place_transfers,
}


def require_known(names: Iterable[str]) -> None:
    if unknown := set(names) - PIPELINE.keys():
        name = min(unknown)
        raise OptionError(f"there is no pass named {name!r}. The passes are {', '.join(PIPELINE)}.")


def run_passes(program: Program, options: Options) -> tuple[Step, ...]:
    verify(program, after="the front end")
    steps = []
    for name, run in PIPELINE.items():
        try:
            if name in options.skip:
                raise Refusal("skipped, as asked")
            rewrite = run(program, options)
        except Refusal as refusal:
            steps.append(Step(name, False, refusal.reason, program, program))
        else:
            verify(rewrite.program, after=name, arch=options.limits)
            steps.append(Step(name, True, rewrite.reason, program, rewrite.program, rewrite.boxes))
            program = rewrite.program
    return with_costs(steps, options, program.sizes)
