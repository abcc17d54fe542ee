"""Give the user's line to the errors of numba's compiler, and to those of compiled code."""

from __future__ import annotations

import builtins
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from numba.core.errors import NumbaError, TypingError, UnsupportedBytecodeError

from kernelkit.errors import CompileError, Span, located

CONSTANT_ARRAY = "this array is constant. Pass the kernel an array that it may write."


def refusal(reason: str) -> Exception:
    """For an intrinsic to raise. numba's report adds the line, and `compile_errors` finds both."""
    error: Exception = TypingError(f"<refused>{reason}</refused>")
    return error


@contextmanager
def compile_errors(name: str, files: Collection[str]) -> Iterator[None]:
    """Turn numba's long report into its first reason, at the innermost line in one of `files`."""
    try:
        yield
    except UnsupportedBytecodeError as error:
        places = re.findall(r"Raised from (.+) \((\d+)", str(error))
        at = next((Span.of_line(file, int(line)) for file, line in places if file in files), None)
        reason = f"numba cannot compile this syntax in {name}. Write it in a plainer way."
        raise CompileError(reason, at) from error
    except NumbaError as error:
        report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        places = re.findall(r'File "(.+)", line (\d+)', report)
        spans = (Span.of_line(f, int(line)) for shown, line in places for f in _named(shown, files))
        if refused := re.search(r"<refused>(.*?)</refused>", report, re.DOTALL):
            raise CompileError(" ".join(refused[1].split()), next(spans, None)) from None
        reason = re.split(r"\nDuring:|\nFile \"|\nThere are \d+ candidate", report)[0]
        reason = " ".join(re.sub(r"Failed in \w+ mode pipeline.*", "", reason).split())
        raise CompileError(f"numba cannot compile {name}: {reason}", next(spans, None)) from error


def _named(shown: str, files: Collection[str]) -> list[str]:
    """The files that a path in a report may mean: numba shows it relative to where we are."""
    return [file for file in files if file.endswith(shown.lstrip("./\\"))]


class Raised(Exception):
    """A kernel's own `assert` or `raise`, as constants: its site, its error's name and its text."""


class OutOfBounds(IndexError):
    """Functions with the same text share their code, so the line counts from the `def`."""

    def __init__(self, array: str, axis: int, lines_below_def: int) -> None:
        super().__init__(f"an index is out of bounds for axis {axis} of `{array}`")
        self.lines_below_def = lines_below_def


class BadIndex(IndexError):
    """In a kernel, whose text may lie in several functions. `site` is where."""

    def __init__(self, array: str, axis: int, site: int) -> None:
        super().__init__(f"an index is out of bounds for axis {axis} of `{array}`")
        self.site = site


@contextmanager
def run_errors(name: str, sites: Sequence[Span]) -> Iterator[None]:
    """Turn what a running kernel raises into the error that Python would, at its site if known."""
    try:
        yield
    except Raised as error:
        site, kind, text = error.args
        raise located(getattr(builtins, kind))(text, sites[site]) from None
    except IndexError as error:
        if "out of bounds" not in str(error):  # it is into a tuple, which the checks do not watch
            raise located(IndexError)(f"a thread of {name} failed: {error}") from None
        at = sites[error.site] if isinstance(error, BadIndex) else None
        advice = f"Launch {name} with checks on, to see the thread and the index."
        raise located(IndexError)(f"{error}. {advice}", at) from None
    except TypeError as error:  # it used a None, as from a function that missed its `return`
        raise located(TypeError)(f"a thread of {name} failed: {error}") from None
    except (ValueError, StopIteration) as error:
        # numba gives no text for `x, y = a` of the wrong length, nor for `max` of nothing.
        reason = str(error) or "an array has too few or too many elements"
        raise located(ValueError)(f"a thread of {name} failed: {reason}") from None
