"""Work out the picture of one level: a few outer iterations, and who runs what in each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from kernelkit.ir.arithmetic import TRUE
from kernelkit.ir.estimates import Sizes
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.nodes import Barrier, Block, Expr, Map, Range, Stmt, Store, Var
from kernelkit.ir.printing import headline, text
from kernelkit.ir.teams import team_chain
from kernelkit.ir.walk import blocks, contains, statements
from kernelkit.passes.common.trees import every
from kernelkit.passes.flatten.picture import MOST_PIECES, MOST_ROWS, Box, BoxAxis, Join, Piece
from kernelkit.passes.flatten.setting import Setting

NOWHERE = range(0)


def box_picture(
    setting: Setting,
    pieces: Sequence[Map],
    index: Var,
    bounds: Range,
    is_counted: bool,
    guards: Mapping[int, Expr],
) -> Box | None:
    rows, values = _rows(setting), _values(bounds, setting.context.sizes)
    if not rows or not values:
        return None

    def drawn(piece: Map) -> Piece:
        found = (_iterations(piece, row, setting) for row in rows)
        if not _is_loop(piece, setting):
            cells = tuple(values[: len(each)] for each in found)
        else:
            cells = tuple(range(len(each)) if is_counted else each for each in found)
        guard = "" if guards[piece.origin] == TRUE else text(guards[piece.origin])
        return _piece(piece, guard, tuple(map(_rising, cells)), Join.NOTHING, setting)

    axis = _axis(index.name, values)
    return _box(setting, rows, axis, [drawn(piece) for piece in pieces[:MOST_PIECES]], len(pieces))


def team_picture(setting: Setting, body: Block) -> Box | None:
    return _counted(setting, list(_joined(body, [Join.NOTHING])), is_team=True)


def launches_picture(setting: Setting, launches: Sequence[Block]) -> Box | None:
    pieces: list[tuple[Stmt, Join]] = []
    for part in launches:
        maps = [loop for loop, _ in _joined(part, [Join.NOTHING])] or [part[-1]]
        pieces.append((maps[0], Join.LAUNCH if pieces else Join.NOTHING))
        pieces += ((loop, Join.NOTHING) for loop in maps[1:])
    return _counted(setting, pieces, is_team=False)


def _joined(block: Block, waiting: list[Join]) -> Iterator[tuple[Stmt, Join]]:
    """Each map, with what stands between it and the one before."""
    for stmt in block:
        if isinstance(stmt, Barrier):
            waiting[0] = Join.BARRIER
        elif isinstance(stmt, Map):
            yield stmt, waiting[0]
            waiting[0] = Join.NOTHING
        else:
            for inner in blocks(stmt):
                yield from _joined(inner, waiting)


def _counted(setting: Setting, pieces: Sequence[tuple[Stmt, Join]], is_team: bool) -> Box | None:
    rows, drawn = _rows(setting), []
    for piece, join in pieces[:MOST_PIECES]:
        cells = tuple(range(_count(piece, row, setting)) for row in rows)
        drawn.append(_piece(piece, "", cells, join, setting))
    widest = max((len(cells) for piece in drawn for cells in piece.cells), default=0)
    axis = BoxAxis("iteration", 0, widest)
    return _box(setting, rows, axis, drawn, len(pieces), is_team) if widest else None


def _count(piece: Stmt, row: Sizes, setting: Setting) -> int:
    count = len(_iterations(piece, row, setting))
    for inner in team_chain(piece)[1:] if isinstance(piece, Map) else ():
        count *= len(_values(setting.scopes[piece.origin].range(inner.range), row))
    return count


def _box(
    setting: Setting,
    rows: Sequence[Sizes],
    axis: BoxAxis,
    pieces: Sequence[Piece],
    count: int,
    is_team: bool = False,
) -> Box:
    outer = [_axis(m.index.name, _values(m.range, setting.context.sizes)) for m in setting.maps]
    points = tuple(tuple(row[loop.index] for loop in setting.maps) for row in rows)
    return Box((*outer, axis), points, tuple(pieces), is_team, count - len(pieces))


def _piece(stmt: Stmt, guard: str, cells: tuple[range, ...], join: Join, setting: Setting) -> Piece:
    is_loop = _is_loop(stmt, setting)
    if not is_loop and contains((stmt,), Store):
        stmt = next(every(Store, (stmt,)))
    elif not is_loop and isinstance(stmt, Map):
        stmt = stmt.body[-1]
    label = stmt.span.code.strip().removesuffix(":") if stmt.span else headline(stmt)
    return Piece(label, stmt.span.line if stmt.span else None, guard, cells, join, is_loop)


def _is_loop(piece: Stmt, setting: Setting) -> bool:
    """A leader's map is new, so the setting does not know it."""
    return isinstance(piece, Map) and piece.origin in setting.scopes


def _rows(setting: Setting) -> list[Sizes]:
    """Evenly spaced, from the first outer iteration to the last."""
    sizes = setting.context.sizes
    values = {loop.index: _values(loop.range, sizes) for loop in setting.maps}
    if not all(values.values()):
        return []
    count = min(MOST_ROWS, max(map(len, values.values()), default=1))
    return [
        {
            **sizes,
            **{i: each[at * (len(each) - 1) // max(count - 1, 1)] for i, each in values.items()},
        }
        for at in range(count)
    ]


def _iterations(piece: Stmt, row: Sizes, setting: Setting) -> range:
    """Behind a loop that runs in order, a piece is shown as in that loop's last turn."""
    original = next(s for s in statements((piece,)) if s.origin in setting.scopes)
    scope, known = setting.scopes[original.origin], dict(row)
    for index, bounds in scope.loops.items():
        if index not in known and (values := _values(bounds, known)):
            known[index] = values[-1]
    if any(value_at(condition, row) in (False,) for condition in scope.conditions):
        return NOWHERE
    if isinstance(piece, Map) and _is_loop(piece, setting):
        return _values(scope.range(piece.range), known)
    return range(1)


def _values(bounds: Range, known: Sizes) -> range:
    start, stop, step = (value_at(end, known) for end in (bounds.start, bounds.stop, bounds.step))
    return NOWHERE if start is None or stop is None or not step else range(start, stop, step)


def _rising(values: range) -> range:
    return values if values.step > 0 else values[::-1]


def _axis(name: str, values: range) -> BoxAxis:
    return BoxAxis(name, _rising(values)[0], _rising(values)[-1] + 1)
