"""For instructors: `pytest --nbval` in this folder tests that the lessons still run as saved.

It compares their text, which is the same on every run, and not their views, which show times.
"""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "application/vnd.kernelkit.view+json")
