import os
import platform
import sys

from benchmarks import cell, emulator, nests, reruns, scaling, tiled

print(f"{platform.machine()}, {os.cpu_count()} cores. CPU times: none of these is a GPU's.")
print(f"{'':42}{'ours':>10}{'baseline':>11}{'ratio':>8}{'goal':>6}")
missed = False
for benchmark in (cell, emulator, tiled, nests, scaling, reruns):
    for result in benchmark.results():
        amounts = result.amounts()
        verdict = "" if result.ratio <= result.goal else "  missed"
        line = f"{result.what:42}{amounts}{result.ratio:8.2f}{result.goal:6}{verdict}"
        print(f"{line}  {result.note}".rstrip(), flush=True)
        missed |= bool(verdict)
sys.exit(missed)
