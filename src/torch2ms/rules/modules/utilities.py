"""`torch.nn.utils`: weight and spectral normalisation, and parameters as one vector."""

from __future__ import annotations

from ...analysis.values import NONE
from ..model import RUNTIME, Rule

_UTILS = "torch.nn.utils"
_FOLD = "Fold the norm's scale and shift into the weight and bias with tensor arithmetic."


def _on_module(name: str, signature: str, *samples: str, runtime: str = "") -> Rule:
    return Rule(
        f"{_UTILS}.{name}",
        f"module, {signature}",
        RUNTIME,
        returns=lambda call: call["module"].value,
        runtime=runtime or name,
        samples=samples,
    )


_STATE = "list(layer.state_dict().items())"

RULES = [
    _on_module(
        "weight_norm",
        "name='weight', dim=0",
        f"layer = same(nn.utils.weight_norm(nn.Conv1d(2, 3, 2)))\nlayer(x(2, 2, 4)), {_STATE}",
        f"layer = same(nn.utils.weight_norm(nn.Linear(2, 3), dim=None))\nlayer(x(4, 2)), {_STATE}",
        "same(nn.utils.weight_norm(nn.ConvTranspose2d(2, 3, 2), 'weight', 1))(x(1, 2, 3, 3))",
        "same(nn.utils.weight_norm(nn.Embedding(5, 3)))(ints(5, 4))",
        "same(nn.utils.weight_norm(nn.GRU(2, 3), name='weight_hh_l0'))(x(4, 1, 2))",
        "layer = nn.utils.weight_norm(same(nn.Linear(2, 3)))\nlayer.weight.data.normal_()\nlayer(x(4, 2)).detach()",
    ),
    _on_module(
        "remove_weight_norm",
        "name='weight'",
        "layer = same(nn.utils.weight_norm(nn.Conv1d(2, 3, 2)))\nnn.utils.remove_weight_norm(layer)\n"
        f"layer(x(2, 2, 4)).detach(), {_STATE}",
    ),
    _on_module(
        "spectral_norm",
        "name='weight', n_power_iterations=1, eps=1e-12, dim=None",
        "layer = same(nn.utils.spectral_norm(nn.Conv2d(2, 3, 2)))\n"
        f"layer(x(1, 2, 3, 3)), layer(x(1, 2, 3, 3)), {_STATE}",
        "same(nn.utils.spectral_norm(nn.ConvTranspose1d(2, 3, 2), n_power_iterations=3))(x(1, 2, 3))",
        "same(nn.utils.spectral_norm(nn.Linear(2, 3), 'weight')).eval()(x(4, 2))",
    ),
    _on_module(
        "remove_spectral_norm",
        "name='weight'",
        f"layer = nn.utils.remove_spectral_norm(same(nn.utils.spectral_norm(nn.Linear(2, 3))))\n{_STATE}",
    ),
    _on_module(
        "parametrizations.weight_norm",
        "name='weight', dim=0",
        f"layer = same(nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 2), dim=2))\nlayer(x(2, 2, 4)), {_STATE}",
        runtime="parametrized_weight_norm",
    ),
    _on_module(
        "parametrizations.spectral_norm",
        "name='weight', n_power_iterations=1, eps=1e-12, dim=None",
        "layer = same(nn.utils.parametrizations.spectral_norm(nn.ConvTranspose2d(2, 3, 2)))\n"
        f"layer(x(1, 2, 3, 3)), layer(x(1, 2, 3, 3)), layer.eval()(x(1, 2, 3, 3)), {_STATE}",
        "same(nn.utils.parametrizations.spectral_norm(nn.LayerNorm(3), 'weight'))(x(4, 3))",
        runtime="parametrized_spectral_norm",
    ),
    _on_module(
        "parametrize.register_parametrization",
        "tensor_name, parametrization, *, unsafe=False",
        "layer = same(nn.Linear(2, 3))\nfor step in (nn.Tanh(), nn.Sigmoid()):\n"
        "    nn.utils.parametrize.register_parametrization(layer, 'weight', step)\n"
        f"layer(x(4, 2)), type(layer).__name__, {_STATE}",
        "class Twice(nn.Module):\n    def forward(self, a): return a * 2\n"
        "    def right_inverse(self, a): return a / 2\n"
        "layer = nn.utils.parametrize.register_parametrization(same(nn.Linear(2, 3)), 'bias', Twice())\n"
        f"layer.bias = torch.ones(3)\nlayer.bias.detach(), {_STATE}",
        runtime="register_parametrization",
    ),
    _on_module(
        "parametrize.remove_parametrizations",
        "tensor_name, leave_parametrized=True",
        "layer = same(nn.utils.parametrizations.weight_norm(nn.Linear(2, 3)))\n"
        f"nn.utils.parametrize.remove_parametrizations(layer, 'weight')\n{_STATE}",
        runtime="remove_parametrizations",
    ),
    Rule(
        "torch.norm_except_dim",
        "v, pow=2, dim=0",
        RUNTIME,
        runtime="norm_except_dim",
        samples=("torch.norm_except_dim(x(2, 3, 4)), torch.norm_except_dim(x(2, 3), 1, dim=1)",),
    ),
    Rule(
        f"{_UTILS}.parameters_to_vector",
        "parameters",
        RUNTIME,
        aliases=(f"{_UTILS}.convert_parameters.parameters_to_vector",),
        runtime="parameters_to_vector",
        samples=("nn.utils.parameters_to_vector(same(nn.Linear(2, 3)).parameters())",),
    ),
    Rule(
        f"{_UTILS}.vector_to_parameters",
        "vec, parameters",
        RUNTIME,
        returns=NONE,
        aliases=(f"{_UTILS}.convert_parameters.vector_to_parameters",),
        runtime="vector_to_parameters",
        samples=(f"layer = nn.Linear(2, 3)\nnn.utils.vector_to_parameters(x(9), layer.parameters())\n{_STATE}",),
    ),
    Rule(f"{_UTILS}.parametrizations.*", remedy="Compute the constrained weight from a free parameter in `forward`."),
    Rule(f"{_UTILS}.parametrize.*", remedy="Compute the weight from a free parameter in `forward`."),
    Rule(f"{_UTILS}.prune.*", remedy="Keep the mask as a buffer, and multiply the weight by it in `forward`."),
    Rule(f"{_UTILS}.fusion.*", remedy=_FOLD),
    Rule(f"{_UTILS}.stateless.*", remedy="Pass the weights to `F.linear` or `F.conv2d` in `forward`."),
    *(
        Rule(f"{_UTILS}.fuse_{kind}_bn_{what}", remedy=_FOLD)
        for kind in ("conv", "linear")
        for what in ("eval", "weights")
    ),
    Rule(f"{_UTILS}.WeightNorm", remedy="Call `weight_norm`, and test for it with `hasattr(layer, 'weight_g')`."),
    Rule(
        f"{_UTILS}.SpectralNorm", remedy="Call `spectral_norm`, and test for it with `hasattr(layer, 'weight_orig')`."
    ),
    Rule(f"{_UTILS}.skip_init", remedy="Build the layer in the usual way."),
]
