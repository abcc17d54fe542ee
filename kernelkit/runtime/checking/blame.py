"""Find the first pass that broke a program, by running what each one left.

Every step leaves a whole program, so the search goes from the top and stops at the first that
fails. It does not bisect, since a later pass may hide a fault and another bring one back.

Before map-to-grid, a program's parallel loops run in order, which can hide a loop that is not
parallel at all. So a fault that first shows in threads is traced further back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernelkit.codegen.emit import emit
from kernelkit.errors import KernelKitError
from kernelkit.ir.interpret import interpret
from kernelkit.ir.nodes import Alloc, For, Launch, Map, While
from kernelkit.ir.program import Program
from kernelkit.ir.walk import contains, statements
from kernelkit.options import Options
from kernelkit.passes import expand_arrays
from kernelkit.passes.own import applied_own
from kernelkit.passes.pipeline import built_in_step
from kernelkit.passes.step import Step
from kernelkit.runtime.devices.targets import target_for
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.references.workload import iterations_of, nests_of
from kernelkit.runtime.report import Blame, Finding, Report
from kernelkit.runtime.running.copies import Copies
from kernelkit.runtime.running.execute import execute
from kernelkit.runtime.running.locating import FAULTS
from kernelkit.runtime.running.supervisor import Supervisor

MOST_ITERATIONS = 1_000_000_000
"""Of the user's loops, in all the runs of one search."""
MOST_INTERPRETED = 20_000
"""In one run of the IR's interpreter, which is far slower than Python."""

_THREADING = ("parallelize", "map-to-grid")

IsWrong = Callable[[Mapping[str, Any], Any, Sequence[Step]], bool]
"""Whether these inputs, as a run of these steps left them, and its result are wrong."""
_Culprits = tuple[tuple[str, ...], str]  # the names of passes, and what to say of them


def blame_for(
    findings: Sequence[Finding], lowering: Lowering, values: Mapping[str, Any], is_wrong: IsWrong
) -> Blame | None:
    """None if there is no error, or the user's code may well have it with no help from a pass."""
    kinds = {finding.kind for finding in findings if finding.severity == "error"}
    steps = [step for step in lowering.steps if step.applied and step.name != expand_arrays.NAME]
    may_be_users = not kinds.isdisjoint(_users_own_faults(lowering.original))
    if not kinds or not steps or (may_be_users and not applied_own(steps)):
        return None
    search = _Search(lowering, values, kinds, is_wrong)
    try:
        found = search.culprit(steps, may_be_users)
    except _Spent:
        return too_large(lowering, search.cleared)
    return found and Blame(*found, lowering.module)


def too_large(lowering: Lowering, cleared: str = "") -> Blame:
    advice = "This input is too large to try every pass on. A smaller one will test them."
    so_far = f"No fault showed up to `{cleared}`. " * bool(cleared)
    return Blame((), so_far + advice, lowering.module)


def raised_by_a_pass(
    error: Exception, lowering: Lowering, values: Mapping[str, Any], options: Options
) -> Report | None:
    """A report in place of an exception, unless the program raises with no pass of the user's."""
    if not (isinstance(error, KernelKitError) and applied_own(lowering.steps)):
        return None
    kind = "out-of-bounds" if isinstance(error, IndexError) else "wrong-result"
    reason = error.reason.partition(". ")[0].rstrip(".")
    message = f"The compiled code raises {type(error).__name__}: {reason}."
    span, module = error.span, lowering.module
    span = module.spans.get(span.line, span) if span and span.file == module.file else span
    findings = [Finding("error", kind, message, span)]
    blame = blame_for(findings, lowering, values, lambda *_: False)
    if not (blame and blame.passes):
        return None
    target = target_for(options)
    return Report(target.name, target.device, with_blame(findings, blame), lowerings=(lowering,))


def with_blame(findings: Sequence[Finding], blame: Blame | None) -> tuple[Finding, ...]:
    """Advice on the user's code would mislead where a pass is at fault, so it gives way."""

    def blamed(finding: Finding) -> Finding:
        if blame is None or finding.severity != "error":
            return finding
        if blame.passes:
            message = finding.message.removesuffix(finding.repair).rstrip()
            finding = replace(finding, message=message, repair="")
        return replace(finding, message=f"{finding.message}\n{blame.text}", blame=blame)

    return tuple(map(blamed, findings))


def _users_own_faults(original: Program) -> Iterator[str]:
    """The faults that a rightly compiled program can have."""
    for stmt in statements(original.body):
        match stmt:
            case For(promised=True):
                yield "race"
            case Alloc(fill=None):
                yield "uninitialized-read"
            case While():
                yield "hang"


class _Spent(Exception):
    """The search has done as much work as it may."""


@dataclass
class _Search:
    lowering: Lowering
    values: Mapping[str, Any]
    kinds: set[str]  # of the errors to explain
    is_wrong: IsWrong
    cleared: str = ""  # the last step that was found right
    _runs: int = 0

    def culprit(self, steps: list[Step], may_be_users: bool) -> _Culprits | None:
        if self._fails([]):
            innocent = (), "No pass broke it: it is wrong before the first one."
            return innocent if applied_own(steps) else None
        for count, step in enumerate(steps, start=1):
            if self._fails(steps[:count]):
                break
            self.cleared = step.name if self._runs else ""
        else:
            return None  # it is wrong only on the GPU
        earlier = steps[: count - 1]
        if step.function is not None:
            return _broken_after(step)
        for at, each in enumerate(earlier):
            if each.function is not None and self._breaks_threads(steps[: at + 1]):
                return _broken_in_threads(each)
        if may_be_users:
            return None
        return self._among_built_in(earlier, step)

    def _breaks_threads(self, steps: list[Step]) -> bool:
        """Whether kernels made just after the last step fail, and those made just before do not."""
        if contains(steps[-1].after.body, Launch):
            return False
        after, before = (self._threaded(each, steps[-1]) for each in (steps, steps[:-1]))
        return self._fails(after) and not self._fails(before)

    def _threaded(self, steps: list[Step], since: Step) -> list[Step]:
        """These steps, and then only those still to come that it takes to make kernels."""
        names = [step.name for step in self.lowering.steps]
        options = replace(self.lowering.recipe.options, arch=self.lowering.arch)
        for name in names[names.index(since.name) :]:
            if name in _THREADING and name not in options.skip:
                steps = [*steps, built_in_step(name, self._program(steps), options)]
        return steps

    def _among_built_in(self, earlier: list[Step], step: Step) -> _Culprits:
        """The interpreter runs parallel loops out of order, with no help from map-to-grid."""
        suspects = [each for each in earlier if contains(each.after.body, Map)]
        if step.name == "map-to-grid" and suspects:
            can_interpret = self._iterations <= MOST_INTERPRETED
            for each in suspects if can_interpret else ():
                if self._is_wrong_out_of_order(earlier[: earlier.index(each) + 1]):
                    return _broken_in_threads(each)
            if not can_interpret or "race" in self.kinds:  # which may do no harm in any order
                names = tuple(each.name for each in (*suspects, step))
                return names, (
                    f"It was broken by {' or '.join(f'`{name}`' for name in names)}: the fault "
                    "first shows when the parallel loops become threads."
                )
        names, text = _broken_after(step)
        if own := applied_own(earlier):
            text += f" It built on what `{own[-1].name}` left, which may have misled it."
        return names, text

    @property
    def _iterations(self) -> int:
        return iterations_of(nests_of(self.lowering.original, self.values))

    def _program(self, steps: Sequence[Step]) -> Program:
        return steps[-1].after if steps else self.lowering.original

    def _fails(self, steps: Sequence[Step]) -> bool:
        program = self._program(steps)
        # The CPU has none of a kernel's faults to show, and nothing there would end a hang.
        shows_on_cpu = self.kinds & {"wrong-result", "out-of-bounds"} and "hang" not in self.kinds
        if not (shows_on_cpu or contains(program.body, Launch)):
            return False
        self._runs += 1
        if self._runs * self._iterations > MOST_ITERATIONS:
            raise _Spent
        module, copies = emit(program, self.values), Copies.of(self.values).values
        ending = Step("so far", False, "", program, program)
        partial = replace(self.lowering, module=module, steps=(*steps, ending))
        options = self.lowering.recipe.options.updated(target="emulator")
        try:
            with Supervisor(traced_block=None) as supervisor:
                run = execute(partial, copies, options, supervisor)
        except (*FAULTS, KernelKitError):
            return True
        if not run.finished or any(each.kind in self.kinds for each in run.report.findings):
            return True
        return self.is_wrong(copies, run.result, steps)

    def _is_wrong_out_of_order(self, steps: Sequence[Step]) -> bool:
        copies = Copies.of(self.values).values
        try:
            result = interpret(self._program(steps), copies, arch=self.lowering.arch)
        except (*FAULTS, KernelKitError):
            return True
        return self.is_wrong(copies, result, steps)


def _broken_after(step: Step) -> _Culprits:
    return _naming(step, "the program is right before that step, and wrong after it")


def _broken_in_threads(step: Step) -> _Culprits:
    return _naming(step, "the loops that it leaves go wrong when they run in parallel")


def _naming(step: Step, why: str) -> _Culprits:
    text = f"The first pass to break it is `{step.name}`: on this input, {why}."
    if step.function is None:
        text += f" That pass is built in; skip={step.name!r} does without it."
    return (step.name,), text
