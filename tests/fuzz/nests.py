"""Random nests: any starts, steps and depths, with all sorts of statements between the loops."""

from tests.fuzz import cursors, reductions
from tests.fuzz.loops import header, new_index
from tests.fuzz.values import (
    Value,
    applied,
    cast,
    condition,
    element,
    guarded,
    literal,
    load,
    real,
    storable,
    subscript,
    value,
)
from tests.fuzz.writer import Scope, joined, under


def nest(w, outer):
    w.begin_piece(crossing=w.pick(0, 0.1, 0.3, 0.6))
    return loop(w, outer, depth=w.pick(*[1, 1, 2, 2, 2, 2, 3] * 3, 4))


def loop(w, scope, depth):
    index = new_index(w, scope)
    inner = scope.looping(index)
    if not scope.indices and w.chance(0.1):
        array, x = w.array([index.size]), w.fresh("x")
        items = w.pick("{1} in enumerate({0})", "{1} in zip(range({2}), reversed({0}))")
        first = f"for {index.name}, {items.format(array.name, x, index.size)}:"
        inner = inner.holding(Value(x, array.dtype))
    else:
        first = header(w, index, scope)
    # Python lets a body assign to its index, and starts the next iteration as it would have.
    moved = w.chance(0.03) and f"{index.name} = int({subscript(w, index, oddness=1)})"
    return under(first, moved, body(w, inner, depth - 1))


def body(w, scope, depth, most=2):
    """`depth` more levels of loops are wanted in it."""
    kinds = [w.pick(*STATEMENTS) for _ in range(w.pick(0, 0, *range(most + 1)))]
    last = [w.pick(*LOOPS) for _ in range(w.pick(1, 1, 1, 2))] if depth else [store]
    lines = []
    for kind in w.shuffled(kinds + last) if w.chance(0.3) else kinds + last:
        if kind in DEFINITIONS:
            text, variable = kind(w, scope)
            scope = scope.holding(variable)
        else:
            text = kind(w, scope, depth) if kind in LOOPS else kind(w, scope)
        lines.append(text)
    return joined(*lines)


def around(w, scope, depth):
    """What may stand between two parallel loops."""
    turn, inner = w.fresh("turn"), body(w, scope, depth, most=1)
    return w.pick(
        under(f"if {condition(w, scope)}:", inner),
        under(f"for {turn} in range(2):", inner),
        under(f"for {turn} in range(m % 3):", inner),
        joined(f"{turn} = 3", under(f"while {turn} > 1:", f"{turn} -= 1", inner)),
    )


def store(w, scope):
    target = element(w, scope.indices, is_written=True, oddness=0.08)
    new, sign = value(w, scope, w.pick(1, 1, 2)), w.pick("", "", "", "+", "+", "-", "*")
    if sign and target.kind != "b":
        result = applied(f"{{}} {sign} {{}}", target, new)
        is_kept = result and storable(result, target.type) == result and new.type != "int"
        return f"{target} {sign}= {new if is_kept else cast(new, target.type)}"
    return f"{target} = {storable(new, target.type)}"


def visit(w, scope):
    """One iteration too many or too few shows here, whatever the rest does."""
    hits = w.new_array([each.size for each in scope.indices], "int32", may_alias=False)
    return f"{hits.name}[{', '.join(each.name for each in scope.indices)}] += 1"


def branch(w, scope):
    then = under(f"if {condition(w, scope)}:", store(w, scope))
    return joined(then, w.chance(0.4) and under("else:", store(w, scope)))


def speculation(w, scope):
    """What is safe only under its test, as a value, an index or the length of a loop."""
    test, number = guarded(w, scope)
    inner = scope.looping(index := new_index(w, scope))
    if w.chance(0.4):
        first = f"for {index.name} in range(min({number}, {index.size})):"
        return under(f"if {test}:", under(first, store(w, inner)))
    name = Value(w.fresh("g"), "int")
    element = Value(f"{w.array(['4']).name}[{name} % 4].real > 1", "bool")
    uses = name, Value(f"({name} * 0.5)", "float"), Value(f"({element})", "bool")
    return under(f"if {test}:", f"{name} = {number}", store(w, scope.holding(*uses)))


def jump(w, scope):
    if w.chance(0.25):
        return f"assert {real(load(w, scope))} != {w.pick(77, 77, 77, 5)}"
    leave = "break" if scope.indices[1:] and w.chance(0.4) else "continue"
    return under(f"if {condition(w, scope)}:", leave)


def survivor(w, scope):
    """A variable that is read after the nest."""
    name, new = w.fresh("kept"), value(w, scope, w.pick(0, 1))
    w.opening.append(f"{name} = {literal(1, new.type)}")
    w.results.append(name)
    return f"{name} = {new}"


def helper_call(w, scope):
    """A helper that holds the inner loop, and takes rows."""
    index, inner = scope.indices[-1], new_index(w, scope)
    target = w.array([index.size, inner.size], is_written=True)
    source = w.array([index.size, inner.size], dtype=target.dtype)
    name = w.helper("out, row", under("for t in range(len(row)):", "out[t] += row[t] * row[0]"))
    rows = [f"{each.name}[{index.name}]" for each in (target, source)]
    return w.pick(
        f"{name}({', '.join(rows)})", "{} += {}".format(*rows), "{}[1:] = {}[:-1]".format(*rows)
    )


def variable(w, scope):
    name, first = w.fresh("t"), value(w, scope, w.pick(0, 1))
    lines = [f"{name} = {first}"]
    if w.chance(0.25):
        other = cast(value(w, scope, 0), first.type)
        lines.append(under(f"if {condition(w, scope)}:", f"{name} = {other}"))
    return joined(*lines), Value(name, first.type)


def counting(w, scope):
    left, steps = w.fresh("left"), w.fresh("steps")
    start = f"{left}, {steps} = int({cast(load(w, scope), 'int64')}) % 9, 0"
    loop = under(f"while {left} > 1:", f"{left} //= 2", f"{steps} += 1")
    return joined(start, loop), Value(steps, "int")


def of_a_row(w, scope):
    """Whole-array code inside a loop."""
    outer, name = scope.indices[-1], w.fresh("r")
    i, table = outer.name, w.array([outer.size, new_index(w, scope).size])
    row = table.name + w.pick("[{0}]", "[{0}]", "[{0}, :{0} + 1]", "[{0}, ::-1]", "[:{0} + 1, 0]")
    form = w.pick("{0}.sum()", "{0}.real.max()", "{0} @ {0}", "{0}.real.argmax()", "({0} * 2)[-1]")
    text = w.pick(form, form, "({0} == 2).any()", "{0}.cumsum()[-1]").format(row.format(i))
    return f"{name} = np.{table.dtype}({text})", Value(name, table.dtype)


def carried(w, scope):
    """A variable that may keep what an earlier iteration gave it."""
    name, new = w.fresh("level"), value(w, scope, 0)
    w.opening.append(f"{name} = {literal(1, new.type)}")
    w.results += [name] * w.chance(0.5)
    test = w.pick("m > 3", "p > 9") if w.chance(0.4) else condition(w, scope)
    return under(f"if {test}:", f"{name} = {new}"), Value(name, new.type)


def spare_array(w, scope):
    name, index, dtype = w.fresh("spare"), new_index(w, scope), w.dtype()
    length, at = w.pick((index.size + " + 1", index.name), ("3", f"{index.name} % 3"))
    new = cast(value(w, scope.looping(index), 0), dtype)
    fill = under(header(w, index, scope), f"{name}[{at}] {w.pick('=', '+=')} {new}")
    read = Value(f"{name}[{w.pick('0', '-2', f'{scope.indices[-1].name} % len({name})')}]", dtype)
    return joined(f"{name} = np.zeros({length}, np.{dtype})", fill), read


def recurrence(w, outer):
    """A loop that must run in order, around or inside one that need not."""
    w.begin_piece(crossing=0)
    first = new_index(w, outer)
    second = new_index(w, outer.looping(first))
    scope = Scope((first, second), outer.variables)
    free, tied = w.shuffled([first, second])
    array = w.array(w.pick([free.size], [free.size, tied.size]), is_written=True)
    here, before = ([free.name, at][: len(array.shape)] for at in (tied.name, f"{tied.name} - 1"))
    here, before = (Value(f"{array.name}[{', '.join(at)}]", array.dtype) for at in (here, before))
    new = applied(w.pick("{1} - {0}", "{0} + {1}"), before, value(w, scope)) or before
    inner = under(header(w, second, outer), f"{here} = {storable(new, array.dtype)}")
    return under(header(w, first, outer), inner)


def promised(w, outer):
    """Only what is independent for any data is written with `prange`."""
    w.begin_piece(crossing=0)
    index = new_index(w, outer)
    new = value(w, outer.looping(index), 2)
    out = w.new_array([index.size], may_alias=False)
    line = f"{out.name}[{index.name}] = {storable(new, out.dtype)}"
    return under(f"for {index.name} in prange({index.size}):", line)


DEFINITIONS = [variable, counting, of_a_row, carried, spare_array, reductions.inner]
DEFINITIONS += [cursors.search, cursors.bisection, cursors.chase, cursors.counter, cursors.segment]
DEFINITIONS += [reductions.generated]
STATEMENTS = [*DEFINITIONS, variable, variable, reductions.inner, reductions.scatter]
STATEMENTS += [store, store, visit, branch, branch, jump, survivor, helper_call, speculation]
STATEMENTS += [cursors.search, cursors.sorting, reductions.running, reductions.running]
LOOPS = [loop, loop, loop, loop, around]
