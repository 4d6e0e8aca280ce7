"""What both sweeps' programs write. It is converted with them."""

import sys
import traceback
from pathlib import Path

import numpy as np


def summary(outputs, model):
    """The outputs, and up to 200 elements of each gradient."""
    found = {f"output {name}": value.detach().numpy() for name, value in outputs.items()}
    for name, parameter in model.named_parameters():
        if parameter.grad is not None:
            gradient = parameter.grad.numpy().ravel()
            found[f"gradient {name}"] = gradient[:: gradient.size // 200 + 1]
    return found


def each(run):
    """The error file is written first, since a kernel may kill the process."""
    for name in sys.argv[3:]:
        error = Path(sys.argv[1], f"{name}.txt")
        error.write_text("the process died")
        try:
            np.savez(Path(sys.argv[1], f"{name}.npz"), **run(name))
            error.unlink()
        except Exception:
            error.write_text(traceback.format_exc())
