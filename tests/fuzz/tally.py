"""What a run covered: whether its programs were worth running."""

import re
from collections import Counter

from kernelkit.passes.pipeline import PIPELINE

MOST_REASONS = 8


def tally(records):
    compiled = [each for each in records if not each["refusal"]]
    emulated = [each for each in compiled if each["level"] == "emulator"]
    counts = {
        "programs": records,
        "  compiled, and interpreted after each pass": compiled,
        "    at other sizes too": [each for each in compiled if each["runs"] > 1],
        "    where Python raises": [each for each in compiled if each["raises"]],
        "    on the emulator": emulated,
        "      with a launch that ended": [each for each in emulated if each["launches"]],
        "    to cubins": [each for each in compiled if each["level"] == "cubins"],
        "  refused": [each for each in records if each["refusal"]],
        "  failed": [each for each in records if each["fault"]],
    }
    lines = ["", f"{'':48}{'all':>7}{'distinct':>10}"]
    for name, some in counts.items():
        lines.append(f"{name:48}{len(some):7,}{len({each['source'] for each in some}):10,}")
    lines += ["", f"{'applied':48}{'all':>7}{'emulated':>10}"]
    for name in ("expand-arrays", *PIPELINE):
        times = [sum(name in each["applied"] for each in some) for some in (compiled, emulated)]
        lines.append(f"  {name:46}{times[0]:7,}{times[1]:10,}")
    for key in ("refusal", "fault"):
        kinds = Counter(re.sub(r"`.*?`|\d+", "…", each[key])[:85] for each in records if each[key])
        common = kinds.most_common(MOST_REASONS if key == "refusal" else None)
        lines += ["", f"{key}s"] * bool(kinds) + [f"{n:7,}  {kind}" for kind, n in common]
    return "\n".join([*lines, "", f"{sum(each['seconds'] for each in records):,.0f} s of CPU"])
