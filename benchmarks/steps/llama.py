"""A small Llama in PyTorch: one AdamW step with clipping, and greedy generation with a key-value cache."""

import sys

import torch
import torch.nn.functional as F
from timing import CONTEXT, NEW_TOKENS, WORDS, batch_for, report
from torch import nn


class RMSNorm(nn.Module):
    def __init__(self, width: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        h = x.float()
        h = h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + self.eps)
        return h.type_as(x) * self.weight


def rotate(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    real, imaginary = x.float().reshape(x.shape[:-1] + (-1, 2)).unbind(-1)
    cos, sin = cos.view(1, x.shape[1], 1, -1), sin.view(1, x.shape[1], 1, -1)
    turned = torch.stack([real * cos - imaginary * sin, real * sin + imaginary * cos], dim=-1)
    return turned.flatten(3).type_as(x)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = RMSNorm(width)
        self.wq = nn.Linear(width, width, bias=False)
        self.wk = nn.Linear(width, width, bias=False)
        self.wv = nn.Linear(width, width, bias=False)
        self.wo = nn.Linear(width, width, bias=False)
        self.feed_norm = RMSNorm(width)
        self.w1 = nn.Linear(width, hidden, bias=False)
        self.w2 = nn.Linear(hidden, width, bias=False)
        self.w3 = nn.Linear(width, hidden, bias=False)

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor, past: tuple | None) -> tuple:
        batch, length, width = x.shape
        h = self.attention_norm(x)
        q = rotate(self.wq(h).view(batch, length, self.heads, -1), cos, sin).transpose(1, 2)
        k = rotate(self.wk(h).view(batch, length, self.heads, -1), cos, sin).transpose(1, 2)
        v = self.wv(h).view(batch, length, self.heads, -1).transpose(1, 2)
        if past is not None:
            k, v = torch.cat([past[0], k], dim=2), torch.cat([past[1], v], dim=2)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=past is None)
        x = x + self.wo(mixed.transpose(1, 2).contiguous().view(batch, length, width))
        h = self.feed_norm(x)
        return x + self.w2(F.silu(self.w1(h)) * self.w3(h)), (k, v)


class Llama(nn.Module):
    def __init__(self, width: int = 128, heads: int = 4, hidden: int = 352) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, width)
        self.block = Block(width, heads, hidden)
        self.norm = RMSNorm(width)
        self.output = nn.Linear(width, WORDS, bias=False)
        size = width // heads
        angles = torch.outer(torch.arange(CONTEXT).float(), 1.0 / 10000 ** (torch.arange(0, size, 2).float() / size))
        self.register_buffer("cos", torch.cos(angles), persistent=False)
        self.register_buffer("sin", torch.sin(angles), persistent=False)

    def forward(self, tokens: torch.Tensor, past: tuple | None = None) -> tuple:
        start = 0 if past is None else past[0].shape[2]
        end = start + tokens.shape[1]
        x, present = self.block(self.embed(tokens), self.cos[start:end], self.sin[start:end], past)
        return self.output(self.norm(x)), present


def time_steps() -> None:
    model = Llama()
    tokens, targets = batch_for("Llama")
    tokens, targets = torch.from_numpy(tokens), torch.from_numpy(targets)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, betas=(0.9, 0.95), weight_decay=0.1)

    def step() -> float:
        optimizer.zero_grad()
        logits, _ = model(tokens)
        loss = F.cross_entropy(logits.view(-1, WORDS), targets.view(-1))
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.item()

    report("Llama", step)


def time_generation() -> None:
    model = Llama().eval()
    prompt = torch.from_numpy(batch_for("Generation")[0])

    @torch.no_grad()
    def generate() -> float:
        tokens, past = prompt, None
        for _ in range(NEW_TOKENS):
            logits, past = model(tokens, past)
            tokens = logits[:, -1].argmax(dim=-1, keepdim=True)
        return tokens.item()

    report("Generation", generate, learns=False)


if __name__ == "__main__":
    if "Llama" in sys.argv:
        time_steps()
    if "Generation" in sys.argv:
        time_generation()
