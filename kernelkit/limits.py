"""How much code we take. Past a limit it is refused at once, before it can exhaust anything.

The limits on checking and drawing refuse nothing, and stand beside the code that they bound.
docs/limits.md lists both kinds.
"""

from __future__ import annotations

import ast
import io
import sys
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import CodeType

from kernelkit.errors import CompileError, Span


class TooLarge(CompileError):
    """Unlike other errors, this ends a translation on the spot."""


@dataclass(frozen=True)
class Limit:
    most: int
    of: str
    way_out: str

    def passed(self, at: Span | None) -> TooLarge:
        return TooLarge(f"this passes the limit of {self.most:,} {self.of}. {self.way_out}", at)

    def require(self, amount: int, node: ast.stmt | ast.expr, file: str) -> None:
        if amount > self.most:
            raise self.passed(Span.of(node, file))


_SHORTER = "Write what repeats as a loop, keep tables in arrays, or split it into several kernels."
_IN_STEPS = "Work it out in several statements, or in a loop."

LINES = Limit(5_000, "lines in one function or cell", _SHORTER)
STATEMENTS = Limit(1_000, "statements, counting a helper's at each call", _SHORTER)
TERMS = Limit(20_000, "names, numbers and operators, counting a helper's at each call", _SHORTER)
EXPRESSIONS = Limit(150, "levels in an expression, where each term of a sum is one", _IN_STEPS)
OPERATIONS = Limit(300, "operations in a chain, with tuples written out", _IN_STEPS)
BLOCKS = Limit(
    64,
    "blocks inside one another, where each `elif` is one",
    "Look the cases up in an array, or put the tests side by side.",
)
LOOPS = Limit(
    16,
    "loops inside one another",
    "Make one loop of several, and take its index apart with divmod.",
)
CALLS = Limit(32, "calls inside one another", "Merge some of the helpers, or use a loop.")

STACK_FRAMES = 3_000
"""Our walks recurse. Code at the limits needs more than the 1,000 frames that Python allows."""


@dataclass(frozen=True)
class Depth:
    """What lies round a node."""

    blocks: int = 0
    loops: int = 0
    expressions: int = 0


def require_few_lines(code: CodeType) -> None:
    """This needs no text, which for a huge function takes long even to find."""
    last = max(line or 0 for _, _, line in code.co_lines())
    if last - code.co_firstlineno >= LINES.most:
        raise LINES.passed(Span.of_line(code.co_filename, code.co_firstlineno + LINES.most))


def parsed(text: str, file: str, first_line: int = 1) -> ast.Module:
    """`ast.parse`, which itself gives up on very deep code, and does not say where."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), STACK_FRAMES))
    try:
        module = ast.parse(text, file)
    except (RecursionError, MemoryError):
        limit, line = _likely_culprit(text)
        raise limit.passed(Span.of_line(file, line + first_line - 1)) from None
    return module if first_line == 1 else ast.increment_lineno(module, first_line - 1)


def _likely_culprit(text: str) -> tuple[Limit, int]:
    """A chain of `elif`, or else the longest statement. Python's syntax bounds all other depths."""
    branches, lengths, start = [], Counter[int](), 0
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE:
            start = 0
        elif token.string.strip() and token.type != tokenize.COMMENT:
            start = start or token.start[0]
            lengths[start] += 1
            branches += [start] * (token.string == "elif")
    [(line, length)] = lengths.most_common(1)
    if len(branches) > max(length, BLOCKS.most):
        return BLOCKS, branches[BLOCKS.most - 1]
    return EXPRESSIONS, line


def require_walkable(body: Iterable[ast.stmt], file: str) -> None:
    """Refuse code that is too large as it is written. After this, a walk of it may recurse."""
    statements = terms = 0
    for node, depth in _with_depths(body):
        if isinstance(node, ast.stmt):
            statements += 1
            STATEMENTS.require(statements, node, file)
            BLOCKS.require(depth.blocks, node, file)
            LOOPS.require(depth.loops, node, file)
        elif isinstance(node, ast.expr):
            terms += 1
            TERMS.require(terms, node, file)
            EXPRESSIONS.require(depth.expressions, node, file)


def _with_depths(body: Iterable[ast.AST]) -> Iterator[tuple[ast.AST, Depth]]:
    """Every node in the order of the text, with no recursion. A depth includes its own node."""
    waiting = [(node, Depth()) for node in body][::-1]
    while waiting:
        node, outer = waiting.pop()
        depth = Depth(
            outer.blocks + (isinstance(node, ast.stmt) and not _is_simple(node)),
            outer.loops + isinstance(node, ast.For | ast.While),
            outer.expressions + _levels(node),
        )
        yield node, depth
        waiting += [(child, depth) for child in ast.iter_child_nodes(node)][::-1]


def _is_simple(node: ast.stmt) -> bool:
    return "body" not in node._fields and "cases" not in node._fields


def _levels(node: ast.AST) -> int:
    """Python's tree for `a or b or c` is flat, but it means `(a or b) or c`."""
    match node:
        case ast.BoolOp(_, [_, *others]) | ast.Compare(_, _, others):
            return len(others)
        case ast.Call(ast.Name("min" | "max"), [_, _, *others]):
            return 1 + len(others)
    return isinstance(node, ast.expr)
