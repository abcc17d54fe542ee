"""Small programs for the tests of the analyses: written as text, or made up at random."""

import linecache
import textwrap
import zlib

import numba
import numpy as np


def function_of(parameters, body):
    """Line 1 is the `def`, so the body starts on line 2."""
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    source = f"def example({parameters}):\n{body}\n"
    file = f"<example {zlib.crc32(source.encode())}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"np": np, "prange": numba.prange}
    exec(compile(source, file, "exec"), namespace)
    return namespace["example"]


def random_function(random):
    """Loops, branches, jumps and swaps over arrays a, b and c, and integers n and k."""
    maker = _Maker(random)
    lines = ["s = 0", "t = 1", *maker.block([], 0, count=random.randint(0, 1))]
    lines += [*maker.loop([], 0), *maker.block([], 2, count=random.randint(0, 1))]
    lines.append(random.choice(["pass", "pass", "return s", "return t"]))
    return function_of("a, b, c, n, k", "\n".join(lines))


def random_arguments(random):
    length = random.randint(6, 12)
    lengths = (length, random.choice([length, length, 9]), length)
    arrays = [np.array([random.randint(-3, 5) for _ in range(size)]) for size in lengths]
    return (*arrays, random.randint(0, 5), random.randint(-3, 5))


class _Maker:
    def __init__(self, random):
        self.random = random

    def number(self, indices, depth=0):
        forms = ["{i}"] * 6 + ["{c}", "{c}", "n", "k", "{v}"]
        if depth < 2:
            forms += ["{x} + {y}", "{x} + {c}", "{x} - {y}", "2 * ({x})", "-({x})", "({x}) // 2"]
            forms += ["({x}) % 3", "({x}) % len(a)", "min({x}, {y})", "({x}) ^ 1", "int({a}[{x}])"]
        return self.filled(self.random.choice(forms), indices, depth + 1)

    def filled(self, form, indices, depth=0):
        pick = self.random.choice
        parts = {
            "i": lambda: pick([*indices, *indices[-1:]] or ["n"]),
            "c": lambda: pick("0123"),
            "v": lambda: pick("st"),
            "a": lambda: pick("aabc"),
            "o": lambda: pick(["<", ">=", "==", "!="]),
            "x": lambda: self.number(indices, depth),
            "y": lambda: self.number(indices, depth),
        }
        return form.format(**{key: make() for key, make in parts.items() if f"{{{key}}}" in form})

    def loop(self, indices, depth):
        ranges = ["n", "n", "4", "1, 5", "k, n", "n, -1, -1", "0, 6, 2", "0, 5, n + 1", "{x}"]
        header = self.filled(f"for i{depth} in range({self.random.choice(ranges)}):", indices)
        return [header, *self.nested([*indices, f"i{depth}"], depth + 1)]

    def nested(self, indices, depth):
        return [f"    {line}" for line in self.block(indices, depth, self.random.randint(1, 2))]

    def block(self, indices, depth, count):
        return [line for _ in range(count) for line in self.statement(indices, depth)]

    def statement(self, indices, depth):
        kinds = ["store"] * 6 + ["assign"] * 3 + ["rebind"]
        kinds += ["if", "if", "else", "loop", "loop", "while"] * (depth < 3)
        kinds += ["jump"] * bool(indices)
        test = self.filled("if {x} {o} {y}:", indices)
        match self.random.choice(kinds):
            case "store":
                values = ["{i}", "{x}", self.filled("{a}[{x}] + 1", indices)]
                target = self.filled(self.random.choice(["{a}[{x}]", "{a}[{i}]"]), indices)
                return [f"{target} = {self.filled(self.random.choice(values), indices)}"]
            case "assign":
                return [self.filled(self.random.choice(["{v} = {x}"] * 4 + ["n = {x}"]), indices)]
            case "rebind":
                return [self.random.choice(["a, b = b, a", "c = a", "b = a.copy()"])]
            case "if":
                return [test, *self.nested(indices, depth + 1)]
            case "else":
                then, otherwise = (self.nested(indices, depth + 1) for _ in range(2))
                return [test, *then, "else:", *otherwise]
            case "jump":
                return [test, f"    {self.random.choice(['continue', 'continue', 'break'])}"]
            case "while":
                w = f"w{depth}"
                body = self.nested([*indices, w], depth + 1)
                return [f"{w} = 0", f"while {w} < 2:", f"    {w} += 1", *body]
        return self.loop(indices, depth)
