"""Tab completion on the `%%kernelkit` line."""

from __future__ import annotations

import re
from collections.abc import Iterable

from IPython.core.completer import (
    CompletionContext,
    SimpleCompletion,
    SimpleMatcherResult,
    context_matcher,
)
from IPython.core.getipython import get_ipython

from kernelkit.notebook.flags import FLAGS
from kernelkit.notebook.pass_names import own_names
from kernelkit.options import STRATEGIES, TARGETS
from kernelkit.passes.pipeline import PIPELINE
from kernelkit.runtime.report import KINDS

_VALUES: dict[str, Iterable[str]] = {
    "--target": TARGETS,
    "--arch": ("auto", "basic", "sm_75", "sm_80", "sm_86", "sm_89", "sm_90"),
    "--skip": PIPELINE,
    "--passes": PIPELINE,
    "--reduce": STRATEGIES,
    "--expect": KINDS,
}


@context_matcher(identifier="kernelkit")  # type: ignore[untyped-decorator]
def complete_flags(context: CompletionContext) -> SimpleMatcherResult:
    typed = context.text_until_cursor.lstrip()
    is_quoted = typed.count('"') % 2  # in --reference, where Python's own names are wanted
    if not typed.startswith("%%kernelkit ") or is_quoted:
        return {"completions": []}
    value = re.search(r"(--[\w-]+)(?: +|=)(?!-)(\S*,)?[\w-]*$", typed)
    words = _VALUES.get(value[1], FLAGS) if value else FLAGS
    if value and value[1] in ("--passes", "--skip") and (shell := get_ipython()):
        words = [*words, *own_names(shell.user_ns, with_lists=value[1] == "--passes")]
    found = [SimpleCompletion(w, type="param") for w in words if w.startswith(context.token)]
    return {"completions": found, "suppress": True}
