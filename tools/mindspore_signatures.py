"""Write the table of MindSpore's parameter names that lets `check` bind calls without importing MindSpore."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "src/torch2ms/check/signatures.txt"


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
