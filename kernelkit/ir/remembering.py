"""A node never changes, so what is worked out from it alone can be kept with it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Node = TypeVar("Node")
Found = TypeVar("Found")

_MARK = "_remembered_"


def remembered(function: Callable[[Node], Found]) -> Callable[[Node], Found]:
    """Unlike `functools.cache`, this compares no trees, and keeps no node alive."""
    key = _MARK + function.__name__

    @functools.wraps(function)
    def recall(node: Node) -> Found:
        kept: dict[str, Found] = node.__dict__
        if key not in kept:
            kept[key] = function(node)
        return kept[key]

    return recall


def hashed_once(kind: type[Node]) -> type[Node]:
    """Expressions are keys in most analyses, and a dataclass hashes its whole tree each time."""

    def fields_alone(node: Node) -> dict[str, Any]:  # a hash is of no use to another process
        return {name: part for name, part in vars(node).items() if not name.startswith(_MARK)}

    kind.__hash__ = remembered(kind.__hash__)  # type: ignore[assignment, method-assign]
    kind.__getstate__ = fields_alone  # type: ignore[assignment, method-assign]
    return kind
