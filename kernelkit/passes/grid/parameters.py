"""Work out on the host what is the same for every thread, and pass it in.

    y[i] = float32(g * dt) * x[i]      ->      g_dt_f32 = float32(g * dt)
                                               y[i] = g_dt_f32 * x[i]

Python's floats have 64 bits, and most GPUs are many times slower at those. This keeps them out
of a float32 kernel. It also spares copying an array of which only the shape is used.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from kernelkit.ir.arithmetic import integer, within, zero
from kernelkit.ir.inlining import set_in
from kernelkit.ir.liveness import live_in
from kernelkit.ir.names import Names
from kernelkit.ir.nodes import (
    Apply,
    Assign,
    Block,
    Cast,
    Const,
    Dim,
    Expr,
    If,
    Map,
    Pick,
    Select,
    Stmt,
    Var,
)
from kernelkit.ir.ops import Op
from kernelkit.ir.teams import HARDWARE
from kernelkit.ir.types import BOOL, COMPLEX, FLOAT, INT, Scalar
from kernelkit.ir.walk import (
    names_in,
    operands,
    reads_memory,
    rewrite,
    rewrite_expressions,
    statements,
    subexpressions,
    touched,
    with_expressions,
    with_operands,
)
from kernelkit.passes.common.trees import every
from kernelkit.passes.grid.precision import narrowed


def with_parameters(kernel: Block, live: Collection[str], names: Names) -> tuple[Block, Block]:
    """What the host computes, and what is left of the kernel. `live` is read after it."""
    moved, kernel = _without_uniform_assignments(kernel, live)
    kernel = narrowed(kernel)
    private, arrays = set_in(kernel), touched(kernel)
    switched = _under_uniform_tests(kernel)
    parameters: dict[Expr, Assign] = {}

    def visit(stmt: Stmt) -> Block:
        def passed_in(expr: Expr) -> Expr:
            is_lone_shape = isinstance(expr, Dim) and expr.array.name not in arrays
            pays = is_lone_shape or (_is_uniform(expr, private) and _uses_python_floats(expr))
            if not pays or (stmt.origin in switched and _may_be_vast(expr)):
                return with_operands(expr, passed_in)
            if expr not in parameters:
                var = Var(names.fresh(_hint(expr)), expr.type)
                parameters[expr] = Assign(var, expr, span=stmt.span)
            return parameters[expr].var

        is_launch_size = isinstance(stmt, Map) and stmt.level in HARDWARE and not stmt.strided
        return (stmt if is_launch_size else with_expressions(stmt, passed_in),)

    kernel = rewrite(kernel, visit)
    return rewrite_expressions((*moved, *parameters.values()), _unfailing), kernel


def _unfailing(expr: Expr) -> Expr:
    """The host would raise at `int(inf)` or `pair[2]`, though perhaps no thread reaches them."""
    match expr := with_operands(expr, _unfailing):
        case Cast(value, type) if value.type.kind == "f" and type.is_integer:
            exists: Expr = Apply(Op.ISFINITE, (value,), BOOL)
        case Pick(choices, position):
            exists = within(position, integer(len(choices)))
        case Apply(Op.POW, (_, power), type) if type.is_integer and not isinstance(power, Const):
            exists = Apply(Op.GE, (power, zero(power.type)), BOOL)
        case _:
            return expr
    return Select(exists, expr, zero(expr.type), expr.type)


def _under_uniform_tests(kernel: Block) -> set[int]:
    """The origins of the statements under a test such as `if bits < 63`."""
    private = set_in(kernel)
    tests = (each for each in every(If, kernel) if _is_uniform(each.condition, private))
    return {stmt.origin for each in tests for stmt in statements(each.then + each.otherwise)}


def _may_be_vast(expr: Expr) -> bool:
    """The host's `1 << bits` or `int(x)` may have more bits than a kernel can be given."""
    match expr if expr.type.is_integer else None:
        case None:
            return False
        case Apply(Op.LSHIFT | Op.POW, (_, by)) if not isinstance(by, Const):
            return True
        case Cast(value) if value.type.is_inexact:
            return True
    return any(map(_may_be_vast, operands(expr)))


def _is_uniform(expr: Expr, private: Collection[str]) -> bool:
    return not reads_memory(expr) and names_in(expr).isdisjoint(private)


def _is_python_float(type: Scalar) -> bool:
    return type.weak and type.is_inexact


def _uses_python_floats(expr: Expr) -> bool:
    """Whether this does arithmetic on a Python float, or converts one to something narrower."""
    floats = [part for part in subexpressions(expr) if _is_python_float(part.type)]
    if expr.type.dtype in (FLOAT.dtype, COMPLEX.dtype):
        return any(isinstance(part, Apply) for part in floats)
    return any(not isinstance(part, Const) for part in floats)


def _without_uniform_assignments(kernel: Block, live: Collection[str]) -> tuple[Block, Block]:
    assignments = list(every(Assign, kernel))
    times = Counter(stmt.var.name for stmt in assignments)
    private, pinned = set_in(kernel), live_in(kernel).union(live)
    switched = _under_uniform_tests(kernel)
    moved: dict[int, Assign] = {}
    for stmt in assignments:
        name, type = stmt.var.name, stmt.var.type
        may_feed_floats = _is_python_float(type) or (type == INT and names_in(stmt.value))
        is_steady = times[name] == 1 and name not in pinned
        is_safe = stmt.origin not in switched or not _may_be_vast(stmt.value)
        if may_feed_floats and is_steady and is_safe and _is_uniform(stmt.value, private):
            moved[stmt.origin] = stmt
            private.remove(name)
    rest = rewrite(kernel, lambda stmt: () if stmt.origin in moved else (stmt,))
    return tuple(moved.values()), rest


def _hint(expr: Expr) -> str:
    if isinstance(expr, Dim):
        return (
            f"{expr.array.name}_len" if expr.array.ndim == 1 else f"{expr.array.name}_n{expr.axis}"
        )
    variables = dict.fromkeys(part.name for part in subexpressions(expr) if isinstance(part, Var))
    kind = "test" if expr.type.kind == "b" else f"{expr.type.kind}{8 * expr.type.dtype.itemsize}"
    return "_".join([*(list(variables)[:3] or ["constant"]), kind])
