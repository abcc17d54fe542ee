"""The committed bundles, and the server's half of the extension."""

import hashlib
import json
import re
import tomllib
from pathlib import Path

from kernelkit.notebook.course import first_lesson
from kernelkit.notebook.widget import BUILT

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "labextension"


def test_the_bundles_are_up_to_date():
    files = (each for each in (SOURCES / "src").rglob("*") if each.is_file())
    names = ["build.js", "package.json", *sorted(f.relative_to(SOURCES).as_posix() for f in files)]
    text = "".join((SOURCES / name).read_text("utf-8") for name in names)
    stored = (BUILT / "sources.sha256").read_text().strip()
    is_fresh = stored == hashlib.sha256(text.encode()).hexdigest()
    assert is_fresh, "run `npm ci && npm run build` in labextension/"


def test_the_wheel_installs_the_whole_extension():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]
    sources = {to: source for source, to in wheel["targets"]["wheel"]["shared-data"].items()}
    [folder] = (ROOT / sources["share/jupyter/labextensions"]).iterdir()
    package = json.loads((folder / "package.json").read_text("utf-8"))
    assert package["name"] == folder.name
    assert list(folder.glob("static/remoteEntry.*")) == [
        folder / package["jupyterlab"]["_build"]["load"]
    ]


def test_the_bundles_name_no_address_and_the_lock_no_registry():
    for file in BUILT.rglob("*.*s"):  # scripts and styles
        hosts = set(re.findall(r"https?://([\w.-]+)", file.read_text("utf-8")))
        assert hosts <= {"www.w3.org"}, file  # the name of SVG's namespace, which is never fetched
    assert '"resolved"' not in (SOURCES / "package-lock.json").read_text("utf-8")


def test_the_launcher_copies_the_course_once_and_keeps_edits(tmp_path):
    lesson = first_lesson(tmp_path)
    assert lesson.parent == Path("kernelkit-course")
    (tmp_path / lesson).write_text("mine")
    assert first_lesson(tmp_path) == lesson
    assert first_lesson(tmp_path / lesson.parent) == Path(lesson.name)
    assert (tmp_path / lesson).read_text() == "mine"
