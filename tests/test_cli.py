import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from jupyter_client.kernelspec import KernelSpecManager

from kernelkit import cli
from kernelkit.cli import doctor, lab


@pytest.fixture
def launches(monkeypatch, tmp_path):
    """What JupyterLab would have been started with, and the Python of its kernel."""
    calls = []

    def launch(arguments):
        calls.append((arguments, KernelSpecManager().get_kernel_spec("python3").argv[0]))

    monkeypatch.setattr(lab.LabApp, "launch_instance", launch)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    return calls


def test_lab_copies_the_course_and_opens_the_first_lesson(launches, tmp_path):
    assert cli.main(["lab", "--port", "8890"]) == 0
    folder, first = tmp_path / "kernelkit-course", "01-one-loop-becomes-threads.ipynb"
    assert (folder / first).read_bytes() == (lab.COURSE / first).read_bytes()
    ours = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first}"]
    assert launches[0][0] == [*ours, "--port", "8890"]


def test_lab_never_replaces_an_edit(launches, tmp_path, capsys):
    cli.main(["lab", "my course"])
    lesson = min((tmp_path / "my course").glob("*.ipynb"))
    lesson.write_text("mine")
    cli.main(["lab", "my course"])
    assert lesson.read_text() == "mine"
    assert f"Kept your {lesson.name}" in capsys.readouterr().out
    lesson.unlink()
    cli.main(["lab", "my course"])
    assert lesson.read_bytes() == (lab.COURSE / lesson.name).read_bytes()


def test_only_the_course_itself_is_copied(tmp_path):
    for name in ("01.ipynb", "data/a.txt", ".ipynb_checkpoints/01.ipynb", "__pycache__/a.pyc"):
        (tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "course" / name).write_text(name)
    assert lab.copy_course(tmp_path / "course", tmp_path / "copy") == []
    assert {path.name for path in (tmp_path / "copy").rglob("*")} == {"01.ipynb", "data", "a.txt"}


def test_lessons_run_on_this_python_whatever_else_is_installed(launches, tmp_path):
    other = tmp_path / "data" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text(json.dumps({"argv": ["another"], "display_name": "x"}))
    cli.main(["lab"])
    assert launches[0][1] == sys.executable


def test_a_folder_that_cannot_be_made_is_explained(launches, tmp_path, capsys):
    (tmp_path / "taken").write_text("a file")
    assert cli.main(["lab", "taken"]) == 1
    assert "cannot copy the course" in capsys.readouterr().err
    assert not launches
    assert (tmp_path / "taken").read_text() == "a file"


def test_a_missing_course_is_explained(launches, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(lab, "COURSE", tmp_path / "gone")
    assert cli.main(["lab"]) == 1
    assert "no lessons" in capsys.readouterr().err
    assert not launches


def test_an_option_of_the_users_replaces_ours():
    given = ["--LabApp.default_url", "/lab"]
    assert lab.lab_arguments(Path("f"), given) == ["--ServerApp.root_dir=f", *given]
    assert lab.lab_arguments(Path("f"), ["--notebook-dir=g"]) == ["--notebook-dir=g"]


def test_help_and_unknown_commands(capsys):
    assert cli.main([]) == 0
    assert "doctor" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="0"):
        cli.main(["lab", "--help"])
    with pytest.raises(SystemExit, match="2"):
        cli.main(["nurse"])


def test_doctor_succeeds_with_no_gpu():
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", "from kernelkit.cli import main; exit(main(['doctor']))"]
    done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    lines = {" ".join(line.split()[:2]) for line in done.stdout.splitlines()}
    assert {"ok Emulator", "ok Graphs", "ok JupyterLab", "ok Widgets", "missing GPU"} <= lines


@pytest.mark.parametrize(("required", "status"), [(True, 1), (False, 0)])
def test_doctor_goes_on_after_a_failure_and_says_how_to_mend_it(required, status, capsys):
    parts = [
        doctor.Part("Broken", lambda: 1 / 0, "Do this.", required),
        doctor.Part("Sound", lambda: "works", "Never shown."),
    ]
    assert doctor.run(parts) == status
    out = capsys.readouterr().out
    assert all(text in out for text in ("ZeroDivisionError", "Do this.", "works"))
    assert "Never shown" not in out
