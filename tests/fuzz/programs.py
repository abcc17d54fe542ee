"""Whole random programs: nests and array statements, the host's code between them, and options."""

import ast
import random

from kernelkit.errors import OptionError
from kernelkit.passes.pipeline import PIPELINE
from tests.fuzz import cursors, nests, reductions, stages, tiles, whole_arrays
from tests.fuzz.case import SIZES, Case
from tests.fuzz.oracle import Unsuitable, expectation
from tests.fuzz.values import Value, condition, value
from tests.fuzz.writer import Scope, Writer, joined, under

TILED = [tiles.product] * 6 + [tiles.window] * 2 + [tiles.sliding, tiles.transpose]
PLAIN = [nests.nest] * 6 + [reductions.reduction] * 4 + [whole_arrays.statement] * 5
PLAIN += [
    nests.recurrence,
    nests.recurrence,
    nests.promised,
    cursors.compaction,
    *[stages.rows] * 4,
    *[stages.chain] * 2,
]

SHORT = [1, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8]
LONG = [9, 12, 16, 17, 33, 40]
TILES = [(2, None), (3, None), (4, None), (4, None), (8, None), (4, (2, 2)), (4, (2, 2))]
TILES += [
    (6, (3, 1)),
    (8, (2, 4)),
    ((8, 4, 3), (2, 2, 2)),
    ((4, 8, 4), (1, 2)),
    ((8, 8, 2), (2, 2)),
]
BLOCKS = [(1,), (3,), (4,), (8,), (2, 2), (4, 3), (2, 2, 2), (16, 2), (33,), (64,)]
ARCHS = [
    "sm_90",
    "sm_90",
    "sm_80",
    "sm_75",
    "basic",
    *[("sm_80", {"warp_size": 4, "banks": 4})] * 3,
]
ARCHS += [("sm_90", {"max_static_shared_bytes": 256}), ("sm_90", {"max_grid": (2**31 - 1, 2, 2)})]


def numbered(seed, number, kinds=None):
    """The same on every machine, whatever ran before it."""
    rng = random.Random(f"{seed} {number}")
    while not (case := attempt(rng, kinds)):
        pass
    return case


def attempt(rng, kinds=None):
    """None if Python's own run is no standard. `kinds` narrows what the program is made of."""
    w = Writer(rng, [0, 0, 0])
    is_tiled = not kinds and w.chance(0.3)
    w.sizes = dict(zip(SIZES, sizes := _sizes(w, is_tiled), strict=True))
    source = _function(w, _pieces(w, kinds or PLAIN, is_tiled))
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    used |= {text.partition("[")[0] for text in w.setup.values()}
    setup = "\n".join(f"{name} = {text}" for name, text in w.setup.items() if name in used)
    other = [w.pick(size, size, size + 4, max(size - 4, 0), w.pick(0, *SHORT)) for size in sizes]
    runs = tuple(dict.fromkeys([tuple(sizes), tuple(other)]))
    case = Case(source, setup, runs, _options(w, is_tiled), is_eager=w.chance(0.3))
    try:
        _ = case.chosen
        raises = isinstance(expectation(case, case.sizes[0]), Exception)
    except (Unsuitable, OptionError):
        return None
    return None if raises and w.chance(0.75) else case


def _sizes(w, is_tiled):
    sizes = [w.pick(*SHORT) for _ in SIZES]
    if is_tiled:
        sizes[2] = w.pick(3, 6, 8, 8, 8, 9, 12, 16)
    elif w.chance(0.4):
        sizes = w.shuffled([w.pick(*LONG), w.pick(2, 3, 4), w.pick(1, 2, 3)])
    if w.chance(0.06):
        sizes[w.pick(0, 1, 2)] = 0
    return sizes


def _pieces(w, plain, is_tiled):
    kinds = [w.pick(*plain) for _ in range(w.pick(0, 0, 0, 1) if is_tiled else w.pick(1, 1, 1, 2))]
    kinds += [w.pick(*TILED)] * is_tiled
    scope, lines = Scope(), []
    for kind in w.shuffled(kinds):
        text = kind(w, scope)
        if w.chance(0.2) and kind is not whole_arrays.statement:
            text = _steered(w, scope, text)
        lines += [text, w.chance(0.15) and _between(w, scope)]
        if w.chance(0.15):
            name, shared = w.fresh("h"), value(w, scope)
            lines.append(f"{name} = {shared}")
            w.results.append(name)
            scope = scope.holding(Value(name, shared.type))
    if w.chance(0.05):
        w.opening.append("i = -1")
        w.results.append("i")
    return lines


def _steered(w, scope, text):
    """Under a condition or a loop of the host's."""
    if w.chance(0.25):
        return under(f"if {condition(w, scope)}:", text)
    step = w.fresh("step")
    leave = w.chance(0.3) and under(f"if {condition(w, scope)}:", w.pick("break", "continue"))
    inner = w.shuffled([text, leave, _between(w, scope)])
    if w.chance(0.2):
        return joined(f"{step} = 0", under(f"while {step} < 2:", f"{step} += 1", *inner))
    return under(f"for {step} in range({w.pick('2', '3', 'm % 4')}):", *inner)


def _between(w, scope):
    """What the host can do to arrays between launches."""
    one = w.pick(*w.arrays) if w.arrays else w.array(["n"])
    a, b = one.name, w.array(one.shape, dtype=one.dtype).name
    first, last = (", ".join([at] * len(one.shape)) for at in ("0", "-1"))
    return w.pick(
        *[f"{a}, {b} = {b}, {a}"] * 3,
        *(f"{a} = {b}", f"{a} = {b}.copy()", f"{a} = np.zeros_like({b})", f"{a}[:] = {b}"),
        *[f"{a}[{first}] += {b}[{last}]"] * 2,
        under(f"if {b}[{first}] == 2:", "return {results}"),
    )


def _function(w, lines):
    body = joined(*w.opening, *lines)
    if not any(f"{name} = " in body for name in w.results if name.startswith(("e", "h"))):
        body = body.replace("{results}", ", ".join(w.results))
    body = joined(body.replace("{results}", ""), w.results and f"return {', '.join(w.results)}")
    names = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    rebound = {node.id for node in ast.walk(ast.parse(body)) if _is_assigned(node)}
    parameters = [name for name in w.setup if name in names and (name in rebound or w.chance(0.95))]
    for size in sorted(names & {*SIZES}):
        given = [each for each in w.arrays if each.name in parameters and size in each.shape]
        if given and w.chance(0.5):
            body = joined(f"{size} = {given[0].name}.shape[{given[0].shape.index(size)}]", body)
        elif w.chance(0.1):
            body = joined(f"{size} = {w.sizes[size]}", body)
        else:
            parameters.append(size)
    source = joined(*w.helpers, under(f"def f({', '.join(parameters)}):", body))
    return ast.unparse(ast.parse(source))  # which drops needless brackets


def _is_assigned(node):
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _options(w, is_tiled):
    options = {"arch": w.pick(*ARCHS)}
    if w.chance(0.95 if is_tiled else 0.15):
        options["tile"], block = w.pick(*TILES)
        options |= {"block": block} if block else {}
    elif w.chance(0.5):
        options["block"] = w.pick(*BLOCKS)
    if w.chance(0.5):
        options["reduce"] = w.pick("atomic", "tree", "shuffle")
    if w.chance(0.35):
        options["skip"] = sorted({w.pick(*PIPELINE) for _ in range(w.pick(1, 1, 2, 3))})
    return options
