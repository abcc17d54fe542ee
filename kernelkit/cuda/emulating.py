"""`kk.emulate`: one launch on the emulator, which gives its report instead of raising."""

from __future__ import annotations

from typing import Any

from kernelkit.arch import Arch
from kernelkit.cuda.session import Configuration, at_the_callers_line, dim3, emulated, job_of
from kernelkit.cuda.staging import in_place
from kernelkit.errors import OptionError
from kernelkit.runtime.report import Report
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.settings import resolved

Sizes = int | tuple[int, ...] | list[int]


def emulate(
    kernel: Any,
    grid: Sizes,
    block: Sizes,
    /,
    *args: Any,
    checks: bool = True,
    shared_bytes: int = 0,
    step_limit: int | None = None,
    traced_block: Sizes | None = 0,
    arch: Arch | str | None = None,
) -> Report:
    """Launch a @cuda.jit kernel once on the CPU emulator, in place on its arrays.

    This gives its report whatever that says. What a GPU would not compile or launch raises an
    error. With `checks=False` nothing is checked or counted, and a bad index can crash Python.

    `shared_bytes` is the launch's dynamic shared memory. The accesses of `traced_block` are kept
    in `report.launches[0].accesses`.
    """
    given = {"step_limit": step_limit, "arch": arch}
    options = resolved(**{name: value for name, value in given.items() if value is not None})
    with at_the_callers_line():
        configuration = Configuration.of(grid, block, 0, shared_bytes)
        traced = None if traced_block is None else dim3("traced block", traced_block, padding=0)
        inside = zip(traced or (), configuration.grid, strict=False)
        if not all(0 <= index < max(1, blocks) for index, blocks in inside):
            raise OptionError(f"there is no block {traced_block} to trace in a grid of {grid}.")
        staged = in_place(args)
        with Supervisor(checks, traced) as supervisor:
            report = emulated(job_of(kernel, configuration, staged), options, supervisor)
    staged.copy_back()
    return report
