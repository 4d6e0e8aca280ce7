"""The gradients of whole networks: clearing, freezing, clipping and checkpointing."""

from __future__ import annotations

from ...analysis.values import (
    MODULE,
    NONE,
    UNKNOWN,
)  # fmt: skip
from ..model import RUNTIME, Rule
from .autograd import NET

_TRAINED = NET + "net(x(5, 3).detach()).square().sum().backward()\n"
_GRADIENTS = "[p.grad.clone() for p in net.parameters()]"

RULES = [
    Rule(
        "Module.zero_grad",
        "self, set_to_none=True",
        "ms_support.zero_grad({self}, set_to_none={set_to_none?})",
        returns=NONE,
        samples=(
            _TRAINED + "net.zero_grad()\n[p.grad is None for p in net.parameters()]",
            _TRAINED + "opaque(net).zero_grad(set_to_none=False)\n" + _GRADIENTS,
        ),
    ),
    Rule(
        "Module.requires_grad_",
        "self, requires_grad=True",
        "ms_support.set_trainable({self}, {requires_grad?})",
        returns=MODULE,
        samples=(
            "net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)).requires_grad_(False)\nnet[1].requires_grad_()\n"
            "[p.requires_grad for p in net.parameters()], [b.requires_grad for b in net.buffers()]",
        ),
    ),
    Rule(
        "torch.nn.utils.clip_grad_norm_",
        "parameters, max_norm, norm_type=2.0, error_if_nonfinite=False, foreach=None",
        RUNTIME,
        runtime="clip_grad_norm_",
        aliases=("torch.nn.utils.clip_grad_norm",),
        samples=tuple(
            f"{_TRAINED}nn.utils.clip_grad_norm_(net.parameters(), {arguments}), {_GRADIENTS}"
            for arguments in ("0.1", "max_norm=1e4", "0.1, norm_type=1", "0.1, 'inf'")
        ),
    ),
    Rule(
        "torch.nn.utils.clip_grad_value_",
        "parameters, clip_value, foreach=None",
        RUNTIME,
        runtime="clip_grad_value_",
        returns=NONE,
        samples=(_TRAINED + "nn.utils.clip_grad_value_(net.parameters(), 0.1)\n" + _GRADIENTS,),
    ),
    Rule(
        "torch.nn.utils.get_total_norm",
        "tensors, norm_type=2.0, error_if_nonfinite=False, foreach=None",
        RUNTIME,
        runtime="get_total_norm",
        samples=("nn.utils.get_total_norm([x(2, 3).detach(), x(4).detach()], 3)",),
    ),
    Rule(
        "torch.nn.utils.clip_grads_with_norm_",
        "parameters, max_norm, total_norm, foreach=None",
        RUNTIME,
        runtime="clip_grads_with_norm_",
        returns=NONE,
        samples=(_TRAINED + "nn.utils.clip_grads_with_norm_(net.parameters(), 1, torch.tensor(4.0))\n" + _GRADIENTS,),
    ),
    Rule(
        "torch.utils.checkpoint.checkpoint",
        "function, *args, **kwargs",
        RUNTIME,
        runtime="activation_checkpoint",
        returns=UNKNOWN,
        trap="`ms.recompute` draws new dropout masks in its second run, so its gradients are wrong.",
        samples=(
            NET + "from torch.utils.checkpoint import checkpoint\ncheckpoint(net, x(5, 3), use_reentrant=False)",
            "from torch.utils.checkpoint import checkpoint\nnorm = nn.BatchNorm1d(3)\n"
            "checkpoint(norm, x(5, 3).detach().requires_grad_(), use_reentrant=True).sum().backward()\n"
            "norm.running_mean",
            NET + "from torch.utils.checkpoint import checkpoint\n"
            "checkpoint(net, torch.ones(5, 3), use_reentrant=True).requires_grad",
        ),
    ),
    Rule(
        "torch.utils.checkpoint.checkpoint_sequential",
        "functions, segments, input, use_reentrant=None, preserve_rng_state=True",
        RUNTIME,
        runtime="checkpoint_sequential",
        samples=(
            NET + "from torch.utils.checkpoint import checkpoint_sequential\n"
            "checkpoint_sequential(net, 2, x(5, 3), use_reentrant=False)",
        ),
    ),
    Rule(
        "torch.utils.checkpoint.*",
        remedy="MindSpore cannot replay its random operations. Store the activations, or the random numbers "
        "themselves.",
    ),
]
