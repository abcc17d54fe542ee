"""Run the lessons and save their outputs: uv run python -m tests.update_lessons [LESSON ...]"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from kernelkit.lab import COURSE
from kernelkit.notebook.saving import drop_widgets


def drop_progress_bars(notebook):
    """They show only on a slow or busy machine, and redraw themselves with carriage returns."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                out for out in cell.outputs if out.get("name") != "stderr" or "\r" not in out.text
            ]


def update(lesson):
    notebook = nbformat.read(lesson, as_version=4)
    NotebookClient(notebook, store_widget_state=False, record_timing=False).execute()
    drop_widgets({"type": "notebook", "content": notebook})
    drop_progress_bars(notebook)
    nbformat.write(notebook, lesson)


if __name__ == "__main__":
    for lesson in sys.argv[1:] or sorted(COURSE.glob("*.ipynb")):
        update(lesson)
        print(f"Updated {Path(lesson).name}")
