"""Turn the `passes` option into the steps to take, each with a name of its own."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kernelkit.errors import OptionError
from kernelkit.options import OwnPass
from kernelkit.passes import expand_arrays
from kernelkit.passes.own import name_of

Plan = dict[str, Callable[..., Any] | None]
"""By name, in order. A built-in pass has no function here."""


def plan_of(passes: Iterable[str | OwnPass], built_in: Sequence[str]) -> Plan:
    plan: Plan = {}
    for each in passes:
        if isinstance(each, OwnPass):
            taken = {*built_in, *plan, expand_arrays.NAME}
            plan[_unused(name_of(each.function), taken)] = each.function
        elif each != expand_arrays.NAME:  # a step that is always taken, and no pass
            for name in built_in if each == "..." else [each]:
                _require_in_order(name, [n for n in plan if n in built_in], built_in)
                plan[name] = None
    return plan


def _unused(name: str, taken: set[str]) -> str:
    numbered = (f"{name}-{count}" for count in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def _require_in_order(name: str, earlier: list[str], built_in: Sequence[str]) -> None:
    """A built-in pass is proved right only on the forms that those before it can leave."""
    if name not in built_in:
        raise unknown_pass(name, built_in)
    order = f"Their order is {', '.join(built_in)}. Your own passes may stand anywhere."
    if name in earlier:
        raise OptionError(f"passes has {name} twice, and a built-in pass runs only once. {order}")
    for later in earlier:
        if built_in.index(later) > built_in.index(name):
            raise OptionError(
                f"passes has {later} before {name}. Built-in passes may be left out, but not "
                f"moved, since each expects the form that earlier ones leave. {order}"
            )


def unknown_pass(name: str, known: Iterable[str]) -> OptionError:
    known = list(known)
    close = "".join(f" Did you mean {c}?" for c in difflib.get_close_matches(name, known, 1, 0.8))
    return OptionError(
        f"there is no pass named {name!r}. The passes are {', '.join(known)}.{close}"
    )
