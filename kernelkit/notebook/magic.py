"""The `%%kernelkit` cell magic."""

from __future__ import annotations

import importlib
from typing import Any

import IPython
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics, cell_magic, magics_class, no_var_expand

from kernelkit.errors import OptionError
from kernelkit.notebook.cell.run import CellRun
from kernelkit.notebook.cell.text import SyntaxCheck, keep_line_numbers, parse_cell
from kernelkit.notebook.cell.tracebacks import users_frames_only
from kernelkit.notebook.flags import parse_flags, usage
from kernelkit.runtime.settings import resolved


@magics_class
class KernelKitMagics(Magics):
    @no_var_expand
    @cell_magic
    def kernelkit(self, line: str, cell: str) -> Any:
        """Compile this cell's loops to GPU kernels, run them and check the result.

        Take this line away, and the cell is plain Python with the same answer.
        `%%kernelkit --help` lists the flags.
        """
        shell = self.shell
        assert shell is not None
        flags = parse_flags(line, shell.user_ns)
        if flags.help:
            print(usage())
            return None
        resolved(**flags.options)  # a bad option stops the cell before any of it has run
        text = parse_cell(shell, line, cell, number=_cell_number(shell))
        with users_frames_only(shell):
            return CellRun(shell, text, flags).run()


def _misplaced(line: str) -> None:
    """`%%kernelkit` belongs at the top of a cell."""
    raise OptionError(
        "%%kernelkit must come first in its cell, with only comments above it. Move it up, or "
        "put the code above it in a cell of its own. That code has run, and the rest has not."
    )


def _cell_number(shell: InteractiveShell) -> int:
    running = shell.displayhook.exec_result
    return int((running and running.execution_count) or shell.execution_count)


def register(shell: InteractiveShell) -> None:
    shell.register_magics(KernelKitMagics)
    # That is the name which IPython looks for, when it meets %%kernelkit below other code.
    shell.register_magic_function(_misplaced, "line", "%kernelkit")
    transformers = shell.input_transformers_cleanup
    if keep_line_numbers not in transformers:
        transformers[:] = [keep_line_numbers, *transformers, SyntaxCheck(shell)]
        if IPython.version_info >= (8, 6):  # an older one has no such matchers, and Colab's may be
            completion = importlib.import_module("kernelkit.notebook.completion")
            shell.Completer.custom_matchers.append(completion.complete_flags)
