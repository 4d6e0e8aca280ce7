"""Not built on PyTorch, but one function uses it, as some of huggingface_hub's do."""

from .sizes import total_bytes
from .words import plural
