"""Random nests in which neighbouring threads read the same elements, so that tiles gain."""

from tests.fuzz import reductions
from tests.fuzz.loops import header
from tests.fuzz.values import (
    Value,
    applied,
    cast,
    condition,
    element,
    guarded,
    literal,
    storable,
    value,
)
from tests.fuzz.writer import Index, Scope, joined, under

TERMS = ["{0} * {1}"] * 4 + ["{0} + {1}", "({0} - {1}) * ({0} - {1})", "{0} * {1} + {0}"]


def nested(w, indices, *lines, oddness=0.12):
    text = joined(*lines)
    for index in reversed(indices):
        text = under(header(w, index, Scope(), oddness), text)
    return text


def product(w, outer):
    """A matmul, a matrix times a vector, or all pairs, in any order of loops and any semiring."""
    w.begin_piece(crossing=0.02)
    i, j, k = Index("i", "n"), Index("j", w.pick("m", "m", "n")), Index("k", "p")
    batch = [Index("l", "2")] * w.chance(0.08)
    owners, left, right = w.pick(
        *[([i, j], [i, k], [k, j])] * 4,
        *[([i, j], [k, i], [j, k]), ([i, j], [i, k], [j, k]), ([i, j], [i, k], [k])],
        *[([i], [i, k], [k]), ([i], [i], [k])],
    )
    owners = batch + owners
    x, y = element(w, batch + left, oddness=0.08), element(w, right, oddness=0.08)
    term = applied(w.pick(*TERMS), x, y) or applied(TERMS[0], x, y)
    out = element(w, owners, is_written=True, oddness=0.03)
    around = Scope(tuple(owners), outer.variables)
    if w.chance(0.4):
        loops = w.shuffled([*owners, k]) if w.chance(0.5) else [*owners, k]
        return nested(w, loops, _folded(w, around.looping(k), out, term))
    total = Value(w.fresh("s"), term.type)
    start = cast(value(w, around, 0) if w.chance(0.25) else literal(0, total.type), total.type)
    loop = nested(w, [k], _folded(w, around.looping(k), total, term))
    result = applied("{} + {}", total, value(w, around)) if w.chance(0.3) else total
    return nested(w, owners, f"{total} = {start}", loop, f"{out} = {storable(result, out.type)}")


def _folded(w, scope, target, term):
    forms = reductions.BY_KIND[target.kind] if w.chance(0.4) else reductions.SUMS[:1]
    text = w.pick(*forms).format(s=target, x=cast(term, target.type), one=f"np.{target.type}(1)")
    if w.chance(0.1):
        test, number = guarded(w, scope)
        extra = cast(Value(f"{w.array(['p']).name}[{number} % p].real", "float"), target.type)
        return under(f"if {test}:", text, f"{target} += {extra}")
    if w.chance(0.15):
        test = condition(w, scope)
        return w.pick(under(f"if {test}:", text), joined(under(f"if {test}:", "continue"), text))
    return text


def window(w, outer):
    """A stencil or a convolution, with one of the usual ways to treat the edges."""
    w.begin_piece(crossing=0.02)
    owners = [Index("i", "n"), Index("j", "m")][: w.pick(1, 2, 2)]
    edge, stride = w.pick("padded", "padded", "clamped", "wrapped", "tested"), w.pick(1, 1, 1, 2)
    is_padded = edge == "padded"
    shape = [f"{stride} * {each.size} + 2" if is_padded else each.size for each in owners]
    source = w.array([each.removeprefix("1 * ") for each in shape])
    out = element(w, owners, is_written=True, oddness=0.03)

    def neighbour(offsets):
        places, tests = [], []
        for index, offset in zip(owners, offsets, strict=True):
            at, n = f"{index.name} + {offset} - 1", index.size
            padded = f"{stride} * {index.name} + {offset}".removeprefix("1 * ")
            clamped = f"min(max({at}, 0), {n} - 1)"
            places.append(
                {"padded": padded, "clamped": clamped, "wrapped": f"({at}) % {n}"}.get(edge, at)
            )
            tests += [f"0 <= {at} < {n}"] * (edge == "tested")
        return Value(f"{source.name}[{', '.join(places)}]", source.dtype), " and ".join(tests)

    total = Value(w.fresh("s"), source.dtype)

    def added(offsets, weight=None):
        term, test = neighbour(offsets)
        line = (
            f"{total} += {cast(applied('{} * {}', weight, term) if weight else term, total.type)}"
        )
        return under(f"if {test}:", line) if test else line

    if w.chance(0.5):
        lines = [added([w.pick(0, 1, 2) for _ in owners]) for _ in range(w.pick(2, 3, 4))]
    else:
        steps = [Index(name, w.pick("3", "3", "2")) for name in "kl"[: len(owners)]]
        weight = element(w, steps, oddness=0.1) if w.chance(0.6) else None
        lines = [nested(w, steps, added([each.name for each in steps], weight), oddness=0)]
    start, end = f"{total} = np.{total.type}(0)", f"{out} = {storable(total, out.type)}"
    return nested(w, owners, start, *lines, end)


def sliding(w, outer):
    """A filter that is as long as the data says."""
    w.begin_piece(crossing=0.02)
    signal, taps = w.array(["n + p"]), w.array(["p"])
    at = w.pick("i + k", "i + p - k", "i + k + 1")
    x, y = Value(f"{signal.name}[{at}]", signal.dtype), Value(f"{taps.name}[k]", taps.dtype)
    scope = Scope((Index("i", "n"), Index("k", "p")), outer.variables)
    out = element(w, scope.indices[:1], is_written=True, oddness=0.03)
    return nested(w, scope.indices, _folded(w, scope, out, applied("{} * {}", x, y)))


def transpose(w, outer):
    w.begin_piece(crossing=0.02)
    owners = [Index("i", "n"), Index("j", "m")]
    new, out = element(w, owners[::-1], oddness=0.1), element(w, owners, True, oddness=0.05)
    if w.chance(0.5):
        new = applied("{} + {}", new, value(w, Scope(tuple(owners), outer.variables)))
    return nested(w, w.shuffled(owners), f"{out} = {storable(new, out.type)}")
