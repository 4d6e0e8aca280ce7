"""The support layers give the same values and gradients under `ms.jit`."""

import mindspore as ms
import numpy as np
import pytest
from rules.harness import load_support

from torch2ms.support.training import tape

IMAGE, LABELS = (2, 4, 5, 6), ms.Tensor([1, 0])
CALLS = [
    ("Linear", (6, 3), IMAGE),
    ("Conv1d", (4, 2, 3), (2, 4, 6)),
    ("Conv1dAnyBatch", (4, 2, 3), (4, 6)),
    ("Conv2d", (4, 2, 3, 1, 1, 1, 1, True, "reflect"), IMAGE),
    ("Conv3d", (2, 2, 3), IMAGE),
    ("ConvTranspose2d", (4, 2, 3, 2, 0, 1), IMAGE),
    ("BatchNorm2d", (4,), IMAGE),
    ("BatchNorm1d", (4, 1e-5, 0.1, False), (3, 4)),
    ("InstanceNorm2d", (4,), IMAGE),
    ("InstanceNorm2d", (4, 1e-5, 0.1, True, True), IMAGE),
    ("LayerNorm", ((5, 6),), IMAGE),
    ("MaxPool2d", ([2, 2],), IMAGE),
    ("AvgPool1d", (2,), (2, 4, 6)),
    ("AdaptiveAvgPool2d", ([2, None],), IMAGE),
    ("LeakyReLU", (), IMAGE),
    ("SELU", (), IMAGE),
    ("Softmax", (), IMAGE),
    ("ZeroPad2d", ((1, -1, 0, 2),), IMAGE),
    ("Upsample", (None, 2), IMAGE),
    ("Upsample", (None, 1.5, "bicubic"), IMAGE),
    ("Unfold", (2,), IMAGE),
    ("Dropout2d", (0.0,), IMAGE),
    ("CrossEntropyLoss", (), (2, 3), LABELS),
    ("CrossEntropyLoss", (ms.Tensor([1.0, 2.0, 3.0]),), (2, 3), LABELS),
    ("BCELoss", (), (2,), ms.Tensor([1.0, 0.0])),
    ("CosineSimilarity", (), (2, 2), ms.Tensor([[1.0, 2.0]])),
]


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_compiled(call):
    name, options, shape, *others = call
    layer = getattr(load_support([name]), name)(*options)
    data = ms.Tensor(np.random.RandomState(0).uniform(0.1, 0.9, shape), ms.float32)

    def total(data):
        return (layer(data, *others) ** 2).sum()

    was_enabled = tape.is_grad_enabled()
    eager, compiled = ms.value_and_grad(total)(data), ms.value_and_grad(ms.jit(total))(data)
    tape.switch_grad(was_enabled)
    for want, got in zip(eager, compiled):
        np.testing.assert_allclose(got.asnumpy(), want.asnumpy(), rtol=2e-4, atol=2e-5)


def test_compiled_embedding_with_padding():
    layer = load_support(["Embedding"]).Embedding(3, 2, padding_idx=0)
    np.testing.assert_array_equal(ms.jit(layer.construct)(LABELS).asnumpy(), layer(LABELS).asnumpy())
