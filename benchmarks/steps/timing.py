"""The batches and the clock that every version of the training step shares."""

import json
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

CLASSES = 10
#: The Llama's vocabulary, its longest sequence, and how many tokens it generates after a prompt.
WORDS, CONTEXT, NEW_TOKENS = 512, 64, 12
_SECONDS, _LEAST_STEPS = 1.0, 5


def batch_for(model: str) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.RandomState(0)
    if model in ("Llama", "Generation"):
        tokens = random.randint(0, WORDS, (16, CONTEXT + 1) if model == "Llama" else (1, 9)).astype("int64")
        return tokens[:, :-1].copy(), tokens[:, 1:].copy()
    if model == "MalConv":
        inputs = random.randint(0, 257, (16, 16384)).astype("int64")
    else:
        shape = {"MLP": (64, 784), "CNN": (64, 1, 28, 28), "Transformer": (16, 64, 128)}[model]
        inputs = random.standard_normal(shape).astype("float32")
    return inputs, random.randint(0, CLASSES, len(inputs)).astype("int64")


def report(model: str, step: Callable[[], float], learns: bool = True) -> None:
    """Print a step's median time as JSON. The first steps, which compile, are left out."""
    first = step()
    step()
    times: list[float] = []
    cpu_started = time.process_time()
    while len(times) < _LEAST_STEPS or sum(times) < _SECONDS:
        started = time.perf_counter()
        last = step()
        times.append(time.perf_counter() - started)
    cpu = (time.process_time() - cpu_started) / len(times)
    if not learns and last != first:
        sys.exit(f"{model} gave {first} at first, and then {last}")
    if learns and not last < first:
        sys.exit(f"{model} does not learn: its loss went from {first} to {last}")
    print(json.dumps({"model": model, "wall": statistics.median(times), "cpu": cpu}), flush=True)
