import numpy as np
import pytest
from IPython.core.completer import provisionalcompleter

from kernelkit.errors import OptionError
from kernelkit.notebook.flags import FLAGS, parse_flags
from kernelkit.notebook.magic import register
from kernelkit.runtime.settings import resolved

CELL = """%%kernelkit --report report
def twice(v):
    return 2 * v
for i in range(3):
    y[i] = twice(y[i])
"""
SPELLINGS = {
    "crlf": (CELL.replace("\n", "\r\n"), 5),
    "tabs": (CELL.replace("    ", "\t").replace("kit ", "kit\t"), 5),
    "blank lines": (CELL.replace("\n", "\n  \n"), 9),
    "blank lines first": ("\n \n" + CELL, 7),
    "comments first": ("#@title Doubling\n\n  # größe\n" + CELL, 8),
    "pasted from a page": ("\ufeff" + CELL.replace(" --report ", "\xa0–report\xa0", 1), 5),
    "indented body": (CELL.replace("\n", "\n  "), 5),
    "all indented": ("  " + CELL.replace("\n", "\n  "), 5),
    "semicolons": (CELL.replace("v\n", "v;\n").replace("])\n", "]);"), 5),
    "non-ASCII": (CELL.replace("\n", "  # größe ✓\n").replace("twice", "µ倍"), 5),
    "form feed": (CELL.replace("2 * v", "2 * v  # \f\u2028"), 5),
    "continued command": (CELL.replace("for", "%time \\\n  pass\nfor"), 7),
}


@pytest.mark.parametrize(("raw", "line"), SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_result_and_the_editors_lines(notebook, raw, line):
    notebook.define(y=np.arange(3.0))
    notebook.run(raw)
    assert notebook["y"].tolist() == [0, 2, 4]
    assert notebook["report"].compiled_lines[-1][-1] == line
    error = notebook.attempt(raw.replace("(y[i])", "(nope)")).error
    assert (error.line, error.span.code) == (line, "nope")


def test_code_above_the_magic_is_explained(notebook):
    notebook.define(y=np.ones(3))
    assert "must come first in its cell" in notebook.attempt(f"n = 3\n{CELL}").printed
    assert (notebook["n"], notebook["y"].tolist()) == (3, [1, 1, 1])
    assert notebook.run(f"# a text\ntext = '''\n{CELL}'''\ntext").value == f"\n{CELL}"


@pytest.mark.parametrize(
    ("usual", "others"),
    [
        ("--block 16,8", ["--block 16, 8", "--block 16 8", "--block=16x8", "--block (16, 8)"]),
        ("--block 16,8", ["--block 16 × 8", "—block\xa016,8,", "--block '[16, 8]'"]),
        ("--tile 64,32,8 --static", ["--tile 64x32x8 --static", "–-tile\t64, 32, 8 –static"]),
        ("--arch sm_80", ["--arch SM_80", "--arch sm80", "--arch 8.0", "--arch compute_80"]),
        ("--reduce tree --target gpu", ["--reduce Tree --target GPU"]),
        ("--skip fuse,tile", ["--skip fuse, tile", "--skip tile fuse", "--skip fuse --skip tile"]),
        ('--reference "y = x - 1"', ["--reference “y = x - 1”", "--reference ‘y\xa0= x - 1’"]),
        ("--reference \"y = d['a']\"", ["--reference “y = d[‘a’]”"]),
    ],
)
def test_flags_as_people_type_them(usual, others):
    def read(line):
        flags = parse_flags(line)
        return resolved(**flags.options), flags.reference, flags.static

    assert [read(line) for line in others] == [read(usual)] * len(others)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--block 1,024", "whole numbers"),
        ("--block 0x10", "whole numbers"),
        ("--tile 16.5", "whole number"),
        ("--tile 16 32", "one whole number"),
        ("--step-limit 1.500", "takes a count"),
        ("--arch 8", "unknown arch"),
        ("--skip map_to_grid", "map-to-grid"),
        ("--reference a=1 --reference b=2", "given twice"),
        ("--reference y = x", "in quotes"),
    ],
)
def test_a_flag_that_could_mean_two_things_is_refused(line, words):
    with pytest.raises(OptionError, match=words):
        resolved(**parse_flags(line).options)


def test_ipython_syntax_runs_in_order(notebook):
    output = notebook.magic("n = 2\n%time m = n + 1\nwords = !echo {m}\nprint(words[0])")
    assert output.printed.index("Wall time") < output.printed.index("\n3\n")


@pytest.mark.parametrize(("last", "value"), [("y[1]", 1), ("y[1];  # é", None), ("z = y[1]", None)])
def test_a_last_expression_is_displayed(notebook, last, value):
    notebook.define(y=np.zeros(3, int))
    assert notebook.magic(f"for i in range(3): y[i] = i\n{last}").value == value


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_traceback_shows_only_the_cell(notebook, indent):
    lines = ["def broken():", "    return 1 / 0", "for t in range(2):", "    print(broken())"]
    number = notebook.shell.execution_count
    printed = notebook.attempt(f"\n{indent}".join(["%%kernelkit", *lines])).printed
    assert printed.index(f"In[{number}], line 5") < printed.index(f"In[{number}], line 3")
    assert "ZeroDivisionError" in printed
    assert "File " not in printed
    assert "run_cell_magic" not in printed


def test_a_bad_call_of_a_kernel_shows_only_the_cell(notebook):
    printed = notebook.fail("def f(x):\n    for i in range(3): x[i] = 0\nf()").printed
    assert "line 4" in printed
    assert "missing a required argument" in printed
    assert "File " not in printed


def test_a_fault_of_ours_keeps_its_traceback(notebook, monkeypatch):
    monkeypatch.setattr("kernelkit.notebook.cell.run.translate_loops", None)
    assert "run.py" in notebook.fail("for i in range(3): pass").printed


@pytest.mark.parametrize("line", ["for i in range(3)", "return 1", "   y = 2", "y = (1,"])
def test_a_syntax_error_has_its_own_line_and_runs_nothing(notebook, line):
    output = notebook.fail(f"ran = True\n{line}")
    assert isinstance(output.error, SyntaxError)
    assert output.error.lineno == 3
    assert line.strip() in output.printed
    assert "run_cell" not in output.printed
    assert "ran" not in notebook.variables


def test_the_magic_can_be_called_from_python(notebook):
    assert notebook.shell.run_cell_magic("kernelkit", "", "1 + 1") == 2


def test_flags_are_read_as_a_shell_would_and_not_expanded():
    flags = parse_flags("""--block=16,16 --skip a --skip b --reference "y = f'{n}#$n'" # it's""")
    assert flags.options == {"block": "16,16", "skip": "a,b"}
    assert flags.reference == "y = f'{n}#$n'"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--blok 16", "Did you mean --block?"),
        ("--zzz", "The flags are --target"),
        ("--block", "expected one argument"),
        ("--block 1 --block 2", "given twice"),
        ("--block many", "whole numbers"),
        ("--skip paralelize", "find-reductions, parallelize"),
        ("--reference C = A @ B", "in quotes"),
        ('--reference "C = A', "never closed"),
        ("--report 1st", "name of a variable"),
        ("--no-check --reference C=A", "one or the other"),
    ],
)
def test_a_bad_flag_is_one_line_and_runs_nothing(notebook, flags, words):
    output = notebook.fail("ran = True", flags)
    assert isinstance(output.error, OptionError)
    [line] = output.printed.splitlines()
    assert words in line
    assert "ran" not in notebook.variables


def test_help_needs_no_body(notebook):
    printed = notebook.run("%%kernelkit --help").printed
    assert all(flag in printed for flag in FLAGS)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("--reduce sh", {"--reduce shuffle"}),
        ("--expect bank-", {"--expect bank-conflicts"}),
        ("--re", {"--reduce", "--reference", "--report"}),
        ("--no-", {"--no-check"}),
        ("--block 16 --sta", {"--static"}),
        ("--target e", {"--target emulator"}),
        ("--skip coalesce,map-t", {"--skip coalesce,map-to-grid"}),
        ("--skip=pl", {"--skip=place-transfers"}),
    ],
)
def test_tab_completes_flags_and_their_values(notebook, typed, completed):
    text = f"%%kernelkit {typed}"
    with provisionalcompleter():
        found = list(notebook.shell.Completer.completions(text + "\nx = 1", len(text)))
    results = {text[: each.start] + each.text for each in found}
    assert len(results) == len(completed)
    assert all(any(result.endswith(" " + want) for result in results) for want in completed)


def test_loading_twice_is_harmless(notebook):
    shell = notebook.shell
    before = [*shell.input_transformers_cleanup, *shell.Completer.custom_matchers]
    register(shell)
    assert [*shell.input_transformers_cleanup, *shell.Completer.custom_matchers] == before
    assert notebook.magic("1 + 1").value == 2
