"""Parts of PyTorch that are about PyTorch itself, and the way round each."""

from __future__ import annotations

from .libraries import EXTENSION_REMEDY
from .model import Rule

_QUANTIZATION = "Port the float model, then quantize it with MindSpore Golden Stick or MindSpore Lite."

RULES = [
    Rule("torch.utils.cpp_extension.*", remedy=EXTENSION_REMEDY),
    Rule("torch._C.*", remedy="This is PyTorch's private core. Use the public API that the code falls back on."),
    Rule("torch.nn._functions.*", remedy="Current PyTorch lacks this too. Use the layer of `torch.nn` instead."),
    Rule("torch.nn.quantized.*", aliases=("torch.quantization.*", "torch.ao.*"), remedy=_QUANTIZATION),
]
