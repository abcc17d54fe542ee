"""The passes, in their order, and the record of what each one did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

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
from kernelkit.passes.own import building_on, own_step
from kernelkit.passes.pad_banks import pad_banks
from kernelkit.passes.parallelize import parallelize
from kernelkit.passes.place_transfers import place_transfers
from kernelkit.passes.plan import Plan, plan_of, unknown_pass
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


def pipeline(
    *own: Callable[..., Any], before: str | None = None, after: str | None = None
) -> list[Any]:
    """The names of the built-in passes, in order, as a list to give to `passes`.

    Your own functions go before or after the pass that you name, or else first.
    """
    names: list[Any] = list(PIPELINE)
    if before is not None and after is not None:
        raise OptionError("pipeline takes `before` or `after`, and not both.")
    anchor = before or after or names[0]
    if anchor not in names:
        raise unknown_pass(str(anchor), names)
    at = names.index(anchor) + bool(after)
    return [*names[:at], *own, *names[at:]]


def planned(options: Options) -> Plan:
    return plan_of(options.passes, list(PIPELINE))


def require_known(options: Options) -> None:
    known = PIPELINE | planned(options)
    if unknown := options.skip - known.keys():
        raise unknown_pass(min(unknown), known)


def run_passes(program: Program, options: Options) -> tuple[Step, ...]:
    verify(program, after="the front end")
    plan, steps = planned(options), list[Step]()
    # A pass may plan for a later one, so it must know of all that will not run.
    options = replace(options, skip=options.skip | (PIPELINE.keys() - plan.keys()))
    for name, function in plan.items():
        if name in options.skip:
            step = Step(name, False, "skipped, as asked", program, program)
        elif function is not None:
            step = own_step(name, function, program, options.limits)
        else:
            with building_on(steps, name):
                step = built_in_step(name, program, options)
        steps.append(step)
        program = step.after
    nothing = Step("no-passes", False, "the pipeline is empty", program, program)
    return with_costs(steps or [nothing], options, program.sizes)


def built_in_step(name: str, program: Program, options: Options) -> Step:
    try:
        rewrite = PIPELINE[name](program, options)
    except Refusal as refusal:
        return Step(name, False, refusal.reason, program, program)
    verify(rewrite.program, after=name, arch=options.limits)
    return Step(name, True, rewrite.reason, program, rewrite.program, rewrite.boxes)
