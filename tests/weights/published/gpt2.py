"""DistilGPT2 with the parameter names of its published checkpoint. Usage: gpt2.py WEIGHTS RESULT.npz"""

import sys

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import nn

WIDTH, HEADS = 768, 12
PROMPT = [464, 3139, 286, 4881, 318]  # "The capital of France is"


class Affine(nn.Module):
    """A linear layer whose weight has the inputs first."""

    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x):
        return x @ self.weight + self.bias


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attn = nn.ModuleDict({"c_attn": Affine(WIDTH, 3 * WIDTH), "c_proj": Affine(WIDTH, WIDTH)})
        self.mlp = nn.ModuleDict({"c_fc": Affine(WIDTH, 4 * WIDTH), "c_proj": Affine(4 * WIDTH, WIDTH)})

    def forward(self, x):
        query, key, value = self.attn.c_attn(self.ln_1(x)).view(x.size(0), 3, HEADS, -1).permute(1, 2, 0, 3)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.attn.c_proj(mixed.transpose(0, 1).flatten(1))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.wte, self.wpe = nn.Embedding(50257, WIDTH), nn.Embedding(1024, WIDTH)
        self.h = nn.Sequential(*[Block() for _ in range(6)])
        self.ln_f = nn.LayerNorm(WIDTH)

    def forward(self, tokens):
        x = self.h(self.wte(tokens) + self.wpe(torch.arange(len(tokens))))
        return F.linear(self.ln_f(x), self.wte.weight)


if __name__ == "__main__":
    model = GPT().eval()
    state = {name.removeprefix("transformer."): tensor for name, tensor in load_file(sys.argv[1]).items()}
    model.load_state_dict({name: tensor for name, tensor in state.items() if not name.endswith(".attn.bias")})
    tokens = list(PROMPT)
    with torch.no_grad():
        for _ in range(12):
            logits = model(torch.tensor(tokens))
            tokens.append(logits[-1].argmax().item())
    np.savez(sys.argv[2], logits=logits.numpy(), choices=np.array(tokens))
