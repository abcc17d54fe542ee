"""From the course's exercises to marks, through nbgrader's own commands."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from kernelkit.cli import main
from kernelkit.grading.catalogue import find

NAMES = ["reverse", "count-the-threads"]
STUB = "# YOUR CODE HERE\nraise NotImplementedError()"


def nbgrader(course, *arguments):
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(course / name) for name in folders}
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=course, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def cells_of(path):
    return {cell.id: cell for cell in nbformat.read(path, as_version=4).cells}


def submit(course, student, sources):
    path = course / "submitted" / student / "lab" / "lab.ipynb"
    shutil.copytree(course / "release" / "lab", path.parent)
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.source = sources.get(cell.id, cell.source)
    nbformat.write(notebook, path)


def test_release_solve_and_autograde(tmp_path):
    api = pytest.importorskip("nbgrader.api", reason="needs `uv run --group teaching`")
    (tmp_path / "nbgrader_config.py").write_text("c.Execute.timeout = 600\n")
    assert main(["assignment", str(tmp_path / "source/lab/lab.ipynb"), *NAMES]) == 0
    nbgrader(tmp_path, "generate_assignment", "lab")

    released, reverse = cells_of(tmp_path / "release/lab/lab.ipynb"), find("reverse")
    assert released["reverse-answer"].source == f"%%kernelkit\n{reverse.starter}\n\n\n{STUB}"
    assert "blockDim" not in (tmp_path / "release/lab/lab.ipynb").read_text()

    right = {
        "reverse-answer": f"%%kernelkit\n{reverse.solution}",
        "count-the-threads-answer": find("count-the-threads").solution,
    }
    submit(tmp_path, "right", right)
    rounded_down = right["reverse-answer"].replace("(len(x) + 127)", "len(x)")
    lenient = 'kk.grade("reverse", reverse, practice=True)'  # nbgrader must put its own cell back
    submit(tmp_path, "wrong", {"reverse-answer": rounded_down, "reverse": lenient})
    nbgrader(tmp_path, "autograde", "lab")

    with api.Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as gradebook:
        marks = {
            student: [gradebook.find_grade(name, "lab", "lab", student).score for name in NAMES]
            for student in ("right", "wrong")
        }
    assert marks == {"right": [1, 1], "wrong": [0, 0]}
    grade, error = cells_of(tmp_path / "autograded/wrong/lab/lab.ipynb")["reverse"].outputs
    assert "line 6 | out[i] = x[len(x) - 1 - i]" in grade.data["text/plain"]
    assert (error.ename, len(error.traceback)) == ("CheckFailed", 1)


def test_a_lesson_stands_for_its_exercises(tmp_path):
    assert main(["assignment", str(tmp_path / "lab.ipynb"), "6", "any-size", "reverse"]) == 0
    cells = cells_of(tmp_path / "lab.ipynb").values()
    graded = [cell.id for cell in cells if cell.metadata.nbgrader.grade]
    assert graded == ["any-size", "no-room-to-pad", "quarter-turn", "reverse"]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["old.ipynb", "1"], "File exists"),
        (["new.ipynb", "13"], "there is no lesson 13"),
        (["new.ipynb", "revers"], "Did you mean 'reverse'?"),
        (["1", "3"], "name a notebook first"),
    ],
)
def test_bad_arguments_write_nothing(arguments, says, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.ipynb").write_text("edited")
    assert main(["assignment", *arguments]) == 1
    assert says in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["edited"]
