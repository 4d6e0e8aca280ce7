"""The address and the size of a tensor's memory."""

from __future__ import annotations

from ...analysis.values import INT, instance_of
from ..model import RUNTIME, Rule
from .builders import no_equal

_TENSORS = (
    "a, tied = x(4, 3), nn.Linear(3, 4)\nbefore = a[1:]\nused = a * 2 + tied.weight\n"
    "tensors = [a, before, a[1:], a.t(), a.detach(), a.view(-1)[-1], a.clone(), used, torch.zeros(2), torch.zeros(2),"
    " tied.weight, tied.weight.data, tied.state_dict()['weight'], nn.Linear(3, 4).weight, torch.zeros(0, 3)]\n"
)


def _compared(address: str) -> str:
    return f"{_TENSORS}found = [{address} for t in opaque(tensors)]\n[found.index(p) if p else None for p in found]"


RULES = [
    Rule(
        "Tensor.data_ptr",
        "input",
        RUNTIME,
        INT,
        runtime="data_ptr",
        samples=(_compared("t.data_ptr()"), "a = x(4, 3)\na[1].data_ptr() - a.data_ptr()"),
    ),
    *(
        Rule(
            f"Tensor.{name}",
            "input",
            RUNTIME,
            instance_of("torch.UntypedStorage"),
            runtime=runtime,
            samples=(
                _compared(f"t.{name}().data_ptr()"),
                f"{_TENSORS}[(t.{name}().nbytes(), t.{name}().size(), len(t.{name}())) for t in tensors]",
            ),
        )
        for name, runtime in (("untyped_storage", "untyped_storage"), ("storage", "typed_storage"))
    ),
    *no_equal(
        "Tensor.storage_type torch.ByteStorage torch.FloatStorage torch.Storage torch.LongStorage "
        "torch.UntypedStorage torch.is_storage",
        "A port's storages report only their address and size. Use NumPy to read raw bytes.",
    ),
]
