"""Hand-written kernels in a cell: their launches, their copies, and taking both back."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kernelkit.cuda.arrays import DeviceArray, Observer
from kernelkit.cuda.callers import callers_name_for
from kernelkit.cuda.dispatch import Launches, adopt
from kernelkit.cuda.on_gpu import GpuLaunches
from kernelkit.cuda.redirect import Redirection, lasting_names
from kernelkit.cuda.session import (
    Configuration,
    emulated,
    heard_by,
    job_of,
    require_emulator_allowed,
)
from kernelkit.cuda.staging import as_numba_would
from kernelkit.errors import Span
from kernelkit.frontend.cell.exposure import reads
from kernelkit.frontend.mirrors import Mirrors
from kernelkit.frontend.source import bound_names, own_nodes
from kernelkit.notebook.cell.reference import CellReference
from kernelkit.notebook.cell.undo import Undo
from kernelkit.options import Options
from kernelkit.runtime.checking.compare import is_numeric
from kernelkit.runtime.devices.targets import best_target, target_for
from kernelkit.runtime.report import Report, Transfer
from kernelkit.runtime.running.supervisor import Supervisor


class HandWritten(Observer):
    """A statement that launches a kernel or copies to the host counts as a compiled one."""

    def __init__(
        self,
        options: Options,
        supervisor: Supervisor,
        undo: Undo,
        reference: CellReference | None,
        add: Callable[[Any, Report], None],
    ) -> None:
        self._copies: list[Transfer] = []
        self._options, self._supervisor, self._undo = options, supervisor, undo
        self._reference, self._add = reference, add
        self._target = target_for(options)
        self._gpu = None
        if self._target.name == "gpu":
            self._gpu = GpuLaunches(self._target, options, supervisor)
        self._redirection = Redirection(emulated=self._gpu is None)
        self._statement: ast.stmt | None = None  # the running one, until its arrays are saved
        self._variables_before: dict[str, Any] = {}
        self._counts = False  # whether the running statement counts as a compiled one
        self._has_launched = False
        self._left_unwritten: dict[Span | None, list[NDArray[Any]]] = {}  # by the advice's line

    @contextmanager
    def active(self) -> Iterator[None]:
        namespace = self._undo.namespace
        if best_target().name != "gpu":
            namespace.update(self._redirection.imported_functions(namespace))
        try:
            with self._redirection.switched(on=True), heard_by(self, self._launch):
                yield
        finally:
            self._note_assignments()
            has_kernels = any(isinstance(value, Launches) for value in namespace.values())
            if (self._has_launched or has_kernels) and best_target().name != "gpu":
                namespace.update(lasting_names(namespace))

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For generated code, which has a record of its own, and for the reference."""
        with self._redirection.switched(on=False), heard_by(Observer(), None):
            yield

    def completed(self, report: Report) -> Report:
        """With the cell's copies, and with no advice on elements that a later launch wrote."""
        filled = [
            span
            for span, masks in self._left_unwritten.items()
            if masks and all(mask.all() for mask in masks)
        ]
        kept = (f for f in report.findings if f.kind != "never-written" or f.span not in filled)
        return replace(report, findings=tuple(kept), transfers=(*report.transfers, *self._copies))

    def begin_statement(self, node: ast.stmt) -> None:
        namespace = self._undo.namespace
        self._statement, self._counts = node, False
        before = {name: namespace.get(name) for name in bound_names([node])}
        self._variables_before = {
            name: old for name, old in before.items() if is_numeric(old) or type(old) is DeviceArray
        }
        attributes = (each.attr for each in own_nodes([node]) if isinstance(each, ast.Attribute))
        if self._gpu and "copy_to_host" in attributes:  # a GPU's arrays do not report their copies
            self._count_statement()

    def end_statement(self) -> None:
        self._note_assignments()
        if self._counts and self._has_launched and self._reference:
            self._reference.note_outcome()

    def _note_assignments(self) -> None:
        if self._counts:
            self._undo.note_assigned(self._variables_before)
        self._variables_before = {}

    def _count_statement(self) -> None:
        """In `y[:] = d_y.copy_to_host()` it is Python that writes, so save all that is named."""
        if self._statement:
            named = (self._undo.namespace.get(name.id) for name in reads([self._statement]))
            self._undo.before_writing(each for each in named if isinstance(each, np.ndarray))
        self._statement, self._counts = None, True

    def before_writing(self, *arrays: NDArray[Any] | None) -> None:
        self._undo.before_writing(array for array in arrays if array is not None)

    def copying(self, array: object, to: Literal["device", "host"], size: int) -> None:
        self._copies.append(Transfer(callers_name_for(array), to, size))
        if to == "host":
            self._count_statement()

    def _launch(self, kernel: Any, configuration: Configuration, args: Sequence[Any]) -> None:
        is_emulated = isinstance(kernel, Launches) or any(type(a) is DeviceArray for a in args)
        if self._gpu and not is_emulated and str(kernel.py_func.__module__).startswith("numba"):
            with self.paused():  # one of numba's own, as behind `d_x[:] = 0`
                kernel[*vars(configuration).values()](*args)
            return
        self._count_statement()
        if self._reference and not self._has_launched:
            with self.paused():
                self._reference.before_launch()
        self._has_launched = True
        if self._gpu and not is_emulated:
            with self.paused():
                self.before_writing(*(a for a in map(Mirrors(), args) if isinstance(a, np.ndarray)))
                report = self._gpu.launch(kernel, configuration, args)
        else:
            report = self._on_emulator(kernel, configuration, args)
        if self._reference:
            self._reference.after_launch(report.launches[0])
        self._add(kernel, report)

    def _on_emulator(
        self, kernel: Any, configuration: Configuration, args: Sequence[Any]
    ) -> Report:
        require_emulator_allowed(self._options)
        if best_target().name != "gpu":
            adopt(kernel)  # so that later cells can launch it too
        staged = as_numba_would(args)
        job = job_of(kernel, configuration, staged)
        # Even under --no-check, a bad index must not cost the notebook its variables.
        report = emulated(job, self._options, self._supervisor, bounded=True)
        staged.copy_back()
        for each in report.findings:
            if each.kind == "never-written":
                self._left_unwritten[each.span] = [m for m in job.written.values() if not m.all()]
        why = "the kernel or its arrays were made for it" if self._gpu else self._target.device
        return replace(report, device=why)
