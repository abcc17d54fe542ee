"""Make a kernel's own `assert` and `raise` say where they are, which numba's do not."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from kernelkit.emulator.rewrite import Rewriter
from kernelkit.errors import Span, located


class Raised(Exception):
    """Compiled code can raise only constants: a site's number, a built-in error's name, a text."""


def raise_at(site: int, kind: type[Exception], text: str, names: Rewriter) -> ast.stmt:
    args = (ast.Constant(site), ast.Constant(kind.__name__), ast.Constant(text))
    return ast.Raise(names.call(Raised, *args))


@contextmanager
def raising_at(sites: Sequence[Span]) -> Iterator[None]:
    try:
        yield
    except Raised as error:
        site, kind, text = error.args
        raise located(getattr(builtins, kind))(text, sites[site]) from None
