"""Run the user's own code among other surroundings, with no change to the real ones.

Code finds arrays, helpers and NumPy itself through its globals, its closure and its defaults. A
`Swap` makes a copy of a function in which these lead to stand-ins, to any depth.
"""

from __future__ import annotations

import copy
import inspect
import sys
from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numba
from numba.extending import is_jitted

from kernelkit.edits import names_in_code
from kernelkit.frontend.source import plain_function
from kernelkit.runtime.references.powers import POW, Tree, code_with_pow_calls, with_pow_calls

_LIBRARIES = sys.stdlib_module_names | {"kernelkit", "numba", "numpy"}
_MATHEMATICS = ("numpy", "math", "cmath")


class Swap:
    """Call it with any value, to get what this run should use in its place.

    With `compiled`, the user's functions come back under `numba.njit`.
    """

    def __init__(self, stand_ins: Iterable[tuple[Any, Any]], compiled: bool = False) -> None:
        # By identity. Each entry holds on to its original, so that the id cannot pass to another.
        self._known = {id(old): (old, new) for old, new in stand_ins}
        self._replaced = frozenset(self._known)
        self._compiled = compiled
        self._own_packages: set[str] = set()

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._known:
            self._known[id(value)] = (value, value)  # for a function that refers to itself
            self._known[id(value)] = (value, self._stand_in(value))
        return self._known[id(value)][1]

    def own(self, function: FunctionType) -> Any:
        """The stand-in for a function that is the user's, even if its package is installed."""
        self._own_packages.add(_package(function.__module__))
        return self(function)

    def original(self, value: Any) -> Any:
        """The function, module or object that a run's value is this swap's own copy of, if any."""
        if isinstance(value, MethodType):
            return MethodType(self.original(value.__func__), self.original(value.__self__))
        made = (pair for key, pair in self._known.items() if key not in self._replaced)
        return next((old for old, new in made if new is value), value)

    def namespace(self, names: Mapping[str, Any], code: CodeType) -> dict[str, Any]:
        """A copy of `names` for `code` to run in, with a stand-in for all that it mentions."""
        swapped = {name: self(names[name]) for name in names_in_code(code) if name in names}
        return {**names, **swapped, POW: self(pow), "pow": self(names.get("pow", pow))}

    def syntax(self, tree: Tree) -> Tree:
        """For a function with no `def` in any file: what to compile it from, before the swap."""
        return with_pow_calls(tree) if self._replaces_pow else tree

    @property
    def _replaces_pow(self) -> bool:
        return id(pow) in self._replaced

    def _stand_in(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, MethodType):
            return MethodType(self(value.__func__), self(value.__self__))
        if function := plain_function(value):
            if self._is_library(function.__module__) or (is_jitted(value) and not self._compiled):
                return value
            return self._function(function)
        return self._class(value) if isinstance(value, type) else self._object(value)

    def _object(self, value: Any) -> Any:
        kind, attributes = self(type(value)), getattr(value, "__dict__", {})
        has_new_methods = kind is not type(value) and id(type(value)) not in self._replaced
        if not has_new_methods and not self._replaces_any(attributes):
            return value
        holder = copy.copy(value)
        getattr(holder, "__dict__", {}).update({k: self(v) for k, v in attributes.items()})
        if has_new_methods:
            object.__setattr__(holder, "__class__", kind)  # even if it is frozen
        return holder

    def _class(self, kind: type) -> type:
        """A subclass, if some methods reach what is replaced through their globals."""
        if self._compiled or type(kind) not in (type, ABCMeta):  # an Enum can have no subclass
            return kind
        own = (base for base in kind.__mro__ if not self._is_library(base.__module__))
        members = {name: inspect.getattr_static(kind, name) for base in own for name in vars(base)}
        methods = {name: new for name, old in members.items() if (new := self._method(old))}
        return type(kind.__name__, (kind,), {**methods, "__slots__": ()}) if methods else kind

    def _method(self, member: Any) -> Any:
        """None for a member that needs no stand-in."""
        match member:
            case property(fget=getter) if new := self._method(getter):
                return member.getter(new)
            case staticmethod() | classmethod() if new := self._method(member.__func__):
                return type(member)(new)
            case FunctionType() if self(member).__globals__ is not member.__globals__:
                return self(member)
        return None

    def _is_library(self, module: str | None) -> bool:
        """A library is left alone: a copy of its globals would split any state that is there."""
        if (package := _package(module)) in self._own_packages:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in _LIBRARIES or "site-packages" in file or "dist-packages" in file

    def _replaces_any(self, attributes: Mapping[str, Any]) -> bool:
        return not self._replaced.isdisjoint(map(id, attributes.values()))

    def _module(self, module: ModuleType) -> ModuleType:
        if module.__name__ in _MATHEMATICS:
            return _ModuleView(module, self) if self._replaces_any(vars(module)) else module
        return module if self._is_library(module.__name__) else _ModuleView(module, self)

    def _function(self, function: FunctionType) -> Any:
        code = code_with_pow_calls(function) if self._replaces_pow else function.__code__
        old, scope = function.__globals__, self.namespace(function.__globals__, code)
        is_unchanged = all(scope[name] is old[name] for name in names_in_code(code) if name in old)
        if is_unchanged and not self._replaces_pow:
            scope = old  # so that a `global` statement still has its effect
        defaults = tuple(map(self, function.__defaults__ or ()))
        closure = tuple(map(self._cell, function.__closure__ or ()))
        new = FunctionType(code, scope, function.__name__, defaults or None, closure or None)
        new.__dict__ = function.__dict__
        new.__kwdefaults__ = {k: self(v) for k, v in (function.__kwdefaults__ or {}).items()}
        return numba.njit(new, boundscheck=True, nogil=True) if self._compiled else new

    def _cell(self, cell: CellType) -> CellType:
        with suppress(ValueError):  # it is empty
            if (new := self(cell.cell_contents)) is not cell.cell_contents:
                return CellType(new)
        return cell


class _ModuleView(ModuleType):
    def __init__(self, module: ModuleType, swap: Callable[[Any], Any]) -> None:
        super().__init__(module.__name__)

        def member(name: str) -> Any:
            setattr(self, name, value := swap(getattr(module, name)))
            return value

        vars(self)["__getattr__"] = member  # a module's hook for the names that it lacks


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]
