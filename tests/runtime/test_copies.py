import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernelkit.runtime.running.copies import Copies

views = st.tuples(st.slices(5), st.slices(6), st.booleans())


@given(st.lists(views, min_size=1, max_size=4))
def test_copies_alias_each_other_as_the_originals_do(cuts):
    base = np.arange(30).reshape(5, 6)
    originals = {
        str(at): base[rows, columns].T if turned else base[rows, columns]
        for at, (rows, columns, turned) in enumerate(cuts)
    }
    copies = Copies.of(originals).values
    for copy in copies.values():
        copy += 100
    assert base.max() == 29
    for original in originals.values():
        original += 100
    for name, original in originals.items():
        np.testing.assert_array_equal(copies[name], original, strict=True)
        assert copies[name].strides == original.strides or not original.size


def test_a_view_of_a_copy_is_adopted_as_the_same_view_of_the_original():
    a = np.arange(12).reshape(3, 4)[::-1]
    copies, other = Copies.of({"a": a, "n": 3}), np.ones(2)
    whole, row, kept = copies.adopted((copies.values["a"], copies.values["a"][1, ::2], other))
    row[:] = -1
    assert whole is a
    assert kept is other
    assert a[1].tolist() == [-1, 5, -1, 7]
