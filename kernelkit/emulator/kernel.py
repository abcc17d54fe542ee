"""Compile a kernel for the CPU, and launch it."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from kernelkit.arch import DEFAULT_ARCH, Arch, Dim3
from kernelkit.emulator.arguments import argument_types, converted, kinds
from kernelkit.emulator.cache import Cache
from kernelkit.emulator.checks.inspecting import compile_checked, inspect
from kernelkit.emulator.checks.results import Inspection, Watch
from kernelkit.emulator.checks.watching import Instrumented
from kernelkit.emulator.compiling.lowering import compile_thread
from kernelkit.emulator.device.printing import print_buffer, print_line
from kernelkit.emulator.locating import compile_errors, run_errors
from kernelkit.emulator.native import as_signature, declared_signatures
from kernelkit.emulator.rewriting.signatures import parameter_types
from kernelkit.emulator.rewriting.translate import Translation, translate, uses
from kernelkit.emulator.running.blocks import compile_blocks
from kernelkit.emulator.running.launch_errors import check_launch, mask_bits, stuck_error
from kernelkit.emulator.running.launching import Code, Core, Launch
from kernelkit.emulator.running.scheduler import scheduler
from kernelkit.emulator.running.workers import Progress, run_all, run_in_order
from kernelkit.emulator.source import python_function
from kernelkit.errors import CompileError, KernelKitError

_BY_TEXT: Cache[Code] = Cache()
_BY_DISPATCHER: WeakKeyDictionary[Any, dict[Hashable, CompiledKernel]] = WeakKeyDictionary()


@dataclass(frozen=True)
class CompiledKernel:
    """Kernels with the same text share `code`. `translation` has this one's places in its file."""

    name: str
    code: Code
    translation: Translation
    given_types: tuple[Any, ...]  # before a signature converts them
    kinds: tuple[object, ...]  # the same, in a form that is quicker to compare
    prints: bool
    instrumented: Instrumented | None  # if it was compiled for `inspect`

    def launch(
        self,
        grid: Dim3,
        block: Dim3,
        args: Sequence[object],
        arch: Arch = DEFAULT_ARCH,
        shared_bytes: int = 0,
        progress: Progress | None = None,
    ) -> None:
        """Run every thread of the grid. The kernel works in place on the arrays in `args`."""
        if self.instrumented:
            raise KernelKitError(f"{self.name} was compiled with checks. Call its `inspect`.")
        launch, sites = self.prepare(grid, block, args, arch, shared_bytes), self.translation.sites

        def run(flag: int, first: int, last: int) -> None:
            if stuck := Core(self.code, launch).run(flag, first, last):
                raise stuck_error(stuck, launch, sites)

        with run_errors(self.name, sites):
            if self.prints:  # on one core, so that the lines come in the same order each time
                with print_buffer():
                    run_in_order(run, range(math.prod(launch.grid)), progress)
            else:
                run_all(run, math.prod(launch.grid), progress)

    def inspect(
        self,
        grid: Dim3,
        block: Dim3,
        args: Sequence[object],
        arch: Arch = DEFAULT_ARCH,
        shared_bytes: int = 0,
        watch: Watch | None = None,
    ) -> Inspection:
        """Like `launch`, but it finds faults and counts. It raises no error for a fault."""
        if not self.instrumented:
            raise KernelKitError(f"to inspect {self.name}, compile it with checked=True.")
        launch = self.prepare(grid, block, args, arch, shared_bytes)
        with print_buffer():
            return inspect(self.instrumented, launch, arch, watch or Watch())

    def prepare(
        self, grid: Dim3, block: Dim3, args: Sequence[object], arch: Arch, shared_bytes: int
    ) -> Launch:
        """Refuse what a GPU would, and convert the arguments as the signature says."""
        if kinds(args) != self.kinds and (given := argument_types(args)) != self.given_types:
            raise KernelKitError(
                f"{self.name} was compiled for {self.given_types}, not {given}. "
                "Call compile_kernel with these arguments."
            )
        if self.code.types != self.given_types:
            args = [converted(*pair) for pair in zip(args, self.code.types, strict=True)]
        sizes = _dim3("grid", grid), _dim3("block", block)
        launch = Launch(*sizes, tuple(args), arch.warp_size, operator.index(shared_bytes))
        check_launch(self.name, launch, self.code, self.translation, arch)
        return launch


def compile_kernel(
    kernel: object,
    args: Sequence[object],
    checked: bool = False,
    signature: Any = None,
    bounded: bool = False,
    arch: Arch = DEFAULT_ARCH,
) -> CompiledKernel:
    """Compile a @cuda.jit function for arguments like `args`, unless that has been done already.

    `checked` is for `inspect`. `bounded` makes a bad index in `launch` raise IndexError. A
    `signature` replaces the kernel's own. As on a GPU, globals keep the values that they have now.
    Of `arch`, it takes only the width of a warp, since a mask has a bit for each lane.
    """
    if not (function := python_function(kernel)):
        raise CompileError(f"{kernel!r} is not a kernel. Put @cuda.jit above it.")
    compiled, bits = _BY_DISPATCHER.setdefault(kernel, {}), mask_bits(arch)
    settings = (checked, signature, bounded, bits)
    if found := compiled.get(by_kinds := (kinds(args), settings)):
        return found
    # Several kinds have one type, such as an array and a view of it. They see the same globals.
    if (by_types := (argument_types(args), settings)) not in compiled:
        signatures = (as_signature(signature),) if signature else declared_signatures(kernel)
        translation = translate(function, checked, bounded, bits)
        compiled[by_types] = _compiled_kernel(translation, args, signatures, checked)
    compiled[by_kinds] = replace(compiled[by_types], kinds=kinds(args))
    return compiled[by_kinds]


def _compiled_kernel(
    kernel: Translation, args: Sequence[object], signatures: Sequence[Any], checked: bool
) -> CompiledKernel:
    function, given = kernel.function, argument_types(args)
    function.check_argument_count(len(args))
    taken = parameter_types(kernel.name, signatures, given)
    instrumented = compile_checked(kernel, taken) if checked else None
    if instrumented:
        code = instrumented.code
    else:
        code = _BY_TEXT.get((function.key, taken, kernel.bounded), lambda: _compile(kernel, taken))
    if code.loop is None:
        scheduler(code.has_mail)  # now, so that the first launch's time is its own
    prints = any(value is print_line for value in uses(function))
    return CompiledKernel(kernel.name, code, kernel, given, kinds(args), prints, instrumented)


def _compile(kernel: Translation, taken: tuple[Any, ...]) -> Code:
    with compile_errors(kernel.name, kernel.function.files):
        thread = compile_thread(kernel, taken)
        return Code(thread, taken, None if kernel.scheduled else compile_blocks(thread, taken))


def _dim3(what: str, sizes: Dim3) -> Dim3:
    """The compiled loop would take other things without a word, and misread them."""
    try:
        x, y, z = sizes
        return operator.index(x), operator.index(y), operator.index(z)
    except (TypeError, ValueError):
        raise KernelKitError(f"a {what} is three integers (x, y, z), not {sizes!r}") from None
