"""`--reference`: NumPy statements that say what the whole cell should come to.

They run on copies, just before the cell's first compiled statement or launch. After each compiled
statement we note what the variables that they assign have become, and `judged` compares the last of
those notes.
"""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from types import CodeType
from typing import Any

from kernelkit.errors import OptionError, Span
from kernelkit.frontend.cell.exposure import reads
from kernelkit.frontend.source import bound_names, own_nodes, plain_function
from kernelkit.ir.nodes import Assign
from kernelkit.ir.walk import statements
from kernelkit.notebook.cell.undo import Undo
from kernelkit.notebook.cell.variables import as_array, data_in, is_data, is_same, on_host
from kernelkit.runtime.checking.answers import with_answers
from kernelkit.runtime.checking.compare import Comparison, Values, compare, is_numeric
from kernelkit.runtime.checking.reordering import reordered_in
from kernelkit.runtime.checking.rounding import rounding_advice
from kernelkit.runtime.kernel import as_plain_python
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.references.reference import Expected, Outcome, run_reference
from kernelkit.runtime.references.swap import Swap
from kernelkit.runtime.references.variants import Variant
from kernelkit.runtime.references.workload import iterations_of, nests_of
from kernelkit.runtime.report import Launch, Report, without_repeats
from kernelkit.runtime.running.copies import Copies, arrays_in

Naming = Callable[[Any], Values]
"""From the result of compiled code to the variables that it becomes."""

_VALUE = "<value>"  # of a final expression. No variable can have this name.


class CellReference:
    def __init__(self, source: str, namespace: dict[str, Any], undo: Undo) -> None:
        self._source, self._notebook, self._undo = source.strip(), namespace, undo
        try:
            self._tree = ast.parse(self._source)
            self._code = compile(
                _keeping_value(self._tree), "<--reference>", "exec", dont_inherit=True
            )
        except SyntaxError as error:
            raise OptionError(
                f'--reference is not valid Python: {error.msg}. Write it as in "C = A @ B".'
            ) from None
        self._names: list[str] = []  # of the variables that it uses
        self._expected: Expected | None = None
        self._inputs: Values = {}  # as they were before the first compiled statement
        self._scope: Values = {}  # the notebook, with those in place of its own
        self._actual: dict[str, Any] = {}  # what the cell made of the variables to compare
        self._iterations = 0  # the more there are, the more rounding is allowed
        self._places: dict[str, Span | None] = {}  # where compiled code last wrote each variable
        self._last_store: Span | None = None  # of a hand-written kernel
        self._has_launches = False
        self._runs = 0  # of compiled code
        self._parameters: dict[str, str] = {}  # of the last run, by the variables given to them
        self._naming: Naming | None = None  # of the last run's result
        self._is_only_a_value = False  # as "A @ B" is, which does not say where it should be

    @property
    def _namespace(self) -> Values:
        """The notebook's variables, in which a device array stands for its contents."""
        used = (name for name in self._mentioned if name in self._notebook)
        return self._notebook | {name: on_host(self._notebook[name]) for name in used}

    @property
    def _mentioned(self) -> list[str]:
        return [*self._names, *bound_names(self._tree.body)]

    def before_launch(self) -> None:
        """Call this before the first launch of a hand-written kernel."""
        self._expected = self._expected or self._first_run()
        self._has_launches = True

    def after_launch(self, launch: Launch) -> None:
        self._iterations += launch.counters.flops if launch.counters else 0
        stores = (s for s, n in launch.lines.items() if n.global_store_requests or n.global_atomics)
        self._last_store = max(stores, key=lambda span: span.line, default=self._last_store)

    def before(self, lowering: Lowering, values: Values) -> None:
        """Call this before each compiled run."""
        self._expected = self._expected or self._first_run()
        self._iterations += iterations_of(nests_of(lowering.original, values))
        for stmt in statements(lowering.original.body):
            if isinstance(stmt, Assign) and stmt.span:
                self._places[stmt.var.name] = stmt.span
        self._runs += 1
        for name, value in data_in(self._namespace, self._names).items():
            for key, given in arrays_in(values).items():
                if given is value:
                    self._parameters[name] = key
            for written, store in lowering.written.items():
                if values[written] is value:
                    self._places[name] = store.span

    def _first_run(self) -> Expected:
        self._names = _names_used(self._code, self._notebook)
        namespace = self._namespace
        real = data_in(namespace, self._names)
        self._inputs = Copies.of(real).values
        try:
            copies = self._variables_with(self._inputs, namespace, in_place_of=real)
            swap = Swap((namespace[name], new) for name, new in copies.items())
            self._scope = swap.namespace(namespace, self._code) | copies
            return self._run(Variant.PLAIN)
        except Exception as error:
            what = f"{type(error).__name__}: {error}".rstrip(".: \n")
            raise OptionError(
                f"--reference raised {what}. "
                "It runs just before the cell's first compiled statement."
            ) from None

    def _variables_with(self, data: Values, scope: Values, in_place_of: Values) -> dict[str, Any]:
        """Copies of the variables, to any depth, since the statements may change any of them."""
        known = {id(old): data[name] for name, old in in_place_of.items()}
        names = (name for name in self._names if is_data(scope[name]))
        return {name: copy.deepcopy(scope[name], known) for name in names}

    def _run(self, variant: Variant) -> Expected:
        def run(values: Values, swap: Swap) -> Outcome:
            scope = swap.namespace(self._scope, self._code)
            scope |= self._variables_with(values, self._scope, in_place_of=self._inputs)
            exec(self._code, scope)
            if variant is Variant.PLAIN and (value := scope.get(_VALUE)) is not None:
                is_call = isinstance(getattr(self._tree.body[-1], "value", None), ast.Call)
                is_argument = any(value is each for each in data_in(scope, self._names).values())
                self._is_only_a_value = not (is_call and is_argument)
            assigned = {name: scope.get(name) for name in bound_names(self._tree.body)}
            return Outcome(assigned | data_in(scope, self._mentioned))

        with as_plain_python():
            return run_reference(run, self._inputs, variant)

    def note_outcome(self, naming: Naming | None = None) -> None:
        """Call this after each compiled statement: ordinary ones may go on to change the data."""
        assert self._expected is not None
        self._naming = naming
        now = data_in(self._namespace, self._mentioned)
        values = {name: now.get(name) for name in self._targets(self._expected, now)}
        self._actual = values | {name: array.copy() for name, array in arrays_in(values).items()}

    def _targets(self, expected: Expected, now: Values) -> list[str]:
        """What the statements assign or change, less their own temporaries."""
        results, nodes = expected.outcome.results, list(own_nodes(self._tree.body))
        indices = bound_names(n.target for n in nodes if isinstance(n, ast.For | ast.comprehension))
        changed = [
            name
            for name, old in self._inputs.items()
            if name in _stored(nodes) or not is_same(old, results.get(name))
        ]
        written = [name for name in results if self._undo.has_changed(name, now.get(name))]
        if self._has_launches:  # a result may never have been copied back
            written += changed
        temporaries = set(indices) | _read_later(self._tree.body).difference(written)
        bound = bound_names(self._tree.body)
        assigned = [name for name in bound if name not in temporaries]
        wanted = dict.fromkeys([*assigned, *(name for name in changed if name not in bound)])
        targets = [name for name in wanted if name in now or is_numeric(results.get(name))]
        if targets or self._is_only_a_value:
            return targets
        # A call such as `check(A, B, C)` changes nothing if C is right already.
        return [name for name in written if name in arrays_in(self._inputs)]

    def judged(self, report: Report) -> Report:
        """The cell's report, with the verdict of this comparison."""
        if self._expected is None:
            raise OptionError("--reference has nothing to check: this cell ran no compiled code.")
        if not self._actual:
            raise OptionError(
                "--reference assigns and changes none of the cell's arrays or numbers. "
                'Write it as in "C = A @ B".'
            )
        if self._has_launches:
            self._take_late_results()
        label = f"`{self._source}`"
        comparison = Comparison(
            self._to_compare(self._expected),
            label,
            self._rerun,
            self._iterations,
            same_dtypes=False,
            places=self._places,
            place=self._last_store,
            reordered=[each for lowering in report.lowerings for each in reordered_in(lowering)],
        )
        found = compare(self._actual, comparison) or rounding_advice(self._actual, comparison)
        if self._runs == 1 and self._naming and not self._has_launches:
            named = functools.partial(_variables_after, self._parameters, self._naming)
            report = with_answers(report, comparison, named)
        findings = without_repeats(report.findings + found)
        timing = replace(report.timing, reference=self._expected.seconds)
        return replace(report, findings=findings, timing=timing, reference=label)

    def _to_compare(self, run: Expected) -> Values:
        return {name: as_array(run.outcome.results.get(name)) for name in self._actual}

    def _take_late_results(self) -> None:
        """Python may finish what a kernel began, as in `total = partial_sums.sum()`."""
        now = data_in(self._namespace, self._mentioned)
        for name, value in self._actual.items():
            if value is None or is_same(self._inputs.get(name), value):
                self._actual[name] = now.get(name)

    def _rerun(self, variant: Variant) -> Values | None:
        has_while = any(isinstance(node, ast.While) for node in ast.walk(self._tree))
        if variant is Variant.SHAKEN and has_while:
            return None  # on other inputs it might never end
        try:
            return self._to_compare(self._run(variant))
        except Exception:  # other inputs may be out of a function's domain
            return None


def _variables_after(
    parameters: Mapping[str, str], naming: Naming, inputs: Values, result: Any
) -> Values:
    return {name: inputs[key] for name, key in parameters.items()} | dict(naming(result))


def _keeping_value(tree: ast.Module) -> ast.Module:
    match tree.body:
        case [*others, ast.Expr(value) as last]:
            kept = ast.copy_location(ast.Assign([ast.Name(_VALUE, ast.Store())], value), last)
            return ast.fix_missing_locations(ast.Module([*others, kept], []))
    return tree


def _names_used(code: CodeType, namespace: Values) -> list[str]:
    """The notebook's variables that the code names, itself or through the notebook's functions."""
    found: dict[str, None] = {}
    pending = [code]
    while pending:
        code = pending.pop()
        pending += (each for each in code.co_consts if isinstance(each, CodeType))
        for name in code.co_names:
            if name in namespace and name not in found:
                found[name] = None
                function = plain_function(namespace[name])
                if function and function.__globals__ is namespace:
                    pending.append(function.__code__)
    return list(found)


def _read_later(body: list[ast.stmt]) -> set[str]:
    """The names that are read after their last assignment, as `C` is not in `C = C + A`."""
    names: set[str] = set()
    for node in body:
        names.update(name.id for name in reads([node]))
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign):
            names.difference_update(bound_names([node]))
    return names


def _stored(nodes: list[ast.AST]) -> Iterator[str]:
    """The arrays in `C[:] = ...` and `out=C`, which may well be given the values they have."""
    for node in nodes:
        match node:
            case ast.Subscript(array, _, ast.Store()) | ast.keyword("out", array):
                yield ast.unparse(array)
