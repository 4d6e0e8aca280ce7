"""Gradient penalties and meta-learning differentiate a gradient, which MindSpore's fused kernels cannot."""

import pytest
from rules.harness import agree

FUNCTIONS = [
    "same(nn.Linear(4, 3))",
    "same(nn.Conv2d(4, 3, 3, 2, 1))",
    "same(nn.Conv1d(4, 3, 3, **{}))",
    "same(nn.ConvTranspose2d(4, 3, 3, 2))",
    "same(nn.BatchNorm2d(4))",
    "same(nn.LayerNorm(4))",
    "same(nn.GroupNorm(2, 4))",
    "same(nn.InstanceNorm2d(4, affine=True))",
    "same(nn.PReLU(4))",
    "nn.LeakyReLU(0.2)",
    "nn.ELU()",
    "nn.GELU('tanh')",
    "nn.Softmax(1)",
    "nn.Upsample(scale_factor=2, mode='bilinear')",
    "nn.AvgPool2d(2)",
    "nn.MaxPool2d(2)",
    "nn.AdaptiveAvgPool2d(1)",
    "nn.ReflectionPad2d(1)",
    "lambda a: F.linear(a, x(3, 4))",
    "lambda a: F.layer_norm(a, (4,), eps=0.1)",
    "lambda a: F.cross_entropy(a.reshape(-1, 4), ints(4, 32))",
    "lambda a: F.binary_cross_entropy_with_logits(a, pos(2, 4, 4, 4))",
    "lambda a: F.normalize(a) * a",
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_gradient_of_a_gradient(function):
    shape = "2, 4, 4" if "Conv1d" in function else "2, 4, 4, 4"
    agree(f"f, a = {function}, x({shape})\ntorch.autograd.grad((f(a) ** 3).sum(), a, create_graph=True)[0]")
