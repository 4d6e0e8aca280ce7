"""What MindSpore's layers call the things that PyTorch's layers have. Keyed by the MindSpore class name."""

_NORM = {"gamma": "weight", "beta": "bias"}
_BATCH_NORM = {**_NORM, "moving_mean": "running_mean", "moving_variance": "running_var"}

#: MindSpore's path of a parameter inside the layer, and PyTorch's name for it.
PARAMETER_NAMES: dict[str, dict[str, str]] = {
    "_BatchNorm": _BATCH_NORM,
    "BatchNorm1d": _BATCH_NORM,
    "BatchNorm2d": _BATCH_NORM,
    "BatchNorm3d": {f"bn2d.{ours}": theirs for ours, theirs in _BATCH_NORM.items()},
    "LayerNorm": _NORM,
    "GroupNorm": _NORM,
    "Embedding": {"embedding_table": "weight"},
    "PReLU": {"w": "weight"},
}

#: Those that PyTorch keeps as buffers.
_STATISTICS = ("running_mean", "running_var")


def _native_names(layer: str) -> dict[str, str]:
    """The attribute that holds each parameter, by PyTorch's name."""
    return {theirs: ours for ours, theirs in PARAMETER_NAMES[layer].items()}


#: Cells that a layer keeps for its own use. PyTorch's layer has no such children.
INNER_CELLS: dict[str, tuple[str, ...]] = {
    "BatchNorm3d": ("bn2d",),
    "LSTM": ("rnn", "dropout_op"),
    "GRU": ("rnn", "dropout_op"),
    "RNN": ("rnn", "dropout_op"),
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
    "HSwish": "Hardswish",
    "HSigmoid": "Hardsigmoid",
    "HShrink": "Hardshrink",
    "SoftShrink": "Softshrink",
}

#: The methods of PyTorch's modules that those of a converted library have too.
CELL_METHODS = frozenset(
    {
        "add_module", "apply", "bfloat16", "buffers", "children", "cpu", "cuda", "double", "eval", "float",
        "get_buffer", "get_parameter", "get_submodule", "half", "load_state_dict", "modules", "named_buffers",
        "named_children", "named_modules", "named_parameters", "parameters", "register_buffer", "register_module",
        "register_parameter", "requires_grad_", "set_submodule", "state_dict", "to", "to_empty", "train", "type",
        "zero_grad", "_get_name", "_load_from_state_dict", "_register_load_state_dict_pre_hook",
    }
)  # fmt: skip

#: Attributes of `nn.Cell` that a module may not use. The port adds an underscore to them.
RESERVED_NAMES = frozenset(
    {
        "add_flags", "add_flags_recursive", "arguments_key", "bprop", "bprop_debug", "cast_inputs", "cell_init_args",
        "cell_type", "cells", "cells_and_names", "check_names", "cls_name", "compile_and_run", "compile_cache",
        "compile_phase", "compiled", "construct", "create_time", "exist_names", "exist_objs", "extend_repr",
        "generate_scope", "get_flags", "get_inputs", "get_parameters", "get_scope", "get_sub_cell", "global_cells",
        "has_bprop", "init_parameters_data", "is_top_cell", "mixed_precision_type", "name_cells", "offload",
        "param_prefix", "parameters_and_names", "parameters_dict", "phase", "phase_cache", "pipeline_segment",
        "pipeline_stage", "recompute", "run_construct", "set_boost", "set_grad", "set_inputs", "set_train", "shard",
        "to_float", "trainable_params", "untrainable_params", "update_parameters_name", "_add_attr", "_auto_prefix",
        "_backward_hook", "_backward_pre_hook", "_cells", "_compiled", "_create_time", "_forward_hook",
        "_forward_pre_hook", "_id", "_init_check", "_init_flag", "_params", "_params_list", "_phase", "_predict",
        "_primitives", "_recompute", "_run_construct", "_scope", "_self_check",
    }
)  # fmt: skip
