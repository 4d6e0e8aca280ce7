"""Libraries built on PyTorch, and the way forward from each."""

from __future__ import annotations

import re

_COPY = "Copy the definitions that you use into the project, and convert them with it."
EXTENSION_REMEDY = (
    "A compiled PyTorch extension cannot load in MindSpore. Use its plain PyTorch fallback if it has one, "
    "or rebuild the kernel as a `mindspore.ops.Custom` operator."
)
_LOOP = "Write the loop in plain PyTorch and convert that, or use `mindspore.train.Model` with callbacks."
_OPENMMLAB = f"MindCV and MindYOLO have many of OpenMMLab's models. Otherwise: {_COPY}"
_PARALLEL = (
    "Use MindSpore's parallel modes (`mindspore.parallel`) or MindFormers; `mindspore.amp` does mixed precision."
)

_REMEDIES = {
    "timm": f"MindCV has the same models (`mindcv.create_model`) and layers. Otherwise: {_COPY}",
    "transformers": "MindNLP (`mindnlp.transformers`) and MindONE (`mindone.transformers`) have the same classes. "
    "Tokenizers and configurations need no framework: import only those, and ask for NumPy output.",
    "diffusers": "MindONE has the same pipelines and models as `mindone.diffusers`.",
    **dict.fromkeys(("peft", "trl", "sentence_transformers", "fairseq", "allennlp"), f"See MindNLP. Or: {_COPY}"),
    **dict.fromkeys(("pytorch_lightning", "lightning", "ignite", "fastai", "catalyst", "skorch", "accelerate"), _LOOP),
    **dict.fromkeys(("mmcv", "mmdet", "mmseg", "mmengine", "detectron2", "ultralytics"), _OPENMMLAB),
    **dict.fromkeys(("deepspeed", "fairscale", "horovod", "megatron", "apex", "colossalai"), _PARALLEL),
    **dict.fromkeys(("flash_attn", "xformers"), "Use `F.scaled_dot_product_attention`, which converts."),
    **dict.fromkeys(("triton", "bitsandbytes", "spconv", "MinkowskiEngine", "inplace_abn"), EXTENSION_REMEDY),
    "mamba_ssm": EXTENSION_REMEDY,
    **dict.fromkeys(
        ("torch_geometric", "torch_scatter", "torch_sparse", "torch_cluster", "dgl"),
        "MindSpore Graph Learning (`mindspore_gl`) has graph layers; `index_add` and `scatter_add` convert.",
    ),
    "torchaudio": "`mindspore.dataset.audio` has the transforms; read files with soundfile.",
    "torchtext": "`mindspore.dataset.text` has vocabularies and tokenizers.",
    "torchmetrics": "`mindspore.train` has the common metrics (`Accuracy`, `F1`, `ConfusionMatrix`).",
    **dict.fromkeys(
        ("torchsummary", "torchinfo", "thop", "ptflops", "fvcore", "torchviz"),
        "Remove the call: `print(cell)` shows the structure, and `mindspore.profiler` the cost.",
    ),
    **dict.fromkeys(
        (
            "kornia", "pytorch3d", "segmentation_models_pytorch", "efficientnet_pytorch", "pretrainedmodels", "lpips",
            "clip", "open_clip", "monai", "gpytorch", "pyro", "stable_baselines3", "functorch",
        ),
        _COPY,
    ),
}  # fmt: skip
#: Parts of those libraries that need no framework.
_HARMLESS = re.compile(r"transformers\.\w*(Tokenizer(Fast)?|Config|ArgumentParser|logging)$")
_EXTENSION_NAME = re.compile(r"(^|\.)(_C|_ext|\w+_(cuda|cpp))(\.|$)")


def library_remedy(name: str) -> str | None:
    """What to do about an import of this dotted name; None if it is not built on PyTorch."""
    root = name.partition(".")[0]
    if _HARMLESS.match(name):
        return None
    if remedy := _REMEDIES.get(root):
        return remedy
    if _EXTENSION_NAME.search(name):
        return EXTENSION_REMEDY
    return _COPY if re.search(r"(^|_)(py)?torch", root) and root != "torch2ms" else None
