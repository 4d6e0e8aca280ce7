"""The rules' samples as programs, their ports, and the results that PyTorch gave for them.

A sample's last line is an expression. It may use torch, nn, F, np, math, copy, torchvision, and:

    x(*shape), pos(*shape)   normal floats, and floats in (0.1, 0.9); their gradients are compared
    ints(high, *shape)       int64 values below `high`
    mask(*shape)             booleans
    same(module)             the module gets the same weights on both sides; their gradients are compared
    opaque(value)            the value, hidden from the analysis
"""

from __future__ import annotations

import ast
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from .. import rules
from ..analysis.machine import PORTABLE, Machine
from ..rewrite import Source, convert_sources
from ..rewrite.records import Converted

RESULTS = Path(__file__).with_name("results.jsonl")
#: Their samples run on the host, open sockets, or give results that depend on the kind of device.
_OTHER_FAMILIES = (
    "vision.",
    "data.logging",
    "deployment",
    "incidental",
    "training.d",
    "training.backends",
    "training.sharding",
    "npu",
)
_ABOUT_THE_MACHINE = re.compile(
    r"\.device\b|cuda|npu\b|autocast|is_cpu|torchvision|torchdata|distributed|num_workers|torch\.hub"
)
_HEAD = """\
import copy
import math
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from sample_inputs import ints, mask, opaque, pos, same, x
"""
#: What the analysis sees of the inputs.
_INPUTS = """\
import torch
def x(*shape): return torch.randn(shape)
def pos(*shape): return torch.rand(shape)
def ints(high, *shape): return torch.randint(high, shape)
def mask(*shape): return torch.rand(shape) > 0
def opaque(value): return globals()["value"]
"""


def probed() -> dict[str, list[str]]:
    """The samples that `probe` runs, by API."""
    members = (
        rule for name, family in rules.families().items() if not name.startswith(_OTHER_FAMILIES) for rule in family
    )
    found = {rule.api: [each for each in rule.samples if not _ABOUT_THE_MACHINE.search(each)] for rule in members}
    return {api: samples for api, samples in found.items() if samples}


def key_of(sample: str) -> str:
    return hashlib.sha256(sample.encode()).hexdigest()[:16]


def stored_results(file: Path = RESULTS) -> dict[str, Any]:
    return dict(map(json.loads, file.read_text("utf-8").splitlines()))


def program_of(sample: str) -> str:
    last = ast.parse(sample).body[-1]
    lines = sample.split("\n")
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = f"{line[: last.col_offset]}result = {line[last.col_offset :]}"
    head = _HEAD + "import torchvision\n" * ("torchvision" in sample) + "import einops\n" * ("einops" in sample)
    return head + "\n".join(lines) + "\n"


def convert_sample(sample: str, machine: Machine = PORTABLE) -> Converted:
    # Each use of `same` gets a function of its own, so that the analysis keeps the modules apart.
    parts = program_of(sample).split("same(")
    names = [f"same{index}" for index in range(len(parts) - 1)]
    text = parts[0].replace("same, ", "".join(f"{name}, " for name in names))
    text += "".join(f"{name}({part}" for name, part in zip(names, parts[1:]))
    inputs = _INPUTS + "".join(f"def {name}(module): return module\n" for name in names)
    results = convert_sources([Source("sample.py", text), Source("sample_inputs.py", inputs)], machine=machine)
    converted = next(result for result in results if result.path == "sample.py")
    for name in reversed(names):
        converted.text = converted.text.replace(f"{name}(", "same(").replace(f"{name},", "same,")
    return converted


portable_port = cache(convert_sample)
