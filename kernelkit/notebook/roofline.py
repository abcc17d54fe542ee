"""The roofline: how fast the card could compute at each intensity, and where each step lands."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kernelkit.analysis.model.cost import Cost
from kernelkit.analysis.occupancy import Work, occupancy, roofline
from kernelkit.arch import Arch
from kernelkit.emulator.checks.results import Counters
from kernelkit.notebook.graph.figures import (
    BLUE,
    GREY,
    LINE,
    SMALL_FONT,
    Figure,
    element,
    lettering,
    measured,
)
from kernelkit.runtime.report import Launch, Report

LEFT, TOP, WIDTH, HEIGHT = 62, 24, 400, 230  # of the frame
RADIUS = 8
GIGA = 1e9
_REGISTERS = 32  # a guess, for a hand-written kernel
_SPACE = "\N{NO-BREAK SPACE}"  # which SVG does not collapse
_DOUBLES = ("float64", "complex128")


@dataclass(frozen=True)
class _Scale:
    """A logarithmic axis, from one power of ten to another."""

    low: int
    high: int
    start: float
    length: float

    @staticmethod
    def around(values: list[float], start: float, length: float) -> _Scale:
        powers = [math.log10(value) for value in values]
        return _Scale(math.floor(min(powers) - 0.1), math.ceil(max(powers) + 0.2), start, length)

    def at(self, value: float) -> float:
        return self.start + self.length * (math.log10(value) - self.low) / (self.high - self.low)

    def ticks(self) -> Iterator[tuple[float, str]]:
        for power in range(self.low, self.high + 1, 1 + (self.high - self.low) // 9):
            label = f"{10**power:,}" if 0 <= power < 7 else f"{10.0**power:g}"
            yield self.at(10.0**power), label


def counted_roofline(report: Report) -> Figure | None:
    """Hand-written kernels, by the emulator's counts and the model's time for that much work."""
    by_name: dict[str, list[Launch]] = {}
    for launch in report.launches:
        if launch.name in report.hand_written and launch.counters:
            by_name.setdefault(launch.name, []).append(launch)
    replays = [each.replay for some in by_name.values() for each in some if each.replay]
    if not replays:
        return None
    arch, points = replays[0].arch, {}
    is_float64 = any(finding.kind == "float64" for finding in report.findings) or any(
        str(getattr(each, "dtype", "")) in _DOUBLES for replay in replays for each in replay.types
    )
    for name, launches in by_name.items():
        works = [_work(launch, arch, is_float64) for launch in launches]
        held = (occupancy(arch, math.prod(each.block), _REGISTERS, 0) for each in launches)
        seconds = sum(roofline(arch, *each).seconds for each in zip(works, held, strict=True))
        flops, moved = sum(w.operations for w in works), sum(w.global_bytes for w in works)
        if flops and moved and math.isfinite(seconds):
            points[name] = flops / moved, flops / seconds / GIGA
    title = f"Counted work, at the speed of a model of one {arch.card}. No time was measured."
    return _plot(points, arch, is_float64, title) if points else None


def _work(launch: Launch, arch: Arch, is_float64: bool) -> Work:
    count = launch.counters or Counters()
    sectors = count.global_load_sectors + count.global_store_sectors + count.global_atomics
    turns = count.shared_requests + count.bank_conflicts + count.shared_atomics
    moved, staged = sectors * arch.sector_bytes, turns * arch.banks * arch.bank_bytes
    return Work(math.prod(launch.grid), count.flops, moved, staged, is_float64)


def roofline_figure(costs: Mapping[str, Cost]) -> Figure | None:
    """A point for each of these costs, by its name. None if none has flops that can be counted."""
    points = {
        name: (cost.intensity, (cost.counters["flops"].value or 0) / cost.seconds / GIGA)
        for name, cost in costs.items()
        if cost.intensity and cost.seconds and math.isfinite(cost.seconds)
    }
    if not points:
        return None
    last = costs[list(points)[-1]]
    title = f"A model of one {last.arch.card}. Nothing here was measured."
    return _plot(points, last.arch, any(kernel.is_float64 for kernel in last.kernels), title)


def _plot(
    points: Mapping[str, tuple[float, float]], arch: Arch, is_float64: bool, title: str
) -> Figure:
    """A point is flops for each byte, and billions of flops a second."""
    peak = (arch.peak_float64 if is_float64 else arch.peak_float32) / GIGA
    slope = arch.bandwidth / GIGA
    intensities, rates = map(list, zip(*points.values(), strict=True))
    x = _Scale.around([*intensities, peak / slope / 10, peak / slope * 2], LEFT, WIDTH)
    y = _Scale.around([*rates, slope * 10.0**x.low, peak * 1.5], TOP + HEIGHT, -HEIGHT)
    roof = _roof(x, y, peak, slope, f"{'float64' if is_float64 else 'float32'} peak")
    spots = _grouped({name: (x.at(at), y.at(rate)) for name, (at, rate) in points.items()})
    key = [  # the names that share a mark stand under its number
        f"{_SPACE if at else number}{_SPACE * 2}{name}"
        for number, names in enumerate(spots.values(), 1)
        for at, name in enumerate(names)
    ]
    parts = [lettering([title], LEFT, 0), _frame(x, y), roof, _marks(list(spots))]
    parts.append(lettering(key, LEFT + WIDTH + 20, TOP))
    height = TOP + max(HEIGHT + 2 * LINE + 8, LINE * len(key))
    return Figure(LEFT + max(WIDTH + 20 + measured(key), measured([title])), height, "".join(parts))


def _grouped(spots: Mapping[str, tuple[float, float]]) -> dict[tuple[float, float], list[str]]:
    """Points that would hide one another share a mark."""
    groups: dict[tuple[float, float], list[str]] = {}
    for name, spot in spots.items():
        near = next((each for each in groups if math.dist(each, spot) < RADIUS), spot)
        groups.setdefault(near, []).append(name)
    return groups


def _frame(x: _Scale, y: _Scale) -> str:
    faint, small = {"stroke": GREY, "stroke_opacity": "0.25"}, {"font_size": SMALL_FONT}
    bottom, parts = TOP + HEIGHT, []
    for at, label in x.ticks():
        parts.append(element("line", "", x1=at, x2=at, y1=TOP, y2=bottom, **faint))
        parts.append(lettering([label], at, bottom + 2, text_anchor="middle", **small))
    for at, label in y.ticks():
        parts.append(element("line", "", x1=LEFT, x2=LEFT + WIDTH, y1=at, y2=at, **faint))
        parts.append(lettering([label], LEFT - 4, at - 8, text_anchor="end", **small))
    across = "flops for each byte of global memory moved"
    parts.append(lettering([across], LEFT + WIDTH / 2, bottom + LINE + 6, text_anchor="middle"))
    upright = lettering(["GFLOP/s"], 0, -12, text_anchor="middle")
    parts.append(element("g", upright, transform=f"translate(2 {TOP + HEIGHT / 2}) rotate(-90)"))
    return "".join(parts)


def _roof(x: _Scale, y: _Scale, peak: float, slope: float, label: str) -> str:
    """Left of the corner, memory cannot feed the arithmetic."""
    foot, corner = (LEFT, y.at(slope * 10.0**x.low)), (x.at(peak / slope), y.at(peak))
    line = " ".join(f"{a:.1f},{b:.1f}" for a, b in (foot, corner, (LEFT + WIDTH, corner[1])))
    angle = math.degrees(math.atan2(corner[1] - foot[1], corner[0] - foot[0]))
    along = lettering([f"{slope:,.0f} GB/s"], 12, -LINE - 2, font_size=SMALL_FONT)
    return (
        element("polyline", points=line, fill="none", stroke="currentColor", stroke_width=1.5)
        + element("g", along, transform=f"translate({LEFT} {foot[1]:.1f}) rotate({angle:.1f})")
        + lettering(
            [label], LEFT + WIDTH - 4, corner[1] - LINE, text_anchor="end", font_size=SMALL_FONT
        )
    )


def _marks(spots: list[tuple[float, float]]) -> str:
    path = " ".join(f"{a:.1f},{b:.1f}" for a, b in spots)
    parts = [element("polyline", points=path, fill="none", stroke=BLUE, stroke_dasharray="3 3")]
    look = {"text_anchor": "middle", "fill": "#fff", "font_size": str(SMALL_FONT)}
    for number, (a, b) in enumerate(spots, 1):
        parts.append(element("circle", cx=a, cy=b, r=RADIUS, fill=BLUE))
        parts.append(lettering([str(number)], a, b - 7.5, **look))
    return "".join(parts)
