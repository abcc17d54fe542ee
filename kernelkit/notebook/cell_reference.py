"""`--reference`: NumPy statements that say what the whole cell should come to."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import CodeType
from typing import Any

from kernelkit.errors import OptionError, Span
from kernelkit.frontend.exposure import reads
from kernelkit.frontend.source import bound_names, own_nodes, plain_function
from kernelkit.ir.nodes import Assign
from kernelkit.ir.walk import statements
from kernelkit.notebook.undo import Undo
from kernelkit.runtime.compare import Comparison, compare, is_numeric
from kernelkit.runtime.copies import Copies, arrays_in
from kernelkit.runtime.kernel import as_plain_python
from kernelkit.runtime.lowering import Lowering
from kernelkit.runtime.reference import Expected, Outcome, run_reference
from kernelkit.runtime.report import Report
from kernelkit.runtime.swap import Swap
from kernelkit.runtime.tolerance import same
from kernelkit.runtime.variants import Variant
from kernelkit.runtime.workload import iterations_of, nests_of


class CellReference:
    def __init__(self, source: str, namespace: dict[str, Any], undo: Undo) -> None:
        self._source, self._namespace, self._undo = source.strip(), namespace, undo
        try:
            self._tree = ast.parse(self._source)
            self._code = compile(self._tree, "<--reference>", "exec", dont_inherit=True)
        except SyntaxError as error:
            raise OptionError(
                f'--reference is not valid Python: {error.msg}. Write it as in "C = A @ B".'
            ) from None
        self._expected: Expected | None = None
        self._inputs: Mapping[str, Any] = {}  # as they were before the first compiled statement
        self._scope: Mapping[str, Any] = {}  # the notebook, with those in place of its own
        self._actual: dict[str, Any] = {}
        self._iterations = 0
        self._places: dict[str, Span | None] = {}

    def before(self, lowering: Lowering, values: Mapping[str, Any]) -> None:
        """Call this before each compiled run."""
        if self._expected is None:
            self._expected = self._first_run()
        self._iterations += iterations_of(nests_of(lowering.original, values))
        for stmt in statements(lowering.original.body):
            if isinstance(stmt, Assign) and stmt.span:
                self._places[stmt.var.name] = stmt.span
        for name, array in arrays_in(self._inputs).items():
            for written, store in lowering.written.items():
                if values[written] is self._namespace.get(name, array):
                    self._places[name] = store.span

    def _first_run(self) -> Expected:
        names = _names_used(self._code, self._namespace)
        real = {name: self._namespace[name] for name in names if is_numeric(self._namespace[name])}
        self._inputs = Copies.of(real).values
        pairs = [(array, self._inputs[name]) for name, array in arrays_in(real).items()]
        self._scope = Swap(pairs).namespace(self._namespace, self._code)
        try:
            return self._run(Variant.PLAIN)
        except Exception as error:
            raise OptionError(
                f"--reference raised {type(error).__name__}: {str(error).strip().rstrip('.')}. "
                "It runs just before the cell's first compiled statement."
            ) from None

    def _run(self, variant: Variant) -> Expected:
        def run(values: Mapping[str, Any], swap: Swap) -> Outcome:
            scope = swap.namespace(self._scope, self._code) | dict(values)
            exec(self._code, scope)
            names = (*values, *bound_names(self._tree.body))
            return Outcome({name: scope[name] for name in names if is_numeric(scope.get(name))})

        with as_plain_python():
            return run_reference(run, self._inputs, variant)

    def note_outcome(self) -> None:
        """Call this after each compiled statement: ordinary ones may go on to change the data."""
        assert self._expected is not None
        values = {name: self._namespace.get(name) for name in self._targets(self._expected)}
        self._actual = values | {name: array.copy() for name, array in arrays_in(values).items()}

    def _targets(self, expected: Expected) -> list[str]:
        """What the statements assign or change, less their own temporaries."""
        results, nodes = expected.outcome.results, list(own_nodes(self._tree.body))
        indices = bound_names(n.target for n in nodes if isinstance(n, ast.For | ast.comprehension))
        changed = [
            name
            for name, array in arrays_in(self._inputs).items()
            if name in _stored(nodes) or not same(array, expected.inputs[name]).all()
        ]
        written = [name for name in results if self._undo.has_changed(name)]
        read = {name.id for name in reads(self._tree.body)}
        assigned = [
            name
            for name in bound_names(self._tree.body)
            if name not in indices and (name in written or name not in read)
        ]
        targets = [name for name in dict.fromkeys([*assigned, *changed]) if name in results]
        # A call such as `check(A, B, C)` changes nothing if C is right already.
        return targets or [name for name in written if name in arrays_in(self._inputs)]

    def judged(self, report: Report) -> Report:
        """The cell's report, with the verdict of this comparison."""
        if self._expected is None:
            raise OptionError("--reference has nothing to check: this cell ran no compiled code.")
        if not self._actual:
            raise OptionError(
                "--reference assigns and changes none of the cell's arrays or numbers. "
                'Write it as in "C = A @ B".'
            )
        label, results = f"`{self._source}`", self._expected.outcome.results
        comparison = Comparison(
            {name: results[name] for name in self._actual},
            label,
            self._rerun,
            self._iterations,
            same_dtypes=False,
            places=self._places,
        )
        findings = (*report.findings, *compare(self._actual, comparison))
        timing = replace(report.timing, reference=self._expected.seconds)
        return replace(report, findings=findings, timing=timing, reference=label)

    def _rerun(self, variant: Variant) -> Mapping[str, Any] | None:
        if variant is Variant.SHAKEN and any(
            isinstance(n, ast.While) for n in ast.walk(self._tree)
        ):
            return None  # on other inputs it might never end
        try:
            return self._run(variant).outcome.results
        except Exception:  # other inputs may be out of a function's domain
            return None


def _names_used(code: CodeType, namespace: Mapping[str, Any]) -> list[str]:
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


def _stored(nodes: list[ast.AST]) -> Iterator[str]:
    """The arrays in `C[:] = ...` and `out=C`, which may well be given the values they have."""
    for node in nodes:
        match node:
            case ast.Subscript(array, _, ast.Store()) | ast.keyword("out", array):
                yield next(reads([array]), ast.Name("")).id
