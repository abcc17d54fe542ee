import subprocess
import sys
from pathlib import Path

WITHOUT_JUPYTER = """
import runpy, sys
sys.modules.update(dict.fromkeys(["IPython", "ipykernel", "ipywidgets", "anywidget"]))
runpy.run_module("benchmarks.gpu_ladder", run_name="__main__")
"""


def test_a_rehearsal_checks_every_rung_and_gives_no_time():
    command = [sys.executable, "-c", WITHOUT_JUPYTER, "--rehearse"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    title, *tables = done.stdout.split("\n\n")
    assert "No GPU time" in title
    assert [table.split(",")[0] for table in tables] == ["matmul", "transpose", "stencil"]
    for table in tables:
        _, _, *rungs, goal = table.splitlines()
        assert len(rungs) == 9
        assert all(rung[32:].split()[:3] == ["-"] * 3 for rung in rungs)
        assert all(rung.endswith(("right", "changes nothing")) for rung in rungs)
        assert goal.endswith("not measured.")
