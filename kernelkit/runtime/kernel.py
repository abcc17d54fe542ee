"""`Kernel`: call it as you would call the function, or look at what it is compiled to."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import FunctionType, MethodType
from typing import Any, overload

from kernelkit.errors import CompileError, OptionError
from kernelkit.frontend.source import plain_function
from kernelkit.options import Options
from kernelkit.runtime.cache import LoweringCache
from kernelkit.runtime.checking.check import Checked, check
from kernelkit.runtime.lowering import Lowering, recosted, refreshed
from kernelkit.runtime.references.functions import Parameters, other_reference, own_reference
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.settings import defaults, resolved
from kernelkit.runtime.tuning import Changes, Compiled, Tuning, tuned

Handler = Callable[["Kernel", tuple[Any, ...], dict[str, Any]], Any]
"""Takes a kernel and the arguments of a call, and gives the call's result."""

_PACKED = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_handler: ContextVar[Handler | None] = ContextVar("handler", default=None)


class Kernel:
    """A function whose loops run as GPU kernels. It is compiled at its first call."""

    __name__: str

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        inherited = function._overrides if isinstance(function, Kernel) else {}
        original: Any = getattr(function, "py_func", function)
        is_bound = isinstance(original, MethodType)
        if not (plain := plain_function(original.__func__ if is_bound else original)):
            raise CompileError(
                f"a kernel is made from a Python function, not from {function!r:.60}. "
                "Write the loops in a `def`, and give options by name."
            )
        functools.update_wrapper(self, plain, updated=())
        self._function = plain
        self._owner = (original.__self__,) if is_bound else ()
        self._given: dict[str, Any] = inherited | options
        if isinstance(passes := options.get("passes"), list):
            self._given["passes"] = tuple(passes)  # as it is now
        self._tuned: dict[str, Any] = {}  # changed in place, since bound methods share it
        self._last_options = (defaults(), self._overrides, resolved(**self._overrides))
        self._cache = LoweringCache(plain)

    @property
    def py_func(self) -> Callable[..., Any]:
        """The function as it was written."""
        return MethodType(self._function, *self._owner) if self._owner else self._function

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """The effects and the result of `py_func(*args, **named)`. Nothing is checked."""
        if handler := _handler.get():
            with intercepted(None):
                return handler(self, args, named)
        options = self._current_options()
        lowering, values = self._cache.get(self._arguments(args, named), options)
        return execute(lowering, values, options).result

    def lower(self, /, *args: Any, **named: Any) -> Lowering:
        """Compile for these arguments, and run nothing."""
        return prepared(self, args, named).for_reading().lowering

    def check(
        self, /, *args: Any, reference: Callable[..., Any] | None = None, **named: Any
    ) -> Report:
        """Run on copies, and compare with `py_func` run by Python, or with `reference`.

        This gives its report whatever that says. Call `raise_if_failed` on it for an error.
        """
        if reference is not None and not callable(reference):
            raise OptionError(f"reference takes a function like {self.__name__}, not a value.")
        return prepared(self, args, named).for_reading().checked(reference).report

    def tune(self, /, *args: Any, **named: Any) -> Tuning:
        """Search the sizes of tile and block for these arguments, and use the best from now on.

        A GPU times each candidate, on copies. Without one, the cost model ranks them.
        """
        arguments = self._arguments(args, named)

        def compiled(changes: Changes) -> Compiled:
            options = resolved(**(self._given | dict(changes)))
            lowering, values = self._cache.get(arguments, options)
            return recosted(lowering, values, options), values, options

        tuning = tuned(compiled)
        self._tuned.clear()
        self._tuned.update(tuning.options)
        return tuning

    def __get__(self, instance: object, owner: type | None = None) -> Kernel:
        if instance is None or self._owner:
            return self
        bound = object.__new__(type(self))
        vars(bound).update(vars(self), _owner=(instance,))  # it shares the cache
        return bound

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickle by name, as a function does, and without what was compiled."""
        if getattr(sys.modules.get(self.__module__), self.__name__, None) is self:
            return str(self.__name__)
        return functools.partial(Kernel, **self._overrides), (self.py_func,)

    def __repr__(self) -> str:
        return f"<Kernel {self.__name__}({', '.join(self._signature.parameters)})>"

    @property
    def _signature(self) -> inspect.Signature:
        """Not kept, since autoreload changes a function's parameters and defaults in place."""
        return inspect.signature(self._function, follow_wrapped=False)

    @property
    def _overrides(self) -> dict[str, Any]:
        return self._given | self._tuned

    def _current_options(self) -> Options:
        """Checking options is slow beside a small call, so it is done only after a change."""
        old_defaults, old_overrides, options = self._last_options
        if old_defaults is not defaults() or old_overrides != self._overrides:
            options = resolved(**self._overrides)
            self._last_options = (defaults(), self._overrides, options)
        return options

    def _arguments(self, args: tuple[Any, ...], named: Mapping[str, Any]) -> Mapping[str, Any]:
        args, code = (*self._owner, *args), self._function.__code__
        is_simple = not (code.co_kwonlyargcount or code.co_flags & _PACKED)
        if is_simple and not named and len(args) == code.co_argcount:  # far quicker than `bind`
            return dict(zip(code.co_varnames, args, strict=False))
        try:
            bound = self._signature.bind(*args, **named)
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        bound.apply_defaults()
        return bound.arguments


@overload
def kernel(function: Callable[..., Any], /, **options: Any) -> Kernel: ...
@overload
def kernel(**options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a `Kernel` of a function: `kernel(f, **options)`, `@kernel` or `@kernel(**options)`.

    The options are `target`, `arch`, `skip`, `block`, `tile`, `reduce`, `step_limit` and `passes`.
    `configure` sets their defaults.
    """
    if function is None:
        resolved(**options)  # so that a bad option is reported on its own line
        return functools.partial(Kernel, **options)
    return Kernel(function, **options)


@dataclass(frozen=True)
class Call:
    """A call that is compiled, and has not run."""

    function: FunctionType
    parameters: Parameters
    lowering: Lowering
    values: Mapping[str, Any]
    options: Options

    def for_reading(self) -> Call:
        """With the present globals in the source and sizes in the costs, which no run needs."""
        lowering = refreshed(self.lowering, self.values)
        return replace(self, lowering=recosted(lowering, self.values, self.options))

    def checked(
        self, reference: Callable[..., Any] | None = None, supervisor: Supervisor | None = None
    ) -> Checked:
        """Run on copies, and compare with the kernel's own function or with another."""
        if reference is None:
            against = own_reference(self.function, self.lowering.program.signature)
        else:
            against = other_reference(reference, self.parameters)
        with as_plain_python():
            return check(self.lowering, self.values, self.options, against, supervisor)


def prepared(
    kernel: Kernel, args: tuple[Any, ...], named: Mapping[str, Any], **overrides: Any
) -> Call:
    """Compile a call. `overrides` come before the defaults, but after the kernel's own options."""
    options = resolved(**(overrides | kernel._overrides))
    arguments = kernel._arguments(args, named)
    lowering, values = kernel._cache.get(arguments, options)
    names = list(arguments)[len(kernel._owner) :]
    defaulted = [name for name in names[len(args) :] if name not in named]
    parameters = Parameters(names, names[: len(args)], list(named), defaulted)
    return Call(kernel._function, parameters, lowering, values, options)


@contextmanager
def intercepted(handler: Handler | None) -> Iterator[None]:
    """Hand each call of a kernel to `handler`. Calls that the handler makes run as usual."""
    token = _handler.set(handler)
    try:
        yield
    finally:
        _handler.reset(token)


def as_plain_python() -> AbstractContextManager[None]:
    """Kernels just call their `py_func`."""

    def call(kernel: Kernel, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        with intercepted(call):
            return kernel.py_func(*args, **named)

    return intercepted(call)
