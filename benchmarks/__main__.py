import os
import platform
import sys

from benchmarks import cell, emulator, nests, tiled

print(f"{platform.machine()}, {os.cpu_count()} cores. CPU times: none of these is a GPU's.")
print(f"{'':42}{'ours':>10}{'baseline':>11}{'ratio':>8}{'goal':>6}")
missed = False
for benchmark in (cell, emulator, tiled, nests):
    for result in benchmark.results():
        times = f"{1e3 * result.ours:7.1f} ms{1e3 * result.baseline:8.1f} ms"
        verdict = "" if result.ratio <= result.goal else "  missed"
        line = f"{result.what:42}{times}{result.ratio:8.2f}{result.goal:6}{verdict}  {result.note}"
        print(line.rstrip(), flush=True)
        missed |= bool(verdict)
sys.exit(missed)
