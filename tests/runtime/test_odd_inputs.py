"""What is not quite a plain array works as in NumPy, or is refused by name."""

import array
import enum
import re

import numpy as np
import pytest

import kernelkit as kk
from kernelkit import cuda


@kk.kernel
def double(x, y):
    for i in range(len(x)):
        y[i] = 2 * x[i]


class Tensor:
    """As much of PyTorch's as we look at."""

    __module__ = "torch"
    requires_grad = is_cuda = False

    def __init__(self, **state):
        vars(self).update(state)

    @property
    def __cuda_array_interface__(self):
        if not self.is_cuda:
            raise AttributeError("Can't get __cuda_array_interface__ on non-CUDA tensor type")
        raise RuntimeError("Can't get __cuda_array_interface__ on Variable that requires grad.")


class Series:
    __module__ = "pandas.core.series"

    def to_numpy(self):
        return np.arange(4.0)


class MaskedOnDevice:
    __cuda_array_interface__ = property(lambda _: {"mask": object()})


X = np.arange(4.0)
REFUSED = {
    "list": (X.tolist(), r"`x` is a list.*np\.array\(x\)"),
    "object": (X.astype(object), "`x` has dtype object.*astype"),
    "masked": (np.ma.array(X, mask=X > 1), r"`x` is a MaskedArray.*x\.filled"),
    "matrix": (X.view(np.matrix), r"`x` is a matrix.*np\.asarray\(x\).*`@`"),
    "swapped": (X.astype(X.dtype.newbyteorder()), r"bytes are swapped.*x\.astype\(np\.float64\)"),
    "records": (np.zeros(4, [("a", "f8")]), r"each field by itself: x\['a'\]"),
    "0-d": (np.array(1.0), r"0-D array.*x\.item\(\)"),
    "array.array": (array.array("d", X), r"an array\.array\. Use np\.asarray"),
    "CPU tensor": (Tensor(), r"a PyTorch Tensor. Pass its `\.numpy\(\)`"),
    "CPU tensor, grad": (Tensor(requires_grad=True), r"requires grad.*`\.detach\(\)\.numpy\(\)`"),
    "GPU tensor, grad": (Tensor(requires_grad=True, is_cuda=True), r"requires grad.*detach\(\)`"),
    "series": (Series(), r"a pandas Series. Pass its `\.to_numpy\(\)`"),
    "masked on a device": (MaskedOnDevice(), "It is masked"),
}


@pytest.mark.parametrize(("x", "words"), REFUSED.values(), ids=REFUSED)
def test_refused_by_name(x, words):
    y = np.zeros(4)
    with pytest.raises(kk.KernelKitError, match=words) as caught:
        double(x, y)
    assert caught.value.line is not None
    with pytest.raises(kk.KernelKitError, match=re.sub(r"\bx\b", "y", words)):
        double(X, x)
    assert not y.any()


@pytest.mark.parametrize("kind", ["memmap", "unaligned", "field", "reversed"])
def test_odd_memory_is_read_and_written(kind, tmp_path):
    def made(name):
        return {
            "memmap": np.memmap(tmp_path / name, float, "w+", shape=4),
            "unaligned": np.zeros(33, np.uint8)[1:].view(float),
            "field": np.zeros(4, [("a", "u1"), ("b", "f8")])["b"],
            "reversed": np.zeros(4)[::-1],
        }[kind]

    x, y = made("x"), made("y")
    x[:] = X
    double(x, y)
    assert y.tolist() == [0, 2, 4, 6]


def test_a_subclass_of_int_is_a_number():
    """`in range(...)` would count up to it from -2**63."""

    def fill(y, value):
        y[0] = value * 2

    y = np.zeros(1)
    kk.kernel(fill)(y, enum.IntEnum("Size", {"LARGE": 3}).LARGE)
    assert y[0] == 6


def test_the_emulators_device_arrays_are_used_in_place():
    x, y = cuda.to_device(X), cuda.device_array(8)
    double(x, y[4:])
    assert y.copy_to_host()[4:].tolist() == [0, 2, 4, 6]
    assert y.written[4:].all()
    assert not y.written[:4].any()
    with pytest.raises(kk.KernelKitError, match="overlap"):
        double(y[:4], y[1:5])
