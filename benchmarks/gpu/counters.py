"""The emulator's counters, beside those that Nsight Compute reads from the card.

The emulator counts the source text. So a hand-written probe must agree, while a generated kernel
may differ: NVIDIA's compiler merges its loads, and Nsight counts `cp.async` apart.
"""

import csv
import re
from collections import defaultdict

from benchmarks.gpu.card import Card
from benchmarks.gpu.subjects import FINISHED, SUBJECTS, ByHand, Unavailable, watched
from benchmarks.gpu.table import Record, Row, brief

METRICS = {
    "global_load_requests": ["l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"],
    "global_load_sectors": ["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"],
    "global_store_requests": ["l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"],
    "global_store_sectors": ["l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"],
    "shared_requests": [f"smsp__inst_executed_op_shared_{op}.sum" for op in ("ld", "st")],
    "bank_conflicts": [
        f"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{op}.sum" for op in ("ld", "st")
    ],
}
"""Each counter is the sum of its metrics."""

NCU = [
    *("ncu", "--csv", "--print-units", "base"),
    *("--clock-control", "none"),  # by default it would lock the card's clocks
    *("--metrics", ",".join(name for names in METRICS.values() for name in names)),
]
JOBS = ("ncu",)  # one, since a card serves one profiler at a time
_REFUSALS = r"(?i)ERR_NVGPU|failed to (initialize|connect)|not supported|resource was unavailable"

Counts = dict[str, int]


def launches_in(output: str) -> list[Counts]:
    """From Nsight's CSV, which has a line for each metric of each launch."""
    errors = [line for line in output.splitlines() if line.startswith("==ERROR==")]
    if refusals := [line for line in errors if re.search(_REFUSALS, line)]:
        raise Unavailable(brief(refusals[0].partition(" For instructions")[0]))
    if errors or FINISHED not in output:
        raise SystemExit(errors[0] if errors else "the kernels did not run under ncu")
    launches: dict[str, Counts] = defaultdict(dict)
    for line in csv.DictReader(line for line in output.splitlines() if line.startswith('"')):
        if not re.fullmatch(r"\d[\d,]*", value := line["Metric Value"]):
            raise SystemExit(f"ncu gives {value!r} for {line['Metric Name']}")
        launches[line["ID"]][line["Metric Name"]] = int(value.replace(",", ""))
    return [
        {counter: sum(metrics[name] for name in names) for counter, names in METRICS.items()}
        for metrics in launches.values()
    ]


def judged(name: str, ours: Counts, theirs: Counts) -> Row:
    gaps = [f"{each} {ours[each]} / {theirs[each]}" for each in ours if ours[each] != theirs[each]]
    if not gaps:
        return Row(name, "ok", f"all {len(ours)} counters are equal")
    verdict = "FAILED" if isinstance(SUBJECTS[name], ByHand) else "differs"
    return Row(name, verdict, f"emulator / card: {', '.join(gaps)}")


def run(card: Card, job: str, record: Record) -> None:
    names = [name for name, subject in SUBJECTS.items() if not subject.fault]
    emulated = {}
    for name in names:
        [launch] = SUBJECTS[name].emulated(card).launches
        emulated[name] = {counter: getattr(launch.counters, counter) for counter in METRICS}
        print(name, emulated[name], flush=True)
    try:
        _, *measured = launches_in(watched(card, NCU, names))  # the first is the trial launch
    except Unavailable as why:
        record(Row(f"{len(names)} kernels", "skipped", str(why)))
        return
    if len(measured) != len(names):
        raise SystemExit(f"ncu saw {len(measured)} launches of {len(names)}")
    for name, theirs in zip(names, measured, strict=True):
        record(judged(name, emulated[name], theirs))
