"""Ways to join datasets and to fetch their samples."""

import pytest
from rules.harness import agree

PAIRS = "from torch.utils import data\npairs = data.TensorDataset(x(7, 2).detach(), ints(9, 7))\n"
LOADING = {
    "NumPy's indices": "list(data.DataLoader(data.Subset(pairs, np.arange(5)), 2)), "
    "list(data.DataLoader(data.ConcatDataset([pairs]), 2, sampler=np.arange(3))), data.Subset(pairs, np.arange(5))[1]",
    "NumPy's indices in a wrapper": """\
class Part(data.Dataset):
    def __init__(self, dataset, indices): self.dataset, self.indices = dataset, list(indices)
    def __len__(self): return len(self.indices)
    def __getitem__(self, item): return self.dataset[self.indices[item]]
order = np.array([5, 1, 2])
list(data.DataLoader(Part(pairs, order), 2)), pairs[order[0]]""",
    "an array as one index": """\
class Doubled(data.Dataset):
    def __getitem__(self, indices): return indices * 2
list(data.DataLoader(Doubled(), None, sampler=np.arange(6).reshape(2, 3)))""",
    "tensors of no rows from a worker": """\
def collate(rows):
    return torch.zeros(0, 6), [{"labels": torch.zeros(2, 0, dtype=torch.long)}]
list(data.DataLoader(pairs, 4, num_workers=1, collate_fn=collate))""",
    "joined datasets": """\
class Count(data.IterableDataset):
    def __iter__(self): return iter(range(2))
both = pairs + pairs
pairs += both
len(pairs), both[8], list(Count() + Count())""",
    "whole batches": """\
class Rows(data.Dataset):
    def __len__(self): return 5
    def __getitem__(self, index): return -1
    def __getitems__(self, indices): return [index * len(indices) for index in indices]
[list(data.DataLoader(rows, 2, num_workers=n)) for rows in (Rows(), data.Subset(Rows(), [4, 2, 0])) for n in (0, 1)]""",
    "the numbers of a worker": """\
import random
class Draws(data.Dataset):
    def __len__(self): return 4
    def __getitem__(self, index): return random.random(), np.random.rand()
torch.manual_seed(4)
list(data.DataLoader(Draws(), 2, num_workers=2))""",
    "a batch sampler that is replaced": """\
import itertools
class Endless(data.DataLoader):
    def __init__(self, *args):
        super().__init__(*args)
        object.__setattr__(self, "batch_sampler", itertools.cycle(list(self.batch_sampler)))
list(itertools.islice(Endless(pairs, 3), 5))""",
}


@pytest.mark.parametrize("name", LOADING)
def test_loading(name):
    agree(PAIRS + LOADING[name])


def test_scikit_learn_splits_tensors():
    agree(
        "from sklearn.model_selection import KFold, train_test_split\n"
        "rows, labels = x(12, 2), torch.arange(12) % 2\n"
        "parts = train_test_split(rows, labels, stratify=labels, random_state=0)\n"
        "pairs = train_test_split(torch.utils.data.TensorDataset(rows, labels), random_state=0)\n"
        "parts[0].size(0), parts, pairs, [rows[train] for train, _ in KFold(2).split(rows.detach())]"
    )
