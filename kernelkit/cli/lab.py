"""`kernelkit lab`: give the learner a copy of the course, and open JupyterLab on it."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from ipykernel.kernelspec import write_kernel_spec
from jupyterlab.labapp import LabApp

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the course inside the package. In a clone it lies beside it.
COURSE = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent / "notebooks"


def run(folder: Path, arguments: list[str]) -> int:
    if not any(COURSE.glob("*.ipynb")):
        print(f"kernelkit lab: no lessons in {COURSE}. Install kernelkit again.", file=sys.stderr)
        return 1
    folder = folder.absolute()
    try:
        kept = copy_course(COURSE, folder)
    except OSError as error:
        print(f"kernelkit lab: cannot copy the course into {folder}: {error}", file=sys.stderr)
        print("Name a folder that you can write to: kernelkit lab FOLDER", file=sys.stderr)
        return 1
    print(f"The course is in {folder}")
    for name in kept:
        print(f"Kept your {name}. For a fresh copy, rename it and run this command again.")
    sys.stdout.flush()
    with tempfile.TemporaryDirectory(prefix="kernelkit-") as data:
        # Lessons ask for the kernel "python3", and another Python may have taken that name.
        write_kernel_spec(Path(data, "kernels", "python3"))
        # With our own folder, the extension is always the one that this kernelkit was built with.
        paths = [data, str(_PACKAGE / "notebook" / "built"), os.environ.get("JUPYTER_PATH")]
        os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, paths))
        LabApp.launch_instance(lab_arguments(folder, arguments))  # type: ignore[no-untyped-call]
    return 0


def copy_course(course: Path, folder: Path) -> list[Path]:
    """Copy what is missing. Gives the files that are there already, and differ."""
    kept = []
    for source in sorted(course.rglob("*")):
        name = source.relative_to(course)
        if source.is_dir() or any(part.startswith((".", "__")) for part in name.parts):
            continue
        target, content = folder / name, source.read_bytes()
        target.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(target):
            _create(target, content)
        elif not target.is_file() or target.read_bytes() != content:
            kept.append(name)
    return kept


def _create(target: Path, content: bytes) -> None:
    file = target.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        target.unlink()  # or half a lesson would be kept for good, as the learner's own
        raise


def lab_arguments(folder: Path, given: list[str]) -> list[str]:
    """Ours, unless the same thing is given: JupyterLab refuses an option that comes twice."""
    names = {argument.partition("=")[0] for argument in given}
    if names & {"--ServerApp.root_dir", "--notebook-dir"}:
        return given
    ours = [f"--ServerApp.root_dir={folder}"]
    if "--LabApp.default_url" not in names:
        first = min(lesson.name for lesson in COURSE.glob("*.ipynb"))
        ours.append(f"--LabApp.default_url=/lab/tree/{quote(first)}")
    return ours + given
