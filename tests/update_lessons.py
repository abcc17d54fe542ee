"""Write each lesson's exercises, run it and save its outputs.

uv run python -m tests.update_lessons [LESSON ...]
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from kernelkit.cli.lab import COURSE
from kernelkit.grading.catalogue import by_lesson
from kernelkit.notebook.saving import drop_widgets
from kernelkit.notebook.worksheets import HEADING, lesson_cells


def drop_progress_bars(notebook):
    """They show only on a slow or busy machine, and redraw themselves with carriage returns."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [
                out for out in cell.outputs if out.get("name") != "stderr" or "\r" not in out.text
            ]


def write_exercises(notebook, exercises):
    """They replace the section of that name. Any section that followed it moves above it."""
    kept, is_old = [], False
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            before, heading, after = cell.source.partition(HEADING)
            if heading and before.strip() and not is_old:
                kept.append(nbformat.NotebookNode({**cell, "source": before.strip()}))
            is_old = is_old or bool(heading)
            _, later, section = f"\n{after if heading else cell.source}".partition("\n## ")
            if is_old and later:
                cell, is_old = nbformat.v4.new_markdown_cell(f"## {section}"), False
        if not is_old:
            kept.append(cell)
    notebook.cells = kept + lesson_cells(exercises)


def update(lesson):
    notebook = nbformat.read(lesson, as_version=4)
    number = Path(lesson).name.partition("-")[0]
    if exercises := number.isdigit() and by_lesson().get(int(number)):
        write_exercises(notebook, exercises)
    NotebookClient(notebook, store_widget_state=False, record_timing=False).execute()
    drop_widgets({"type": "notebook", "content": notebook})
    drop_progress_bars(notebook)
    nbformat.write(notebook, lesson)


if __name__ == "__main__":
    for lesson in sys.argv[1:] or sorted(COURSE.glob("*.ipynb")):
        update(lesson)
        print(f"Updated {Path(lesson).name}")
