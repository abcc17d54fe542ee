from xml.etree import ElementTree

from kernelkit.notebook.graph.boxes import figure_of_box
from kernelkit.notebook.graph.documents import document
from kernelkit.passes.flatten.picture import Box, BoxAxis, Join, Piece


def drawn(high, *pieces):
    box = Box((BoxAxis("i", 0, 2), BoxAxis("j", 0, high)), ((0,), (1,)), pieces)
    svg = document(figure_of_box(box), {})
    return svg, list(ElementTree.fromstring(svg).itertext())


def test_each_piece_shows_its_guard_and_its_cells():
    strided = Piece("for j in range(1, 9, 2)", 3, "j % 2 == 1", (range(1, 9, 2),) * 2)
    triangle = Piece("for j in range(i)", 5, "j < i", (range(0), range(1)), Join.BARRIER)
    _, words = drawn(10, strided, triangle)
    assert words[:-1] == [
        "j from 0 to 9",
        *("line 3: for j in range(1, 9, 2)", "guard: j % 2 == 1", "4 of 10 cells", "each i"),
        "barrier: the block waits here",
        *("line 5: for j in range(i)", "guard: j < i"),
        *("0 of 10 cells", "i = 0", "1 of 10 cells", "i = 1"),
    ]


def test_a_vast_box_stays_small_and_a_label_stays_text():
    svg, words = drawn(10**9, Piece("</text><b>&", None, "", (range(0, 10**9, 3),) * 2))
    assert len(svg) < 2000
    assert "</text><b>&" in words
