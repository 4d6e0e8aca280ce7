"""The same steps, written directly in MindSpore. `--tuned` adds the CPU settings, and `--jit` compiles the step."""

import argparse
import os

import mindspore as ms
from mindspore import nn, ops
from mindspore.common.initializer import Normal
from timing import CLASSES, batch_for, report


def mlp() -> nn.Cell:
    return nn.SequentialCell(nn.Dense(784, 512), nn.ReLU(), nn.Dense(512, CLASSES))


def cnn() -> nn.Cell:
    return nn.SequentialCell(
        *(nn.Conv2d(1, 16, 3, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(16, 32, 3, has_bias=True), nn.ReLU(), nn.MaxPool2d(2, 2)),
        *(nn.Flatten(), nn.Dense(32 * 7 * 7, CLASSES)),
    )


class Transformer(nn.Cell):
    def __init__(self, width: int = 128, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention = nn.LayerNorm((width,), epsilon=1e-5)
        self.qkv = nn.Dense(width, 3 * width)
        self.mix = nn.Dense(width, width)
        self.before_feed = nn.LayerNorm((width,), epsilon=1e-5)
        self.feed = nn.SequentialCell(nn.Dense(width, 4 * width), nn.GELU(False), nn.Dense(4 * width, width))
        self.out = nn.Dense(width, CLASSES)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        batch, length, width = x.shape
        qkv = self.qkv(self.before_attention(x)).reshape(batch, length, 3 * self.heads, -1).swapaxes(1, 2)
        q, k, v = ops.chunk(qkv, 3, 1)
        attention = ops.softmax(q @ k.swapaxes(-2, -1) * q.shape[-1] ** -0.5)
        x = x + self.mix((attention @ v).swapaxes(1, 2).reshape(batch, length, width))
        x = x + self.feed(self.before_feed(x))
        return self.out(x.mean(1))


class MalConv(nn.Cell):
    def __init__(self, channels: int = 128, window: int = 512) -> None:
        super().__init__()
        self.embed = nn.Embedding(257, 8, embedding_table=Normal(1.0))
        self.value = nn.Conv1d(8, channels, window, window, pad_mode="valid", has_bias=True)
        self.gate = nn.Conv1d(8, channels, window, window, pad_mode="valid", has_bias=True)
        self.head = nn.SequentialCell(nn.Dense(channels, channels), nn.ReLU(), nn.Dense(channels, CLASSES))

    def construct(self, tokens: ms.Tensor) -> ms.Tensor:
        x = self.embed(tokens).swapaxes(1, 2)
        x = self.value(x) * ops.sigmoid(self.gate(x))
        return self.head(ops.amax(x, 2))


def time_steps(name: str, model: nn.Cell, jit: bool) -> None:
    inputs, labels = map(ms.Tensor, batch_for(name))
    optimizer = nn.SGD(model.trainable_params(), 0.01)

    def forward(inputs: ms.Tensor, labels: ms.Tensor) -> ms.Tensor:
        return ops.cross_entropy(model(inputs), labels)

    grad_fn = ms.value_and_grad(forward, None, optimizer.parameters)

    def step(inputs: ms.Tensor, labels: ms.Tensor) -> ms.Tensor:
        loss, grads = grad_fn(inputs, labels)
        optimizer(grads)
        return loss

    run = ms.jit(step) if jit else step
    report(name, lambda: run(inputs, labels).item())


def options() -> argparse.Namespace:
    """Read the command line, and apply `--tuned`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--tuned", action="store_true")
    parser.add_argument("--jit", action="store_true")
    arguments = parser.parse_args()
    if arguments.tuned:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
        ms.runtime.launch_blocking()
    return arguments


if __name__ == "__main__":
    arguments = options()
    builders = {"MLP": mlp, "CNN": cnn, "Transformer": Transformer, "MalConv": MalConv}
    for name in arguments.models:
        time_steps(name, builders[name](), arguments.jit)
