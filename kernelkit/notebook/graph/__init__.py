"""Programs as dataflow graphs. A graph is only a view: nothing is ever read back from it.

subsets    which part of each array a statement touches
flow       scopes within scopes, each block a graph of its own
wiring     the arrays and arrows of one block
layout     Graphviz places them
shapes     the look of each part, made of the SVG of `figures`
changes    what to mark between two programs
documents  the finished picture, with those marks
boxes      another picture: the threads that flatten-nested launches
"""

from __future__ import annotations

from kernelkit.ir.program import Program
from kernelkit.notebook.graph.documents import document, image
from kernelkit.notebook.graph.flow import figure_of


def program_svg(program: Program) -> str:
    return document(figure_of(program), {})


def program_html(program: Program) -> str:
    return image(program_svg(program), "The program as a dataflow graph")
