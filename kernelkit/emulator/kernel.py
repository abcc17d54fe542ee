"""Compile a kernel for the CPU, and launch it."""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from kernelkit.arch import DEFAULT_ARCH, Arch, Dim3
from kernelkit.emulator.arguments import argument_types, kinds
from kernelkit.emulator.blocks import BlockCode, Divergence, compile_blocks
from kernelkit.emulator.cache import Cache
from kernelkit.emulator.lowering import compile_thread
from kernelkit.emulator.native import located_errors
from kernelkit.emulator.source import python_function
from kernelkit.emulator.translate import Translation, translate
from kernelkit.emulator.workers import run_all
from kernelkit.errors import CompileError, KernelKitError, Span

_BY_TEXT: Cache[BlockCode] = Cache()
_BY_DISPATCHER: WeakKeyDictionary[Any, dict[Hashable, CompiledKernel]] = WeakKeyDictionary()


@dataclass(frozen=True)
class CompiledKernel:
    """Kernels with the same text share `code`. `sites` are this one's own places in its file."""

    name: str
    code: BlockCode
    sites: tuple[Span, ...]
    types: tuple[Any, ...]
    kinds: tuple[object, ...]

    def launch(
        self, grid: Dim3, block: Dim3, args: Sequence[object], arch: Arch = DEFAULT_ARCH
    ) -> None:
        """Run every thread of the grid. The kernel works in place on the arrays in `args`."""
        grid, block, args = _dim3("grid", grid), _dim3("block", block), tuple(args)
        self._check(grid, block, args, arch)
        code, words = self.code, self.code.scratch_words(math.prod(block))

        def run(flag: int, first: int, last: int) -> None:
            if fault := code.run(flag, first, last, grid, block, np.empty(words, np.int64), args):
                raise self._divergence_error(Divergence(*fault), grid, block)

        run_all(run, math.prod(grid))

    def _check(self, grid: Dim3, block: Dim3, args: Sequence[object], arch: Arch) -> None:
        if kinds(args) != self.kinds and (given := argument_types(args)) != self.types:
            raise KernelKitError(
                f"{self.name} was compiled for {self.types}, not {given}. "
                "Call compile_kernel with these arguments."
            )
        if fault := arch.block_fault(block) or arch.grid_fault(grid):
            raise KernelKitError(f"a GPU would refuse to launch {self.name}: {fault}")
        layout = self.code.thread.layout
        if layout.shared.size > arch.max_static_shared_bytes:
            sizes = layout.shared_bytes_by_site
            raise KernelKitError(
                f"a GPU would refuse to launch {self.name}: a block has at most "
                f"{arch.max_static_shared_bytes} bytes of static shared memory, "
                f"not {layout.shared.size}. Make this array smaller.",
                self.sites[max(sizes, key=sizes.__getitem__)],
            )

    def _divergence_error(self, fault: Divergence, grid: Dim3, block: Dim3) -> KernelKitError:
        barriers = self.code.thread.barrier_sites
        here, there = self.sites[barriers[fault.point]], self.sites[barriers[fault.other_point]]
        other = f"the one on line {there.line}" if there != here else "it through another call"
        return KernelKitError(
            f"the threads of block {_position(fault.block, grid)} wait at different barriers: "
            f"thread {_position(fault.thread, block)} is at this one, and "
            f"thread {_position(fault.other_thread, block)} has reached {other}. "
            "Move the barrier to where all of them pass it together.",
            here,
        )


def compile_kernel(kernel: object, args: Sequence[object]) -> CompiledKernel:
    """Compile a @cuda.jit function for arguments like `args`, unless that has been done already.

    As on a GPU, the kernel keeps the values that its globals have when it is compiled.
    """
    if not (function := python_function(kernel)):
        raise CompileError(f"{kernel!r} is not a kernel. Put @cuda.jit above it.")
    compiled, key = _BY_DISPATCHER.setdefault(kernel, {}), kinds(args)
    if found := compiled.get(key):
        return found
    translation, types = translate(function), argument_types(args)
    translation.function.check_argument_count(len(args))
    code = _BY_TEXT.get((translation.function.key, types), lambda: _compile(translation, types))
    compiled[key] = CompiledKernel(function.__name__, code, translation.sites, types, key)
    return compiled[key]


def _compile(kernel: Translation, types: tuple[Any, ...]) -> BlockCode:
    with located_errors(kernel.function.tree.name, kernel.function.files):
        return compile_blocks(compile_thread(kernel, types), types)


def _dim3(what: str, sizes: Dim3) -> Dim3:
    """The compiled loop would take other things without a word, and misread them."""
    try:
        x, y, z = sizes
        return operator.index(x), operator.index(y), operator.index(z)
    except (TypeError, ValueError):
        raise KernelKitError(f"a {what} is three integers (x, y, z), not {sizes!r}") from None


def _position(number: int, sizes: Dim3) -> Dim3:
    row, x = divmod(number, sizes[0])
    z, y = divmod(row, sizes[1])
    return x, y, z
