"""Random nests: any starts, steps, depths and names, with all sorts of statements between loops."""

import textwrap

import numpy as np

SIDE = 14  # of every array. An index is at most this far from zero
HEADER = "def nest(a, b, hits, row, n, m, d):\n    s, t = 1, 2\n"


class Writer:
    """`hits` counts the visits of each piece to each of its iterations, in a plane of its own."""

    def __init__(self, rng, is_independent):
        self.rng, self.is_independent, self.pieces = rng, is_independent, 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def bounds(self, outer):
        start, stop = self.rng.randint(-2, 5), self.rng.randint(4, 13)
        up, around = self.rng.randint(1, 4), self.pick(*outer)
        return self.pick(
            *["n", "n", "n", "m", "1, n - 1", "m, n", "n - 1, -1, -1", "0, n, d", "n // d"],
            *[f"{start}, {stop}, {up}", f"{stop}, {start}, {-up}", f"{stop}, {start}"],
            *[f"{around} + 1", f"{around}, n", f"max(0, {around} - 1), min(n, {around} + 2)"],
            *["row[i] % 9"] * (not self.is_independent),
        )

    def counted(self, indices):
        self.pieces += 1
        element = ", ".join([*indices, "0", "0"][:3])
        return f"hits[{self.pieces % 6}, {element}] += 1"

    def element(self, indices):
        j = indices[1] if indices[1:] else self.pick("0", "0", "3")
        place = self.pick(j, j, j, j, f"{j} - 1", f"n - 1 - {j}", "0")
        return f"{self.pick('a', 'b')}[i, {place}]"

    def statement(self, indices):
        if self.is_independent or len(indices) > 2:
            return self.counted(indices)
        value = self.pick(self.element(indices), self.element(indices), indices[-1], "x")
        own = f"{self.pick('a', 'b')}[i, {indices[-1]}]" if indices[1:] else "row[i]"
        return self.pick(
            *[self.counted(indices), f"{own} += {value}", f"{own} = {value} ^ 5"] * 2,
            f"{own} += spare[{self.pick(indices[-1], '0', f'n - {indices[-1]}')}]",
            f"spare[{indices[-1] if indices[1:] else 1}] = {value}",
            f"{self.pick('x', 'x', 's', 't')} = {value}",
            f"x += {value}",
            f"if {value} % 2:\n    {own} -= 1",
            f"if {value} % 5 == 0:\n    continue",
        )

    def loop(self, indices, turns):
        name = self.pick(*(name for name in "jkl" if name not in indices))
        header = f"for {name} in range({self.bounds([*indices, *turns])}):"
        return self.under(header, self.body([*indices, name], turns))

    def around(self, indices, turns):
        turn = f"turn{len(turns)}"
        kind = self.pick("for", "for", "if", "while")
        if kind == "if":
            test = self.pick(
                "m > 2", "i % 2", "d > 1", *["a[i, 0] % 2"] * (not self.is_independent)
            )
            return self.under(f"if {test}:", self.body(indices, turns, most=2))
        body = self.body(indices, [*turns, turn], most=2)
        if kind == "while":
            return f"{turn} = 3\n" + self.under(f"while {turn} > 1:", f"{turn} -= 1\n{body}")
        stop = self.pick("", "", "\nif b[i, 1] % 3 == 0:\n    break") * (not self.is_independent)
        return self.under(f"for {turn} in range({self.pick('2', 'd')}):", body + stop)

    def body(self, indices, turns, most=3):
        kinds = [self.loop] * {1: 4, 2: 1, 3: 0}[len(indices)] + [self.around] * (
            len(indices) + len(turns) < 2 and most == 3
        )
        kinds += [lambda indices, _: self.statement(indices)] * (2 if len(indices) == 1 else 4)
        count = self.rng.randint(1, most if len(indices) == 1 else 2)
        return "\n".join(self.pick(*kinds)(indices, turns) for _ in range(count))

    def under(self, header, body):
        return f"{header}\n{textwrap.indent(body, '    ')}"

    def source(self):
        body = self.body(["i"], []) + "\n" + self.loop(["i"], [])
        opening = "x = i\n" + f"spare = np.zeros({SIDE}, np.int64)\n" * ("spare" in body)
        nest = self.under(
            f"for i in range({self.pick('3', '1, 4', 'm', '3, 0, -2')}):", opening + body
        )
        ending = f"\nreturn {self.pick('None', 'None', 's, t')}"
        return HEADER + textwrap.indent(nest + ending, "    ")


def arguments(rng):
    numbers = np.random.default_rng(rng.randrange(100))
    a, b = numbers.integers(0, 50, (2, 6, SIDE))
    hits, row = np.zeros((6, 6, SIDE, SIDE), np.int64), numbers.integers(0, 50, 6)
    n, m, d = rng.choice([12, 12, 9, 0]), rng.choice([0, 3, 4, 5]), rng.choice([1, 2, 3])
    return a.copy(), b.copy(), hits, row, n, m, d
