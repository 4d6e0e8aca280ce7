"""The ports of the torchvision samples give what real torchvision gave."""

import re

import pytest
from vision import stored

from torch2ms.probe.outcomes import difference
from torch2ms.probe.samples import key_of, stored_results

RESULTS = stored_results(stored.FILE)
#: These take seconds each, and run the same code as a smaller network of their family.
DEEPER = re.compile(r"models\.(?:res[a-z]+(?:101|152)\w*|wide_resnet\w+|vgg1[369]\w*)-")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * bool(DEEPER.search(name))) for name in stored.SAMPLES]
)
def test_sample(name):
    sample = stored.SAMPLES[name]
    assert key_of(sample) in RESULTS, "the sample is new or changed: run `make test-vision`"
    assert difference(stored.by_the_port(sample), RESULTS[key_of(sample)]) == ""


@pytest.mark.parametrize(
    "change", [lambda text: f"{text} * 1.001", lambda text: f"{text}.detach()", lambda text: f"{text}.double()"]
)
def test_another_value_gradient_or_dtype_is_noticed(change):
    sample = stored.SAMPLES["torchvision.models.BasicBlock-0"]
    assert difference(stored.by_the_port(change(sample)), RESULTS[key_of(sample)])
