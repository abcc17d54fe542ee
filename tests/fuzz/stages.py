"""Random loops that pass values to one another: along a row, or through temporaries."""

from tests.fuzz import cursors, nests, reductions
from tests.fuzz.loops import header, new_index
from tests.fuzz.values import Value, applied, storable, subscript, value
from tests.fuzz.writer import Index, joined, under

SINGLE = [nests.store, nests.visit, nests.survivor, reductions.scatter, reductions.running]


def _combined(w, scope, one, other=None):
    template = w.pick("{} + {}", "{} * {}", "{1} - {0}", "{} * 2 + {}")
    return applied(template, one, other or value(w, scope, 0)) or one


def rows(w, outer):
    """Each iteration has several loops, so flatten-nested needs guards, barriers or launches."""
    w.begin_piece(crossing=0)
    i = Index("i", w.pick("n", "m", "p"))
    scope = outer.looping(i)
    j = Index("j", max((each for each in "nmp" if each != i.size), key=w.sizes.get))
    table = w.array([i.size, j.size], is_written=True)

    def cell(at):
        return Value(f"{table.name}[i, {at}]", table.dtype)

    def updating():
        new = _combined(w, scope.looping(j), cell("j"))
        return under(header(w, j, scope), f"{cell('j')} = {storable(new, table.dtype)}")

    def reading():
        out = w.new_array([i.size, j.size])
        new = _combined(w, scope.looping(j), cell(subscript(w, j, oddness=0.6)))
        return under(header(w, j, scope), f"{out.name}[i, j] = {storable(new, out.dtype)}")

    def counting():
        index = Index(w.pick("j", "k"), new_index(w, scope).size)
        return under(header(w, index, scope, 0.6), nests.visit(w, scope.looping(index)))

    def beside():
        nonlocal scope
        kind = w.pick(
            nests.variable,
            reductions.inner,
            nests.spare_array,
            cursors.search,
            nests.carried,
            None,
            None,
        )
        if kind is None:
            first = Value(w.fresh("first"), table.dtype)
            scope = scope.holding(first)
            return f"{first} = {cell(w.pick(0, -1))}"
        text, variable = kind(w, scope)
        scope = scope.holding(variable)
        return text

    def single():
        return w.pick(*SINGLE)(w, scope)

    def repeated():
        return under(f"for {w.fresh('turn')} in range(2):", updating(), w.pick(reading, single)())

    parts = [updating, reading, counting, counting, beside, beside, single, repeated]
    lines = [w.pick(*parts)() for _ in range(w.pick(1, 2))]
    return under(header(w, i, outer), *lines, w.pick(updating, reading, counting)())


def chain(w, outer):
    """Each nest reads what the last one wrote, so fuse can often join them."""
    w.begin_piece(crossing=0.3)
    indices = [Index("i", "n"), Index("j", "m")][: w.pick(1, 1, 2)]
    last, lines = w.array([each.size for each in indices]), []
    for left in reversed(range(w.pick(2, 2, 3))):
        scope = outer
        for index in indices:
            scope = scope.looping(index)
        places = (subscript(w, each, oddness=0.15) for each in indices)
        new = _combined(w, scope, Value(f"{last.name}[{', '.join(places)}]", last.dtype))
        if left or w.chance(0.7):
            is_own = bool(left) and w.chance(0.7)
            last = w.new_array(last.shape, is_own=True) if is_own else w.array(last.shape, True)
            if last.name in w.results and w.chance(0.8):
                w.results.remove(last.name)
            at = ", ".join(each.name for each in indices)
            text = f"{last.name}[{at}] = {storable(new, last.dtype)}"
        else:
            text = reductions.scatter(w, scope.holding(new, new, new))
        for index in reversed(indices):
            text = under(header(w, index, outer, oddness=0.1), text)
        lines.append(text)
    return joined(*lines)
