"""Try sizes of tile and block, and rank them: by time on a GPU, and by the model elsewhere."""

from __future__ import annotations

import html
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelkit.errors import KernelKitError
from kernelkit.ir.nodes import Launch
from kernelkit.ir.teams import hardware_maps
from kernelkit.ir.walk import statements
from kernelkit.options import Options
from kernelkit.passes import tile
from kernelkit.passes.pipeline import planned
from kernelkit.runtime.devices.targets import target_for, with_arch
from kernelkit.runtime.lowering import Lowering, step_named
from kernelkit.runtime.references.progress import one_by_one
from kernelkit.runtime.running.copies import Copies
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.wording.units import duration_text

ROUNDS = 3  # on a GPU, of which the fastest counts
WARPS = (2, 4, 8, 16)  # in the blocks that are tried with no tile
LARGE_PATCH = 4  # outputs of one thread along y

Changes = Mapping[str, Any]
Compiled = tuple[Lowering, Mapping[str, Any], Options]  # with the values of its inputs


@dataclass(frozen=True)
class Candidate:
    options: Changes  # to give to `kernel`, besides those that it has
    seconds: float | None  # None if it could not be ranked
    note: str  # what it is, or why it has no time


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `Kernel.tune` tried, the best first."""

    name: str
    candidates: tuple[Candidate, ...]
    ranked_by: str  # "time" or "model"
    device: str

    @property
    def options(self) -> dict[str, Any]:
        """Give these to `kernel` for the same choice, with no search."""
        return dict(self.candidates[0].options)

    @property
    def _heading(self) -> str:
        if self.candidates[0].seconds is None:
            return f"{self.name} stays as it was: {self.candidates[0].note}."
        if self.ranked_by == "time":
            return f"Tuned {self.name} by its kernels' time on {self.device}, best of {ROUNDS}."
        return f"Tuned {self.name} by a model of one {self.device}. Nothing was run or measured."

    @property
    def _rows(self) -> list[tuple[str, str, str]]:
        def time(seconds: float | None) -> str:
            return "" if seconds is None else duration_text(seconds, digits=3)

        heading = "time" if self.ranked_by == "time" else "time (model)"
        rows = ((time(c.seconds), _spelled(c.options) or "none", c.note) for c in self.candidates)
        return [(heading, "options", "what they give"), *rows]

    @property
    def _footing(self) -> str:
        if not self.options:
            return "The kernel keeps its own options."
        return f"It now uses the first. For that with no search, give {_spelled(self.options)}."

    def __repr__(self) -> str:
        first, second = (max(len(row[at]) for row in self._rows) for at in (0, 1))
        table = (
            f"  {time:>{first}}  {given:<{second}}  {note}" for time, given, note in self._rows
        )
        return "\n\n".join([self._heading, "\n".join(table), self._footing])

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            sides = zip(("right", "left", "left"), map(html.escape, cells), strict=True)
            texts = (f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in sides)
            return f"<tr>{''.join(texts)}</tr>"

        head, *rows = self._rows
        table = row(head, "th") + "".join(row(cells, "td") for cells in rows)
        heading, footing = map(html.escape, (self._heading, self._footing))
        return f'<b>{heading}</b><table style="margin:4px 0">{table}</table>{footing}'


def tuned(compile: Callable[[Changes], Compiled]) -> Tuning:
    """`compile` lowers the call with some options changed. Its arguments stay as they are."""
    lowering, values, options = compile({})
    target = target_for(options)
    measure = gpu_seconds if target.name == "gpu" else _model_seconds
    candidates = [_candidate({}, (lowering, values, options), measure)]
    seen = {_described(lowering)}
    trials = _trials(lowering, with_arch(options)) if candidates[0].seconds is not None else []
    for changes in one_by_one(f"Tuning {lowering.name}", trials):
        try:
            compiled = compile(changes)
            if _described(compiled[0]) not in seen:
                seen.add(_described(compiled[0]))
                candidates.append(_candidate(changes, compiled, measure))
        except KernelKitError as error:  # a shape may suit one of several kernels, and not another
            candidates.append(Candidate(changes, None, error.reason.partition("\n")[0]))
    candidates.sort(key=lambda each: math.inf if each.seconds is None else each.seconds)
    how = ("time", target.device) if target.name == "gpu" else ("model", lowering.arch.card)
    return Tuning(lowering.name, tuple(candidates), *how)


def _candidate(
    changes: Changes, compiled: Compiled, measure: Callable[..., float | None]
) -> Candidate:
    lowering = compiled[0]
    if not lowering.cost.kernels:
        return Candidate(changes, None, "this call launches no kernel")
    if (seconds := measure(*compiled)) is None:
        return Candidate(changes, None, "data decides its work, so the model cannot rank it")
    return Candidate(changes, seconds, _described(lowering))


def _described(lowering: Lowering) -> str:
    blocks = dict.fromkeys("×".join(map(str, _block(launch))) for launch in _launches(lowering))
    tiles = (step.summary for step in lowering.steps if step.name == "tile" and step.applied)
    return f"{next(tiles, 'no tiles')}; blocks of {', '.join(blocks)}"


def gpu_seconds(lowering: Lowering, values: Mapping[str, Any], options: Options) -> float:
    def once() -> float:
        with Supervisor(checks=False) as supervisor:
            run = execute(lowering, Copies.of(values).values, options, supervisor)
        return run.report.timing.kernel

    return min(once() for _ in range(ROUNDS))


def _model_seconds(lowering: Lowering, *_: object) -> float | None:
    return lowering.cost.seconds


def _trials(lowering: Lowering, options: Options) -> list[Changes]:
    """The shapes that the tile pass offers, and then blocks of several sizes with no tile."""
    arch, trials = options.limits, list[Changes]()
    rank = max(len(_block(launch)) for launch in _launches(lowering))
    step = step_named(lowering, "tile")
    if "tile" in planned(options).keys() - options.skip:
        trials += tile.candidates(step.before, options.updated(tile=None, block=None))
        trials += filter(None, [_halved(shape) for shape in trials])
    untiled: dict[str, Any] = {"tile": None} if options.tile else {}
    if trials:
        untiled["skip"] = tuple(sorted(options.skip | {"tile"}))
    for warps in WARPS:
        block = (arch.warp_size * warps,) if rank == 1 else (arch.warp_size, warps)
        if math.prod(block) <= arch.max_block_threads:
            trials.append({"block": block, **untiled})
    return trials


def _halved(shape: Changes) -> Changes | None:
    """Half as tall a block. Where patches are large, more such blocks fit a multiprocessor."""
    match shape["tile"], shape["block"]:
        case (x, y, depth), (across, down, *rest) if down % 2 == 0 and y >= LARGE_PATCH * down:
            return {"tile": (x, y // 2, depth), "block": (across, down // 2, *rest)}
    return None


def _launches(lowering: Lowering) -> list[Launch]:
    return [each for each in statements(lowering.program.body) if isinstance(each, Launch)]


def _block(launch: Launch) -> tuple[int, ...]:
    """Along the axes that the kernel uses."""
    return launch.block[: max((each.axis or 0 for each in hardware_maps(launch)), default=0) + 1]


def _spelled(options: Changes) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in options.items())
