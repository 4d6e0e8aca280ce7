"""The same Llama, written directly in MindSpore. The options are those of by_hand.py."""

import mindspore as ms
import numpy as np
from by_hand import options
from mindspore import nn, ops
from mindspore.common.initializer import Normal
from timing import CONTEXT, NEW_TOKENS, WORDS, batch_for, report


class RMSNorm(nn.Cell):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = ms.Parameter(ops.ones(width))

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        return x * ops.rsqrt(ops.square(x).mean(-1, True) + self.eps) * self.weight


def rotate(x: ms.Tensor, cos: ms.Tensor, sin: ms.Tensor) -> ms.Tensor:
    real, imaginary = ops.unstack(x.reshape(x.shape[:-1] + (-1, 2)), -1)
    cos, sin = cos.reshape(1, x.shape[1], 1, -1), sin.reshape(1, x.shape[1], 1, -1)
    return ops.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], -1).reshape(x.shape)


class Block(nn.Cell):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = RMSNorm(width)
        self.wq = nn.Dense(width, width, has_bias=False)
        self.wk = nn.Dense(width, width, has_bias=False)
        self.wv = nn.Dense(width, width, has_bias=False)
        self.wo = nn.Dense(width, width, has_bias=False)
        self.feed_norm = RMSNorm(width)
        self.w1 = nn.Dense(width, hidden, has_bias=False)
        self.w2 = nn.Dense(hidden, width, has_bias=False)
        self.w3 = nn.Dense(width, hidden, has_bias=False)
        self.mask = ms.Tensor(np.triu(np.full((CONTEXT, CONTEXT), -np.inf, np.float32), 1))

    def construct(self, x: ms.Tensor, cos: ms.Tensor, sin: ms.Tensor, past: tuple | None) -> tuple:
        batch, length, width = x.shape
        h = self.attention_norm(x)
        q = rotate(self.wq(h).reshape(batch, length, self.heads, -1), cos, sin).swapaxes(1, 2)
        k = rotate(self.wk(h).reshape(batch, length, self.heads, -1), cos, sin).swapaxes(1, 2)
        v = self.wv(h).reshape(batch, length, self.heads, -1).swapaxes(1, 2)
        if past is not None:
            k, v = ops.cat([past[0], k], 2), ops.cat([past[1], v], 2)
        scores = q @ k.swapaxes(-2, -1) * q.shape[-1] ** -0.5
        if past is None:
            scores = scores + self.mask[:length, :length]
        x = x + self.wo((ops.softmax(scores) @ v).swapaxes(1, 2).reshape(batch, length, width))
        h = self.feed_norm(x)
        return x + self.w2(ops.silu(self.w1(h)) * self.w3(h)), (k, v)


class Llama(nn.Cell):
    def __init__(self, width: int = 128, heads: int = 4, hidden: int = 352) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, width, embedding_table=Normal(1.0))
        self.block = Block(width, heads, hidden)
        self.norm = RMSNorm(width)
        self.output = nn.Dense(width, WORDS, has_bias=False)
        size = width // heads
        angles = np.outer(np.arange(CONTEXT), 1.0 / 10000 ** (np.arange(0, size, 2) / size))
        self.cos, self.sin = ms.Tensor(np.cos(angles), ms.float32), ms.Tensor(np.sin(angles), ms.float32)

    def construct(self, tokens: ms.Tensor, past: tuple | None = None) -> tuple:
        start = 0 if past is None else past[0].shape[2]
        end = start + tokens.shape[1]
        x, present = self.block(self.embed(tokens), self.cos[start:end], self.sin[start:end], past)
        return self.output(self.norm(x)), present


def time_steps(jit: bool) -> None:
    model = Llama()
    tokens, targets = map(ms.Tensor, batch_for("Llama"))
    optimizer = nn.AdamWeightDecay(model.trainable_params(), 1e-3, 0.9, 0.95, 1e-8, 0.1)

    def forward(tokens: ms.Tensor, targets: ms.Tensor) -> ms.Tensor:
        return ops.cross_entropy(model(tokens)[0].reshape(-1, WORDS), targets.reshape(-1))

    grad_fn = ms.value_and_grad(forward, None, optimizer.parameters)

    def step(tokens: ms.Tensor, targets: ms.Tensor) -> ms.Tensor:
        loss, grads = grad_fn(tokens, targets)
        optimizer(ops.clip_by_global_norm(grads, 1.0))
        return loss

    run = ms.jit(step) if jit else step
    report("Llama", lambda: run(tokens, targets).item())


def time_generation(jit: bool) -> None:
    """Compiled, each length of the cache gets a graph of its own in the first call, which is not timed."""
    model = Llama()
    prompt = ms.Tensor(batch_for("Generation")[0])

    def advance(tokens: ms.Tensor, past: tuple | None) -> tuple:
        logits, present = model(tokens, past)
        return ops.argmax(logits[:, -1], -1, True), present

    run = ms.jit(advance) if jit else advance

    def generate() -> float:
        tokens, past = prompt, None
        for _ in range(NEW_TOKENS):
            tokens, past = run(tokens, past and ms.mutable(past) if jit else past)
        return tokens.item()

    report("Generation", generate, learns=False)


if __name__ == "__main__":
    arguments = options()
    for name in arguments.models:
        {"Llama": time_steps, "Generation": time_generation}[name](arguments.jit)
