"""Random code whose indices are variables that it moves itself: searches, walks and counters.

Some of it runs off the end of an array, and must then raise where Python does.
"""

from tests.fuzz.loops import header, new_index
from tests.fuzz.values import Value, condition, load, real, storable, value
from tests.fuzz.writer import Index, joined, under


def search(w, scope):
    """A position that a `while` loop finds."""
    size, at = new_index(w, scope).size, w.fresh("at")
    array, i = w.array([size]), scope.indices[-1].name
    here = real(Value(f"{array.name}[{at}]", array.dtype))
    test = w.pick(f"{here} > 0", f"{here} != 2", f"{here} < {real(load(w, scope))}")
    start, inside, move = w.pick(
        *[(w.pick("0", i, f"{i} % {size}"), f"{at} < {size}", f"{at} += {w.pick(1, 1, 2)}")] * 2,
        (w.pick(f"{size} - 1", f"min({i}, {size} - 1)"), f"{at} >= 0", f"{at} -= 1"),
    )
    loop = w.pick(
        *[under(f"while {inside} and {test}:", move)] * 2,
        under(f"while {test}:", move),
        under(f"while {inside}:", under(f"if not {test}:", "break"), move),
        under("while True:", move, under(f"if not ({inside} and {test}):", "break")),
    )
    return joined(f"{at} = {start}", loop), Value(at, "int")


def bisection(w, scope):
    size = new_index(w, scope).size
    array, (low, high, middle) = w.array([size]), map(w.fresh, ("low", "high", "middle"))
    probe = real(Value(f"{array.name}[{middle}]", array.dtype))
    loop = under(
        f"while {low} < {high}:",
        f"{middle} = ({low} + {high}{w.pick('', '', ' - 1')}) // 2",
        under(f"if {probe} < {real(load(w, scope))}:", f"{low} = {middle} + 1"),
        under("else:", f"{high} = {middle}"),
    )
    bounds = f"{low}, {high} = 0, {size}{w.pick('', '', ' - 1', ' + 1')}"
    return joined(bounds, loop), Value(low, "int")


def chase(w, scope):
    """Follows links from one element to the next."""
    index, at = scope.indices[-1], w.fresh("node")
    step = f"{at} = int({w.order(Index(at, index.size), index.size)})"
    loop = under(f"for {w.fresh('hop')} in range({w.pick('2', 'm % 3')}):", step)
    array = w.array([index.size])
    return joined(f"{at} = {index.name}", loop), Value(f"{array.name}[{at}]", array.dtype)


def counter(w, scope):
    """An index that moves along with a loop: always, or only where something is kept."""
    at, index = w.fresh("cursor"), new_index(w, scope)
    inner, rows = scope.looping(index), scope.indices[-1:] * w.chance(0.8)
    out = w.array([*(each.size for each in rows), index.size], is_written=True)
    place = ", ".join([*(each.name for each in rows), at])
    start, move = w.pick(*[("0", f"{at} += 1")] * 2, ("-1", f"{at} -= 1"), ("-1", f"{at} += 1"))
    lines = w.shuffled([f"{out.name}[{place}] = {storable(value(w, inner), out.dtype)}", move])
    if w.chance(0.6):
        lines = [under(f"if {condition(w, inner)}:", *lines)]
    return joined(f"{at} = {start}", under(header(w, index, scope), *lines)), Value(at, "int")


def compaction(w, outer):
    w.begin_piece()
    text, count = counter(w, outer)
    w.opening.append(f"{count} = 0")
    w.results.append(count.text)
    return text


def segment(w, scope):
    """A sum between two offsets that are read from memory, as of a sparse matrix's row."""
    row, index = scope.indices[-1], new_index(w, scope)
    offsets = f"data({row.size} + 1, 'int32', {w.rng.randrange(100)}, 0, {index.size} + 1)"
    starts = w.given(w.fresh("starts"), w.pick("np.sort({})", "{}").format(offsets))
    total, array = w.fresh("part"), w.array([index.size])
    at = w.pick(index.name, w.order(index, index.size))
    loop = under(
        f"for {index.name} in range({starts}[{row.name}], {starts}[{row.name} + 1]):",
        f"{total} += {array.name}[{at}]",
    )
    return joined(f"{total} = np.{array.dtype}(0)", loop), Value(total, array.dtype)


def sorting(w, scope):
    """Swaps within one row, or within an array that all the iterations share."""
    index, rows = new_index(w, scope), scope.indices[-1:] * w.chance(0.85)
    array = w.array([*(each.size for each in rows), index.size], is_written=True)
    at, row = w.fresh("hole"), "".join(f"{each.name}, " for each in rows)
    left, right = (Value(f"{array.name}[{row}{each}]", array.dtype) for each in (f"{at} - 1", at))
    sinking = under(
        f"while {at} > 0 and {real(left)} > {real(right)}:",
        f"{left}, {right} = {right}, {left}",
        f"{at} -= 1",
    )
    return under(header(w, index, scope), f"{at} = {index.name}", sinking)
