"""Move checkpoints between PyTorch's formats and MindSpore's `.ckpt`, bit for bit and without either framework."""

from .convert import WeightsResult, convert_weights, is_checkpoint

__all__ = ["WeightsResult", "convert_weights", "is_checkpoint"]
