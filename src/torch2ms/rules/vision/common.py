"""What the torchvision rules share."""

from __future__ import annotations

from collections.abc import Callable

from ...analysis.values import FOREIGN, TENSOR, UNKNOWN, Kind, Value
from ..model import RUNTIME, Call, Rule

Returns = Value | Callable[[Call], Value]

#: Inputs of the samples: a PIL image, a float tensor with a gradient, and a tensor of bytes.
PICTURE = (
    "torchvision.transforms.functional.to_pil_image(np.random.RandomState(0).randint(0, 256, (11, 14, 3), 'uint8'))"
)
FLOATS = "pos(3, 11, 14)"
BYTES = "ints(256, 3, 11, 14).to(torch.uint8)"


def helper(
    api: str, signature: str, runtime: str, *samples: str, returns: Returns = TENSOR, aliases: tuple[str, ...] = ()
) -> Rule:
    """An API that `ms_support` has with torchvision's signature."""
    return Rule(api, signature, RUNTIME, returns, aliases, runtime, samples=samples)


def like_image(call: Call) -> Value:
    """A tensor for a tensor, and a PIL image for a PIL image."""
    image = call["img"]
    return image.value if image.is_a(Kind.TENSOR) else FOREIGN if image.is_a(Kind.FOREIGN) else UNKNOWN
