"""Random reductions, in the spellings that are recognised and some that only look like them."""

from tests.fuzz.loops import header, new_index
from tests.fuzz.values import Value, cast, condition, element, literal, real, value
from tests.fuzz.writer import joined, under

SUMS = ["{s} += {x}"] * 5 + ["{s} = {x} + {s}", "{s} *= {one} + ({x} == 3)"]
SIGNED = ["{s} -= {x}", "{s} = -({x} - {s})", "{s} = {x} - {s}"]
EXTREMES = [
    *("{s} = max({s}, {x})", "{s} = min({s}, {x})", "{s} = max({x}, {s})"),
    *("{s} = np.maximum({s}, {x})", "{s} = np.minimum({x}, {s})", "{s} = np.fmin({s}, {x})"),
    *("if {x} > {s}:\n    {s} = {x}", "{s} = {s} if {s} < {x} else {x}"),
    *("{s} = np.fmax({x}, {s})", "if {x} > 2:\n    {s} = {one}"),
]
BITS = ["{s} ^= {x}", "{s} |= {x}", "{s} &= {x}"]
FLAGS = ["{s} = {s} or {x}", "{s} = {s} and {x}", "if {x}:\n    {s} = {one}"]
BY_KIND = {
    "b": BITS + FLAGS + EXTREMES[:2],
    "i": SUMS + SIGNED + EXTREMES + BITS + ["{s} *= {x} | 1"],
    "u": SUMS + SIGNED + EXTREMES + BITS + ["{s} *= {x} | 1"],
    "f": SUMS * 2 + SIGNED + EXTREMES,
    "c": SUMS + SIGNED,
}


def update(w, scope, target):
    term = value(w, scope.holding(target) if w.chance(0.1) else scope, w.pick(0, 0, 1))
    form = w.pick(*BY_KIND[target.kind])
    is_element = "[" in target.text
    if not (is_element and form == SUMS[0] and term.kind == target.kind != "u"):
        term = cast(term, target.type)
    text = form.format(s=target, x=term, one=f"np.{target.type}(1)")
    return under(f"if {condition(w, scope)}:", text) if w.chance(0.15) else text


def accumulator(w):
    total = Value(w.fresh("s"), w.dtype())
    return total, f"{total} = np.{total.type}({w.pick(0, 0, 1, 3)})"


def loops_around(w, scope, count, write):
    """`write` gets the innermost scope, and gives the lines there."""
    if not count:
        return write(scope)
    index = new_index(w, scope)
    return under(header(w, index, scope), loops_around(w, scope.looping(index), count - 1, write))


def inner(w, scope):
    """One that the rest of the iteration reads."""
    total, start = accumulator(w)
    return joined(start, loops_around(w, scope, 1, lambda at: update(w, at, total))), total


def running(w, scope):
    """An update at any depth of a nest, with whatever else stands beside it."""
    total, start = accumulator(w)
    w.opening.append(start)
    w.results.append(total.text)
    if total.kind in "if" and w.chance(0.3):
        return f"{total} += {cast(Value(w.pick(*scope.indices).name, 'int'), total.type)}"
    return update(w, scope, total)


def generated(w, scope):
    """A fold of a generator."""
    index, name = new_index(w, scope), w.fresh("folded")
    inner = scope.looping(index)
    term = real(value(w, inner, 0))
    test = f" if {condition(w, inner)}" if w.chance(0.3) else ""
    terms = f"({term} {header(w, index, scope).removesuffix(':')}{test})"
    one = literal(1, term.type)
    if term.kind == "b" or w.chance(0.3):
        return f"{name} = {w.pick('any', 'all')}{terms}", Value(name, "Python's bool")
    fold = w.pick("sum({}, {})", "sum({}, {})", "max({})").format(terms, one)
    return f"{name} = {fold}", Value(name, term.type)


def scatter(w, scope):
    """Into an element that many iterations share."""
    if w.chance(0.5):
        bins = w.array(w.pick(["3"], ["3"], ["p"]), is_written=True)
        at = w.order(scope.indices[-1], bins.shape[0])
        return update(w, scope, Value(f"{bins.name}[{at}]", bins.dtype))
    kept = w.shuffled(scope.indices)[: w.pick(0, 1, 1, 2)][: len(scope.indices) - 1]
    return update(w, scope, element(w, kept, is_written=True, oddness=0.1))


def position(w, scope, best, where):
    term, sign = cast(value(w, scope, w.pick(0, 1)), best.type), w.pick("<", "<=", ">", ">=")
    index = w.pick(*scope.indices)
    at, test = index.name, f"{term} {sign} {best}"
    match w.pick("plain", "plain", "chosen", "guarded", "keyed", "in arrays"):
        case "chosen":
            return f"{best}, {where} = ({term}, {at}) if {test} else ({best}, {where})"
        case "guarded":
            test = " and ".join(w.shuffled([test, condition(w, scope)]))
        case "keyed":
            keys = w.array([index.size]).name
            return under(f"if {keys}[{at}].real {sign} {keys}[{where}].real:", f"{where} = {at}")
        case "in arrays":
            best, where = (f"{w.array(['3'], True, each).name}[1]" for each in (best.type, "int32"))
            test = f"{term} {sign} {best}"
    return under(f"if {test}:", *w.shuffled([f"{best} = {term}", f"{where} = {at}"]))


def reduction(w, outer):
    w.begin_piece(crossing=0.05)
    starts = []

    def into_variable(scope):
        total, start = accumulator(w)
        w.results.append(total.text)
        if w.chance(0.25) and total.kind != "c":
            w.results.append(where := w.fresh("where"))
            w.opening += [start, f"{where} = -1"]
            return position(w, scope, total, where)
        if w.chance(0.3) and total.kind == "f":  # it takes the terms' type
            w.opening.append(f"{total} = 0.0")
            return f"{total} += {cast(value(w, scope), total.type)}"
        w.opening.append(start)
        starts.extend([start] * w.chance(0.3))
        return joined(*(update(w, scope, total) for _ in range(w.pick(1, 1, 1, 1, 2))))

    def updates(scope):
        kinds = [w.pick(into_variable, lambda at: scatter(w, at)) for _ in range(w.pick(1, 1, 2))]
        skip = w.chance(0.15) and under(f"if {condition(w, scope)}:", "continue")
        return joined(*w.shuffled([skip, *(kind(scope) for kind in kinds)]))

    nest = loops_around(w, outer, w.pick(1, 1, 1, 2, 2), updates)
    return joined(*starts, nest)
