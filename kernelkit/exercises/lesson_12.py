"""Write your own pass."""

import math

import numpy as np
from numpy.random import Generator

from kernelkit import ir
from kernelkit.exercises.common import Array, Complaint, Inputs, starter_and_solution
from kernelkit.grading.exercise import Exercise
from kernelkit.ir.interpret import interpret
from kernelkit.ir.program import Program
from kernelkit.runtime.report import Report

OUTPUTS = 40


def signal_and_weights(rng: Generator, n: int) -> Inputs:
    x, w = rng.integers(1, 100, OUTPUTS + n), rng.integers(1, 10, n)
    return {"x": x, "w": w, "y": np.zeros(OUTPUTS, np.int64)}


def left_by_the_answer(report: Report) -> tuple[Program, Program]:
    """The program before the learner's pass, and after it."""
    [step] = (step for step in report.lowerings[-1].steps if step.function)
    return step.before, step.after


# The programs that the passes are tried on


def scaled(x: Array, y: Array) -> None:
    for i in range(len(x)):
        y[i] = x[i] / 4 - x[i] / 3 + 8 / x[i] + (x[i] / 2) / -0.5 + i // 4


def filtered(x: Array, w: Array, y: Array) -> None:
    for i in range(len(y)):
        total = 0
        for k in range(len(w)):
            total += w[k] * x[i + k]
        y[i] = total


def from_five(w: Array) -> int:
    code = 1
    for k in range(5, len(w)):
        code = 3 * code + w[k]
    return code


def backwards(w: Array) -> int:
    code = 1
    for k in range(len(w) - 1, -1, -2):
        code = 3 * code + w[k]
    return code


def shrinking(w: Array) -> int:
    code, left = 1, len(w)
    for k in range(left):
        left -= 1
        code = 3 * code + w[left] - k
    return code


def jumping(w: Array) -> int:
    code = 1
    for k in range(len(w)):
        if k == 1:
            continue
        if k == 6:
            break
        code = 3 * code + w[k]
    return code


# Whether they did their jobs


def only_exact_divisions_went(report: Report, x: Array, y: Array) -> Complaint:
    for node in ir.find(left_by_the_answer(report)[1], ir.Apply):
        match node:
            case ir.Apply(ir.Op.DIV, (_, ir.Const(by))) if math.frexp(abs(by))[0] == 0.5:
                return f"`{node}` is still a division."
    exact = np.empty_like(y)
    scaled(x, exact)
    if changed := np.count_nonzero(y != exact):
        return (
            f"{changed} of the {len(y)} results are close, but have changed in their last digits."
        )
    return None


def has_four_copies(report: Report) -> Complaint:
    before, after = left_by_the_answer(report)
    if ir.find(before, ir.Break):
        return None
    [loop] = ir.find(before, ir.For)
    wanted = 4 * len(ir.find(loop.body, ir.Load))
    if all(len(ir.find(each.body, ir.Load)) < wanted for each in ir.find(after, ir.For, ir.While)):
        return f"No loop holds four copies of the body of `{str(loop).splitlines()[0]}`."
    return None


def is_special_and_general(report: Report, n: int) -> Complaint:
    program = left_by_the_answer(report)[1]
    loads = (load for load in ir.find(program, ir.Load) if load.array.name == "w")
    written_out = {load.indices for load in loads if isinstance(load.indices[0], ir.Const)}
    if n <= 8 and len(written_out) < n:
        return f"The {n} turns of the loop over `w` are not written out."
    if n > 8 and written_out:
        return f"A loop of {n} turns is too long to write out. Leave it as it is."
    for other in (n + 1, n - 1):
        try:
            if not filters_right(program, other):
                return f"The program that was made for {n} weights is wrong for {other}."
        except IndexError:
            return f"The program that was made for {n} weights reads past the end of {other}."
    if n <= 8 and not filters_right(ir.rewrite(program, spoil_the_loop), n):
        return f"The turns are written out, but a call with {n} weights still takes the loop."
    return None


def filters_right(program: Program, n: int) -> bool:
    ours, theirs = (signal_and_weights(np.random.default_rng(0), n) for _ in range(2))
    filtered(**theirs)
    interpret(program, ours)
    return np.array_equal(ours["y"], theirs["y"])


def spoil_the_loop(node: object) -> object:
    """A rule that leaves only the written-out turns with their weights."""
    match node:
        case ir.Load(ir.Array("w"), (index,)) if not isinstance(index, ir.Const):
            return node * 0
    return None


no_division = Exercise(
    "no-division",
    kind="pass",
    title="Cheaper, and no different",
    task="""
        A GPU multiplies floats in one instruction, and takes several to divide them. This pass
        turns `x / c` into `x * (1 / c)` for every constant `c`, and the usual check lets it by.
        But it changes the last digit of some results. Make it rewrite just the divisions whose
        results stay the same *to the last bit*.
    """,
    **starter_and_solution('''
        from kernelkit import ir


        def no_division(program):
    -       """Multiply by the reciprocal of a constant."""
    +       """Multiply by the reciprocal of a power of two, which is exact."""

            def rule(node):
                match node:
    -               case ir.Apply(ir.Op.DIV, (value, ir.Const(divisor))) if divisor != 0:
    -                   return value * (1 / divisor)
    +               case ir.Apply(ir.Op.DIV, (value, ir.Const(float(divisor)))):
    +                   fraction, exponent = math.frexp(divisor)
    +                   if abs(fraction) == 0.5 and abs(exponent) < 100:
    +                       return value * (1 / divisor)
                return None

            return ir.rewrite(program, rule)
    '''),
    hints=[
        "`x / 3` rounds once. `x * (1 / 3)` rounds twice, since a third has no exact binary form. "
        "Which numbers have a reciprocal that does?",
        "Those are the powers of two, such as 4, 0.5 and their negatives. `math.frexp(c)` splits "
        "`c` into a fraction and an exponent, and for them the fraction is 0.5 or -0.5.",
    ],
    explanation="""
        The reciprocal of a power of two is exact, so both forms round the same true value, once.
        The limit on the exponent keeps the reciprocal within the range of a float32. Swapping an
        operation for a cheaper one is called *strength reduction*. A compiler does it for other
        divisors only if you allow it to, with a flag such as "fast math".
    """,
    sizes=[1000],
    inputs=lambda rng, n: {"x": 1 + 999 * rng.random(n, np.float32), "y": np.zeros(n, np.float32)},
    programs=[scaled],
    check=only_exact_divisions_went,
)

by_four = Exercise(
    "by-four",
    kind="pass",
    title="Four at a time",
    task="""
        A loop of unknown length cannot be written out, but it can do four turns' work in each
        turn. This pass is right for `range(8)`. Make it right for *every* loop: the grader has
        programs that you have not seen. It must unroll each `For` that has a constant step and no
        loop or jump inside, and may leave any other alone. It runs last, on finished kernels.
    """,
    **starter_and_solution('''
        from kernelkit import ir


        def by_four(program):
    -       """Do four iterations in each turn of a loop."""
    +       """Do four iterations in each turn of a loop, and the rest one by one."""

            def rule(node):
                match node:
                    case ir.For(k, ir.Range(start, stop, ir.Const(step)), body):
    -                   copies = [ir.substitute(body, {k: k + j}) for j in range(4)]
    -                   return ir.For(k, ir.Range(start, stop, 4 * step), copies)
    +                   if ir.find(body, ir.Break, ir.Continue, ir.For, ir.Map, ir.While):
    +                       return None
    +                   end, last = ir.fresh(program, "end"), ir.fresh(program, "stop")
    +                   fours = ir.apply(ir.Op.MAX, (last - start) // (4 * step), 0)
    +                   copies = [ir.substitute(body, {k: k + j * step}) for j in range(4)]
    +                   return [
    +                       ir.Assign(last, stop),
    +                       ir.Assign(end, start + fours * 4 * step),
    +                       ir.For(k, ir.Range(start, end, 4 * step), copies),
    +                       ir.For(k, ir.Range(end, last, step), body),
    +                   ]
                return None

            return ir.rewrite(program, rule)
    '''),
    hints=[
        "Eleven turns are two fours and three left over. Return two loops: the unrolled one up to "
        "some `end`, and a plain one from `end` to `stop`.",
        "A range may start anywhere, go down, or be empty, as `range(5, 3)` is. It has "
        "`(stop - start) // (4 * step)` whole fours, unless that is negative. "
        "`ir.apply(ir.Op.MAX, count, 0)` builds `max(count, 0)`.",
        "Python works out a range once, before the loop. If the body changes a variable in it, "
        "your second loop would see the new value. Keep the bounds in variables of your own, made "
        'with `ir.fresh(program, "end")` and set with `ir.Assign`. And mind the jumps.',
    ],
    explanation="""
        The first loop takes the whole fours, and the second the *remainder*. Floor division counts
        the fours in either direction, and `max` keeps an empty range empty. Both bounds of the
        second loop are saved before the body can change what they are made from. A `continue`
        would skip the later copies, and a `break` would leave only the first of the two loops, so
        the pass declines those. Most of a real pass is such care.
    """,
    sizes=[11, 8, 3, 21],
    inputs=signal_and_weights,
    programs=[from_five, shrinking, backwards, jumping, filtered],
    pipeline=lambda answer: [..., answer],
    check=has_four_copies,
)

specialise = Exercise(
    "specialise",
    kind="pass",
    title="A hint is not a proof",
    task="""
        We know something that NVIDIA's compiler does not: this call's sizes. `program.sizes` maps
        expressions such as `w.shape[0]` to their values, and this pass uses it to write out a loop
        of up to 8 turns. Every check passes. But someone will save the generated source, and call
        it with another `w`. Keep the written-out turns, and make the program right for every size.
    """,
    **starter_and_solution('''
        from kernelkit import ir


        def specialise(program):
    -       """Write out a loop that is short in this call."""
    +       """Write out a loop that is short in this call, and keep the loop for other calls."""

            def rule(node):
                match node:
                    case ir.For(k, ir.Range(ir.Const(0), stop, ir.Const(1)), body):
                        count = program.sizes.get(stop)
                        if count is None or count > 8 or ir.find(body, ir.Break, ir.Continue):
                            return None
    -                   return [ir.substitute(body, {k: j}) for j in range(count)]
    +                   copies = [ir.substitute(body, {k: j}) for j in range(count)]
    +                   return ir.If(ir.apply(ir.Op.EQ, stop, count), copies, [node])
                return None

            return ir.rewrite(program, rule)
    '''),
    hints=[
        "The program can test at run time what the pass could only guess. What should it do when "
        "the guess is wrong?",
        "`ir.If(condition, then, otherwise)` takes two lists of statements, and "
        "`ir.apply(ir.Op.EQ, stop, count)` builds `stop == count`. The old loop is `node`.",
    ],
    explanation="""
        The program now has a fast path for the expected size, and the old loop for any other. That
        is called *versioning*. All threads agree on the condition, so no warp diverges. No test at
        one size could have found the starter's fault: a pass may be guided by a size, but whatever
        it relies on must be proved, or tested when the program runs.
    """,
    sizes=[5, 8, 9],
    inputs=signal_and_weights,
    programs=[filtered],
    check=is_special_and_general,
)

EXERCISES = [no_division, by_four, specialise]
