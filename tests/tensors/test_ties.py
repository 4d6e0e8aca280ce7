"""Equal values come in the order that PyTorch's CPU kernels give them."""

import platform

import mindspore as ms
import numpy as np
import pytest
import torch
from rules.harness import agree

from torch2ms.support.tensors import sorting, ties

pytestmark = pytest.mark.skipif(platform.system() != "Linux", reason="the order is that of GCC's C++ library")


def rows():
    random = np.random.default_rng(0)
    for length in (2, 3, 4, 7, 16, 17, 18, 33, 64, 130, 700):
        for kinds in (1, 2, 5, length):
            yield random.integers(0, kinds, length)
        yield np.where(random.random(length) < 0.3, np.nan, random.integers(0, 4, length)).astype("float32")
    for length in (100, 1000):  # these make bad pivots, until the heap takes over
        yield np.minimum(np.arange(length), np.arange(length)[::-1])
        yield np.minimum(np.arange(length), np.arange(length)[::-1]) // 2


@pytest.mark.parametrize("descending", [False, True])
def test_each_row_has_pytorchs_order(descending):
    for row in rows():
        theirs = torch.from_numpy(row)
        assert ties._places_of_sort(row, descending).tolist() == theirs.argsort(descending=descending).tolist()
        for k in {1, 2, len(row) // 2, len(row) - 1, len(row), min(len(row), 10)}:
            for is_sorted in (True, False):
                expected = theirs.topk(k, largest=descending, sorted=is_sorted).indices.tolist()
                assert ties._places_of_topk(row, k, descending, is_sorted).tolist() == expected


@pytest.mark.parametrize("length", [32767, 32768])
def test_a_long_vector_of_integers_is_sorted_stably(length):
    row = np.random.default_rng(0).integers(0, 10**7, length)
    assert sorting.argsort(ms.Tensor(row)).tolist() == torch.from_numpy(row).argsort().tolist()


@pytest.mark.parametrize(
    "snippet",
    [
        "ints(4, 40).sort(0, descending=True)[1], torch.argsort(mask(30)), ints(3, 20).argsort(stable=True)",
        "a = x(20, 3)\nvalues, order = (a - a.detach() + ints(3, 20, 3)).sort(dim=0)\nvalues, order",
        "a = x(2, 9, 2)\nvalues, order = (a - a.detach() + ints(3, 2, 9, 2)).topk(4, 1)\nvalues, order",
        "torch.zeros(4).topk(3)[1], ints(5, 3, 200).topk(2, largest=False)[1], x(30).topk(9, sorted=False)[1]",
        "ints(3, 30).bfloat16().sort()[1], ints(3, 30).half().topk(4)[1], ints(3, 30).double().sort()[1]",
        "p = nn.utils.rnn.pack_padded_sequence(x(3, 20), ints(3, 20) + 1, enforce_sorted=False)\n"
        "p.data, p.sorted_indices",
    ],
)
def test_a_port_has_pytorchs_order(snippet):
    agree(snippet)
