"""What `check` knows of MindSpore: the short name of each API, and its parameters."""

from __future__ import annotations

import re
from functools import cache
from importlib import resources

_SHORT_NAMES = [
    (re.compile(pattern), short)
    for pattern, short in (
        (r"mindspore\.nn\.(?:(?:layer|loss|optim|wrap|cell)(?:\.[a-z_]+)?\.)?(\w+)", r"nn.\1"),
        (
            r"mindspore\.ops\.(?:(?:functional|function|operations|composite|auto_generate)(?:\.\w+)?\.)?(\w+)",
            r"ops.\1",
        ),
        (r"mindspore\.mint\.(.+)", r"mint.\1"),
        (r"mindspore\.experimental\.optim\.(\w+)", r"optim.\1"),
        (r"mindspore\.(?:(?:train|common|context|graph|amp)(?:\.[a-z_]+)*\.)?(\w+)", r"ms.\1"),
    )
]
GRADIENTS = ("ms.value_and_grad", "ms.grad", "ops.value_and_grad", "ops.grad")
_SUPPORT_OPTIMIZER = re.compile(r":ms_support\.(?:A?SGD|[NR]?Adam\w*|RMSprop|Adagrad|Adadelta|Rprop|LBFGS)")


@cache
def short_name(dotted: str) -> str:
    """`nn.Dropout`, `ops.softmax`, `ms.Model`, however they were imported. Other libraries' names get a `:` first."""
    for pattern, short in _SHORT_NAMES:
        if match := pattern.fullmatch(dotted):
            return match.expand(short)
    return f":{dotted}"


@cache
def signatures() -> dict[str, list[str]]:
    lines = resources.files(__package__).joinpath("signatures.txt").read_text(encoding="utf-8").splitlines()
    return {line.split()[0]: line.split()[1:] for line in lines if not line.startswith("#")}


def positional(api: str) -> list[str]:
    names = signatures().get(api, [])
    return names[: next((index for index, name in enumerate(names) if name.startswith("*")), len(names))]


def is_class(api: str) -> bool:
    return api.rpartition(".")[2][:1].isupper()


def is_layer(api: str) -> bool:
    return api.startswith(("nn.", "mint.nn.")) and is_class(api)


def is_optimizer(api: str) -> bool:
    is_native = api.startswith(("optim.", "mint.optim.")) or (is_layer(api) and positional(api)[:1] == ["params"])
    return is_native or bool(_SUPPORT_OPTIMIZER.fullmatch(api))


def is_training_wrapper(api: str) -> bool:
    return api.startswith("nn.TrainOneStep") or api == "ms.build_train_network"
