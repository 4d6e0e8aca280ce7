"""What is special about some libraries. All others need no record."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Record:
    #: The versions that the record was made for.
    versions: str
    #: The packages whose subpackages a name picks at run time. A port has only those that the project shows.
    families: tuple[str, ...] = ()
    #: The one among those that is no family, but lists them all.
    tables: str = ""
    #: New bodies, in the port's terms, for functions that do what no conversion can follow. By dotted name.
    bodies: dict[str, str] = field(default_factory=dict)


#: The originals patch `Module.register_parameter`, which MindSpore's layers never call.
_ON_DEVICE = "import ms_support\nwith ms_support.parameters_on(device, include_buffers):\n    yield"

RECORDS = {
    "transformers": Record(
        ">=4.51,<4.58 || >=5.27,<6",
        families=("transformers.models",),
        tables="transformers.models.auto",
        bodies={
            "transformers.integrations.accelerate.init_on_device": _ON_DEVICE,
            # The hub's kernels are compiled for PyTorch, and without them it runs its own Python.
            "transformers.integrations.hub_kernels._kernels_enabled": "return False",
            # It patches `torch.linspace` to give values on the meta device, as it does in a port anyway.
            "transformers.initialization.meta_device_safe_creation_ops": "yield",
        },
    ),
    "accelerate": Record(">=1.16,<2", bodies={"accelerate.big_modeling.init_on_device": _ON_DEVICE}),
    "peft": Record(">=0.22,<1", bodies={"peft.utils.integrations._init_on_device": _ON_DEVICE}),
    "diffusers": Record(">=0.44,<1", families=("diffusers.pipelines", "diffusers.modular_pipelines")),
}
