"""A notebook to type cells into, in this process."""

import contextlib
import copy
import re
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from IPython.utils.capture import capture_output

from tests.support import assert_same


@dataclass
class Output:
    error: BaseException | None
    printed: str  # tracebacks too
    displayed: list[dict[str, Any]]
    value: Any

    @property
    def report_text(self):
        [bundle] = self.displayed
        return bundle["text/plain"]


class Notebook:
    def __init__(self, shell):
        self.shell = shell
        self.variables = shell.user_ns

    def __getitem__(self, name):
        return self.variables[name]

    def define(self, **variables):
        self.variables.update(variables)

    def attempt(self, raw):
        with capture_output(display=False) as captured, self._displays() as displayed:
            result = self.shell.run_cell(raw, store_history=True)
        printed = re.sub(r"\x1b\[[\d;]*m", "", captured.stdout + captured.stderr)
        error = result.error_before_exec or result.error_in_exec
        return Output(error, printed, displayed, result.result)

    @contextlib.contextmanager
    def _displays(self):
        displayed = []
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                self.shell.display_pub, "publish", lambda data, **_: displayed.append(data)
            )
            yield displayed

    def run(self, raw):
        output = self.attempt(raw)
        assert output.error is None, output.printed
        return output

    def magic(self, body, flags=""):
        return self.run(cell(body, flags))

    def fail(self, body, flags=""):
        output = self.attempt(cell(body, flags))
        assert output.error is not None
        return output

    def assert_as_python(self, body, flags="", **variables):
        """The cell leaves the same numbers and arrays with and without its magic line."""
        expected = {"np": np, **copy.deepcopy(variables)}
        exec(textwrap.dedent(body), expected)
        self.define(**variables)
        before = set(self.variables)
        output = self.magic(body, flags)
        for name, value in expected.items():
            if isinstance(value, np.ndarray | np.generic | int | float | complex | tuple):
                assert_same(self[name], value)
                assert type(self[name]) is type(value), name
        new = {name for name in self.variables.keys() - before if not name.startswith("_")}
        assert new <= expected.keys() | {"report"}
        assert "__kernelkit__" not in self.variables
        return output


def cell(body, flags=""):
    return f"%%kernelkit {flags}\n{textwrap.dedent(body).lstrip()}"
