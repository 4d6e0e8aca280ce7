"""The shipped results are PyTorch's for today's samples."""

from probe import stored

from torch2ms.probe import outcomes, samples


def test_they_are_current():
    """If not, run `make probe-results`."""
    shipped, torch = samples.stored_results(), stored.PyTorch()
    wanted = {samples.key_of(sample): sample for sample in stored.probed_samples()}
    assert wanted.keys() == shipped.keys()
    assert [sample for key, sample in wanted.items() if outcomes.difference(torch.run(sample), shipped[key])] == []
