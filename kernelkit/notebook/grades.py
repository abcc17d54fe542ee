"""Show a grade, a hint or a solution in a notebook."""

from __future__ import annotations

from IPython.display import display

from kernelkit.grading.verdict import Grade
from kernelkit.notebook.parts import Table, View
from kernelkit.notebook.static import view_html
from kernelkit.notebook.view import finding_view

_MORE = "To explore this run, add `.report` after `kk.grade(..., practice=True)`."


def show_grade(grade: Grade) -> None:
    view = View(
        (),
        "passed" if grade.ok else "failed",
        grade.verdict,
        grade.where,
        findings=tuple(map(finding_view, grade.told)),
        tables=(Table("The inputs that were tried", grade.rows, True),) if grade.rows else (),
        notes=(*grade.notes, *[_MORE] * bool(grade.report and not grade.ok)),
    )
    display({"text/plain": repr(grade), "text/html": view_html(view)}, raw=True)


def show_markdown(text: str) -> None:
    display({"text/plain": text, "text/markdown": text}, raw=True)
