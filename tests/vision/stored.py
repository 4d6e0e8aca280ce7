"""What real torchvision gives for each sample, kept in a file so that ports are compared with it where it is absent.

Run as a script, this checks the file against torchvision, and brings it in step with the samples.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from probe.stored import PyTorch, current, write
from rules import harness

from torch2ms import rules
from torch2ms.probe import outcomes
from torch2ms.probe.port_side import MindSpore
from torch2ms.probe.samples import stored_results
from torch2ms.support.training import tape

FILE = Path(__file__).parents[1] / "data" / "torchvision-results.jsonl"

#: The rules' samples of whole networks show their keys and shapes. These show what they compute.
_NETWORKS = {
    name: f"same(torchvision.models.{name}(num_classes=3)).eval()(x(1, 3, 64, 64).detach()).detach()"
    for name in ("resnet18", "mobilenet_v2", "mobilenet_v3_small")
}
SAMPLES = _NETWORKS | {
    f"{rule.api}-{number}": sample
    for family in rules.families().values()
    for rule in family
    for number, sample in enumerate(rule.samples)
    if "torchvision" in sample
}
#: Of a larger array, only this many values are kept.
MOST_VALUES = 600


def _described(framework, value):
    if isinstance(value, Image.Image):
        return {**outcomes.packed(f"{value.mode} image", np.asarray(value)), "crc": zlib.crc32(value.tobytes())}
    return outcomes.described(framework, value)


def _resize_across_then_down(image, size, resample, resize=Image.Image.resize):
    """Pillow rounds between the two axes, and its releases take them in different orders."""
    return resize(resize(image, (size[0], image.height), resample), size, resample)


def _outcome(framework, text, support=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Image.Image, "resize", _resize_across_then_down)
        patch.setattr(outcomes, "_MOST_VALUES", MOST_VALUES)
        patch.setitem(sys.modules, "ms_support", support)
        return framework.run(text, describe=_described)


def by_the_port(sample):
    converted = harness.convert(sample)
    assert not [found for found in converted.diagnostics if not found.is_note], converted.diagnostics
    return _outcome(MindSpore(tape), converted.text, harness.load_support(converted.support))


def main():
    stored = stored_results(FILE)
    results = current(stored, SAMPLES.values(), lambda sample: _outcome(PyTorch(), sample))
    if changed := [key for key in results.keys() & stored if results[key] is not stored[key]]:
        raise SystemExit(f"torchvision no longer gives these entries of {FILE.name}: {changed}")
    write(FILE, results)
    print(f"{len(results.keys() & stored)} results checked, {len(results.keys() - stored)} added")


if __name__ == "__main__":
    main()
