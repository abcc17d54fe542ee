"""Hold a case to what Python makes of it, after each pass and on the emulator."""

import re
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType

import numpy as np

from kernelkit.errors import KernelKitError, OptionError
from kernelkit.frontend.outside import fingerprint, sharing, sizes_of
from kernelkit.frontend.translate import Translation, translate
from kernelkit.ir.evaluate import value_at
from kernelkit.ir.interpret import interpret
from kernelkit.ir.verify import InvalidProgram
from kernelkit.passes.pipeline import PIPELINE
from kernelkit.runtime.lowering import lower
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.overlap import require_safe_memory
from kernelkit.runtime.running.supervisor import Supervisor
from tests.fuzz.case import Case, outcome
from tests.fuzz.races import interpret_watching

LARGEST_FLOAT = 2**17  # beyond it, float32 sums depend on their order
SHARED_ERRORS = (IndexError, ValueError, AssertionError)  # a kernel raises these where Python does
ARITHMETIC_FAULT = re.compile("NaN|math domain")  # for which it gives a value
CUBIN_ARCHS = ("sm_75", "sm_80", "sm_90")


class Unsuitable(Exception):
    """Python meets one of the documented differences, or the program is no program."""


class Mismatch(Exception):
    """The first line tells the kind of fault, and the rest this instance of it."""


@dataclass
class Verdict:
    stage: str = "the front end"  # the last that was begun
    applied: list = field(default_factory=list)
    refusal: str = ""
    fault: str = ""  # alike for cases that fail alike
    details: str = ""
    raises: bool = False
    runs: int = 0  # sets of sizes
    launches: int = 0  # on the emulator


def expectation(case, sizes):
    """Python's outcome, or the error that it raises."""
    try:
        expected = case.in_python(sizes)
    except Exception as error:
        if isinstance(error, SHARED_ERRORS) and not ARITHMETIC_FAULT.search(str(error)):
            return error
        raise Unsuitable(repr(error)) from error
    for part in map(np.asarray, expected.values()):
        if part.dtype.kind in "fc" and (abs(part) > LARGEST_FLOAT).any():
            raise Unsuitable("a float is too large to be exact")
    if any(isinstance(part, int) and abs(part) >= 2**63 for part in expected.values()):
        raise Unsuitable("a Python integer has more than 64 bits")
    return expected


def judge(case, level="interpreter"):
    """`level` may also be "emulator" or "cubins", which are checked besides."""
    verdict = Verdict()
    expected = expectation(case, case.sizes[0])
    verdict.raises = isinstance(expected, Exception)
    try:
        with case.thresholds():
            _examine(case, expected, level, verdict)
    except Mismatch as mismatch:
        kind, _, verdict.details = str(mismatch).partition("\n")
        verdict.fault = f"{verdict.stage}: {kind}"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        verdict.fault = f"{verdict.stage}: {type(error).__name__} in {frames[-1].name}"
        verdict.details = "".join(traceback.format_exception(error, limit=-5))
    return verdict


def _examine(case, expected, level, verdict):
    try:
        subject = Subject.of(case)
        verdict.stage = "lowering"
        lowering = lower(subject.translation, case.chosen)
        require_safe_memory(lowering, subject.translation.values)
    except KernelKitError as error:
        if isinstance(error, InvalidProgram) or not (error.line or isinstance(error, OptionError)):
            raise
        verdict.refusal = error.reason
        return
    if not subject.fits(lowering, case.sizes[0]):
        raise Mismatch("it assumes what is false of this very call")
    verdict.applied = [step.name for step in lowering.steps if step.applied]
    stages = {"the front end": lowering.original}
    stages |= {s.name: s.after for s in lowering.steps if s.applied and s.name in PIPELINE}
    runners = {name: partial(interpret, each, arch=lowering.arch) for name, each in stages.items()}
    final = list(runners)[-1:]
    runners[final[0]] = partial(interpret_watching, stages[final[0]], arch=lowering.arch)
    if level == "emulator":
        runners["the emulator"] = partial(emulated, lowering, verdict)
        final.append("the emulator")
    for verdict.stage, run in runners.items():
        subject.compare(run, case.sizes[0], expected)
    verdict.runs = 1
    for sizes in case.sizes[1:]:  # what is emitted must serve any that meet its assumptions
        with suppress(Unsuitable):
            expected = expectation(case, sizes)
            # The index of a row is not checked if none of its elements is touched.
            may_be_lost = isinstance(expected, IndexError) and subject.translation.expanded
            if subject.fits(lowering, sizes) and not (may_be_lost and 0 in sizes):
                for name in final:
                    verdict.stage = f"{name}, at other sizes"
                    subject.compare(runners[name], sizes, expected)
                verdict.runs += 1
    for arch in CUBIN_ARCHS if level == "cubins" else ():
        verdict.stage = f"the cubin for {arch}"
        lower(subject.translation, case.chosen.updated(arch=arch)).resources()  # links each kernel


def emulated(lowering, verdict, values):
    with Supervisor(traced_block=None) as supervisor:
        run = execute(lowering, values, lowering.recipe.options, supervisor)
    verdict.launches += len(run.report.launches)
    for finding in run.report.findings:
        if finding.severity == "error":
            raise Mismatch(f"a finding of the kind {finding.kind}\n{finding.message}")
    return run.result


@dataclass(frozen=True)
class Subject:
    """A case that has passed the front end."""

    case: Case
    function: FunctionType
    translation: Translation

    @staticmethod
    def of(case):
        function, arguments = case.call(case.sizes[0])
        return Subject(case, function, translate(function, arguments))

    def values(self, sizes):
        """New inputs, by the IR's names. The function's globals have them by the case's."""
        self.function.__globals__.update(inputs := self.case.inputs(sizes))
        read = {each.input: each.read() for each in self.translation.dependencies if each.input}
        return {name: read.get(name, inputs.get(name)) for name in self.translation.values}

    def fits(self, lowering, sizes):
        """Whether a `Kernel` could use this lowering again."""
        values, program = self.values(sizes), lowering.program
        kinds = [
            (list(map(fingerprint, each.values())), sharing(each.values()))
            for each in (self.translation.values, values)
        ]
        try:
            require_safe_memory(lowering, values)
        except KernelKitError:
            return False
        known = sizes_of(program.inputs, values)
        holds = (value_at(each.condition, known) for each in program.assumptions)
        return kinds[0] == kinds[1] and all(holds)

    def compare(self, run, sizes, expected):
        values = self.values(sizes)
        if isinstance(expected, Exception):
            with suppress(*SHARED_ERRORS):  # of two faults, threads may meet either first
                run(values)
                raise Mismatch(f"no {type(expected).__name__}\nPython raises {expected!r}")
            return
        is_single = re.search("float32|complex64", self.case.source + self.case.setup)
        actual = outcome(run(values), self.function.__globals__)
        for name in actual | expected:
            ours, theirs = actual.get(name), expected.get(name)
            if not _is_same(ours, theirs, 2e-5 if is_single else 1e-11):
                raise Mismatch(f"wrong result\n{name} is\n{ours!r}\nPython has\n{theirs!r}")


def _is_same(actual, expected, slack):
    if actual is None or expected is None:
        return actual is expected
    if np.shape(actual) != np.shape(expected):
        return False
    if isinstance(expected, np.ndarray | np.generic) and np.asarray(actual).dtype != expected.dtype:
        return False
    if np.asarray(expected).dtype.kind not in "fc":
        return np.array_equal(actual, expected)
    scale = np.max(np.abs(expected), initial=1, where=np.isfinite(expected))
    return np.allclose(actual, expected, rtol=0, atol=slack * scale, equal_nan=True)
