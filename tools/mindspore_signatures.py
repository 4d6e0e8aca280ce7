"""Write the tables of MindSpore's parameters that let `check` and `convert` bind calls without importing MindSpore."""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "src/torch2ms/check/signatures.txt"
MINT_TABLE = TABLE.parent.parent / "rules/mint/signatures.txt"
#: Neither their code nor their docstrings show their parameters.
_WRAPPED = {
    "mint.flatten": "input, start_dim=0, end_dim=-1",
    "mint.reshape": "input, shape",
    "mint.squeeze": "input, dim",
    "mint.t": "input",
}
#: `verify` cannot give them the numbers that PyTorch drew, or `nn` has the very same class.
_LEFT_OUT = re.compile(r"mint\.(normal|randint\w*|Tensor|nn\.(ReLU|Identity|SyncBatchNorm|AdaptiveMaxPool2d))")


def table() -> str:
    import mindspore as ms
    from mindspore import nn, ops

    apis = {f"nn.{name}": value for name, value in vars(nn).items()}
    apis |= {f"ops.{name}": value for name, value in vars(ops).items()}
    apis |= {f"ms.{name}": getattr(ms, name) for name in ("Model", "Parameter", "set_context")}
    lines = [
        " ".join([api, *parameters(value)])
        for api, value in sorted(apis.items())
        if callable(value) and "._" not in api
    ]
    return "\n".join([f"# MindSpore {ms.__version__}, by `make docs`. `*` ends the positional ones.", *lines]) + "\n"


def mint_table() -> str:
    import mindspore as ms

    from torch2ms import rules

    lines = []
    for package in ("mint", "mint.linalg", "mint.nn", "mint.nn.functional", "mint.special"):
        for name, value in sorted(vars(importlib.import_module(f"mindspore.{package}")).items()):
            api = f"{package}.{name}"
            if callable(value) and rules.find(api.replace("mint", "torch", 1)) and not _LEFT_OUT.fullmatch(api):
                lines += [f"{api}({each})" for each in overloads(api, value)]
    return "\n".join([f"# MindSpore {ms.__version__}, by `make docs`. One line for each overload.", *lines]) + "\n"


def overloads(api: str, value: Any) -> list[str]:
    if isinstance(value, type) and value.__init__.__qualname__ == "Cell.__init__":
        return [""]
    found = list(inspect.signature(value.__init__ if isinstance(value, type) else value).parameters.values())
    if found and found[-1].kind == found[-1].VAR_KEYWORD:
        written = re.findall(rf"^\s*(?:\.\. function:: )?{api.rpartition('.')[2]}\((.*?)\)", value.__doc__ or "", re.M)
        return [_WRAPPED[api]] if api in _WRAPPED else [each.replace("*size, *,", "*size,") for each in written]
    bare = [each.replace(annotation=each.empty) for each in found[isinstance(value, type) :]]
    return [str(inspect.Signature(bare))[1:-1]]


def parameters(value: Any) -> Iterator[str]:
    function = value.__init__ if isinstance(value, type) else value
    try:
        found = list(inspect.signature(undecorated(function)).parameters.values())
    except (TypeError, ValueError):
        yield from ("*args", "**kwargs")
        return
    is_positional = True
    for parameter in found[isinstance(value, type) :]:
        if parameter.kind == parameter.KEYWORD_ONLY and is_positional:
            yield "*"
        is_positional = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        yield {parameter.VAR_POSITIONAL: "*args", parameter.VAR_KEYWORD: "**kwargs"}.get(parameter.kind, parameter.name)


def undecorated(function: Any) -> Any:
    """MindSpore's optimizers wrap `__init__` without saying so."""
    inner = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
    return next((found for found in inner if inspect.isfunction(found) and found.__name__ == "__init__"), function)


if __name__ == "__main__":
    TABLE.write_text(table(), encoding="utf-8")
    MINT_TABLE.write_text(mint_table(), encoding="utf-8")
