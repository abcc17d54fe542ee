"""Decide whether a kernel is tiled, and by which plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from kernelkit.errors import Refusal
from kernelkit.options import Options
from kernelkit.passes.tiling.plans import Plan, Subject
from kernelkit.passes.tiling.shapes import Shape, asked, offered

LEAST_READS = 2**20  # with fewer, the launch takes about as long as they do
LEAST_SAVING = 2  # times fewer bytes from global memory. The cache would catch a smaller gain.
SLACK = 1.5  # the model counts no instructions, of which a larger patch needs fewer
_ANYWAY = "Give `tile` to tile it all the same."


def require_large(subject: Subject) -> None:
    reads = math.prod(subject.extents) * sum(map(subject.times_read, subject.reuse.reads))
    if reads < LEAST_READS:
        raise Refusal(
            f"too few reads for any reuse to pay for a tile\nIt makes about {reads:,}. {_ANYWAY}"
        )


def asked_plan(subject: Subject, options: Options) -> Plan:
    [plan] = _staging(subject, lambda block, has_tiles: [asked(block, options, has_tiles)])
    if plan.shared_bytes > (room := options.limits.max_static_shared_bytes):
        raise Refusal(
            f"tile={options.tile} does not fit in shared memory\nIts tiles would take "
            f"{plan.shared_bytes:,} bytes, and a block has {room:,}. Give a smaller one, or x, y "
            "and a smaller depth, such as tile=(128, 128, 8)."
        )
    return plan


def offered_plans(subject: Subject, options: Options) -> list[Plan]:
    """Those that fit, with registers to spare for a second block. The most ambitious is first."""
    arch = options.limits
    plans = _staging(subject, lambda block, tiles: offered(block, subject.extents, options, tiles))
    return [
        plan
        for plan in plans
        if plan.shared_bytes <= arch.max_static_shared_bytes
        and (plan.shape.patch == 1 or plan.registers <= arch.max_thread_registers // 2)
    ]


def best_plan(subject: Subject, options: Options) -> Plan:
    if not (plans := offered_plans(subject, options)):
        raise Refusal("no tile fits in shared memory\nGive `tile` to try a smaller one.")
    least = min(plan.seconds for plan in plans)
    plan = next(plan for plan in plans if plan.seconds <= SLACK * least)
    fetched = sum(map(subject.bytes_fetched, subject.reuse.reads)) + subject.bytes_stored
    if (saving := math.prod(subject.extents) * fetched / plan.global_bytes) < LEAST_SAVING:
        raise Refusal(
            "there is too little reuse to pay for a tile\n"
            f"It would move only {saving:.1f} times fewer bytes. {_ANYWAY}"
        )
    return plan


def _staging(subject: Subject, shapes: Callable[[Sequence[int], bool], list[Shape]]) -> list[Plan]:
    """The plans that stage something. Their shapes depend on whether a loop is split."""
    launch = subject.frame.launch
    block = launch.block[: len(launch.counts)]
    plans = [Plan(subject, shape) for shape in shapes(block, True)] if subject.splittable else []
    if not any(plan.loops for plan in plans):
        plans = [Plan(subject, shape) for shape in shapes(block, False)]
    if staging := [plan for plan in plans if plan.staged]:
        return staging
    if subject.obstacle:
        raise Refusal(f"the loop with reuse cannot hold a barrier\n{subject.obstacle}")
    reuse = subject.reuse
    if written := reuse.gainful(reuse.reads, plans[0].outputs, plans[0].depths):
        raise Refusal(
            "the only reuse is of an array that the kernel also writes\n"
            f"A copy of {written[0].array.name} in shared memory could go stale."
        )
    raise Refusal(
        "there is no reuse to tile for\nNo box of an array is read by several threads of a block, "
        "or across its rows."
    )
