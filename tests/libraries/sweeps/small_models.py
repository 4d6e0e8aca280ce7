"""Choose what the sweeps run. This needs PyTorch, and is not converted."""

import inspect
import random
import shutil

import numpy as np
import torch

#: Settings by the ends of their names.
_SMALL = {
    ("num_hidden_layers", "num_layers", "n_layer", "n_layers", "coder_layers", "num_decoder_layers"): 2,
    (
        "hidden_size",
        "d_model",
        "n_embd",
        "embed_dim",
        "emb_dim",
        "embedding_size",
        "embedding_dim",
        "projection_dim",
    ): 32,
    ("intermediate_size", "ffn_dim", "d_ff", "d_inner", "ffn_hidden_size", "intermediate_size_mlp"): 48,
    ("attention_heads", "n_head", "n_heads", "num_heads", "num_key_value_heads"): 4,
    ("head_dim", "d_kv", "d_head", "lora_rank", "rotary_dim"): 8,
    ("num_experts", "num_local_experts", "n_routed_experts"): 4,
    ("num_experts_per_tok", "moe_topk", "moe_k"): 2,
    ("n_group", "topk_group", "first_k_dense_replace"): 1,
    ("vocab_size",): 128,
    ("token_id",): 1,
}
_MOST_PARAMETERS = 30e6


def timm_architectures():
    """The smallest of each family, among its first few that are not for tests only."""
    import timm

    def size(name):
        with torch.device("meta"):
            return sum(parameter.numel() for parameter in timm.create_model(name).parameters())

    hints = ("atto", "femto", "pico", "nano", "xxs", "tiny", "xs", "small", "_s", "_t", "0", "1", "base")
    for family in timm.list_modules():
        names = timm.list_models(module=family)
        names.sort(key=lambda name: next((rank for rank, hint in enumerate(hints) if hint in name), len(hints)))
        yield min([name for name in names if timm.get_pretrained_cfg(name)][:4], key=size)


def _shrunk(settings):
    small = dict(settings)
    for name, value in settings.items():
        if isinstance(value, dict) and name.endswith("config"):
            small[name] = _shrunk(value)
        elif type(value) is int:
            small[name] = min([value, *(size for ends, size in _SMALL.items() if name.endswith(ends))])
        elif isinstance(value, list) and name.endswith(("layer_types", "block_type")):
            small[name] = [value[0], next((kind for kind in value if kind != value[0]), value[0])]
    return small


def _inputs(model):
    taken, rng = inspect.signature(model.forward).parameters, np.random.default_rng(0)
    vision = getattr(model.config, "vision_config", None) or model.config
    size = getattr(vision, "image_size", None) or 64
    size = (size, size) if isinstance(size, int) else size
    mask = np.ones((2, 8), np.int64)
    mask[1, 6:] = 0
    text = {"input_ids": rng.integers(3, 20, (2, 8)), "attention_mask": mask}
    image = {"pixel_values": rng.standard_normal((2, getattr(vision, "num_channels", 3), *size), np.float32)}
    sound = {"input_values": rng.standard_normal((2, 2000), np.float32)}
    decoder = {"decoder_input_ids": rng.integers(3, 20, (2, 5))} if "decoder_input_ids" in taken else {}
    choices = ({**text, **image}, text, image, sound)
    return [{**choice, **decoder} for choice in choices if choice.keys() <= taken.keys()]


def _save(family, folder):
    from transformers import CONFIG_MAPPING, AutoModel

    config = CONFIG_MAPPING[family].from_dict(_shrunk(CONFIG_MAPPING[family]().to_dict()))
    with torch.device("meta"):
        if sum(parameter.numel() for parameter in AutoModel.from_config(config).parameters()) > _MOST_PARAMETERS:
            raise ValueError("too large")
    torch.manual_seed(0)
    model = AutoModel.from_config(config, dtype=torch.float32).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # what starts at zero would hide the layers before it
            parameter += torch.randn_like(parameter) * 0.02
        for name, buffer in model.named_buffers():
            if "running_" in name:
                buffer += torch.rand_like(buffer) * 0.3
    for inputs in _inputs(model):
        try:
            tensors = {name: torch.from_numpy(values) for name, values in inputs.items()}
            first, again = (model(**tensors)[0] for _ in range(2))
            first.sum().backward()
        except Exception:
            continue
        if torch.equal(first, again):
            model.save_pretrained(folder)
            return np.savez(folder / "inputs.npz", **inputs)
    raise ValueError("no input fits")


def transformers_families(folder, count, seed):
    """Drawn at random from those that PyTorch runs with a small configuration. Each is saved under `folder`."""
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    families, saved = sorted(MODEL_MAPPING_NAMES), []
    random.Random(seed).shuffle(families)
    for tried, family in enumerate(families, 1):
        try:
            _save(family, folder / family)
            saved.append(family)
        except Exception:
            shutil.rmtree(folder / family, ignore_errors=True)
        if len(saved) == count:
            print(f"{count} families of the first {tried} drawn run in PyTorch with a small configuration")
            break
    return saved
