"""A Jupyter server extension for the launcher's card: it copies the course, and says where to."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.utils import url_path_join
from tornado import web

from kernelkit.cli import DEFAULT_FOLDER
from kernelkit.cli.lab import COURSE, copy_course


def first_lesson(root: Path) -> Path:
    """Relative to the server's root, which `kernelkit lab` makes the course's own folder."""
    first = min(lesson.name for lesson in COURSE.glob("*.ipynb"))
    folder = Path() if (root / first).exists() else Path(DEFAULT_FOLDER)
    copy_course(COURSE, root / folder)
    return folder / first


class CourseHandler(APIHandler):
    auth_resource = "contents"

    @web.authenticated
    @authorized
    def post(self) -> None:
        try:
            lesson = first_lesson(Path(self.contents_manager.root_dir))
        except OSError as error:
            raise web.HTTPError(500, "cannot copy the course: %s", error) from error
        self.finish({"path": lesson.as_posix()})


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    route = url_path_join(server.base_url, "kernelkit", "course")
    server.web_app.add_handlers(".*$", [(route, CourseHandler)])
