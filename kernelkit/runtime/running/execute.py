"""Run a lowering's source once, on the target that the options ask for."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import Signature
from types import FunctionType
from typing import Any

import numpy as np

from kernelkit.codegen.module import Module, load
from kernelkit.emulator import Interruptible, interruptible
from kernelkit.frontend.mirrors import source_of
from kernelkit.ir.nodes import Bind
from kernelkit.ir.remembering import remembered
from kernelkit.ir.walk import contains
from kernelkit.options import Options
from kernelkit.runtime.devices.device import Clock, Device
from kernelkit.runtime.devices.emulated import Emulated, Unified
from kernelkit.runtime.devices.resident import lendable
from kernelkit.runtime.devices.targets import Target, target_for
from kernelkit.runtime.lowering import Lowering, may_stray, require_cuda_warps
from kernelkit.runtime.report import Report, Timing, without_repeats
from kernelkit.runtime.running.copies import arrays_in, with_arrays
from kernelkit.runtime.running.locating import in_generated_code
from kernelkit.runtime.running.overlap import require_safe_memory
from kernelkit.runtime.running.recording import Launcher, Recorder
from kernelkit.runtime.running.sanitizing import Halted, Sanitizer
from kernelkit.runtime.running.supervisor import Supervisor


@dataclass(frozen=True)
class Run:
    result: Any
    report: Report
    finished: bool = True  # False if a fault ended it, which the report has


def execute(
    lowering: Lowering,
    values: Mapping[str, Any],
    options: Options,
    supervisor: Supervisor | None = None,
) -> Run:
    """Run in place on `values`, which has every input by name.

    A run with a supervisor takes more trouble: launches are checked, the emulator gets memory of
    its own, and a GPU is warmed up and timed.
    """
    require_safe_memory(lowering, values)
    target, clock, module = target_for(options), Clock(), lowering.module
    device = _device(target, lowering, clock, measured=supervisor is not None)
    sanitizer, inputs = None, {}
    if supervisor:
        inputs = supervisor.inputs(module, values)
        options = replace(options, arch=lowering.arch)
        sanitizer = Sanitizer(lowering, options, device, clock, supervisor)
    recorder = Recorder(device, clock, module.transfers, sanitizer)
    lent = lendable(lowering.program, values) if target.name == "gpu" else []
    recorder.receive(arrays_in(values), lent)
    host = _host_function(module, recorder, values)
    try:
        # Arithmetic faults give NumPy's values in a kernel, in silence. So they do on the host.
        with device.running(), np.errstate(all="ignore"):
            result = call_by_name(host, lowering.program.signature, values)
    except Halted:
        result = None
    except Exception as error:
        if fault := in_generated_code(error, module):
            raise fault from None
        raise
    recorder.hand_back({name: values[name] for name in lowering.written})
    result = with_arrays(result, source_of)
    launches, transfers = tuple(recorder.launches), tuple(recorder.transfers)
    findings = without_repeats(sanitizer.findings) if sanitizer else ()
    timing = Timing(**clock.by_account)
    report = Report(target.name, target.device, findings, launches, transfers, timing, (lowering,))
    finished = not (sanitizer and sanitizer.is_halted)
    return Run(result, replace(report, inputs=inputs), finished)


def call_by_name(
    function: Callable[..., Any], signature: Signature, values: Mapping[str, Any]
) -> Any:
    """Call with the value of each parameter, by position where the signature allows."""
    parameters = signature.parameters.values()
    args = [values[each.name] for each in parameters if each.kind != each.KEYWORD_ONLY]
    named = {each.name: values[each.name] for each in parameters if each.kind == each.KEYWORD_ONLY}
    return function(*args, **named)


def _device(target: Target, lowering: Lowering, clock: Clock, measured: bool) -> Device:
    if target.name == "gpu":
        require_cuda_warps(lowering)
        gpu: Device = importlib.import_module("kernelkit.runtime.devices.gpu").Gpu(clock, measured)
        return gpu
    if measured or _trades_arrays(lowering):
        return Emulated(lowering.arch, clock, may_stray(lowering))
    return Unified(lowering.arch, clock, may_stray(lowering))


@remembered
def _trades_arrays(lowering: Lowering) -> bool:
    return contains(lowering.program.body, Bind)


@functools.lru_cache(maxsize=128)
def _loaded(module: Module) -> tuple[dict[str, Any], dict[str, Interruptible]]:
    """The module's globals, which hold on to what numba compiles, and its loops."""
    namespace = load(module)
    return namespace, {name: interruptible(namespace[name]) for name in module.host_loops}


def _host_function(module: Module, recorder: Recorder, values: Mapping[str, Any]) -> FunctionType:
    """A copy of the host function with globals of its own, so that calls share nothing."""
    namespace, loops = _loaded(module)
    scope = namespace | {name: values[input] for input, name in module.captured.items()}
    if module.cuda:
        scope[module.cuda] = recorder
    for kernel in module.kernels:
        scope[kernel.name] = Launcher(recorder, kernel.name, namespace[kernel.name])
    for name, loop in loops.items():
        scope[name] = recorder.host_loop(loop)
    return FunctionType(namespace[module.entry].__code__, scope)
