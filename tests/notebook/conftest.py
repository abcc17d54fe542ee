import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tests.notebook.magic_support import Notebook


@pytest.fixture
def notebook(tmp_path):
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "kernelkit")
    shell.user_ns["np"] = np
    yield Notebook(shell)
    shell.cleanup()
    InteractiveShell.clear_instance()
