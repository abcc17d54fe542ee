import base64
import io
import re
from html import unescape
from urllib.parse import unquote

import numpy as np
import pytest
from nbconvert import HTMLExporter
from PIL import Image

import kernelkit as kk
from kernelkit.cli.lab import COURSE

EVEN = kk.Exercise("even", kind="value", check=lambda n: "<b>odd</b>" * (n % 2), hints="Add one.")


@pytest.mark.parametrize("magic", ["", "%%kernelkit\n"])
def test_a_grade_is_shown_once_and_fails_with_no_traceback(notebook, magic):
    notebook.define(kk=kk, EVEN=EVEN)
    shown = notebook.run(f"{magic}kk.grade(EVEN, 2)").displayed
    assert [each["text/plain"] for each in shown] == ["✓ even: right."]

    output = notebook.attempt(f"{magic}kk.grade(EVEN, 3)")
    [bundle] = output.displayed
    assert "&lt;b&gt;odd" in bundle["text/html"]
    assert output.printed == "CheckFailed: even: not yet. <b>odd</b>\n"


def test_a_grade_can_be_looked_at_later(notebook):
    notebook.define(kk=kk, EVEN=EVEN)
    notebook.run("grade = kk.grade(EVEN, 2)")
    assert notebook.run("grade").report_text == "✓ even: right."
    assert "Add one." in notebook.run("kk.hint(EVEN)").displayed[0]["text/markdown"]


def test_export_to_html_keeps_graphs_pictures_and_grades():
    page, _ = HTMLExporter().from_filename(next(COURSE.glob("06-*.ipynb")))
    images = re.findall(r'<img [^>]*src="data:image/svg\+xml(;base64)?,([^"]+)"', page)
    graphs = [base64.b64decode(s).decode() if b else unquote(unescape(s)) for b, s in images]
    assert sum("out[" in graph and "<path" in graph for graph in graphs) >= 4
    assert page.count("data:image/png;base64") >= 3
    assert "✗ any-size: fails on rows = 31, columns = 33." in page
    assert "widget-view" not in page.partition("<body")[2]


def test_a_picture_puts_arrays_side_by_side():
    picture = kk.picture([[0, 5], [10, np.nan]], [[99]], zoom=1, high=10)
    pixels = np.asarray(Image.open(io.BytesIO(picture._repr_png_())))
    assert repr(picture) == "<picture, 11×2 pixels>"
    assert pixels[:, :2, 0].tolist() == [[0, 128], [255, 229]]
    assert pixels[:, -1, 3].tolist() == [255, 0]
    with pytest.raises(kk.KernelKitError, match="two axes"):
        kk.picture(np.zeros(3))
