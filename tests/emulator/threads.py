"""A plain Python model of a GPU's threads, and random kernels for it and the emulator to run.

The model shares nothing with the emulator. Each thread is a generator that yields where it waits,
threads run in a random order, and races are found with a vector clock for each thread.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace

WARP = 32
SHARED = 96

HEAD = f"""
def kernel(out, total, n):
    s = cuda.shared.array({SHARED}, int64)
    own = cuda.local.array(2, int64)
    t = cuda.threadIdx.y * cuda.blockDim.x + cuda.threadIdx.x
    size = cuda.blockDim.x * cuda.blockDim.y
    b = cuda.blockIdx.x
    v = t * 7 + b
    u = n + b
    own[0] = t
    own[1] = 1
    s[t] = v
    cuda.syncthreads()
"""


def random_kernel(random, warps):
    """Each statement that may wait has a line of its own. `u` starts out equal in all threads."""

    def condition(counters):
        same = [f"(n + b) % {random.randint(2, 3)} == 0", "u % 2 == 0"]
        same += [f"({k} + n) % 2 == 0" for k in counters]
        by_warp = ["t // 32 == n % 2"] if warps else []
        differs = [f"t < {random.randint(1, 40)} + 9 * n", "v % 3 == 0", "t % 2 == 0", *by_warp]
        return random.choice(same if random.random() < 0.65 else differs)

    def simple(counters):
        k, c = random.choice([*counters, "n", "u"]), random.randint(1, 9)
        other = f"s[(t + {c} * {k}) % size]"
        choices = [
            [f"v = (v * {c} + {k}) % 1009"],
            [f"u = (u * {c} + {k}) % 11"],
            [f"own[{k} % 2] += v"],
            ["cuda.syncthreads()"],
            ["s[t] = v + 1009 * t", "cuda.syncthreads()", f"v += {other}", "cuda.syncthreads()"],
            ["s[t] = v + 1009 * t", "cuda.syncthreads()", f"v += {other}"],
            ["cuda.atomic.add(total, 0, v)"],
        ]
        if warps:
            choices += [
                [f"v += cuda.shfl_{random.choice(['', 'up_', 'down_', 'xor_'])}sync(-1, v, {c})"],
                ["v += cuda.ballot_sync(-1, v % 2) % 1009"],
                [f"v += cuda.{random.choice(['all', 'any', 'eq'])}_sync(-1, v % 16 > 0)"],
                ["v += cuda.match_any_sync(-1, v % 4) % 1009"],
                ["v += cuda.syncthreads_count(v % 2)"],
                ["s[t] = v + 1009 * t", "cuda.syncwarp()", "v += s[t - t % 32]", "cuda.syncwarp()"],
            ]
        return [*random.choice(choices), "v %= 1009"]

    def block(counters, depth, length):
        lines = []
        for _ in range(length):
            roll, k = random.random(), f"k{depth}"
            if depth == 3 or roll < 0.5:
                lines += simple(counters)
            elif roll < 0.56:
                jump = random.choice(["break", "continue"] * bool(counters) + ["return"])
                lines += [f"if {condition(counters)}:", f"    {jump}"]
            elif roll < 0.78:
                lines += [f"if {condition(counters)}:", *inner(counters, depth)]
                lines += ["else:", *inner(counters, depth)] * (random.random() < 0.5)
            else:
                stop = random.choice(["2", "n % 3 + 1", "n + 1", "u % 3", "(t < 20 * n) + 1"])
                counted = [f"for {k} in range({stop}):"]
                by_hand = [f"{k} = 0", f"while {k} < min({stop}, 2):", f"    {k} += 1"]
                lines += [*random.choice([counted, by_hand]), *inner([*counters, k], depth)]
        return lines

    def inner(counters, depth):
        return [f"    {line}" for line in block(counters, depth + 1, random.randint(1, 3))]

    lines = [*block([], 0, 4), "out[b, t] = v + u + own[0] * own[1]"]
    return HEAD.lstrip() + "".join(f"    {line}\n" for line in lines)


@dataclass
class Outcome:
    races: bool = False
    stuck: bool = False  # threads wait for each other at different places
    missed: bool = False  # a thread ended while another waited for it
    skipped: bool = False  # and it did so by going on to the kernel's last line
    barriers: int = 0


@dataclass(eq=False)
class Thread:
    number: int
    clock: dict = field(default_factory=dict)
    steps: object = None
    ran_to_end: bool = False
    waits: tuple = None  # the line, the operation's name, its value, and a shuffle's last argument


class Shared:
    """Remembers every access, with the time on its thread's clock."""

    def __init__(self, outcome):
        self.outcome, self.values, self.log, self.thread = outcome, {}, defaultdict(list), None

    def _access(self, index, writes):
        me = self.thread
        for other, time, wrote in self.log[index]:
            self.outcome.races |= (writes or wrote) and time > me.clock.get(other, 0)
        self.log[index].append((me.number, me.clock[me.number], writes))

    def __getitem__(self, index):
        self._access(index, writes=False)
        return self.values[index]

    def __setitem__(self, index, value):
        self._access(index, writes=True)
        self.values[index] = value


def run_model(text, blocks, block, args, random):
    def as_yield(line):
        number, code = line
        call = r"cuda\.(sync\w+|\w+_sync)\((?:-1, )?(.*)\)"
        return re.sub(call, rf"(yield ({number}, '\1', *[\2], 0, 0)[:4])", code)

    names = {"int64": int}
    generator = "\n".join(map(as_yield, enumerate(text.splitlines())))
    exec(generator.replace("def kernel(", "def kernel(cuda, ") + "\n    return True", names)
    outcome = Outcome()
    for number in range(blocks):
        if not outcome.stuck:
            _run_block(names["kernel"], number, block, args, random, outcome)
    return outcome


def _run_block(kernel, number, block, args, random, outcome):
    def add(array, index, value):
        array[index] += value

    shared, (width, height) = Shared(outcome), block
    threads = [Thread(t, {t: 1}) for t in range(width * height)]
    for thread in threads:
        cuda = SimpleNamespace(
            threadIdx=SimpleNamespace(x=thread.number % width, y=thread.number // width),
            blockDim=SimpleNamespace(x=width, y=height),
            blockIdx=SimpleNamespace(x=number),
            shared=SimpleNamespace(array=lambda *_: shared),
            local=SimpleNamespace(array=lambda size, _: [None] * size),
            atomic=SimpleNamespace(add=add),
        )
        thread.steps = kernel(cuda, *args)
    answers = dict.fromkeys(threads)
    while answers:
        for thread in random.sample(list(answers), len(answers)):
            shared.thread = thread
            try:
                thread.waits = thread.steps.send(answers[thread])
            except StopIteration as end:
                thread.waits, thread.ran_to_end = None, bool(end.value)
        answers = _answers(threads, outcome)
    outcome.stuck = any(thread.waits for thread in threads)


def _answers(threads, outcome):
    """For the threads of the first warp that can go on, or else for the whole block."""
    for group in [*(threads[t : t + WARP] for t in range(0, len(threads), WARP)), threads]:
        live, of_block = [thread for thread in group if thread.waits], group is threads
        if len({thread.waits[not of_block] for thread in live}) != 1:
            continue  # a barrier goes by its line, and a warp operation by its name
        name = live[0].waits[1]
        if name.startswith("syncthreads") == of_block:
            outcome.missed |= len(live) < len(group)
            outcome.skipped |= any(thread.ran_to_end for thread in group)
            outcome.barriers += of_block
            if name.startswith("sync"):
                _synchronise(threads if of_block else live)  # to exit is to arrive at a barrier
            values = {
                thread.number % (len(threads) if of_block else WARP): thread.waits[2]
                for thread in live
            }
            return {t: _answer(name, t.number % WARP, t.waits, values) for t in live}
    return {}


def _synchronise(threads):
    latest = defaultdict(int)
    for thread in threads:
        for number, time in thread.clock.items():
            latest[number] = max(latest[number], time)
    for thread in threads:
        thread.clock = {**latest, thread.number: latest[thread.number] + 1}


def _answer(name, lane, waits, values):
    def mask(lanes):
        bits = sum(1 << each for each in lanes)
        return bits - (bits >> 31 << 32)  # an int32

    _, _, own, by = waits
    if name.startswith("shfl"):
        source = {"sync": by, "up": lane - by, "down": lane + by, "xor": lane ^ by}
        return values.get(source[name.split("_")[1]], own)
    return {
        "syncthreads_count": sum(map(bool, values.values())),
        "all_sync": all(values.values()),
        "any_sync": any(values.values()),
        "eq_sync": len(set(values.values())) == 1,
        "ballot_sync": mask(each for each, value in values.items() if value),
        "match_any_sync": mask(each for each, value in values.items() if value == own),
    }.get(name)
