"""The `kernelkit` command. This reads the arguments, and each subcommand has a module."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

DEFAULT_FOLDER = "kernelkit-course"


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    # argparse would take the 8890 of `lab --port 8890` for the folder, so it never sees options
    # that are JupyterLab's.
    for_lab: list[str] = []
    if arguments[:1] == ["lab"] and not {"-h", "--help"} & {*arguments}:
        ours = 2 if arguments[1:] and not arguments[1].startswith("-") else 1
        arguments, for_lab = arguments[:ours], arguments[ours:]
    options = parser.parse_args(arguments)
    # Each command is loaded on demand, so that `doctor` runs even where JupyterLab is broken.
    match options.command:
        case "lab":
            lab = importlib.import_module("kernelkit.cli.lab")
            return int(lab.run(Path(options.folder).expanduser(), for_lab))
        case "assignment":
            assignment = importlib.import_module("kernelkit.cli.assignment")
            return int(assignment.run(Path(options.notebook).expanduser(), options.exercises))
        case "doctor":
            return int(importlib.import_module("kernelkit.cli.doctor").run())
    parser.print_help()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernelkit", description="Learn how Python loops become GPU kernels."
    )
    commands = parser.add_subparsers(dest="command", title="commands")
    lab = commands.add_parser(
        "lab",
        help="open the course in JupyterLab",
        usage="kernelkit lab [FOLDER] [JupyterLab options]",
        description="Copy the course into FOLDER, and open JupyterLab there at the first lesson. "
        "A file that is already there is never replaced.",
        epilog="Whatever follows FOLDER goes to JupyterLab, such as --no-browser or --port 8890.",
    )
    lab.add_argument(
        "folder", nargs="?", default=DEFAULT_FOLDER, metavar="FOLDER", help="default: %(default)s"
    )
    assignment = commands.add_parser(
        "assignment",
        help="write exercises of the course as an nbgrader assignment",
        description="Write an nbgrader source notebook, with starters, solutions and a point for "
        "each exercise. A file that is already there is never replaced.",
    )
    assignment.add_argument("notebook", metavar="NOTEBOOK", help="such as source/lab1/lab1.ipynb")
    assignment.add_argument(
        "exercises", nargs="+", metavar="EXERCISE", help="a lesson's number, or an exercise's name"
    )
    commands.add_parser(
        "doctor",
        help="say what works on this machine, and how to mend the rest",
        description="Try each part of kernelkit. A missing GPU or CUDA toolkit is not a failure.",
    )
    return parser
