"""The long run: `python -m tests.fuzz --seed 1 --programs 1000 --emulated 50`."""

import argparse
import gc
import hashlib
import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

from kernelkit.passes.pipeline import PIPELINE
from tests.fuzz.oracle import judge
from tests.fuzz.programs import numbered
from tests.fuzz.shrinking import shrunk
from tests.fuzz.tally import tally


def level_of(number, given):
    """The dearer checks are spread evenly, so that a run that is cut short has its share."""
    for level, count, offset in (("emulator", given.emulated, 0), ("cubins", given.cubins, 1)):
        if (number + offset) * count % given.programs < count:
            return level
    return "interpreter"


def run(given, records):
    done = {(each["seed"], each["number"]) for each in records}
    faults = {each["fault"] for each in records}
    for number in range(given.programs):
        if (given.seed, number) in done:
            continue
        start, level = time.process_time(), level_of(number, given)
        verdict = judge(case := numbered(given.seed, number).until(given.until), level)
        record = {"seed": given.seed, "number": number, "level": level, **asdict(verdict)}
        record["source"] = hashlib.sha256(case.source.encode()).hexdigest()[:16]
        record["seconds"] = round(time.process_time() - start, 3)
        yield record
        if verdict.fault:
            if verdict.fault not in faults and given.shrink:
                level = level if verdict.stage.startswith(("the em", "the cu")) else "interpreter"
                case = shrunk(case, verdict.fault, level, given.shrink)
                verdict = judge(case, level)
            faults.add(verdict.fault)
            print(f"\nProgram {number} of seed {given.seed} fails in {verdict.fault}")
            print(case, verdict.details, sep="\n", flush=True)


def main(words=None):
    parser = argparse.ArgumentParser("python -m tests.fuzz", description="See docs/fuzzing.md.")
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--programs", type=int, default=1000, help="how many go through the IR interpreter")
    add("--emulated", type=int, default=0, help="how many of those also run on the emulator")
    add("--cubins", type=int, default=0, help="how many are also compiled for three GPUs")
    add("--until", choices=PIPELINE, default=[*PIPELINE][-1], help="skip the passes after it")
    add("--shrink", type=int, default=80, help="trials for the first failure of each kind")
    add("--log", type=Path, help="a line for each program. Those already in it are not run again")
    given = parser.parse_args(words)
    lines = given.log.read_text().splitlines() if given.log and given.log.exists() else []
    records = list(map(json.loads, lines))
    try:
        for record in run(given, records):
            records.append(record)
            if given.log:
                with given.log.open("a") as log:
                    print(json.dumps(record), file=log)
    finally:
        print(tally(records))
    return int(any(each["fault"] for each in records))


if __name__ == "__main__":
    gc.freeze()  # the collector would keep going through all that numba has loaded
    sys.exit(main())
