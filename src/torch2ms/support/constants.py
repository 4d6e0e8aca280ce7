"""What stands for a value of PyTorch's that has no equivalent in MindSpore."""

import mindspore as ms

from .runtime import constructor_and_type
from .tensors.creation import float_tensor

#: `torch.Tensor`, where it is passed around: a call takes PyTorch's arguments, and `isinstance` accepts any tensor.
TensorClass = constructor_and_type(float_tensor, ms.Tensor)
#: The release of torchvision whose behaviour the port has, for code that tests `torchvision.__version__`.
TORCHVISION_VERSION = "0.28.0"
