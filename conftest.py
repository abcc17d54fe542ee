"""nbval compares the lessons' text, which is deterministic, and not their views."""


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html", "application/vnd.kernelkit.view+json")
