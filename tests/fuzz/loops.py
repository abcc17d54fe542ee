"""The first line of a random loop."""

from tests.fuzz.case import SIZES
from tests.fuzz.writer import Index


def new_index(w, scope, size=None):
    names, sizes = ({getattr(each, part) for each in scope.indices} for part in ("name", "size"))
    free = [each for each in SIZES if each not in sizes] or SIZES
    name = next((each for each in "ijkl" if each not in names), None) or w.fresh("q")
    return Index(name, size or w.pick(*free[:1] * 5, *free, *SIZES))


def header(w, index, scope, oddness=0.3):
    return f"for {index.name} in range({bounds(w, index.size, scope, oddness)}):"


def bounds(w, n, scope, oddness):
    if not w.chance(oddness):
        axes = [
            (each.name, at) for each in w.arrays for at, size in enumerate(each.shape) if size == n
        ]
        return "{}.shape[{}]".format(*w.pick(*axes)) if axes and w.chance(0.25) else n
    if scope.indices and w.chance(0.4):
        outer = w.pick(*scope.indices)
        i = outer.name
        if w.chance(0.2):
            return f"{w.order(outer, n)}"
        return w.pick(f"min({i} + 1, {n})", f"{i}, {n}", f"max(0, {i} - 1), min({n}, {i} + 2)")
    if w.chance(0.15):
        d = w.given("d", w.pick("1", "2", "3", "np.int32(2)", "np.int64(3)"))
        return w.pick(f"0, {n}, {d}", f"{n} // {d}", f"{n} - 1, -1, -{d}", f"{d}, {n}")
    return w.pick(
        *(f"1, {n}", f"1, {n} - 1", f"{n} - 1", f"{n} - 1, -1, -1", f"1, {n}, 2", f"{n} // 2"),
        *(f"{n} - 1, 0, -3", f"-{n}, 0", f"-1, {n} - 1", f"min({n}, 3)", "2"),
    )
