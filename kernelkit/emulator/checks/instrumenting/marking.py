"""Prepare a kernel's text to be watched: number its nodes, and let its long loops yield.

    for k in range(n):              for k in range(n):
        total += f(a[k])    ->          while log_is_full(context):
                                            wait(site, TURN, None)
                                        total += f(meet(context), a[k])

numba keeps nothing of the syntax tree but line numbers. So each node of the copy gets a line of its
own, which leads from any statement of numba's IR back to the very expression that the user wrote.

The numbers are also the order in which lanes catch up with each other (see `monitor.requests`): an
operand comes before its operator, a loop's body before its head, and a function before its callers.
"""

from __future__ import annotations

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numba

from kernelkit.emulator.checks.instrumenting import idioms
from kernelkit.emulator.checks.instrumenting.bypasses import after_waits
from kernelkit.emulator.checks.instrumenting.markers import log_is_full, meet, stop_if_asked
from kernelkit.emulator.device.copies import End
from kernelkit.emulator.rewriting.rewrite import Function
from kernelkit.emulator.rewriting.syntax import dropped_values
from kernelkit.emulator.rewriting.translate import Translation
from kernelkit.emulator.thread import Wait, wait
from kernelkit.errors import Span

_LIBRARIES = str(Path(numba.__file__).parent)  # numba_cuda's folder begins like this too


@dataclass(frozen=True)
class Mark:
    """What is known of one node."""

    span: Span
    endless: bool = False  # it lies within a loop that may never end
    loop: Span | None = None  # the head of the innermost loop that it is in, or is the head of
    is_loop: bool = False
    is_ours: bool = False  # no code of the user's
    in_library: bool = False  # of a subscript: it is numba.cuda.random's, on a generator's state
    array: str = ""  # of a subscript: what is in front of the bracket
    from_the_end: int = 0  # of a subscript: a bit for each index that is written with a minus
    is_peek: bool = False  # of a subscript: see `idioms.peeks`
    is_local: bool = False  # of a subscript: by its name, the array is a local one
    atomic: str = ""  # of a call: the name of its atomic operation
    is_dropped: bool = False  # of a call: nothing uses its result


@dataclass(frozen=True)
class Marked:
    translation: Translation
    marks: tuple[Mark, ...]  # by a node's number
    after_waits: Mapping[int, frozenset[int]]  # by site: the nodes that have left it behind
    array_names: Mapping[int, str]  # by the site of a declaration


@dataclass
class _Work:
    """What a kernel and its device functions have in common while they are marked."""

    pause_site: int  # of the wait at which a loop yields
    endless: set[Function]
    unable_to_yield: set[Function]
    marks: list[Mark]
    done: dict[Function, Function] = field(default_factory=dict)
    array_names: dict[int, str] = field(default_factory=dict)


def mark(kernel: Translation) -> Marked:
    function = kernel.function
    start = Span.of(function.tree, function.file)
    endless, unable = idioms.called_endlessly(function), idioms.unable_to_yield(function)
    work = _Work(len(kernel.sites), endless, unable, [Mark(start)])
    marked = _Marker(function, work, None).marked()
    waits = {**kernel.waits, work.pause_site: Wait.TURN}
    translation = replace(kernel, function=marked, sites=(*kernel.sites, start), waits=waits)
    return Marked(translation, tuple(work.marks), after_waits(marked), work.array_names)


class _Marker:
    def __init__(self, function: Function, work: _Work, call: Span | None) -> None:
        self.original, self.work = function, work
        self.tree, self.values = copy.deepcopy(function.tree), dict(function.values)
        self.context = (self.tree.args.posonlyargs or self.tree.args.args)[0].arg
        # A finding inside a library, such as numba.cuda.random, goes on the line that calls it.
        self.library_call = call if function.file.startswith(_LIBRARIES) else None
        self.peeks = idioms.peeks(self.tree, self.values)
        self.dropped = dropped_values(self.tree)
        self.endless_loops = set(idioms.endless_loops(self.tree, self.values))
        declared = idioms.declared_names(self.tree, self.values)
        self.locals = {name for each, name in declared.items() if not each.shared}
        work.array_names |= {each.site: name for each, name in declared.items()}
        self.ours: set[ast.AST] = set()
        self.loop_markers: dict[ast.AST, ast.AST] = {}

    def marked(self) -> Function:
        for node in list(ast.walk(self.tree)):
            match node:
                case ast.Call(ast.Name(name)) if isinstance(self.values.get(name), Function):
                    self._mark_call(node, name)
                case ast.For() | ast.While():
                    self._mark_loop(node)
        ast.fix_missing_locations(self.tree)
        outside = Mark(self._span(self.tree), endless=self.original in self.work.endless)
        numbers = list(self._number(self.tree, outside))
        for node, number in numbers:  # only now, since a mark reads the places of other nodes
            node.lineno = node.end_lineno = number
            node.col_offset = node.end_col_offset = 0
        return replace(self.original, tree=self.tree, values=self.values)

    def _mark_call(self, node: ast.Call, name: str) -> None:
        """Lanes must meet before they go in, and after any argument that may part them."""
        callee = self.original.values[name]
        assert isinstance(callee, Function)
        if callee not in self.work.done:
            self.work.done[callee] = _Marker(callee, self.work, self._span(node)).marked()
        self.values[name] = self.work.done[callee]
        parting = [i for i, arg in enumerate(node.args) if idioms.may_part_lanes(arg)]
        last = max(parting, default=0)
        node.args[last] = self._call(meet, node.args[last])

    def _mark_loop(self, loop: ast.For | ast.While) -> None:
        if idioms.is_short(loop, self.values):
            return
        added = [self._pause()]
        self.ours.update(ast.walk(added[0]))
        if loop in self.endless_loops:  # its test may be a constant, which leaves no branch to log
            marker = self._call(meet, ast.Name(self.context, ast.Load()))
            self.loop_markers[marker] = loop
            added.insert(0, ast.Expr(marker))
        loop.body[:0] = added
        if isinstance(loop, ast.While):  # or Python copies the test, and makes two loops of one
            loop.body.append(ast.Continue())

    def _pause(self) -> ast.stmt:
        if self.original in self.work.unable_to_yield:
            return ast.Expr(self._call(stop_if_asked))
        turn = map(ast.Constant, (self.work.pause_site, int(Wait.TURN), None))
        return ast.While(self._call(log_is_full), [ast.Expr(self._call(wait, *turn))], [])

    def _call(self, function: Any, *args: ast.expr) -> ast.Call:
        name = f"{self.context}_{function.__name__}_"
        self.values[name] = function
        own = [] if function is wait else [ast.Name(self.context, ast.Load())]
        return ast.Call(ast.Name(name, ast.Load()), [*own, *args], [])

    def _span(self, node: Any) -> Span:
        return self.library_call or Span.of(node, self.original.file)

    def _number(self, node: Any, outer: Mark) -> Iterator[tuple[Any, int]]:
        if not hasattr(node, "lineno"):
            for child in ast.iter_child_nodes(node):
                yield from self._number(child, outer)
            return
        own = self._mark_of(node, outer)
        for part in _in_order(node):
            if part is node:
                self.work.marks.append(own)
                yield node, len(self.work.marks) - 1
                for marker in (m for m, loop in self.loop_markers.items() if loop is node):
                    yield marker, len(self.work.marks) - 1
            else:
                is_outside = own.is_loop and part in node.orelse
                yield from self._number(part, outer if is_outside else own)

    def _mark_of(self, node: Any, outer: Mark) -> Mark:
        own = Mark(self._span(node), outer.endless, outer.loop, is_ours=node in self.ours)
        match node:
            case ast.For(iter=head) | ast.While(test=head) if not own.is_ours:
                endless = own.endless or node in self.endless_loops
                array = self._span(head).code if isinstance(head, ast.Name) else ""
                span = self._span(head)
                return Mark(span, endless, span, is_loop=True, array=array)
            case ast.Subscript() if self.library_call:
                return replace(own, array=_first_argument(self.library_call), in_library=True)
            case ast.Subscript(array, index):
                return replace(
                    own,
                    array=self._span(array).code,
                    from_the_end=idioms.counted_from_the_end(index),
                    is_peek=node in self.peeks,
                    is_local=isinstance(array, ast.Name) and array.id in self.locals,
                )
            case ast.Call(args=args) if atomic := idioms.atomic_name(node, self.values):
                name = "" if self.library_call else self._span(args[1]).code
                return replace(own, array=name, atomic=atomic, is_dropped=node in self.dropped)
            case ast.Call() if isinstance(end := idioms.callee_of(node, self.values), End):
                return replace(own, array=end.array)
        return own


def _first_argument(call: Span) -> str:
    """As the user spells it, if it is a plain name."""
    found = re.search(r"\(\s*(\w+)\s*,", call.code)
    return found[1] if found else ""


def _in_order(node: ast.AST) -> list[ast.AST]:
    """The node and its children. A node that branches comes before the code that it guards."""
    match node:
        case ast.For(target, iterable, body, orelse):
            return [target, *body, iterable, node, *orelse]
        case ast.While(test, body, orelse):
            return [*body, node, test, *orelse]
        case ast.Assign(targets, value):
            return [node, value, *targets]
        case ast.AugAssign(target, _, value):
            return [node, value, target]
        case ast.stmt() | ast.IfExp() | ast.BoolOp() | ast.Compare():
            return [node, *ast.iter_child_nodes(node)]
    return [*ast.iter_child_nodes(node), node]
