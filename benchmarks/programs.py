"""Programs of any length, and the means to define one."""

import itertools
import linecache
from collections.abc import Sequence
from typing import Any

import numpy as np

_numbers = itertools.count()


def loop_nests(count: int) -> list[str]:
    """Each reads what the one before it wrote, backwards, so that none can be fused."""
    lines = []
    for at in range(count):
        source, target = "ab" if at % 2 else "ba"
        lines += [
            "for i in range(n):",
            "    for j in range(n):",
            f"        {target}[i, j] = {source}[n - 1 - i, j] + {at}",
        ]
    return lines


def array_statements(count: int) -> list[str]:
    """Each makes a new array, and all of them fuse into one nest."""
    steps = [f"t{at + 1} = t{at} * b + {at}" for at in range(count - 2)]
    return ["t0 = a + b", *steps, f"a[:] = t{count - 2}"]


def array_stencils(count: int) -> list[str]:
    """Whole-array statements that stay apart."""
    pairs = ("ab" if at % 2 else "ba" for at in range(count))
    return [f"{new}[1:-1] = {old}[2:] - {old}[:-2] + {at}" for at, (old, new) in enumerate(pairs)]


def long_body(count: int) -> list[str]:
    """One loop, whose statements each have a row of their own."""
    rows = (f"    a[{at + 1}, i] = a[{at}, i] + b[0, i]" for at in range(count))
    return ["for i in range(n):", *rows]


def defined(parameters: str, body: Sequence[str], above: str = "") -> Any:
    """A function whose source can be read, as if it came from a file."""
    source = above + "\n    ".join([f"def program({parameters}):", *body]) + "\n"
    file, namespace = f"<program {next(_numbers)}>", {"np": np}
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    exec(compile(source, file, "exec"), namespace)
    return namespace["program"]
