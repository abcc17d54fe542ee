"""The inputs that an answer is tried on, and what is expected of each."""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelkit.errors import OptionError, Span
from kernelkit.grading.exercise import Exercise
from kernelkit.runtime.checking.compare import Comparison, compare
from kernelkit.runtime.checking.reordering import reordered_in
from kernelkit.runtime.checking.tolerance import same
from kernelkit.runtime.references.reference import Outcome, gathered, named_results, run_reference
from kernelkit.runtime.references.swap import Swap
from kernelkit.runtime.references.variants import Variant
from kernelkit.runtime.report import Finding, Report
from kernelkit.runtime.running.copies import arrays_in

Run = tuple[Report, dict[str, Any] | None]
"""An answer's report on one case, and its arrays and results, unless a fault ended the run."""

_POISON_BYTE = 111


@dataclass(frozen=True)
class Case:
    sizes: Mapping[str, Any]
    arguments: Mapping[str, Any]  # in the order of the call. They are never changed.
    outputs: tuple[str, ...]
    reference: Callable[..., Any]  # for a pass, this is also the program to compile
    label: str

    @property
    def bytes(self) -> int:
        return sum(array.nbytes for array in arrays_in(self.arguments).values())

    def give_to(self, function: Callable[..., Any], **more: Any) -> Any:
        """Call one of the exercise's own functions with whatever it names."""
        return function(**_named_by(function, {**self.sizes, **self.arguments, **more}))

    def expected(self, variant: Variant = Variant.PLAIN) -> dict[str, Any]:
        """Every array afterwards, and then what is returned."""
        run = run_reference(self._run_reference, self.arguments, variant)
        return {**arrays_in(run.inputs), **run.outcome.results}

    def _run_reference(self, arguments: Mapping[str, Any], swap: Swap) -> Outcome:
        taken = _named_by(self.reference, {**self.sizes, **arguments})
        result = swap(self.reference)(**taken)
        if to_fill := [name for name in self.outputs if name not in taken]:
            if result is None:
                raise OptionError(f"the reference must return the contents of `{to_fill[0]}`.")
            values = result if len(to_fill) > 1 else [result]
            if not isinstance(values, tuple | list | np.ndarray) or len(values) != len(to_fill):
                raise OptionError(f"the reference must return one array for each of {to_fill}.")
            for name, value in zip(to_fill, values, strict=True):
                _fill(name, arguments[name], value)
            return Outcome({})
        is_in_place = any(result is array for array in arrays_in(arguments).values())
        return Outcome({} if is_in_place else named_results(result))


def _fill(name: str, output: NDArray[Any], value: Any) -> None:
    """Broadcasting would hide a reference that sums over the wrong axes."""
    if np.shape(value) != output.shape and not np.size(value) == output.size == 1:
        shapes = f"the shape {np.shape(value)}, but `{name}` has {output.shape}"
        raise OptionError(f"what the reference returns has {shapes}.")
    output[...] = value


def _named_by(function: Callable[..., Any], known: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name not in known and parameter.default is parameter.empty:
            raise OptionError(f"the exercise asks for `{name}`, but has only {', '.join(known)}.")
    return {name: known[name] for name in parameters if name in known}


def cases_of(exercise: Exercise) -> Iterator[Case]:
    """The same on every machine: the seed comes from the exercise's name."""
    assert exercise.inputs
    for reference in exercise.programs if exercise.kind == "pass" else [exercise.reference]:
        assert reference
        for number, given in enumerate(exercise.sizes):
            rng = np.random.default_rng([zlib.crc32(exercise.name.encode()), number])
            sizes = dict(zip(exercise.size_names, given, strict=True))
            arguments = _poisoned(exercise, exercise.inputs(rng, *given), rng)
            words = [f"{name} = {value}" for name, value in sizes.items()]
            if exercise.kind == "pass":
                arguments = _named_by(reference, {**sizes, **arguments})
                words.insert(0, reference.__name__)
            outputs = tuple(name for name in exercise.outputs if name in arguments)
            yield Case(sizes, arguments, outputs, reference, ", ".join(words) or "its input")


def _poisoned(exercise: Exercise, made: Any, rng: np.random.Generator) -> dict[str, Any]:
    if not isinstance(made, Mapping):
        raise OptionError(f"`inputs` of {exercise.name!r} must give a dict of the arguments.")
    if missing := set(exercise.outputs) - arrays_in(made).keys():
        raise OptionError(f"`inputs` of {exercise.name!r} makes no array `{min(missing)}`.")
    return {**made, **{name: _poison_like(made[name], rng) for name in exercise.outputs}}


def _poison_like(array: NDArray[Any], rng: np.random.Generator) -> NDArray[Any]:
    if array.dtype.kind == "b":  # it has no value to spare
        return np.asarray(rng.random(array.shape) < 0.5)
    unlikely = int.from_bytes(bytes([_POISON_BYTE]) * array.itemsize)
    return np.full_like(array, np.nan if array.dtype.kind in "fc" else unlikely)


def only_read(case: Case, expected: Mapping[str, Any]) -> list[str]:
    """The arrays that must come out as they went in."""
    given = arrays_in(case.arguments).items()
    return [n for n, array in given if n not in case.outputs and same(array, expected[n]).all()]


def require_sound_reference(exercise: Exercise, cases: Sequence[Case]) -> None:
    """Its slips would pass an answer that does nothing, or be blamed on one that is right."""
    changed: set[str] = set()
    returns = False
    for case in cases:
        expected, given = case.expected(), arrays_in(case.arguments)
        changed |= {name for name in given if not same(given[name], expected[name]).all()}
        returns |= bool(expected.keys() - given.keys())
        if (changed or returns) and changed.issuperset(exercise.outputs):
            break
    if not changed and not returns:
        fault = "changes nothing and returns nothing"
    elif exercise.kind != "pass" and (unfilled := set(exercise.outputs) - changed):
        fault = f"takes `{min(unfilled)}`, but does not fill it. To return it, do not take it"
    elif returns and exercise.launch:
        fault = "returns a value, which a kernel cannot. Name its array in `outputs`"
    else:
        return
    raise OptionError(f"the reference of {exercise.name!r} {fault}.")


def wrong_results(
    case: Case, expected: Mapping[str, Any], actual: Mapping[str, Any], report: Report
) -> tuple[Finding, ...]:
    """Floats get the allowances of any other check, but an input must not change in any bit."""
    kept = only_read(case, expected)
    places = {name: _line_that_writes(name, report) for name in arrays_in(case.arguments)}
    findings = []
    for name in kept:
        if not same(actual[name], expected[name]).all():
            _require_no_forgotten_output(name, case, expected, actual)
            message = f"`{name}` is an input, and must not change."
            findings.append(Finding("error", "wrong-result", message, places[name]))
    flops = sum(launch.counters.flops for launch in report.launches if launch.counters)
    comparison = Comparison(
        {name: value for name, value in gathered(expected, actual).items() if name not in kept},
        "the reference",
        lambda variant: gathered(case.expected(variant), actual),
        max(flops, sum(array.size for array in arrays_in(case.arguments).values())),
        same_dtypes=False,
        places=places,
        reordered=[each for lowering in report.lowerings for each in reordered_in(lowering)],
    )
    for name, wanted in comparison.expected.items():
        for finding in compare(actual, replace(comparison, expected={name: wanted})):
            findings.append(replace(finding, repair=_on_poison(name, case, wanted, actual)))
    return tuple(findings)


def _require_no_forgotten_output(
    name: str, case: Case, expected: Mapping[str, Any], actual: Mapping[str, Any]
) -> None:
    """The answer has written to an array that `outputs` does not name. Whose slip is that?"""
    is_read = name in inspect.signature(case.reference).parameters
    returned = expected.keys() - case.arguments.keys()
    if not is_read and returned and returned.isdisjoint(actual):
        raise OptionError(
            f"the reference returns a value and ignores `{name}`, while the answer writes to "
            f"`{name}` and returns nothing. If the value belongs there, the exercise must name "
            f"`{name}` in `outputs`."
        )


def _on_poison(name: str, case: Case, wanted: Any, actual: Mapping[str, Any]) -> str:
    if name not in case.outputs or (poison := case.arguments[name]).dtype.kind == "b":
        return ""
    left = np.count_nonzero(same(actual[name], poison) & ~same(wanted, poison))
    fill = f"The grader fills `{name}` with {poison.flat[0]} beforehand"
    return f"{fill}, and that is still in {left:,} of them." if left else ""


def _line_that_writes(name: str, report: Report) -> Span | None:
    """None where several might, since a wrong line would mislead."""
    if report.lowering:
        store = report.lowering.written.get(name)
        return store.span if store else None
    lines = (line for launch in report.launches for line in launch.lines.items())
    stores = {span for span, count in lines if count.global_store_requests or count.global_atomics}
    naming = {span for span in stores if span.text.lstrip().startswith(f"{name}[")} or stores
    return naming.pop() if len(naming) == 1 else None
