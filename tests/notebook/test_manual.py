"""Each page of the manual runs as a notebook, from top to bottom.

A fence's label says what it holds:

    python                  a cell, which must succeed
    text, python output     lines that the cell above prints, in this order; `…` leaves some out
    python sketch           an illustration, which is not run
"""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import kernelkit as kk
from kernelkit.runtime import settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def fences(page):
    return [token for token in tokens(page) if token.type == "fence"]


def shows(printed, excerpt):
    parts = (re.escape(part.strip()) for part in excerpt.split("…"))
    return re.search(".*".join(parts), printed, re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(fence.info == "python" for fence in fences(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run_and_print_what_is_shown(page, notebook, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(settings, "_defaults", settings._defaults)
    kk.configure(target="emulator", arch="sm_90")
    del notebook.variables["np"]
    printed = ""
    for fence in fences(page):
        if fence.info == "python":
            output = notebook.run(fence.content)
            displayed = (bundle["text/plain"] for bundle in output.displayed)
            printed = "\n".join([output.printed, *displayed])
        elif fence.info in ("text", "python output"):
            assert shows(printed, fence.content), f"line {fence.map[0] + 1} is not in:\n{printed}"


def anchors(page):
    found = tokens(page)
    titles = (found[at + 1].content for at, each in enumerate(found) if each.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    return [target for target in targets if target and "://" not in target]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert set(PAGES[1:]) <= listed
