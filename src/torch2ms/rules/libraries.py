"""Libraries built on PyTorch: which they are, and the way forward from each."""

from __future__ import annotations

import re

EXTENSION_REMEDY = (
    "A compiled PyTorch extension cannot load in MindSpore. Use its plain PyTorch fallback if it has one, "
    "or rebuild the kernel as a `mindspore.ops.Custom` operator."
)
_ONE_DEVICE = "Train without it: DistributedDataParallel and `torch.autocast` convert."
_ATTENTION = "Only its attention functions convert. Use those, or `F.scaled_dot_product_attention`."

#: These are compiled, or run only on CUDA or on PyTorch's own engine, so they never convert.
NEVER_CONVERTED = {
    **dict.fromkeys(("deepspeed", "fairscale", "horovod", "megatron", "apex", "colossalai"), _ONE_DEVICE),
    **dict.fromkeys(("flash_attn", "flash_attn_interface", "xformers"), _ATTENTION),
    **dict.fromkeys(
        (
            "triton", "bitsandbytes", "spconv", "MinkowskiEngine", "inplace_abn", "mamba_ssm", "causal_conv1d",
            "kernels", "liger_kernel", "transformer_engine", "torchao", "torchcodec", "torch_xla", "torch_npu",
            "detectron2", "pytorch3d", "dgl", "functorch", "vllm",
        ),
        EXTENSION_REMEDY,
    ),
    **dict.fromkeys(
        ("torch_scatter", "torch_sparse", "torch_cluster"),
        "It is compiled. `index_add`, `scatter_add` and `scatter_reduce` convert.",
    ),
    **dict.fromkeys(
        ("torchviz", "ptflops", "thop"), "It reads PyTorch's own layers. Remove the call; it changes no result."
    ),
}  # fmt: skip
#: Known to be built on PyTorch, beside those that say so in their names or their metadata.
_KNOWN = frozenset(
    {
        "timm", "transformers", "diffusers", "peft", "trl", "sentence_transformers", "fairseq", "allennlp",
        "lightning", "lightning_fabric", "ignite", "fastai", "catalyst", "skorch", "accelerate", "mmcv", "mmdet",
        "mmseg", "mmengine", "ultralytics", "fvcore", "kornia", "pretrainedmodels", "lpips", "clip", "open_clip",
        "monai", "gpytorch", "pyro", "stable_baselines3",
    }
)  # fmt: skip
#: Parts of those libraries that need no framework.
_HARMLESS = re.compile(r"transformers\.\w*(Tokenizer(Fast)?|Config|ArgumentParser|logging)$")
_EXTENSION_NAME = re.compile(r"(^|\.)(_C|_ext|\w+_(cuda|cpp))(\.|$)")


def conversion_remedy(name: str) -> str:
    return f"Convert it with the project: add --with {name.partition('.')[0]}"


def library_remedy(name: str) -> str | None:
    """What to do about an import of this dotted name; None if it is not known to be built on PyTorch."""
    root = name.partition(".")[0]
    if _HARMLESS.match(name):
        return None
    if root in NEVER_CONVERTED:
        return NEVER_CONVERTED[root]
    if root not in _KNOWN and _EXTENSION_NAME.search(name):
        return EXTENSION_REMEDY
    is_named_after_it = re.search(r"(^|_)(py)?torch", root) and root != "torch2ms"
    return conversion_remedy(root) if root in _KNOWN or is_named_after_it else None
