import subprocess
import sys
from pathlib import Path


def test_a_rehearsal_checks_every_strategy_and_gives_no_time():
    command = [sys.executable, "-m", "benchmarks.gpu_reductions", "--rehearse"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    title, _, *rows, goal = done.stdout.splitlines()
    assert "No GPU time" in title
    assert [row.split()[2:] for row in rows] == [["-"] * 4] * 12
    assert goal.endswith("not measured.")
