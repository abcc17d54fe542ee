"""A view as HTML that needs no script, no kernel and no trust.

JupyterLab's sanitiser removes <style> and <svg> from a notebook that it does not trust. So styles
are inline, graphs are images, and <details> does the stepping. Colours suit both themes.
"""

from __future__ import annotations

import functools
import html
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from pygments.lexers.python import PythonLexer
from pygments.token import Token

from kernelkit.notebook.graph.documents import image
from kernelkit.notebook.parts import Graph, LoweringView, StepView, Table, View
from kernelkit.notebook.saving import OPENING
from kernelkit.runtime.wording.summary import Told

QUIET = "color:#7a828c"
CODE = "margin:4px 0;padding:8px;overflow-x:auto;white-space:pre;line-height:1.4"
CODE += ";font-family:monospace;background-color:rgba(125,133,144,0.08)"
NUMBER = "float:right;width:12.5em;text-align:right"
STATUS = {"passed": "color:#1f9d4d;", "failed": "color:#e5484d;"}
DIFF = {"+": "rgba(31,157,77,0.2)", "-": "rgba(229,72,77,0.2)"}
TOKENS = {  # a tag and its style. The commonest have none, since each would repeat it.
    Token.Keyword: ("b", ""),
    Token.Operator.Word: ("b", ""),
    Token.Comment: ("i", QUIET),
    Token.String: ("span", "color:#e5484d"),
    Token.Name.Function: ("b", "color:#2f81f7"),
    Token.Name.Decorator: ("span", "color:#9a63e8"),
}


def view_html(view: View) -> str:
    parts = []
    if view.verdict:
        style = f"{STATUS.get(view.status, '')}font-weight:bold"
        parts += [_tag("div", _prose(view.verdict), style), _tag("div", _prose(view.where), QUIET)]
    parts += (_tag("div", _prose(fact)) for fact in view.facts)
    parts += map(_finding, view.findings)
    for lowering in view.lowerings:
        steps = _tag("div", _steps(lowering, lowering is view.lowerings[-1]), "margin:8px 0")
        if len(view.lowerings) > 1 or view.status == "failed":
            is_open = view.status != "failed" and lowering is view.lowerings[-1]
            is_open = is_open or any(step.is_blamed for step in lowering.steps)
            steps = _folded(f"Steps of {_text(lowering.name)}", steps, is_open)
        parts.append(steps)
    parts += map(_table, view.tables)
    parts += (_tag("div", _prose(note), QUIET) for note in view.notes)
    # The second class keeps MathJax from reading a user's dollar signs as mathematics.
    return f'{OPENING}<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div></div>'


def _steps(lowering: LoweringView, with_graphs: bool) -> str:
    """Only the open step has graphs, to keep notebooks small."""
    width = max((len(step.name) for step in lowering.steps), default=0)

    def row(name: str, summary: str, numbers: Sequence[str] = ()) -> str:
        padded = _text(name.ljust(width + 2)).replace(" ", "&nbsp;")
        cells = (_tag("span", _text(each) or "&nbsp;", NUMBER) for each in reversed(numbers))
        return _tag("b", padded, "font-family:monospace") + summary + "".join(cells)

    parts = []
    for position, step in enumerate(lowering.steps):
        summary = row(step.name, _prose(step.summary), step.numbers if any(step.numbers) else ())
        summary = summary if step.applied else _tag("span", summary, QUIET)
        summary = _tag("span", summary, STATUS["failed"]) if step.is_blamed else summary
        panel = _panel(step, with_graphs and position == lowering.opened)
        parts.append(_folded(summary, panel, position == lowering.opened))
    for fold in reversed(lowering.folds):
        summary = _tag("span", row(fold.name, _text(fold.summary)), QUIET)
        inside, is_open = parts[fold.start : fold.stop], fold.start <= lowering.opened < fold.stop
        parts[fold.start : fold.stop] = [_folded(summary, "".join(inside), is_open)]
    if lowering.headings:
        parts.insert(0, _tag("div", row("", "", lowering.headings), QUIET))
    if lowering.source:
        code = _tag("pre", _highlighted(lowering.source), CODE)
        parts.append(_folded(row("source", "the generated code"), code))
    if plot := lowering.roofline:
        parts.append(_folded(_tag("span", _text(plot.title), QUIET), image(plot.svg, plot.title)))
    return "".join(parts)


@functools.lru_cache(maxsize=64)
def _highlighted(source: str) -> str:
    pieces = (
        (next((look for family, look in TOKENS.items() if token in family), None), _text(text))
        for _, token, text in PythonLexer().get_tokens_unprocessed(source)
    )
    runs = itertools.groupby(pieces, key=lambda piece: piece[0])
    texts = ((look, "".join(text for _, text in run)) for look, run in runs)
    return "".join(_tag(look[0], text, look[1]) if look else text for look, text in texts)


def _panel(step: StepView, with_graphs: bool) -> str:
    parts = [_tag("div", _prose(step.detail), "white-space:pre-wrap")] if step.detail else []
    parts += (_tag("div", _text(line), QUIET) for line in step.cost)
    if with_graphs:
        parts.append(_tag("div", "".join(map(_graph, step.graphs)), "display:flex;flex-wrap:wrap"))
    elif not step.applied:
        parts.append(_tag("div", "The program is unchanged.", QUIET))
    if step.diff:
        diff = _tag("pre", "".join(_diff_runs(step.diff)), CODE)
        parts.append(_folded("The change as text", diff, is_open=not with_graphs))
    return "".join(parts)


def _graph(graph: Graph) -> str:
    content = _tag("div", _text(graph.title + graph.key), QUIET) + image(graph.svg, graph.title)
    share = "max-width:48%;" * (graph.title in ("Before", "After"))  # so they stay side by side
    return _tag("div", content, f"{share}margin:4px 10px 4px 0")


def _diff_runs(diff: Sequence[str]) -> Iterator[str]:
    for sign, lines in itertools.groupby(diff, lambda line: line[0]):
        text = "".join(f"{_text(line)}\n" for line in lines)
        yield _tag("span", text, f"background-color:{DIFF[sign]}") if sign in DIFF else text


def _finding(finding: Told) -> str:
    quote = _tag("pre", _text(finding.quote), CODE) if finding.quote else ""
    colour = "#e5484d" if finding.severity == "error" else "#d98200"
    style = f"margin:8px 0;padding:2px 10px;white-space:pre-wrap;border-left:3px solid {colour}"
    return _tag("div", _prose(finding.title) + quote + _prose(finding.repair), style)


def _table(table: Table) -> str:
    def style(column: int, tag: str) -> str:
        if table.has_code and column != 1:
            return "text-align:right"
        is_code = table.has_code and tag == "td"
        return "text-align:left" + ";font-family:monospace;white-space:pre-wrap" * is_code

    def row(cells: Iterable[str], tag: str) -> str:
        styled = (_tag(tag, _text(cell), style(at, tag)) for at, cell in enumerate(cells))
        return _tag("tr", "".join(styled))

    head, *rows = table.rows
    content = row(head, "th") + "".join(row(cells, "td") for cells in rows)
    title = _tag("span", _text(table.title), QUIET)
    return _folded(title, _tag("table", content, "margin:0"), table.is_open)


def _folded(summary: str, content: str, is_open: bool = False) -> str:
    body = _tag("div", content, "margin:2px 0 6px 16px")
    return f"<details{' open' * is_open}><summary>{summary}</summary>{body}</details>"


def _tag(name: str, markup: str, style: str = "") -> str:
    return f'<{name} style="{style}">{markup}</{name}>' if style else f"<{name}>{markup}</{name}>"


def _text(text: str) -> str:
    return html.escape(text, quote=False)


def _prose(text: str) -> str:
    """Reasons put code between backticks."""
    return re.sub(r"`([^`\n]+)`", r"<code>\1</code>", _text(text))
