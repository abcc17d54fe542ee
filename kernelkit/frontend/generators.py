"""`sum` and its like over a generator expression: an inner function with a loop, which is inlined.

sum(a[i] * b[i] for i in range(n))      ->      total = 0
                                                for i in range(n):
                                                    total = total + a[i] * b[i]
"""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass, replace

from kernelkit.errors import CompileError
from kernelkit.frontend.frame import Frame
from kernelkit.frontend.helpers import Arguments, inline
from kernelkit.frontend.source import bound_names
from kernelkit.frontend.values import Static, Value
from kernelkit.ir.arithmetic import FALSE, TRUE, integer
from kernelkit.ir.names import Names

Generator = ast.GeneratorExp | ast.ListComp


@dataclass(frozen=True)
class Fold:
    """One function as text. ITEM is the generator's expression, and CALLEE the function."""

    variables: dict[str, Value]  # as they start. The first is the result
    step: str
    stop: str = ""  # ends each loop, unless the items are a list, which Python makes whole first
    end: str = ""


_EXTREME = Fold(
    {"best": FALSE, "seen": FALSE},  # False, since it gives way to any other type
    "item = ITEM; best = CALLEE(best, item) if seen else item; seen = True",
    end="if not seen: raise ValueError('there is no item to choose from')",
)
FOLDS = {
    Static(sum): Fold({"total": integer(0)}, "total = total + ITEM"),
    Static(math.prod): Fold({"product": integer(1)}, "product = product * ITEM"),
    Static(any): Fold({"found": FALSE}, "if ITEM: found = True", stop="if found: break"),
    Static(all): Fold({"holds": TRUE}, "if not ITEM: holds = False", stop="if not holds: break"),
    Static(min): _EXTREME,
    Static(max): _EXTREME,
}


def folded(
    frame: Frame, node: ast.Call, generator: Generator, callee: Value, rest: Arguments
) -> Value:
    """`callee(generator, *rest)`"""
    assert isinstance(callee, Static)
    fold, known = FOLDS[callee], frame.builder.definitions
    if node.keywords or len(rest) > (callee.value is sum):
        reason = (
            f"`{callee.value.__name__}` takes only the generator here. Write it as a `for` loop."
        )
        raise CompileError(reason)
    taken = Names(_names(node))
    own = {name: taken.fresh(name) for name in (*fold.variables, "item")}
    if node not in known:  # each round must see the same nodes
        body = _body(fold, node, generator, own)
        known[node] = replace(frame.definition, name=callee.value.__name__, body=body)
    starts = [*rest, *list(fold.variables.values())[len(rest) :]]
    given = dict(zip(own.values(), starts, strict=False))
    # The first iterable is outside the generator's scope: `for i in range(i)`.
    targets = bound_names(clause.target for clause in generator.generators)
    outside = (name for name in _names(generator.generators[0].iter) if name in targets)
    given |= {name: frame.read(name) for name in outside}
    return inline(frame, node, known[node], given, enclosing=frame)


def _names(node: ast.AST) -> list[str]:
    return [part.id for part in ast.walk(node) if isinstance(part, ast.Name)]


def _body(fold: Fold, call: ast.Call, generator: Generator, own: dict[str, str]) -> list[ast.stmt]:
    class Filled(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            node.id = own.get(node.id, node.id)
            return {"ITEM": generator.elt, "CALLEE": call.func}.get(node.id, node)

    def statements(text: str) -> list[ast.stmt]:
        tree = ast.parse(text)
        for part in ast.walk(tree):
            ast.copy_location(part, call)
        return list(Filled().visit(tree).body)

    body, stop = statements(fold.step), fold.stop if isinstance(generator, ast.GeneratorExp) else ""
    for clause in reversed(generator.generators):
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), test)]
        loop = ast.For(clause.target, clause.iter, body + statements(stop), [])
        body = [ast.copy_location(loop, generator)]
    return body + statements(f"{fold.end}\nreturn {next(iter(fold.variables))}")
