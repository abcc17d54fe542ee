"""Translate expressions. One that needs statements, such as a helper's call, emits them first."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np

from kernelkit.errors import CompileError, KernelKitError
from kernelkit.frontend.arrays import array_attribute, subscripted
from kernelkit.frontend.calls import call, calling_from, getter_of
from kernelkit.frontend.expand.nests import elementwise
from kernelkit.frontend.frame import Closure, Frame
from kernelkit.frontend.functions import part
from kernelkit.frontend.generators import FOLDS, folded
from kernelkit.frontend.helpers import call_function
from kernelkit.frontend.moves import move
from kernelkit.frontend.operators import binary, comparison
from kernelkit.frontend.outside import constant_value
from kernelkit.frontend.promotion import cast, common_type, python_operator, truth
from kernelkit.frontend.refusals import unsupported
from kernelkit.frontend.source import Function, body_of
from kernelkit.frontend.values import (
    NONE,
    Listed,
    Method,
    Named,
    Slice,
    Static,
    Value,
    describe,
    scalar,
)
from kernelkit.frontend.window import Window
from kernelkit.frontend.zeros import require_arrays
from kernelkit.ir.arithmetic import FALSE, TRUE, integer, negated
from kernelkit.ir.nodes import Apply, Const, Expr, If, Select, View
from kernelkit.ir.ops import Op
from kernelkit.ir.types import BOOL, INT
from kernelkit.limits import EXPRESSIONS, TERMS

Later = Callable[[], Value]


def expression(frame: Frame, node: ast.expr) -> Value:
    if node in frame.in_advance:
        return frame.in_advance.pop(node)
    frame.spend(TERMS, node)
    try:
        with frame.inside(EXPRESSIONS, node):
            return _value(frame, node)
    except KernelKitError as error:
        error.span = error.span or frame.span(node)
        raise


def expressions(frame: Frame, nodes: Sequence[ast.expr]) -> list[Value]:
    """Several in a row, with each `*items` spread out."""
    bare = [node.value if isinstance(node, ast.Starred) else node for node in nodes]
    values = frame.builder.in_order(partial(expression, frame, node) for node in bare)
    spread: list[Value] = []
    for node, value in zip(nodes, values, strict=True):
        if isinstance(node, ast.Starred) and not isinstance(value, tuple):
            raise CompileError("`*` spreads only a tuple here. Name each item.", frame.span(node))
        spread += value if isinstance(node, ast.Starred) and isinstance(value, tuple) else [value]
    return spread


def subscript_parts(frame: Frame, owner: ast.expr, where: ast.expr) -> list[Value]:
    """The two sides of `owner[where]`. As an index, a `range` is an array."""

    def index(node: ast.expr) -> Value:
        match node:
            case ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
                return tuple(frame.builder.in_order(partial(index, item) for item in items))
            case ast.Call(ast.Name("range") as name, args, []):
                if expression(frame, name) == Static(range):
                    return call(frame, node, Static(np.arange), expressions(frame, args), {})
        return expression(frame, node)

    parts = frame.builder.in_order([partial(expression, frame, owner), partial(index, where)])
    require_arrays(frame.builder, parts[1:])
    return parts


def condition(frame: Frame, node: ast.expr) -> Expr:
    """An expression of which only the truth matters."""
    if isinstance(node, ast.BoolOp):
        operands = [partial(condition, frame, value) for value in node.values]
        return scalar(_short_circuit(frame, isinstance(node.op, ast.And), operands))
    match value := expression(frame, node):
        case Static() | tuple():
            return Const(_known_truth(frame, value), BOOL)
        case View() | Window():
            reason = "a whole array is not a condition. Use `.any()` or `.all()`."
            raise CompileError(reason, frame.span(node))
    return truth(scalar(value))


def _known_truth(frame: Frame, value: Static | tuple[Value, ...]) -> bool:
    if isinstance(value, tuple):
        return bool(value)
    return frame.builder.outside.decided(lambda: value.value)


def _value(frame: Frame, node: ast.expr) -> Value:
    builder = frame.builder
    match node:
        case ast.Constant(value):
            return constant_value(value)
        case ast.Name(name):
            return frame.read(name)
        case ast.Tuple(items):
            return tuple(expressions(frame, items))
        case ast.List([_, *_] as items):
            return Listed(expressions(frame, items))
        case ast.Slice(start, stop, step):
            given = iter(expressions(frame, [each for each in (start, stop, step) if each]))
            return Slice(*(next(given) if each else NONE for each in (start, stop, step)))
        case ast.Attribute(owner, name):
            return _attribute(frame, node, expression(frame, owner), name)
        case ast.Subscript(owner, where):
            return subscripted(builder, *subscript_parts(frame, owner, where))
        case ast.BinOp(left, operator, right):
            return binary(builder, operator, *expressions(frame, [left, right]))
        case ast.UnaryOp(ast.Not(), operand):
            return cast(negated(condition(frame, operand)), BOOL)
        case ast.UnaryOp(ast.UAdd(), operand):
            return elementwise(builder, _positive, expression(frame, operand))
        case ast.UnaryOp(operator, operand):
            op = Op.NEG if isinstance(operator, ast.USub) else Op.INVERT
            return elementwise(builder, partial(_unary, op), expression(frame, operand))
        case ast.Compare(left, operators, others):
            return _chain(frame, partial(expression, frame, left), operators, others)
        case ast.BoolOp(operator, values):
            operands = [partial(expression, frame, value) for value in values]
            return _short_circuit(frame, isinstance(operator, ast.And), operands)
        case ast.IfExp(test, then, otherwise):
            branches = [partial(expression, frame, branch) for branch in (then, otherwise)]
            return _choice(frame, condition(frame, test), *branches)
        case ast.Call(function, [ast.GeneratorExp() | ast.ListComp() as generator, *args]):
            callee, *passed = expressions(frame, [function, *args])
            if not isinstance(callee, Static) or callee not in FOLDS:
                return expression(frame, generator)  # which refuses it
            return folded(frame, node, generator, callee, passed)
        case ast.Call(function, args, keywords) if all(keyword.arg for keyword in keywords):
            callee, *passed = expressions(frame, [function, *args, *(k.value for k in keywords)])
            count = len(passed) - len(keywords)
            named = {k.arg or "": v for k, v in zip(keywords, passed[count:], strict=True)}
            return call(frame, node, callee, passed[:count], named)
        case ast.Lambda():
            return closure(frame, node, "function")
    raise unsupported(node)


def _positive(operand: Value) -> Expr:
    number = scalar(operand)
    return cast(number, INT) if number.type == BOOL else number


def _unary(op: Op, operand: Value) -> Expr:
    return python_operator(op, scalar(operand))


def closure(frame: Frame, node: Function, name: str) -> Static:
    """The value of an inner `def` or a lambda. Its body is translated at each call."""
    spec, parameter = node.args, inspect.Parameter
    if spec.vararg or spec.kwarg or spec.kwonlyargs or getattr(node, "decorator_list", None):
        raise CompileError("an inner function takes only plain arguments. Define this one outside.")
    names = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
    values = [frame.builder.held(value) for value in expressions(frame, spec.defaults)]
    defaults = [parameter.empty] * (len(names) - len(values)) + values
    parameters = [
        parameter(name, parameter.POSITIONAL_OR_KEYWORD, default=default)
        for name, default in zip(names, defaults, strict=True)
    ]
    known = frame.builder.definitions
    definition = known.setdefault(node, replace(frame.definition, name=name, body=body_of(node)))
    return Static(Closure(definition, frame.path, inspect.Signature(parameters), frame))


def _attribute(frame: Frame, node: ast.Attribute, owner: Value, name: str) -> Value:
    match owner, name:
        case (View() | Window()) as view, _:
            return array_attribute(calling_from(frame, node), view, name)
        case Static(known), _ if getter := getter_of(known, name):
            return call_function(frame, node, getter, [owner], {})
        case Static(known), _:
            if not hasattr(known, name):
                raise CompileError(f"{describe(owner)} has no `{name}`. Check the spelling.")
            if _never_changes(known):
                return constant_value(getattr(known, name))
            hint = f"{node.value.id}_{name}" if isinstance(node.value, ast.Name) else name
            fresh = partial(frame.builder.names.fresh, hint)
            home = vars(known) if isinstance(known, ModuleType) else known  # as for its globals
            read = partial(getattr, known, name)
            return frame.builder.outside.captured((id(home), name), read, fresh)
        case Named() as items, _ if name in items.fields:
            return subscripted(frame.builder, items, integer(items.fields.index(name)))
        case tuple(), _ if not hasattr(list, name):
            raise CompileError(f"`.{name}` of a tuple is not supported. Unpack the tuple instead.")
        case tuple(), _:
            raise CompileError(
                f"`.{name}` of a list or a tuple is not supported. Make an array that is long "
                "enough with np.empty, and count the items that you store in it."
            )
        case _, "real" | "imag":
            return part(Op[name.upper()], None, owner)
        case _, "dtype":
            return Static(scalar(owner).type.dtype)
        case _, "astype" | "item" | "conj" | "conjugate":
            return Method(scalar(owner), name)
    raise CompileError(f"`.{name}` of {describe(owner)} is not supported. Is an array meant here?")


def _never_changes(owner: object) -> bool:
    if isinstance(owner, ModuleType):
        return owner.__name__.partition(".")[0] in ("math", "cmath", "numpy")
    return isinstance(owner, np.dtype | np.iinfo | np.finfo | np.ufunc)


def _chain(
    frame: Frame, left: Later, operators: Sequence[ast.cmpop], others: Sequence[ast.expr]
) -> Value:
    """`a < b < c` is `a < b and b < c`, with `b` evaluated once."""
    builder = frame.builder
    first, middle = builder.in_order([left, partial(expression, frame, others[0])])
    test = comparison(builder, operators[0], first, middle)
    if len(others) == 1:
        return test
    rest = partial(_chain, frame, lambda: middle, operators[1:], others[1:])
    return _short_circuit(frame, True, [lambda: test, rest])


def _short_circuit(frame: Frame, is_and: bool, operands: Sequence[Later]) -> Value:
    first = operands[0]()
    for operand in operands[1:]:
        if isinstance(first, Static | tuple):  # as in `scale or 1.0`, where `scale` is None
            first = operand() if _known_truth(frame, first) == is_and else first
            continue
        left = scalar(first)
        left = left if left.type.kind == "b" else frame.builder.shared(left)
        branches: list[Later] = [operand, partial(_decided, left, is_and)]
        first = _choice(frame, truth(left), *(branches if is_and else branches[::-1]))
    return first


def _decided(left: Expr, is_and: bool) -> Expr:
    """The value of `left and ...` when the right side is not reached."""
    return Const(not is_and, left.type) if left.type.kind == "b" else left


def _choice(frame: Frame, test: Expr, then: Later, otherwise: Later) -> Value:
    """`then if test else otherwise`: one expression, or an `if` where a side needs statements."""
    if isinstance(test, Const):
        return then() if test.value else otherwise()
    builder = frame.builder
    with builder.nested() as then_effects:
        first = then()
    builder.forget_recent()
    with builder.nested() as other_effects:
        second = otherwise()
    builder.forget_recent()
    builder.unnamed = None
    if isinstance(first, Expr) and isinstance(second, Expr) and not then_effects + other_effects:
        return _select(test, first, second)
    result = frame.variables(builder.names.fresh("choice"), [first, second], key=None)
    for effects, value in ((then_effects, first), (other_effects, second)):
        with builder.nested() as moves:
            move(builder, result, value)
        builder.forget_recent()
        effects += moves
    builder.emit(If(test, tuple(then_effects), tuple(other_effects)))
    return result


def _select(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    type = common_type([then, otherwise])
    if type.kind == "b" and otherwise == replace(FALSE, type=otherwise.type):
        return Apply(Op.AND, (test, then), type)
    if type.kind == "b" and then == replace(TRUE, type=then.type):
        return Apply(Op.OR, (test, otherwise), type)
    return Select(test, cast(then, type), cast(otherwise, type), type)
