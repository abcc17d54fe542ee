"""Make a failing case smaller, for as long as it fails alike.

A trial costs a lowering. So this edits the source, where a few dozen trials go a long way.
"""

import ast
import copy
from dataclasses import replace

from tests.fuzz.oracle import Unsuitable, judge


def shrunk(case, fault, level, most_trials):
    position, failed = 0, set()
    while most_trials and (candidates := [c for c in smaller(case) if repr(c) not in failed]):
        position = position if position < len(candidates) else 0
        candidate = candidates[position]
        failed.add(repr(candidate))
        try:
            verdict = judge(candidate, level)
        except Unsuitable:
            continue
        most_trials -= 1
        if verdict.fault == fault:
            case = candidate
    return case


def smaller(case):
    """The larger cuts come first."""
    tree = ast.parse(case.source)
    for cuts in (_without_statement, _unwrapped):
        yield from (_with_source(case, each) for each in _edits(tree, cuts))
    if case.sizes[1:]:
        yield replace(case, sizes=case.sizes[:1])
    if case.is_eager:
        yield replace(case, is_eager=False)
    for name in case.options:
        yield replace(case, options={k: v for k, v in case.options.items() if k != name})
    yield from (_with_source(case, each) for each in _edits(tree, _operands))


def _without_statement(node):
    return [None] if isinstance(node, ast.stmt) else []


def _unwrapped(node):
    return [node.body] if isinstance(node, ast.If | ast.For) else []


def _operands(node):
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.BoolOp(_, parts) | ast.Call(_, parts) if not _is_range(node):
            return parts
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.Return(ast.Tuple(parts)):
            return [ast.Return(part) for part in parts]
    return []


def _is_range(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("range", "prange")


def _edits(tree, cuts):
    """Copies of the tree, each with one node replaced."""
    for node in ast.walk(tree):
        for new in () if node is tree.body[-1] else cuts(node):
            marker = ast.Pass()
            yield _Replacing(marker, new).visit(copy.deepcopy(tree, {id(node): marker}))


class _Replacing(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def _with_source(case, tree):
    """Without the parameters and the data that it no longer uses."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    parameters = tree.body[-1].args
    parameters.args = [each for each in parameters.args if each.arg in used]
    lines = [line.partition(" = ") for line in case.setup.strip().splitlines()]
    used |= {value.partition("[")[0] for _, _, value in lines}
    setup = "\n".join("".join(line) for line in lines if line[0] in used)
    return replace(case, source=ast.unparse(tree), setup=setup)
