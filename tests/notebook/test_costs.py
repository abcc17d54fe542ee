"""The model's numbers in the table of steps, and the roofline."""

from xml.etree import ElementTree

import numpy as np
import pytest

from kernelkit.notebook.static import view_html
from kernelkit.notebook.view import lowering_view
from kernelkit.runtime.wording.steps import steps_text
from tests.analysis.model.samples import arrays, lowered, matmul, operands, transpose


@pytest.fixture(scope="module")
def transposing():
    return lowered(transpose, *arrays((128, 128), (128, 128)), tile=32, skip="vectorize")


def test_a_number_is_shown_where_it_changes(transposing):
    head, *rows = steps_text(transposing).splitlines()
    assert head.endswith("global sectors (model)  bank conflicts (model)")
    ends = {row.split()[0]: row.split()[-2:] for row in rows}
    assert ends["parallelize"][-1] == "18,432"
    assert ends["stage-shared"] == ["4,096", "15,872"]
    assert ends["pad-banks"] == ["padded", "0"]


def test_steps_with_nothing_to_do_share_a_row_but_a_skipped_one_has_its_own(transposing):
    text = steps_text(transposing)
    assert "not applied: interchange, flatten-nested" in text
    assert "skipped, as asked" in text
    [view] = lowering_view(transposing).lowerings
    folded = [step for fold in view.folds for step in view.steps[fold.start : fold.stop]]
    assert not any(step.applied or step.name == "vectorize" for step in folded)
    html = view_html(lowering_view(transposing))
    assert all(step.summary in html for step in folded)
    assert view.roofline is None  # it has no flops


def test_the_step_that_says_why_there_is_no_kernel_is_not_folded_with_the_others():
    def running_total(a):
        for i in range(1, len(a)):
            a[i] += a[i - 1]

    [view] = lowering_view(lowered(running_total, np.zeros(100))).lowerings
    assert view.steps[view.opened].name == "parallelize"
    runs = [(fold.start, fold.stop) for fold in view.folds]
    assert runs == [(0, view.opened), (view.opened + 1, len(view.steps))]


def test_the_roofline_names_every_step_and_says_that_it_is_a_model():
    lowering = lowered(matmul, *operands(512, 512, 512), skip=["vectorize", "streamline"])
    [view] = lowering_view(lowering).lowerings
    plot = ElementTree.fromstring(view.roofline.svg)
    words = " ".join(plot.itertext())
    assert "A model of one H100 SXM. Nothing here was measured." in words
    names = [step.name for step in lowering.steps if step.applied]
    assert all(name in words for name in names[names.index("parallelize") :])
    marks = [(float(c.get("cx")), float(c.get("cy"))) for c in plot.findall(".//{*}circle")]
    assert marks[-1][0] > marks[0][0]
    assert marks[-1][1] < marks[0][1]  # higher on the page
    staged = next(step for step in view.steps if step.name == "stage-shared")
    assert [line.split()[0] for line in staged.cost] == ["By", "Occupancy", "Operations:", "(with"]


def test_a_cost_displays_itself(transposing):
    bundle = transposing.cost._repr_mimebundle_()
    for text in (bundle["text/plain"], bundle["text/html"]):
        assert "By the model, not measured: 0 flops · 131.1 kB moved" in text
        assert "global_load_sectors" in text
        assert "bytes asked for: 8·m·n" in text
