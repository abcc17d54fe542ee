"""The flags on the `%%kernelkit` line."""

from __future__ import annotations

import argparse
import difflib
import keyword
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

from kernelkit.errors import OptionError
from kernelkit.notebook.pass_names import passes_named
from kernelkit.options import STRATEGIES, TARGETS, Options
from kernelkit.runtime.report import KINDS

OPTIONS = tuple(field.name for field in fields(Options))
_OPTION_HELP = {
    "target": ("WHERE", f"where kernels run: {', '.join(TARGETS)}"),
    "arch": ("GPU", "the GPU to compile for, such as sm_80; or basic; or auto, the one present"),
    "skip": ("PASS,PASS", "passes to leave out"),
    "block": ("X,Y,Z", "threads per block, such as 256 or 16,16"),
    "tile": ("EDGE", "the edge of the outputs that one block owns, such as 16; or X,Y,DEPTH"),
    "reduce": ("WAY", f"how the partial results of a reduction merge: {', '.join(STRATEGIES)}"),
    "step_limit": ("STEPS", "how long a kernel may loop before it is said to hang, such as 1e9"),
    "passes": ("PASS,PASS", "a function of yours to run first; or the whole pipeline, as mine,..."),
}

_LISTS = ("--block", "--tile", "--skip", "--passes")


@dataclass(frozen=True)
class Flags:
    options: Mapping[str, Any]  # only those that were typed
    reference: str | None
    report: str | None
    expect: str | None
    no_check: bool
    static: bool
    help: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OptionError(f"{message}. See %%kernelkit --help.")


def _parser() -> _Parser:
    parser = _Parser(
        prog="%%kernelkit",
        description="Compile this cell's loops to GPU kernels, run them and check the result.",
        add_help=False,
        allow_abbrev=False,  # an abbreviation would break when a later flag began the same way
    )
    add = parser.add_argument
    for name in OPTIONS:
        metavar, words = _OPTION_HELP[name]
        add(_flag(name), metavar=metavar, help=words, action="append")
    add("--reference", metavar='"C = A @ B"', help="NumPy statements that give the expected result")
    add("--report", metavar="NAME", help="store the cell's report in this variable")
    add("--expect", metavar="KIND", choices=KINDS, help="succeed only if such a finding appears")
    add("--no-check", action="store_true", help="just run")
    add("--static", action="store_true", help="show HTML with no widget")
    add("--help", "-h", action="store_true", help="show this, and run nothing")
    return parser


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


FLAGS = tuple(map(_flag, (*OPTIONS, *(f.name for f in fields(Flags) if f.name != "options"))))


def usage() -> str:
    return _parser().format_help()


def parse_flags(line: str, namespace: Mapping[str, Any] = {}) -> Flags:
    try:
        words = _mended(shlex.split(_straightened(line), comments=True))
    except ValueError:
        raise OptionError("the %%kernelkit line has a quote that is never closed.") from None
    parsed, unknown = _parser().parse_known_args(words)
    for flag in ("--reference", "--report", "--expect"):
        if sum(word.partition("=")[0] == flag for word in words) > 1:
            raise _given_twice(flag)
    if unknown:
        raise OptionError(_not_a_flag(unknown[0]))
    given = vars(parsed)
    options: dict[str, Any] = {
        name: _value(name, values) for name in OPTIONS if (values := given.pop(name))
    }
    if "passes" in options:
        options["passes"] = passes_named(options["passes"], namespace)
    if given["report"] is not None:
        given["report"] = _variable(given["report"])
    flags = Flags(options, **given)
    if flags.no_check and flags.reference is not None:
        raise OptionError("--no-check would leave --reference unused. Give one or the other.")
    return flags


def _straightened(line: str) -> str:
    """Slides and web pages put their own spaces and quotes into a line."""
    line = re.sub(r"\s", " ", re.sub("[\u200b\ufeff]", "", line))
    first_quote = re.search("[\"'“„‘]", line)
    is_curly = first_quote and not first_quote[0].isascii()
    return line.translate(str.maketrans("“”„‘’", '"""\'\'')) if is_curly else line


def _mended(words: list[str]) -> list[str]:
    """`–tile` is `--tile`, and a list may have spaces in it: `--block 16, 16`."""
    mended: list[str] = []
    for word in (re.sub(r"^(?:[–—]-?|-[–—])(?=[a-z])", "--", word) for word in words):
        flags = [each.partition("=")[0] for each in mended if each.startswith("--")]
        has_value = bool(flags) and mended[-1] != flags[-1]
        if has_value and flags[-1] in _LISTS and not word.startswith("-"):
            mended[-1] += f" {word}"
        else:
            mended.append(word)
    return mended


def _not_a_flag(word: str) -> str:
    if not word.startswith("-"):
        return (
            f"{word!r} is not a flag. Put a value that has spaces in quotes, "
            "and start the code on the next line."
        )
    flag = word.partition("=")[0]
    for close in difflib.get_close_matches(flag, FLAGS, n=1, cutoff=0.75):
        return f"there is no flag {flag}. Did you mean {close}?"
    return f"there is no flag {flag}. The flags are {', '.join(FLAGS)}."


def _value(name: str, values: list[str]) -> str:
    """Only `--skip` may be repeated."""
    if len(values) > 1 and name != "skip":
        raise _given_twice(_flag(name))
    return ",".join(values)


def _given_twice(flag: str) -> OptionError:
    return OptionError(f"{flag} is given twice. Keep one.")


def _variable(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise OptionError(f"--report takes the name of a variable, not {name!r}.")
    return unicodedata.normalize("NFKC", name)  # as Python does with names in code
