"""What the statements look like, in either framework, that a kind of difference points to."""

from __future__ import annotations

import re

_PATTERNS = {
    "mode": r"set_train|\.train\((True|False|mode|)\)|\.eval\(|\.training\b|training=",
    "dropout": r"(?i)drop",
    "detach": r"detach|stop_gradient|no_grad|requires_grad|\.data\b|\.(as)?numpy\(",
    "clip": r"clip|(?<![a-z])scale|accum",
    "clear": r"zero_grad|clear_grad",
    "backward": r"backward|grad\(|grad_fn\(",
    "order": r"grad\(",
    "step": r"(?i)opt\w*(\.step)?\(",
    "optimizer": r"(?i)optim\w*\s*=|params\b|parameters\b|weight_decay|momentum",
    "rate": r"(?i)sched|\blr\b|_lr\b|lr_|learning_rate|[a-z]LR\(",
    "write": r"assign|copy_|set_data|[a-z]_\(|\.data\b|[-+*/]=|load_(state|param)",
    "load": r"load|deepcopy|copy_|assign|set_data",
    "start": r"(?i)\binit\w*[.(]|_init\b",
    "alias": r"load_param_into_net|set_data|assign_value|Parameter\(",
    "save": r"save|state_dict|deepcopy|best",
    "loop": r"^(for|while|break)\b|range\(|\.train\(\w",
    "batching": r"(?i)batch\(|loader\(|drop_(last|remainder)|len\(self",
    "transform": r"vision\.|transforms\.|Normalize|Crop|Resize|Rescale",
    "call": r"^\w+\(",
    "shuffle": r"(?i)shuffle|sampler",
}


def is_about(topics: list[str], text: str) -> bool:
    return any(re.search(_PATTERNS[topic], text) for topic in topics)
