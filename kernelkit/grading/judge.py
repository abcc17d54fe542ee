"""From an answer to its grade: first its form, then its results on every input, then its cost."""

from __future__ import annotations

import io
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from dataclasses import replace
from typing import Any

from kernelkit.cuda.session import Configuration, launch
from kernelkit.grading import hints
from kernelkit.grading.cases import Case, Run, cases_of, only_read, require_sound_reference
from kernelkit.grading.catalogue import find
from kernelkit.grading.compiling import as_plain_call, run_loops, run_pass, watched_pass
from kernelkit.grading.exercise import Exercise
from kernelkit.grading.form import function_of, heading_of, is_cuda_kernel, require_parameters
from kernelkit.grading.launching import Session
from kernelkit.grading.trials import NO_LAUNCHES, Runner, Trial, concluded, tried
from kernelkit.grading.values import judge_value
from kernelkit.grading.verdict import Grade, Rejected, cell_number
from kernelkit.options import Options
from kernelkit.runtime.kernel import Kernel, intercepted
from kernelkit.runtime.running.supervisor import Supervisor
from kernelkit.runtime.settings import pinned

_PINNED = {"target": "emulator", "arch": "sm_90", "step_limit": None}
_WANTED = {
    "kernel": "a function that launches your kernels",
    "launched": "a kernel, with @cuda.jit above its `def`",
    "loops": "a function of plain Python and NumPy",
    "pass": "a pass, which is a function from a program to a program",
    "function": "a function",
}


def grade(exercise: Exercise | str, answer: Any, *, practice: bool = False) -> Grade:
    """Try an answer on several awkward inputs, show how it did, and raise CheckFailed if it failed.

    `exercise` is the name of one of the course's, or an `Exercise`. With `practice`, a wrong answer
    raises nothing. Grading always uses the emulator, and counts work but never time.
    """
    found = find(exercise)
    result = judged(found, answer)
    if not result.ok and found.hints and hints.are_on():
        note = f"For a hint, run `kk.hint({hints.argument_for(exercise)})`."
        result = replace(result, notes=(*result.notes, note))
    result.show()
    if not practice:
        result.raise_if_failed()
    return replace(result, shown_in=cell_number())


def judged(exercise: Exercise, answer: Any) -> Grade:
    options = Options().updated(**_fixed_options(exercise))
    # nbgrader fails a cell that writes to stderr, as a progress bar does on a busy machine.
    with pinned(options), intercepted(None), redirect_stderr(io.StringIO()):
        try:
            if exercise.kind == "value":
                judge_value(exercise, answer)
                return Grade(exercise.name, f"✓ {exercise.name}: right.")
            cases = list(cases_of(exercise))
            require_sound_reference(exercise, cases)
            run = _runner(exercise, answer, cases)
        except Rejected as rejected:
            state = "not finished" if rejected.finding.kind == "unfinished" else "not yet"
            return Grade(exercise.name, f"✗ {exercise.name}: {state}.", (rejected.finding,))
        trials: list[Trial] = []
        for case in cases:
            trials.append(tried(exercise, case, run))
            if trials[-1].faults:
                break
        return concluded(exercise, trials, len(cases))


def _fixed_options(exercise: Exercise) -> dict[str, Any]:
    return {**_PINNED, **exercise.options, "target": "emulator"}


def _runner(exercise: Exercise, answer: Any, cases: list[Case]) -> Runner:
    wanted = _WANTED["launched" if exercise.launch else exercise.kind]
    function = function_of(answer, wanted)
    if is_cuda_kernel(answer) != bool(exercise.launch):
        what = "a @cuda.jit kernel" if is_cuda_kernel(answer) else "a plain function"
        message = f"The answer must be {wanted}, and `{function.__name__}` is {what}."
        raise Rejected("wrong-form", message, heading_of(function))
    if exercise.kind == "pass":
        require_parameters(function, ["program"])
        options = _fixed_options(exercise) | {"passes": exercise.pipeline(watched_pass(function))}
        return lambda case, _: run_pass(function, options, case)
    require_parameters(function, list(cases[0].arguments))
    if exercise.kind == "function":
        return lambda case, _: (NO_LAUNCHES, as_plain_call(function, case))
    if exercise.kind == "loops":
        chosen = answer._given if isinstance(answer, Kernel) else {}
        kernel = Kernel(function, **chosen | _fixed_options(exercise))
        may_use_host = "host_loops" in exercise.at_most
        return lambda case, _: run_loops(kernel, function, case, may_use_host)
    largest = max(cases, key=lambda case: case.bytes)

    def by_hand(case: Case, expected: Mapping[str, Any]) -> Run:
        host: Callable[..., Any] = function
        if exercise.launch:
            configuration = Configuration.of(*case.give_to(exercise.launch))
            host = lambda *args: launch(answer, configuration, *args)  # noqa: E731
        with Supervisor() as supervisor:
            session = Session(case, only_read(case, expected), supervisor)
            actual = session.run(host, function)
        if case is largest and session.report.ok:
            session.require_little_fetched(expected)
        return session.report, actual

    return by_hand
