"""The two networks ported by hand: one loss for the critic, a second pass of the generator, and noise from NumPy."""

import mindspore as ms
import numpy as np
from mindspore import nn, ops


def perceptron(inputs, outputs, activation):
    return nn.SequentialCell(nn.Dense(inputs, 8), activation(), nn.Dense(8, 8), activation(), nn.Dense(8, outputs))


net_d = perceptron(2, 1, lambda: nn.LeakyReLU(0.2))
net_g = perceptron(4, 2, nn.ReLU)
net_ema = perceptron(4, 2, nn.ReLU)
bce = nn.BCEWithLogitsLoss()
optimizer_g = nn.Adam(net_g.trainable_params(), 2e-3, beta1=0.5)
optimizer_d = nn.Adam(net_d.trainable_params(), 2e-3, beta1=0.5)
ones, zeros = ops.ones((16, 1)), ops.zeros((16, 1))


def loss_d(real, noise):
    return bce(net_d(net_g(noise)), zeros) + bce(net_d(real), ones)


def loss_g(noise):
    return bce(net_d(net_g(noise)), ones)


for _ in range(3):
    noise = ms.Tensor(np.random.randn(16, 4), ms.float32)
    real = ops.rand(16, 2) * 2 + 1
    optimizer_d(ms.grad(loss_d, None, optimizer_d.parameters)(real, noise))
    optimizer_g(ms.grad(loss_g, None, optimizer_g.parameters)(noise))
    for slow, fast in zip(net_ema.get_parameters(), net_g.get_parameters()):
        ops.assign(slow, 0.9 * slow + 0.1 * fast)
