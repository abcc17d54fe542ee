"""Count the launches, bytes and copies of whole-array code, with `fuse` and without.

These are the emulator's counts, so they need no GPU. They are not times.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import kernelkit as kk
from kernelkit.arch import Arch

ROWS, COLUMNS, STEPS = 96, 512, 4


def chain(a: Any, b: Any) -> Any:
    return np.sqrt(np.abs(a)) * 0.5 + np.where(b > 0, b, 0.1 * b) - a * b


def softmax(x: Any) -> Any:
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def layer_norm(x: Any, gain: Any, bias: Any) -> Any:
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5) * gain + bias


def dense(x: Any, weights: Any, bias: Any) -> Any:
    return np.maximum(x @ weights.T + bias, 0)


def distances(points: Any) -> Any:
    return np.sqrt(((points[:, None] - points[None]) ** 2).sum(axis=2))


def diffuse(u: Any) -> None:
    for _ in range(STEPS):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def loaded_bytes(report: kk.Report) -> int:
    return Arch.sector_bytes * sum(each.counters.global_load_sectors for each in report.launches)


def moved_bytes(report: kk.Report) -> int:
    stored = sum(each.counters.global_store_sectors for each in report.launches)
    return loaded_bytes(report) + Arch.sector_bytes * stored


def is_tiled(report: kk.Report) -> bool:
    return any(each.counters.shared_requests for each in report.launches)


@dataclass(frozen=True)
class Goal:
    function: Callable[..., Any]
    shapes: tuple[tuple[int, ...], ...]
    launches: int  # at most
    besides: str = ""
    is_met: Callable[[kk.Report], bool] = lambda _: True


GRID, ROW, BYTES = (ROWS, COLUMNS), (COLUMNS,), 4 * ROWS * COLUMNS
GOALS = (
    Goal(chain, (GRID, GRID), 1, "loads each input once", lambda r: loaded_bytes(r) == 2 * BYTES),
    Goal(softmax, (GRID,), 3),
    Goal(layer_norm, (GRID, ROW, ROW), 3),
    Goal(dense, (GRID, (128, COLUMNS), (128,)), 1, "is tiled", is_tiled),
    Goal(distances, ((ROWS, 3),), 1),
    Goal(diffuse, (GRID,), 2 * STEPS, "copies once each way", lambda r: len(r.transfers) == 2),
)


def checked(goal: Goal, skip: list[str]) -> kk.Report:
    rng = np.random.default_rng(0)
    args = [rng.standard_normal(shape, np.float32) for shape in goal.shapes]
    report = kk.kernel(goal.function, target="emulator", arch="sm_90", skip=skip).check(*args)
    report.raise_if_failed()
    return report


def main() -> int:
    print(f"{'':12}{'launches':>9}{'unfused':>9}{'bytes':>12}{'unfused':>12}  goal")
    missed = False
    for goal in GOALS:
        ours, plain = checked(goal, []), checked(goal, ["fuse"])
        is_met = len(ours.launches) <= goal.launches and goal.is_met(ours)
        missed |= not is_met
        words = ", and ".join(filter(None, [f"at most {goal.launches}", goal.besides]))
        words += "" if is_met else ": missed"
        print(
            f"{goal.function.__name__:12}{len(ours.launches):9}{len(plain.launches):9}"
            f"{moved_bytes(ours):12,}{moved_bytes(plain):12,}  {words}",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
