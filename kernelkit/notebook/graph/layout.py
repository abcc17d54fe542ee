"""Place boxes and route arrows with the Graphviz engine that pygraphviz bundles.

Graphviz is told sizes and never text. So the layout is the same whatever fonts a machine has,
fontconfig is never asked, and nothing that a user wrote can be read as DOT.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import graphviz
import pygraphviz

Point: TypeAlias = tuple[float, float]

POINTS_PER_INCH = 72
_engine = threading.Lock()  # Graphviz keeps its state in globals


@dataclass(frozen=True)
class Node:
    width: float
    height: float
    is_oval: bool = False
    is_box: bool = False  # a statement or a scope, which an arrow may meet anywhere along its side


@dataclass(frozen=True)
class Edge:
    """From the bottom of one node to the top of another, by their positions in the list."""

    tail: int
    head: int
    visible: bool = True  # if not, it only keeps one node below the other
    arrow: bool = True
    length: int = 1  # in rows, at least


@dataclass(frozen=True)
class Layout:
    """Measured from the top left corner."""

    width: float
    height: float
    centres: tuple[Point, ...]
    curves: tuple[tuple[Point, ...], ...]  # cubic Béziers, for the visible edges


def lay_out(nodes: Sequence[Node], edges: Sequence[Edge]) -> Layout:
    graph = graphviz.Digraph(
        # nslimit bounds the search for positions, whose effort can explode.
        graph_attr={"ranksep": "0.14", "nodesep": "0.16", "nslimit": "20", "ordering": "in"},
        node_attr={"label": "", "fixedsize": "true", "shape": "box"},
        edge_attr={"dir": "none"},
    )
    for number, node in enumerate(nodes):
        graph.node(
            str(number),
            width=f"{node.width / POINTS_PER_INCH:.3f}",
            height=f"{node.height / POINTS_PER_INCH:.3f}",
            shape="ellipse" if node.is_oval else None,
        )
    for number, edge in enumerate(edges):
        graph.edge(
            str(edge.tail),
            str(edge.head),
            id=str(number),
            minlen=str(edge.length),
            style=None if edge.visible else "invis",
            weight="4" if edge.visible else "1",
        )
    return _placed(graph.source)


@functools.lru_cache(maxsize=1024)
def _placed(source: str) -> Layout:
    with _engine:
        graph = pygraphviz.AGraph(string=source)
        graph.layout(prog="dot")  # never graphviz's own pipe(), which runs a system `dot`
        _, _, width, height = map(float, graph.graph_attr["bb"].split(","))
        centres = {int(node): node.attr["pos"] for node in graph.nodes()}
        drawn = (edge.attr for edge in graph.edges() if edge.attr["style"] != "invis")
        curves = {int(edge["id"]): edge["pos"].split() for edge in drawn}

    def point(text: str) -> Point:
        x, y = map(float, text.split(","))
        return x, height - y

    return Layout(
        width,
        height,
        tuple(point(centres[number]) for number in sorted(centres)),
        tuple(tuple(map(point, curves[number])) for number in sorted(curves)),
    )
