"""Random programs that mix parallel loops with all that the host can do between them."""

import textwrap

import numpy as np
from hypothesis import strategies as st

ARRAYS = st.sampled_from(["a", "b", "c"])
SCALARS = st.sampled_from(["s", "t"])
RANGES = st.sampled_from(
    ["n", "n", "len(a)", "len(c)", "1, n - 1", "n - 1, -1, -1", "1, n, 2", "m", "3", "n, m, -2"]
)


def text(template, *parts):
    return st.builds(template.format, *parts)


def indices(var):
    plain = [var] * 8 + [f"{var} - 1", f"n - 1 - {var}", f"{var} // 2", f"({var} + 1) % 6", "0"]
    return st.sampled_from([*plain, f"{var} + 1", f"order[{var}]"])


def elements(var):
    return text("{}[{}]", ARRAYS, indices(var))


def values(var):
    atom = st.one_of(elements(var), elements(var), SCALARS, st.sampled_from([var, "2"]))
    return st.one_of(
        atom,
        text("{} {} {}", atom, st.sampled_from("+-^"), atom),
        text("{} if {} < m else {}", atom, st.just(var), atom),
    )


def conditions(var):
    return st.one_of(text("{} % 2", values(var)), st.sampled_from([f"{var} > 0", "m > 2"]))


def block(statements, most):
    lines = st.lists(statements, min_size=1, max_size=most).map("\n".join)
    return lines.map(lambda body: textwrap.indent(body, "    "))


def iteration(var):
    store = text("{}[{}] = {}", ARRAYS, st.just(var), values(var))
    return st.one_of(
        store,
        store,
        text("{} += {}", elements(var), values(var)),
        text("{} = {}", SCALARS, values(var)),
        text("if {}:\n{}", conditions(var), block(store | st.just("continue"), 1)),
        text("for j in range({}):\n    grid[{}, j] += {}", RANGES, st.just(var), values("j")),
    )


LOOP = text("for i in range({}):\n{}", RANGES, block(iteration("i"), 2))
HOST = st.one_of(
    LOOP,
    LOOP,
    LOOP,
    st.permutations("abc").map(lambda names: "{0}, {1} = {1}, {0}".format(*names)),
    text("{} = {}", ARRAYS, ARRAYS),
    text("{} = {}.copy()", ARRAYS, ARRAYS),
    text("{} = np.zeros_like({})", ARRAYS, ARRAYS),
    text("{}[0] = {}[-1] + s", ARRAYS, ARRAYS),
    text("{} = {}[0]", SCALARS, ARRAYS),
)
TEST = st.one_of(text("{}[0] % 2", ARRAYS), st.sampled_from(["m > 2", "s > t"]))


def host(depth, in_loop):
    if depth == 0:
        return HOST
    jumps = st.sampled_from(["return a, s", *["break", "continue"] * in_loop])
    inner = host(depth - 1, in_loop)
    repeats = st.sampled_from(["m", "2"])
    loop = text(f"for step{depth} in range({{}}):\n{{}}", repeats, block(host(depth - 1, True), 4))
    return st.one_of(
        LOOP,
        HOST,
        loop,
        loop,
        text("if {}:\n{}", TEST, block(inner, 2)),
        text("if {}:\n{}\nelse:\n{}", TEST, block(inner, 2), block(inner, 2)),
        text("if {}:\n    {}", TEST, jumps),
    )


SOURCES = text(
    "def program(a, b, c, grid, order, n, m):\n    s, t = 1, 2\n{}\n    return {}",
    block(host(2, False), 4),
    st.sampled_from(["a", "b, c", "s, t", "None"]),
)


@st.composite
def arguments(draw):
    n, m = draw(st.sampled_from([6, 6, 5, 1, 0])), draw(st.integers(0, 4))
    rng = np.random.default_rng(draw(st.integers(0, 9)))
    length = draw(st.sampled_from([6, 6, 7]))
    a, b, c = (rng.integers(0, 50, length) for _ in range(3))
    order = rng.integers(-length, length + draw(st.sampled_from([0, 0, 2])), length)
    return a, draw(st.sampled_from([b, b, b, a])), c, rng.integers(0, 9, (7, 8)), order, n, m
