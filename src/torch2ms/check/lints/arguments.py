"""Arguments that mean something else in MindSpore, and defaults that differ."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from ...diagnostics import lints
from ..context import Context, Edit, Finding, end, start
from ..mindspore_api import signatures
from ..program import last_name

_BATCH_NORM = re.compile(r"nn\.(?:Sync)?BatchNorm(?:[123]d)?")
_CONVOLUTION = re.compile(r"nn\.Conv[123]d(?:Transpose)?")
POOLING_LAYER = re.compile(r"nn\.(?:Max|Avg)Pool[123]d")
#: They take `**kwargs`, so their signatures do not show `has_bias`.
_RECURRENT = ("nn.LSTM", "nn.GRU", "nn.RNN")
_DROP_RATE = re.compile(r"(?!.*keep)(?:p|.*drop.*)", re.IGNORECASE)

#: PyTorch's keywords, and MindSpore's for the same argument.
_KEYWORDS = {
    "dim": ("axis",), "dims": ("axis", "input_perm"), "keepdim": ("keepdims", "keep_dims"), "bias": ("has_bias",),
    "groups": ("group",), "eps": ("epsilon",), "lr": ("learning_rate",), "in_features": ("in_channels",),
    "out_features": ("out_channels",), "num_embeddings": ("vocab_size",), "embedding_dim": ("embedding_size",),
    "negative_slope": ("alpha",), "nesterov": ("use_nesterov",), "inplace": (), "betas": (), "padding_mode": (),
    "track_running_stats": (), "elementwise_affine": (), "device": (), "out": (),
}  # fmt: skip
_DEFAULTS = {
    "nn.GELU": ("approximate", "the tanh approximation; PyTorch's is `approximate=False`"),
    "nn.LayerNorm": ("epsilon", "1e-7; PyTorch's is 1e-5"),
    "nn.LeakyReLU": ("alpha", "0.2; PyTorch's is 0.01"),
    "ops.leaky_relu": ("alpha", "0.2; PyTorch's is 0.01"),
}


def keep_rate(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        rate = use["keep_prob"] if use.api == "nn.Dropout" else None
        if rate is None or use["p"] is not None or _is_keep_rate(context, rate):
            continue
        numbers = [_number(found) for found in context.numbers(rate)]
        is_drop_rate = bool(numbers) and all(number < 0.5 for number in numbers)
        message = f"nn.Dropout takes {context.source(rate)} for the share to keep, not the share to drop"
        holder = context.parents[rate]
        if isinstance(holder, ast.keyword):
            if is_drop_rate or (not numbers and _DROP_RATE.fullmatch(last_name(rate))):
                yield Finding(lints.KEEP_RATE, holder, message)
        else:
            is_safe = (is_drop_rate or numbers == [0.5]) and len(use.positional) == 1 and not use.is_one_of_several
            fix = Edit(start(rate), end(rate), f"p={context.source(rate)}") if is_safe else None
            yield Finding(lints.KEEP_RATE, rate, message, fix)


def _is_keep_rate(context: Context, rate: ast.expr) -> bool:
    """It is called one, or is 1 minus something."""
    values = context.program.values(rate)
    is_complement = any(
        isinstance(value, ast.BinOp) and isinstance(value.op, ast.Sub) and literal(value.left) == 1 for value in values
    )
    return is_complement or "keep" in ast.unparse(rate).lower()


def momentum(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        given = use["momentum"] if _BATCH_NORM.fullmatch(use.api) else None
        for found in context.numbers(given) if given else ():
            number = _number(found)
            if given and 0 < number < 0.5:
                meant = round(1 - number, 12)
                fix = (
                    Edit(start(given), end(given), repr(meant))
                    if found is given and not use.is_one_of_several
                    else None
                )
                yield Finding(lints.MOMENTUM, given, f"momentum {number} is PyTorch's; here that is {meant}", fix)
                break


def convolution_defaults(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        if _CONVOLUTION.fullmatch(use.api) and not use.is_open:
            implicit = []
            if use["pad_mode"] is None and not (is_all(use["kernel_size"], 1) and "Transpose" not in use.api):
                implicit.append('pads to "same"')
            if use["has_bias"] is None:
                implicit.append("has no bias")
            if implicit:
                yield Finding(
                    lints.CONVOLUTION_DEFAULTS, use.call, f"{use.api} {' and '.join(implicit)}, unlike PyTorch's"
                )


def pad_mode(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        if use.is_one_of_several or not (_CONVOLUTION.fullmatch(use.api) or POOLING_LAYER.fullmatch(use.api)):
            continue
        padding, mode = use["padding"], use["pad_mode"]
        if mode is not None and isinstance(literal(mode), int | tuple):
            yield Finding(lints.PAD_MODE, mode, f"{use.api} takes pad_mode where PyTorch takes padding")
        elif padding is None or is_all(padding, 0):
            continue
        elif isinstance(literal(padding), str):
            yield Finding(lints.PAD_MODE, padding, f"padding takes numbers; {context.source(padding)} is a pad_mode")
        elif mode is None and not use.is_open:
            fix = use.with_keyword('pad_mode="pad"') if literal(padding) is not None else None
            yield Finding(lints.PAD_MODE, padding, f'{use.api} has padding, and no pad_mode="pad"', fix)
        elif mode is not None and str(literal(mode)).lower() in ("same", "valid") and literal(padding) is not None:
            yield Finding(lints.PAD_MODE, mode, f"{use.api} has padding, and pad_mode={context.source(mode)}")


def other_defaults(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        name, default = _DEFAULTS.get(use.api, ("", ""))
        if name and use[name] is None and not use.is_open:
            yield Finding(lints.OTHER_DEFAULTS, use.call, f"the default `{name}` of {use.api} is {default}")


def keywords(context: Context) -> Iterator[Finding]:
    for use in context.uses:
        accepted = signatures().get(use.api, ["**kwargs"]) + ["has_bias"] * (use.api in _RECURRENT)
        if use.is_one_of_several:
            continue
        for keyword in use.call.keywords:
            name = keyword.arg or ""
            own = next((found for found in _KEYWORDS.get(name, ()) if found in accepted), "")
            if name not in _KEYWORDS or name in accepted or ("**kwargs" in accepted and not own and name != "betas"):
                continue
            if own:
                fix = renamed_keyword(keyword, own) if use[own] is None else None
                yield Finding(lints.KEYWORD, keyword, f"{use.api} calls `{name}` `{own}`", fix)
            elif use.api in signatures():
                yield Finding(lints.KEYWORD, keyword, f"{use.api} has no argument `{name}`")


def renamed_keyword(keyword: ast.keyword, name: str) -> Edit:
    line, column = start(keyword)
    return Edit((line, column), (line, column + len(keyword.arg or "")), name)


def literal(node: ast.expr | None) -> Any:
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return None


def _number(node: ast.Constant) -> Any:
    return node.value


def is_all(node: ast.expr | None, number: int) -> bool:
    value = literal(node)
    return all(member == number for member in (value if isinstance(value, tuple | list) else [value]))
