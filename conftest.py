"""nbval compares the lessons' text, which is deterministic, and not their HTML, which has times."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)
