"""What an exercise asks for, and how its answers are judged."""

from __future__ import annotations

import inspect
import numbers
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from kernelkit.errors import OptionError
from kernelkit.grading.budgets import MEASURES
from kernelkit.options import Options
from kernelkit.passes.pipeline import pipeline
from kernelkit.runtime.report import KINDS

Limit = float | Callable[..., float | None]
_KINDS = ("kernel", "loops", "pass", "function", "value")
_TEXTS = ("task", "starter", "solution", "explanation")
_FUNCTIONS = ("inputs", "reference", "launch", "check")
_LISTS = ("outputs", "forbid", "hints")


@dataclass(frozen=True, eq=False, repr=False)
class Exercise:
    """One task. docs/exercises.md has examples, and says what each field is for.

        kk.Exercise(
            "double",
            sizes=[255, 1, 257],
            inputs=lambda rng, n: {"x": rng.random(n), "out": np.empty(n)},
            outputs="out",
            reference=lambda x: 2 * x,
            at_most={"launches": 1},
        )

    `reference`, `launch`, `check` and the budgets take, by name, any of the sizes and arguments.
    """

    name: str
    _: KW_ONLY
    kind: Literal["kernel", "loops", "pass", "function", "value"] = "kernel"

    # What the answer is run on, and what it must give
    sizes: Sequence[Any] = ()
    inputs: Callable[..., Mapping[str, Any]] | None = None
    outputs: str | Sequence[str] = ()
    reference: Callable[..., Any] | None = None
    launch: Callable[..., tuple[Any, ...]] | None = None
    programs: Sequence[Callable[..., Any]] = ()
    pipeline: Callable[[Any], Any] = field(default=pipeline)
    options: Mapping[str, Any] = field(default_factory=dict)

    # What it may cost, and whatever else must hold
    at_most: Mapping[str, Limit] = field(default_factory=dict)
    at_least: Mapping[str, Limit] = field(default_factory=dict)
    forbid: str | Sequence[str] = ()
    check: Callable[..., str | None] | None = None

    # What the learner reads
    title: str = ""
    task: str = ""
    starter: str = ""
    answer: str = ""  # the name that the starter and the solution give to their answer
    hints: str | Sequence[str] = ()
    solution: str = ""
    explanation: str = ""

    def __post_init__(self) -> None:
        tidied: dict[str, Any] = {name: _unindented(getattr(self, name)) for name in _TEXTS}
        for name in _LISTS:
            given = getattr(self, name)
            tidied[name] = tuple(map(_unindented, [given] if isinstance(given, str) else given))
        tidied["sizes"] = tuple(each if isinstance(each, tuple) else (each,) for each in self.sizes)
        tidied["answer"] = self.answer or self.name.replace("-", "_")
        vars(self).update(tidied)
        if fault := self._fault():
            raise OptionError(f"the exercise {self.name!r} {fault}.")
        Options().updated(**self.options)

    @property
    def size_names(self) -> list[str]:
        """Those of the parameters of `inputs`, after its random generator."""
        return list(inspect.signature(self.inputs).parameters)[1:] if self.inputs else []

    def __repr__(self) -> str:
        return f"<Exercise {self.name}>"

    def _fault(self) -> str | None:
        """A slip here would let wrong answers through, so none is passed over."""
        if self.kind not in _KINDS:
            return _unknown("kind", [self.kind], _KINDS)
        for name in _FUNCTIONS:
            if not callable(given := getattr(self, name)) and given is not None:
                return f"needs a function for `{name}`, such as `lambda: {given!r:.40}`"
        for measure, limit in [*self.at_most.items(), *self.at_least.items()]:
            if not callable(limit) and not isinstance(limit, numbers.Real):
                return f"needs a number or a function as its limit for {measure}, not {limit!r}"
        budgets = [*self.at_most, *self.at_least]
        if (budgets or self.forbid) and self.kind in ("function", "value"):
            return f"has a budget, but a {self.kind} launches nothing to count"
        if self.launch and self.kind != "kernel":
            return "has a `launch`, which only the kind 'kernel' uses"
        if self.kind == "value":
            return None if self.reference or self.check else "needs a `reference` or a `check`"
        if not self.inputs or not self.sizes:
            return "needs `sizes`, and `inputs` to make the arguments for each"
        if odd := [each for each in self.sizes if len(each) != len(self.size_names)]:
            return f"has the size {odd[0]}, but `inputs` takes rng and {self.size_names}"
        if self.kind == "pass" and not (self.programs and (self.check or budgets)):
            return "needs `programs`, and a `check` or a budget that a pass fails by doing nothing"
        if self.kind != "pass" and not self.reference:
            return "needs a `reference`"
        return _unknown("measure", budgets, MEASURES) or _unknown("finding", self.forbid, KINDS)


def _unindented(text: str) -> str:
    return textwrap.dedent(text).strip()


def _unknown(what: str, given: Collection[str], known: Collection[str]) -> str | None:
    odd = [each for each in given if each not in known]
    return f"has the unknown {what} {odd[0]!r}. There are {', '.join(known)}" if odd else None
