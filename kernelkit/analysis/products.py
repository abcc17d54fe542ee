"""Two ways to tell z3 about products of unknowns, such as `i * cols`.

Told exactly, it must search, and may give up on what looks easy. Told only how products are
ordered, it has a linear problem, which it settles reliably. That is enough for `i * cols + j`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

MOST_COMPARED = 8  # earlier multiples of the same factor

Products = Mapping[tuple[str, str], str]  # SMT-LIB terms: two factors, and their product


def defined(products: Products) -> Iterator[str]:
    for (a, b), product in products.items():
        yield f"(assert (= {product} (* {a} {b})))"


def ordered(products: Products) -> Iterator[str]:
    """The multiples of a positive unit lie in order, at least a unit apart."""
    multiples: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for (a, b), product in products.items():
        for times, unit in ((a, b), (b, a)):
            for other, multiple in [("0", "0"), ("1", unit), *multiples[unit][-MOST_COMPARED:]]:
                above = f"(=> (> {times} {other}) (>= {product} (+ {multiple} {unit})))"
                below = f"(=> (< {times} {other}) (>= {multiple} (+ {product} {unit})))"
                yield f"(assert (=> (>= {unit} 0) (and {above} {below})))"
                yield f"(assert (=> (= {times} {other}) (= {product} {multiple})))"
            multiples[unit].append((times, product))
