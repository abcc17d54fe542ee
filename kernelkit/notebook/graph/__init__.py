"""Programs as dataflow graphs. A graph is only a view: nothing is ever read back from it.

subsets    which part of each array a statement touches
flow       scopes within scopes, each block a graph of its own
wiring     the arrays and arrows of one block
layout     Graphviz places them
shapes     the SVG
changes    what to mark between two programs
"""

from __future__ import annotations

import base64
import re

from kernelkit.ir.program import Program
from kernelkit.notebook.graph.flow import figure_of
from kernelkit.notebook.graph.shapes import document


def program_svg(program: Program) -> str:
    return document(figure_of(program), {})


def program_html(program: Program) -> str:
    return image(program_svg(program), "The program as a dataflow graph")


def image(svg: str, description: str) -> str:
    """An <img>, since JupyterLab strips an inline <svg> from a notebook that it does not trust."""
    plain = re.sub(r" class='[^']*'", "", svg)  # no style reaches into an image
    data = base64.b64encode(plain.encode()).decode()
    return (
        f'<img alt="{description}" style="max-width:100%" src="data:image/svg+xml;base64,{data}">'
    )
