"""Run a hand-written answer on the emulator, and see that it is the kernels that do the work.

A host function is given device arrays. So it cannot compute with NumPy unless it copies them
to the host, and we hear of every copy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from kernelkit.cuda.arrays import DeviceArray, Observer
from kernelkit.cuda.callers import callers_line, callers_name_for
from kernelkit.cuda.redirect import Redirection
from kernelkit.cuda.session import Configuration, emulated, heard_by, job_of
from kernelkit.cuda.staging import as_numba_would
from kernelkit.errors import Span
from kernelkit.grading.cases import Case
from kernelkit.grading.form import heading_of, require_finished
from kernelkit.grading.verdict import Rejected
from kernelkit.grading.watchdog import blamed_on, unwatched, watched
from kernelkit.runtime.checking.tolerance import same
from kernelkit.runtime.devices.targets import ASKED_FOR_EMULATOR
from kernelkit.runtime.kernel import as_plain_python
from kernelkit.runtime.references.reference import named_results
from kernelkit.runtime.report import Report, Transfer, merged
from kernelkit.runtime.running.copies import arrays_in
from kernelkit.runtime.running.supervisor import Supervisor, is_unsafe
from kernelkit.runtime.settings import defaults

MOST_LAUNCHES = 1000
MOST_THREADS = 2**24
_IN_A_KERNEL = "This exercise wants the work done by a kernel of your own."


class _Stopped(BaseException):
    """A launch had a fault after which nothing can run."""


class _Given(DeviceArray):
    """An argument of the answer. It says why NumPy's ways do not work on it."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        message = "This is a device array, and the host cannot compute with it."
        raise Rejected("host-work", message, callers_line(), _IN_A_KERNEL)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _refuse
    __truediv__ = __rtruediv__ = __matmul__ = __pow__ = __lt__ = __gt__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a device array has no attribute {name!r}")
        if name in ("copy", "flatten", "fill"):
            raise AttributeError(
                f"a device array has no .{name}. Make another with cuda.device_array_like(a), "
                "and fill it with b[:] = a or b[:] = 0."
            )
        self._refuse()

    def _derived(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> DeviceArray:
        view = super()._derived(change)
        return _Given(view.memory, view.written)

    def transpose(self, axes: Any = None) -> NoReturn:
        raise Rejected("host-work", "The library transposes here.", callers_line(), _IN_A_KERNEL)


class Session(Observer):
    """One call of an answer. `kept` names the arrays that it may only read."""

    def __init__(self, case: Case, kept: list[str], supervisor: Supervisor) -> None:
        self._arrays = {
            name: _Given(
                array.copy("A"), np.zeros_like(array, bool) if name in case.outputs else None
            )
            for name, array in arrays_in(case.arguments).items()
        }
        self._case, self._kept, self._supervisor = case, kept, supervisor
        self._reports = [Report(ASKED_FOR_EMULATOR.name, ASKED_FOR_EMULATOR.device)]
        self._transfers: list[Transfer] = []
        self._fetches: list[tuple[int, Span | None]] = []  # bytes copied to the host, and where
        self._as_kernels_left = self._contents()
        self._worked_on: dict[int, NDArray[Any]] = {}

    @property
    def report(self) -> Report:
        report = merged(self._reports)
        filled = all(a.written is None or a.written.all() for a in self._arrays.values())
        findings = (f for f in report.findings if f.kind != "never-written" or not filled)
        return replace(report, findings=tuple(findings), transfers=tuple(self._transfers))

    def run(self, host: Callable[..., Any], answer: FunctionType) -> dict[str, Any] | None:
        """Gives the arrays and the results, or None if a fault stopped it."""
        arguments = {**self._case.arguments, **self._arrays}
        try:
            with self._listening(answer.__globals__), blamed_on(answer), watched(answer):
                result = host(*arguments.values())
        except _Stopped:
            return None
        has_work = result is not None or self._kept != list(self._arrays)
        if has_work and len(self._reports) == 1:
            raise Rejected("host-work", "No kernel was launched.", heading_of(answer), _IN_A_KERNEL)
        self._require_host_only_moved_data(heading_of(answer))
        results = {n: getattr(value, "memory", value) for n, value in named_results(result).items()}
        return self._contents() | results

    def require_little_fetched(self, expected: Mapping[str, Any]) -> None:
        """The host may finish a sum, or fetch its result. Ask this of a large input only."""
        returned = sum(np.asarray(v).nbytes for n, v in expected.items() if n not in self._arrays)
        largest = max((array.nbytes for array in self._arrays.values()), default=0)
        fetched = sum(size for size, _ in self._fetches)
        if fetched > returned and fetched - returned >= largest:
            raise Rejected(
                "host-work",
                f"{fetched:,} bytes are copied to the host, as much as the whole input.",
                max(self._fetches, key=lambda fetch: fetch[0])[1],
                "Keep the data on the device, and make temporaries with cuda.device_array.",
            )

    def copying(self, array: object, to: Literal["device", "host"], size: int) -> None:
        self._transfers.append(Transfer(callers_name_for(array), to, size))
        if to == "device":
            return
        self._fetches.append((size, callers_line()))
        for name in self._kept if isinstance(array, DeviceArray) else ():
            if np.may_share_memory(vars(array)["memory"], self._arrays[name].memory):
                raise Rejected(
                    "host-work",
                    f"The host reads `{name}` here.",
                    callers_line(),
                    f"{_IN_A_KERNEL} `{name}` is on the device already: pass it on as it is, "
                    "and make temporaries with cuda.device_array.",
                )

    def _launch(self, kernel: Any, configuration: Configuration, args: Sequence[Any]) -> None:
        with unwatched():
            self._require_room_for(configuration)
            self._require_host_only_moved_data(callers_line())
            staged = as_numba_would(args)
            job = job_of(kernel, configuration, staged)
            require_finished(kernel.py_func)
            report = emulated(job, defaults(), self._supervisor, in_full=True)
            self._reports.append(report)
            if any(map(is_unsafe, report.findings)):
                raise _Stopped
            staged.copy_back()
            self._as_kernels_left = self._contents()
            self._worked_on |= job.arrays

    def _require_room_for(self, configuration: Configuration) -> None:
        threads = math.prod(configuration.grid) * math.prod(configuration.block)
        if threads > MOST_THREADS:
            message = f"This launches {threads:,} threads, far more than the input needs."
            raise Rejected("budget", message, callers_line(), "Divide by the size of a block.")
        if len(self._reports) > MOST_LAUNCHES:
            message = f"{MOST_LAUNCHES:,} kernels were launched, and the answer had not finished."
            repair = "Does this loop end? Could one launch do many of its iterations?"
            raise Rejected("hang", message, callers_line(), repair)

    def _require_host_only_moved_data(self, place: Span | None) -> None:
        """Between launches it may store one value, or copy from an array that a kernel had."""
        inputs = {id(self._arrays[name].memory) for name in self._kept}
        inputs |= {id(array.memory) for array in self._arrays.values() if array.written is not None}
        sources = [array for key, array in self._worked_on.items() if key not in inputs]
        for name, before in self._as_kernels_left.items():
            now = self._arrays[name].memory.ravel()
            changed = np.flatnonzero(~same(now, before.ravel()))
            if len(np.unique(now[changed])) > 1:
                stretch = now[changed[0] : changed[-1] + 1].tobytes()
                others = (each for each in sources if each is not self._arrays[name].memory)
                if not any(stretch in source.tobytes() for source in others):
                    raise Rejected("host-work", f"The host fills `{name}`.", place, _IN_A_KERNEL)

    def _contents(self) -> dict[str, NDArray[Any]]:
        return {name: array.memory.copy() for name, array in self._arrays.items()}

    @contextmanager
    def _listening(self, namespace: dict[str, Any]) -> Iterator[None]:
        """Even beside a GPU, all of numba.cuda leads to the emulator for now."""
        redirection = Redirection(emulated=True)
        stand_ins = redirection.imported_functions(namespace)
        originals = {name: namespace[name] for name in stand_ins}
        try:
            namespace.update(stand_ins)
            with redirection.switched(on=True), heard_by(self, self._launch), as_plain_python():
                yield
        finally:
            namespace.update(originals)
