import subprocess
import sys
from pathlib import Path


def test_a_rehearsal_checks_both_results_and_gives_no_time():
    command = [sys.executable, "-m", "benchmarks.gpu_fusion", "--rehearse"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    title, _, *rows, goal = done.stdout.splitlines()
    assert "No GPU time" in title
    assert [row.split() for row in rows] == [[name, "-", "-", "-"] for name in ("chain", "softmax")]
    assert goal.endswith("not measured.")
