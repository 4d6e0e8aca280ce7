"""The loader with workers, seeds and awkward samples, against PyTorch's."""

import collections
import random

import mindspore as ms
import numpy as np
import pytest
import torch
from mindspore import ops
from mindspore.dataset import dataloader

from torch2ms.support.data.collate import default_collate
from torch2ms.support.data.datasets import ConcatDataset, Subset, random_split
from torch2ms.support.data.draws import global_draws
from torch2ms.support.data.loader import DataLoader
from torch2ms.support.data.samplers import DistributedSampler, WeightedRandomSampler
from torch2ms.support.tensors.seeding import Generator, manual_seed


def epochs(loader, count=2):
    return [[np.asarray(batch).tolist() for batch in loader] for _ in range(count)]


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}])
def test_a_seed_shuffles_as_in_pytorch(options):
    torch.manual_seed(4)
    expected = epochs(torch.utils.data.DataLoader(range(23), 5, shuffle=True, **options))
    manual_seed(4)
    assert epochs(DataLoader(range(23), 5, shuffle=True, **options)) == expected
    assert expected[0] != expected[1]


def test_a_seed_set_after_the_loader_is_built_counts():
    loader = DataLoader(range(20), 20, shuffle=True)
    orders = []
    for seed in (1, 2, 1):
        manual_seed(seed)
        orders.append(epochs(loader, 1))
    assert orders[0] == orders[2] != orders[1]


def test_a_generator_leaves_the_global_stream_alone():
    manual_seed(1)
    expected = global_draws.new_seed()
    manual_seed(1)
    epochs(DataLoader(range(9), 2, shuffle=True, generator=Generator().manual_seed(2)))
    assert global_draws.new_seed() == expected


class Noise(dataloader.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return np.array([global_draws.uniform(), random.random(), np.random.rand(), ops.randn(1).item()])


def test_workers_repeat_under_a_seed_and_never_share_numbers():
    runs = []
    for _ in range(2):
        manual_seed(3)
        runs.append(np.array(epochs(DataLoader(Noise(), num_workers=2))))
    np.testing.assert_array_equal(runs[0], runs[1])
    assert len(np.unique(runs[0])) == runs[0].size


def sharded(base, worker_info):
    class Shards(base):
        offset = 0

        def __iter__(self):
            worker = worker_info()
            return iter(range(self.offset + worker.id, self.offset + 11, worker.num_workers))

    def start(worker_id):
        worker_info().dataset.offset = 100 * worker_id

    return {"dataset": Shards(), "batch_size": 2, "num_workers": 2, "worker_init_fn": start}


def test_an_iterable_dataset_is_shared_between_workers():
    expected = torch.utils.data.DataLoader(
        **sharded(torch.utils.data.IterableDataset, torch.utils.data.get_worker_info)
    )
    assert epochs(DataLoader(**sharded(dataloader.IterableDataset, dataloader.get_worker_info))) == epochs(expected)


def test_a_fault_in_a_worker_reaches_the_loop():
    with pytest.raises(Exception, match="IndexError"):
        list(DataLoader([1, 2], sampler=[0, 5], num_workers=1))


def test_a_loader_shows_pytorchs_attributes():
    loader = DataLoader(range(7), 3, shuffle=1, drop_last=True)
    assert (len(loader), len(loader.sampler), loader.batch_size, loader.generator) == (2, 7, 3, None)
    assert loader.collate_fn([1, 2]).tolist() == [1, 2]
    assert isinstance(loader, dataloader.DataLoader)


@pytest.mark.parametrize("options", [{"sampler": [0]}, {"batch_sampler": [[0]]}])
def test_shuffle_with_a_sampler_is_refused(options):
    with pytest.raises(ValueError):
        DataLoader(range(3), shuffle=True, **options)


Pair = collections.namedtuple("Pair", "left right")


@pytest.mark.parametrize(
    "sample",
    [np.float64(0.1), np.float16(1), np.int32(2), np.int8(2), np.True_, np.eye(2)[:, 0], np.array(3), 0.1, True],
)
def test_collation_keeps_pytorchs_dtypes(sample):
    batch = [Pair(sample, {"name": np.str_("a")})] * 2
    ours, theirs = default_collate(batch), torch.utils.data.default_collate(batch)
    np.testing.assert_array_equal(ours.left.asnumpy(), theirs.left.numpy(), strict=True)
    assert list(ours.right["name"]) == list(theirs.right["name"])


@pytest.mark.parametrize("make", [np.zeros, ops.zeros])
def test_samples_of_unequal_size_are_refused(make):
    with pytest.raises(RuntimeError, match="equal size"):
        default_collate([make(2), make(3)])


def test_a_batch_of_a_tensor_dataset_is_a_copy():
    rows = ms.Tensor(np.arange(4))
    (batch,) = next(iter(DataLoader(dataloader.TensorDataset(rows), 4)))
    batch[0] = 9
    assert rows.tolist() == [0, 1, 2, 3]


def test_datasets_join_and_split():
    joined = Subset("abc", [2, 0]) + ConcatDataset(["d", "ef"])
    assert (list(joined), joined[-1], joined.cumulative_sizes) == (list("cadef"), "f", [2, 5])
    with pytest.raises(ValueError, match="add up to 4"):
        random_split(joined, [2, 2])


def test_a_distributed_sampler_reshuffles_as_in_pytorch():
    ours, theirs = DistributedSampler(range(11), 2, 1), torch.utils.data.DistributedSampler(range(11), 2, 1)
    for epoch in np.arange(3):
        ours.set_epoch(epoch)
        theirs.set_epoch(int(epoch))
        assert (list(ours), ours.total_size) == (list(theirs), theirs.total_size)


def test_weights_count_without_replacement_too():
    manual_seed(0)
    sampler = WeightedRandomSampler([1, 3, 0], 2, replacement=False)
    picks = [list(sampler) for _ in range(800)]
    assert all(sorted(pick) == [0, 1] for pick in picks)
    assert np.mean([pick[0] for pick in picks]) == pytest.approx(0.75, abs=0.05)
