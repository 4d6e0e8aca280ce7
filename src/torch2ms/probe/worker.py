"""The process that imports MindSpore. It reads one task a line, and answers each with one line."""

from __future__ import annotations

import importlib
import json
import os
import sys
import warnings
from typing import Any

from ..analysis.machine import AGREES, DIFFERS, RAISES, UNTRIED
from .outcomes import difference


def run(folder: str) -> None:
    """`folder` holds an `ms_support` with every helper, of whose mends none is called."""
    answers = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8")
    os.dup2(2, 1)  # what MindSpore and the samples print goes to the log
    warnings.simplefilter("ignore")
    sys.path.insert(0, folder)
    import mindspore as ms

    answers.write(json.dumps({"mindspore": ms.__version__}) + "\n")
    trials = _Trials()
    answers.write(json.dumps({"device": ms.get_current_device().device_target}) + "\n")
    for line in sys.stdin:
        try:
            outcome, cause = trials.run(json.loads(line))
        except ModuleNotFoundError as error:  # one that the sample itself imports
            outcome, cause = RAISES if "mindspore" in str(error) else UNTRIED, str(error)
        except Exception as error:
            words = " ".join(str(error).partition("C++ Call Stack")[0].replace("--", "").split())
            outcome, cause = RAISES, f"{type(error).__name__}: {words[:240]}"
        answers.write(json.dumps([outcome, cause]) + "\n")


class _Trials:
    def __init__(self) -> None:
        from . import port_side

        self.side, self.support = port_side, importlib.import_module("ms_support")
        self.support.tune_cpu()
        port_side.use_full_precision()
        self.framework = port_side.MindSpore(importlib.import_module("ms_support.training.tape"))
        self.framework.tensor(
            port_side.np.ones(1, "float32")
        ).sin().asnumpy()  # a device that does not start fails here

    def _mend(self, mends: list[str]) -> None:
        self.side.undo_mends()
        with self.support.on_this_device():
            for mend in mends:
                getattr(self.support, mend)()

    def run(self, task: dict[str, Any]) -> tuple[str, str]:
        self._mend(task["mends"])
        if "reproducer" in task:
            self.framework.tape.start_tape()
            cause = "" if self.side.is_right(task["reproducer"]) else "the reproducer's last line is false"
        elif "usual" in task:
            cause = self.side.odd_difference(self.framework, task["inputs"], task["usual"], task["text"])
        else:
            cause = difference(self.framework.run(task["text"]), task["wanted"])
        return DIFFERS if cause else AGREES, cause
