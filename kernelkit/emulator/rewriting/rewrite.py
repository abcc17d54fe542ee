"""Make a self-contained copy of a function, which the stop button can end.

    def f(a):                     def f(context, a):
        while a[0] < TOP:   ->        while a[0] < TOP_:                       TOP_: 100
            a[0] = g(math.pi)             poll_(context)                       math_pi_: 3.14159…
                                          a[0] = callee_(context, math_pi_)    callee_: a copy of g

Each global is replaced by its present value, so what matters is what a name stands for and not how
it is spelled. The copy's text and those values are all that decides the compiled code.
"""

from __future__ import annotations

import ast
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any

from kernelkit.emulator import source
from kernelkit.emulator.cache import fingerprint
from kernelkit.emulator.rewriting.names import UNKNOWN, Names
from kernelkit.emulator.rewriting.polling import with_polls
from kernelkit.emulator.rewriting.syntax import bound_arguments, is_starred, nodes_in
from kernelkit.errors import CompileError, KernelKitError

_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass(frozen=True, eq=False)
class Function:
    """A rewritten function. `values` are its globals; those that it calls are Functions too."""

    tree: ast.FunctionDef
    file: str
    values: Mapping[str, object]
    options: Mapping[str, Any]

    @cached_property
    def key(self) -> Hashable:
        values = tuple(
            (name, value.key if isinstance(value, Function) else fingerprint(value))
            for name, value in self.values.items()
        )
        return ast.dump(self.tree), values, repr(self.options)

    @cached_property
    def files(self) -> frozenset[str]:
        callees = (value for value in self.values.values() if isinstance(value, Function))
        return frozenset([self.file]).union(*(callee.files for callee in callees))

    @property
    def parameters(self) -> list[str]:
        """Those of the original: all but the context."""
        return [p.arg for p in self.tree.args.posonlyargs + self.tree.args.args][1:]

    def check_argument_count(self, given: int) -> None:
        names = self.parameters
        if given != len(names):
            count = f"{len(names)} argument{'s' * (len(names) != 1)}"
            raise KernelKitError(f"{self.tree.name}({', '.join(names)}) takes {count}, not {given}")

    def define(self, link: Callable[[object], object]) -> Any:
        """A Python function with this text, in which each global is `link(value)`."""
        namespace = {name: link(value) for name, value in self.values.items()}
        defined: dict[str, Any] = {}
        exec(compile(ast.Module([self.tree], []), self.file, "exec"), namespace, defined)
        return defined[self.tree.name]


class Rewriter(Names, ast.NodeTransformer, ABC):
    """Rewrites one function. A subclass says what the context is, and how to treat a callee."""

    def __init__(self, function: FunctionType, callers: tuple[FunctionType, ...]) -> None:
        super().__init__(function)
        self.function = function
        self.call_chain = (*callers, function)
        self.context = self.fresh("context")

    def flag(self) -> ast.expr:
        """The address of the stop flag."""
        return ast.Name(self.context, ast.Load())

    @abstractmethod
    def callee(self, dispatcher: object, function: FunctionType) -> Function:
        """The copy of a compiled function that this one calls."""

    def rewritten(self, options: Mapping[str, Any]) -> Function:
        tree, parameters = self.tree, self.tree.args
        tree.decorator_list, tree.returns = [], None
        for parameter in nodes_in(parameters, ast.arg):
            parameter.annotation = None
        parameters.defaults = []
        self.generic_visit(tree)
        parameters.defaults = [self.bind("default", v) for v in self.function.__defaults__ or ()]
        (parameters.posonlyargs or parameters.args).insert(0, ast.arg(self.context))
        return Function(ast.fix_missing_locations(tree), self.file, self.values, options)

    def replace_global(self, node: ast.Name | ast.Attribute, value: object) -> ast.expr:
        if source.python_function(value):
            raise CompileError(
                f"the emulator can call `{ast.unparse(node)}` but cannot pass it around. "
                "Call it by name.",
                self.span(node),
            )
        return self.bind(ast.unparse(node).replace(".", "_"), value)

    def visit(self, node: ast.AST) -> Any:
        """Give what replaces a node that node's place in the file, for numba's messages."""
        with self.within(node) if isinstance(node, _SCOPES) else nullcontext():
            result = super().visit(node)
        for new in result if isinstance(result, list) else [result]:
            ast.copy_location(new, node)
        return result

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._locals:
            return node
        if (value := self.value_of(node)) is UNKNOWN:
            raise CompileError(f"name `{node.id}` is not defined", self.span(node))
        return self.replace_global(node, value)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if (value := self.value_of(node)) is not UNKNOWN:
            return self.replace_global(node, value)
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        """Python never evaluates the annotation of a local variable, so it may name anything."""
        if node.value is None:
            return ast.Pass()
        return ast.Assign([self.visit(node.target)], self.visit(node.value))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        dispatcher = self.value_of(node.func)
        if not (function := source.python_function(dispatcher)):
            return self.generic_visit(node)
        if function in self.call_chain:
            raise CompileError("the emulator does not run recursion. Use a loop.", self.span(node))
        if not is_starred(node) and all(keyword.arg for keyword in node.keywords):
            # numba's own message would list the context among the arguments.
            declared = inspect.signature(function, follow_wrapped=False)
            usage = f"write this call as {function.__name__}({', '.join(declared.parameters)})"
            bound_arguments(node, declared, usage, self.span(node))
        return ast.Call(
            self.bind("callee", self.callee(dispatcher, function)),
            [ast.Name(self.context, ast.Load()), *map(self.visit, node.args)],
            [self.visit(keyword) for keyword in node.keywords],
        )

    def visit_For(self, node: ast.For | ast.While) -> list[ast.stmt]:
        self.generic_visit(node)
        return with_polls(node, self, self.flag())

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        return self.visit_For(node)
