"""The `export` job: checks the arguments, starts the worker, and moves its files into place."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .. import __version__
from ..diagnostics import Torch2msError
from ..project.atomic import replacing
from ..specs import make_inputs, parse_model
from ..weights.worker import WorkerDied, run_worker

MANIFEST_VERSION = 1


@dataclass(frozen=True)
class ExportResult:
    output: Path
    manifest: Path
    samples: Path
    #: The largest difference between the file and the live model, as a share of an output's largest value.
    difference: float
    #: False if the file holds the values that the model starts with.
    has_weights: bool
    #: The model's named results that are no tensors, and so are not in the file.
    left_out: tuple[str, ...] = ()


def export_model(
    model: str, output: Path, inputs: Sequence[str], *, weights: Path | None = None, dynamic_batch: bool = False
) -> ExportResult:
    """Write `output` (`.mindir` or `.onnx`), with a manifest and the replayed samples beside it.

    `model` is `FILE.py:EXPR`; each of `inputs` is a shape such as `2x3x16x16`, or a `.npy` or `.npz` file.
    """
    output, spec = Path(output), parse_model(model)
    kind = output.suffix.lower()[1:]
    if kind not in ("mindir", "onnx"):
        raise Torch2msError(f"{output}: the output must end in .mindir or .onnx")
    if not make_inputs(inputs):
        raise Torch2msError("--input is needed, once for each of the model's arguments")
    if weights is not None and not Path(weights).exists():
        raise Torch2msError(f"{weights}: no such file")
    manifest, samples = (output.with_name(output.name + ending) for ending in (".json", ".samples.npz"))
    with tempfile.TemporaryDirectory(prefix="torch2ms-") as folder, ExitStack() as files:
        drafts = [files.enter_context(replacing(path)) for path in (manifest, samples, output)]
        request = {"inputs": list(inputs), "weights": weights and str(weights), "dynamic_batch": dynamic_batch}
        try:
            facts = run_worker(f"{__package__}.worker", model=model, kind=kind, folder=folder, **request)
        except WorkerDied as error:
            raise Torch2msError(f"{output}: {error} while {error.progress or 'starting'}") from error
        shutil.copyfile(Path(folder, "samples.npz"), drafts[1])
        shutil.copyfile(Path(folder, f"model.{kind}"), drafts[2])
        description = {
            "version": MANIFEST_VERSION,
            "format": kind,
            "file": output.name,
            "sha256": _digest(drafts[2]),
            "samples": samples.name,
            "model": f"{spec.file.name}:{spec.expression}",
            "weights": weights and Path(weights).name,
            "dynamic_batch": dynamic_batch,
            "torch2ms": __version__,
            **facts,
        }
        drafts[0].write_text(json.dumps(description, indent=2) + "\n", encoding="utf-8")
    return ExportResult(
        output, manifest, samples, facts["difference"], weights is not None, tuple(facts.get("left_out", ()))
    )


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
