"""What MindSpore's layers call the things that PyTorch's layers have. Keyed by the MindSpore class name."""

_NORM = {"gamma": "weight", "beta": "bias"}
_BATCH_NORM = {**_NORM, "moving_mean": "running_mean", "moving_variance": "running_var"}

#: MindSpore's path of a parameter inside the layer, and PyTorch's name for it.
PARAMETER_NAMES: dict[str, dict[str, str]] = {
    "BatchNorm1d": _BATCH_NORM,
    "BatchNorm2d": _BATCH_NORM,
    "BatchNorm3d": {f"bn2d.{ours}": theirs for ours, theirs in _BATCH_NORM.items()},
    "LayerNorm": _NORM,
    "GroupNorm": _NORM,
    "Embedding": {"embedding_table": "weight"},
    "PReLU": {"w": "weight"},
}

#: Layers whose weight has an extra axis of length 1, at position 2.
WIDER_WEIGHTS = ("Conv1d", "Conv1dTranspose")

#: PyTorch's name of a class, where it differs.
CLASS_NAMES = {
    "Cell": "Module",
    "Dense": "Linear",
    "SequentialCell": "Sequential",
    "CellList": "ModuleList",
    "CellDict": "ModuleDict",
    "Conv1dTranspose": "ConvTranspose1d",
    "Conv2dTranspose": "ConvTranspose2d",
    "Conv3dTranspose": "ConvTranspose3d",
}

#: Attributes of `nn.Cell` that a module may not use. The port adds an underscore to them.
RESERVED_NAMES = frozenset(
    {
        "add_flags", "cast_inputs", "cell_type", "cells", "cls_name", "compile_cache", "compiled", "construct",
        "create_time", "get_flags", "get_inputs", "get_parameters", "get_scope", "has_bprop", "name_cells", "offload",
        "param_prefix", "parameters_dict", "phase", "pipeline_stage", "recompute", "set_grad", "set_inputs",
        "set_train", "shard", "to_float", "trainable_params", "untrainable_params", "mixed_precision_type",
        "_cells", "_params", "_id", "_scope", "_phase", "_predict", "_recompute", "_compiled", "_primitives",
    }
)  # fmt: skip
