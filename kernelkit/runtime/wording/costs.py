"""The words for what the model says. They are the same on every run, and always name the model."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from kernelkit.analysis.model.cost import Cost
from kernelkit.analysis.model.tally import KernelCost
from kernelkit.passes.step import Step
from kernelkit.runtime.wording.units import counted, duration_text, size_text

HEADINGS = ("global sectors (model)", "bank conflicts (model)")
NO_KERNEL = "By the model, this call launches no kernel."
_MOST_KERNELS = 4


def cost_columns(steps: Sequence[Step]) -> dict[str, list[str]]:
    """Under each heading a number for each step, where it has changed. No column is empty."""
    costs = [step.cost for step in steps]
    sectors = [str(cost.global_sectors) if cost.kernels else "" for cost in costs]
    conflicts = [
        str(cost.counters["bank_conflicts"]) if cost.counters["shared_requests"].value != 0 else ""
        for cost in costs
    ]
    return {
        heading: [now * (now != before) for before, now in itertools.pairwise(["", *column])]
        for heading, column in zip(HEADINGS, (sectors, conflicts), strict=True)
        if any(column)
    }


def cost_lines(cost: Cost) -> list[str]:
    """The work and its time, and then each kernel's occupancy."""
    if not cost.kernels:
        return []
    flops, moved = cost.counters["flops"], cost.global_bytes
    parts = [f"{flops} flops" if flops.value is not None else "data decides the flops"]
    if moved.value is None:
        parts.append("data decides the bytes moved")
    else:
        parts.append(f"{moved.doubt}{size_text(moved.value)} moved")
    if cost.intensity:
        parts[-1] += f" ({float(f'{cost.intensity:.3g}'):,g} flops a byte)"
    if cost.seconds is not None:
        slowest = max(filter(None, (k.estimate for k in cost.kernels)), key=lambda e: e.seconds)
        time = f"{(flops + moved).doubt}{duration_text(cost.seconds)} on one {cost.arch.card}"
        parts.append(f"{time}, limited by {slowest.limit}")
    shown = cost.kernels[:_MOST_KERNELS]
    held = [_occupancy_line(kernel, len(cost.kernels) > 1) for kernel in shown]
    rest = len(cost.kernels) - len(shown)
    more = [f"… and {counted(rest, 'more kernel')}"] if rest else []
    return [f"By the model, not measured: {' · '.join(parts)}", *held, *more]


def _occupancy_line(kernel: KernelCost, is_named: bool) -> str:
    held = kernel.occupancy
    needs = f"about {kernel.registers} registers a thread"
    if kernel.shared_bytes:
        needs += f", {size_text(kernel.shared_bytes)} shared a block"
    return (
        f"Occupancy{f' of {kernel.name}' * is_named} {held.fraction:.0%}: a multiprocessor holds "
        f"{counted(held.blocks, 'block')}, limited by {held.limit} ({needs})"
    )


def formula_lines(cost: Cost) -> list[str]:
    formulas = cost.formulas
    rows = " · ".join(f"{name}: {formula}" for name, formula in formulas.rows.items())
    return [rows[0].upper() + rows[1:], f"({formulas.legend})"]


def counter_rows(cost: Cost) -> list[tuple[str, str]]:
    """Those that are not zero."""
    return [(name, str(count)) for name, count in cost.counters.items() if count.value != 0]


def cost_text(cost: Cost) -> str:
    lines = cost_lines(cost) or [NO_KERNEL]
    rows = counter_rows(cost)
    names, numbers = (max((len(row[at]) for row in rows), default=0) for at in (0, 1))
    table = "\n".join(f"  {name:<{names}}  {number:>{numbers}}" for name, number in rows)
    return "\n\n".join(filter(None, ["\n".join(lines), table, repr(cost.formulas)]))
