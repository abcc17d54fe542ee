import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tests.notebook.browser_support import running_lab
from tests.notebook.magic_support import Notebook

collect_ignore = ["saved"]  # notebooks to open, not to run


@pytest.fixture
def notebook(tmp_path):
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "kernelkit")
    shell.user_ns["np"] = np
    yield Notebook(shell)
    shell.cleanup()
    InteractiveShell.clear_instance()


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    """Not for the whole session: Playwright's event loop would be in the way of other tests."""
    with running_lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab):
    shared_lab.errors.clear()
    yield shared_lab
    assert not shared_lab.errors
    assert not shared_lab.outside_requests
