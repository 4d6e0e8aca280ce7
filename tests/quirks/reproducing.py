"""Run the reproducers of the register in a process of their own, with or without their mends."""

import ast
import json
import sys

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops
from rules.harness import load_support

from torch2ms import quirks
from torch2ms.support.internals import _set_seed_state
from torch2ms.support.training import tape


def tensor(values, dtype=None):
    array = np.asarray(values)
    is_default = dtype is None and array.dtype == np.float64 and not isinstance(values, np.ndarray)
    return ms.Tensor(array, ms.float32 if is_default else dtype)


def outcome(reproducer):
    *setup, last = ast.parse(reproducer).body
    names = {"__name__": "reproducer", "ms": ms, "nn": nn, "ops": ops, "mint": mint, "np": np, "t": tensor}
    tape.start_tape()
    _set_seed_state(None, {})
    try:
        exec(compile(ast.Module(setup, []), "reproducer", "exec"), names)
        return "right" if eval(compile(ast.Expression(last.value), "reproducer", "eval"), names) else "silent"
    except Exception as error:
        return f"raises {type(error).__name__}: {str(error)[:200]}"


if __name__ == "__main__":
    found = {name: {"plain": outcome(quirk.reproducer)} for name, quirk in quirks.by_name().items()}
    for name, quirk in quirks.by_name().items():
        if quirk.mend:
            load_support({quirk.mend})
            found[name]["mended"] = outcome(quirk.reproducer)
    with open(sys.argv[1], "w") as file:
        json.dump(found, file)
