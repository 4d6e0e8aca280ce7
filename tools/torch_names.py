"""Write the list of PyTorch's names that `torch2ms.rules.torch_names` reads."""

from __future__ import annotations

import importlib
import pkgutil
import textwrap

from torch2ms.rules.torch_names import LIST, PACKAGES


def names_in(package: str) -> list[str]:
    """Settings may be properties of the module's class, and a subpackage has no name until it is imported."""
    module = importlib.import_module(package)
    names = {
        *dir(module),
        *dir(type(module)),
        *(entry.name for entry in pkgutil.iter_modules(module.__dict__.get("__path__", []))),
    }
    names |= {*dir(getattr(module, "m", None)), *getattr(module, "_deprecated_attrs", ())}
    return sorted(name for name in names if not name.startswith("_"))


if __name__ == "__main__":
    blocks = (f"{package}\n{textwrap.fill(' '.join(names_in(package)), 120)}" for package in PACKAGES)
    LIST.write_text("\n\n".join(blocks) + "\n", "utf-8")
