"""Lower a call again with other settings, run it on copies if asked, and compare."""

from __future__ import annotations

import difflib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelkit.emulator.checks.results import Counters
from kernelkit.errors import KernelKitError
from kernelkit.notebook import view
from kernelkit.notebook.inspector.subjects import Data, Subject, chosen, lowerings_of
from kernelkit.options import STRATEGIES, Options
from kernelkit.passes import expand_arrays
from kernelkit.passes.own import name_of
from kernelkit.passes.pipeline import PIPELINE, planned, require_known
from kernelkit.runtime.checking.answers import run_again
from kernelkit.runtime.lowering import Lowering, lowered_again
from kernelkit.runtime.report import Report
from kernelkit.runtime.settings import defaults
from kernelkit.runtime.wording.steps import step_headline
from kernelkit.runtime.wording.units import duration_text, size_text

_SETTINGS = ("skip", "tile", "block", "reduce")


@dataclass(frozen=True)
class Trial:
    """The settings are written as on the magic's line."""

    lowering: int
    settings: tuple[tuple[str, str], ...]
    runs: bool

    @staticmethod
    def of(given: Data) -> Trial:
        settings = tuple((name, str(given[name]).strip()) for name in _SETTINGS if name in given)
        return Trial(given.get("lowering", 0), settings, bool(given.get("run")))


def summary(subject: Subject) -> Data | None:
    lowerings = [
        {
            "name": lowering.name,
            "passes": " ".join(planned(lowering.recipe.options)),
            **_settings(lowering.recipe.options),
        }
        for lowering in lowerings_of(subject)
    ]
    return {"lowerings": lowerings, "strategies": " ".join(STRATEGIES)} if lowerings else None


def _settings(options: Options) -> dict[str, str]:
    def numbers(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value or "auto")

    return {
        "skip": ",".join(sorted(options.skip)),
        "tile": numbers(options.tile),
        "block": numbers(options.block).removesuffix(",1").removesuffix(",1"),
        "reduce": options.reduce,
    }


def tried(subject: Subject, trial: Trial) -> Subject:
    """A run is on the emulator. It is compared with what the reference gave at the time."""
    first = chosen(lowerings_of(subject), vars(trial), "lowering")
    changes = {name: text or ("" if name == "skip" else "auto") for name, text in trial.settings}
    options = first.recipe.options.updated(**changes)
    require_known(options)
    lowering = first if options == first.recipe.options else lowered_again(first, options)
    if not trial.runs:
        return lowering
    if not isinstance(subject, Report) or first.module not in subject.inputs:
        raise KernelKitError("No inputs were kept, since this call was not run with checks.")
    return run_again(first, lowering, subject)


def comparison(against: Subject, outcome: Subject) -> Data:
    [other], [lowering] = lowerings_of(against), lowerings_of(outcome)
    sides = (other, lowering)
    return {
        "flags": flags(lowering.recipe.options),
        "againstFlags": flags(other.recipe.options),
        "view": view.saved(outcome),
        "counters": [row for row in _counters(sides, outcome) if any(row["numbers"])],
        "steps": [
            {
                "name": pair[0].name,
                "applied": [step.applied for step in pair],
                "summaries": [step_headline(step) for step in pair],
            }
            for pair in zip(other.steps, lowering.steps, strict=True)
            if pair[0].name != expand_arrays.NAME  # the rest are in step with the switches
        ],
        "source": list(_side_by_side(other.source, lowering.source)),
    }


def flags(options: Options) -> str:
    """Also those that undo what `configure` has set."""
    ours, usual, configured = map(_settings, (options, Options(), defaults()))
    given = {name: text for name, text in ours.items() if {usual[name], configured[name]} != {text}}
    if options.arch != defaults().arch:
        given["arch"] = options.arch.name if options.arch else "auto"
    if options.passes != defaults().passes:
        names = (
            each if isinstance(each, str) else name_of(each.function) for each in options.passes
        )
        given["passes"] = ",".join(names).replace(",".join(PIPELINE), "...")
    return " ".join(["%%kernelkit", *(f"--{k} {shlex.quote(text)}" for k, text in given.items())])


def _counters(sides: tuple[Lowering, Lowering], outcome: Subject) -> Iterator[Data]:
    """By the model for both sides, and as the emulator counted where all of the second ran."""
    costs = [side.cost for side in sides]
    launches = outcome.launches if isinstance(outcome, Report) else ()
    known = [launch.counters for launch in launches if launch.counters]
    total = vars(sum(known, Counters())) if known and len(known) == len(launches) else {}
    for name in costs[0].counters:
        counts = [cost.counters[name] for cost in costs]
        row = _row(name.replace("_", " "), [c.value for c in counts], list(map(str, counts)))
        yield row | {"counted": f"{total[name]:,}" if name in total else ""}
    shared = [max((kernel.shared_bytes for kernel in cost.kernels), default=0) for cost in costs]
    yield _row("shared memory for each block", shared, list(map(size_text, shared)))
    seconds = [cost.seconds if (cost.seconds or 0) < float("inf") else None for cost in costs]
    texts = [duration_text(each) if each else "unknown" for each in seconds]
    yield _row(f"time on one {costs[1].arch.card} (not measured)", seconds, texts)


def _row(name: str, numbers: list[Any], texts: list[str]) -> Data:
    return {"name": name, "numbers": numbers, "texts": texts}


def _side_by_side(left: str, right: str) -> Iterator[Data]:
    old, new = left.splitlines(), right.splitlines()
    for kind, a, b, c, d in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        yield {"isSame": kind == "equal", "left": old[a:b], "right": new[c:d]}
