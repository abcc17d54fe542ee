"""Let the monitor's functions call each other in compiled code, with the types that they declare.

Under numba.njit each would be optimised and turned into machine code by itself, and then again
with every caller. Here they all go into their caller's library, and LLVM sees them once.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, get_type_hints

from numba import extending, types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.compiler_machinery import PassManager
from numba.core.typing import templates

from kernelkit.emulator.checks.monitor.structs import type_for

F = TypeVar("F", bound=Callable[..., Any])

_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.NativeLowering,
)


class _Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """Loops over integers need only these of numba's passes."""

    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("monitor")
        for step in _PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


def compiled(function: F) -> F:
    """Nothing is compiled until compiled code calls it."""
    return _register(function, inline=False)


def inlined(function: F) -> F:
    """The same, for one that runs at nearly every access."""
    return _register(function, inline=True)


def _register(function: F, inline: bool) -> F:
    *parameters, result = map(type_for, get_type_hints(function).values())
    signature = result(*parameters)
    descriptors: dict[Any, Any] = {}  # by library

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if (library := context.active_code_library) not in descriptors:
            flags = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.error_model, flags.forceinline = "numpy", inline
            typing = context.typing_context
            made = _Compiler(typing, context, library, parameters, result, flags, {})
            descriptors[library] = made.compile_extra(function).fndesc
        callee = context.declare_function(builder.module, descriptors[library])
        attributes = () if inline else ("noinline",)  # or rare paths would slow the common ones
        return context.call_conv.call_function(
            builder, callee, result, parameters, args, attributes
        )[1]

    template = templates.make_concrete_template(function.__name__, function, [signature])
    templates.infer_global(function, types.Function(template))
    extending.lower_builtin(function, *parameters)(emit)
    return function
