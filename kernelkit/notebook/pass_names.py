"""The words of `--passes`: built-in passes, and the notebook's own functions and lists."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

from kernelkit.errors import OptionError
from kernelkit.passes.pipeline import PIPELINE
from kernelkit.passes.plan import unknown_pass


def passes_named(text: str, namespace: Mapping[str, Any]) -> Any:
    """The value of the `passes` option that the flag stands for."""
    if text == "auto":
        return None
    values = [_named(word, namespace) for word in text.replace(",", " ").split()]
    if len(values) == 1 and callable(values[0]):
        return values[0]
    return [
        part for each in values for part in (each if isinstance(each, list | tuple) else [each])
    ]


def _named(word: str, namespace: Mapping[str, Any]) -> Any:
    if word in PIPELINE and _looks_like_a_pass(namespace.get(word), namespace):
        raise OptionError(
            f"{word} is both a built-in pass and a function of this notebook. Rename the function, "
            f'or give --passes the name of a list, which can hold {word} or "{word}".'
        )
    if word in PIPELINE or word == "...":
        return word
    if word not in namespace:
        error = unknown_pass(word, [*PIPELINE, *own_names(namespace, with_lists=True)])
        error.add_note("A pass of your own must be defined by an earlier cell.")
        raise error
    if not callable(value := namespace[word]) and not isinstance(value, list | tuple | str):
        raise OptionError(
            f"--passes takes functions and lists, and {word} is of type {type(value).__name__}."
        )
    return value


def own_names(namespace: Mapping[str, Any], with_lists: bool) -> Iterator[str]:
    """The variables that look like a pass, or like a pipeline."""

    def is_pass(value: Any) -> bool:
        is_built_in = isinstance(value, str) and value in PIPELINE
        return is_built_in or _looks_like_a_pass(value, namespace)

    for name, value in namespace.items():
        is_list = with_lists and isinstance(value, list | tuple) and any(map(is_pass, value[:50]))
        if not name.startswith("_") and (is_list or _looks_like_a_pass(value, namespace)):
            yield name


def _looks_like_a_pass(value: Any, namespace: Mapping[str, Any]) -> bool:
    if not isinstance(value, FunctionType) or value.__globals__ is not namespace:
        return False
    return value.__code__.co_argcount - len(value.__defaults__ or ()) == 1
