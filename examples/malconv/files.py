"""Made-up files: random bytes of uneven length, with the signature of a family at a few places."""

import numpy as np
import torch

FAMILIES, LENGTH, SIGNATURE = 9, 512, 16
SIGNATURES = np.random.RandomState(0).randint(1, 257, (FAMILIES, SIGNATURE))


def make_batch(random: np.random.RandomState, size: int) -> tuple[torch.Tensor, torch.Tensor]:
    families = random.randint(0, FAMILIES, size)
    tokens = np.zeros((size, LENGTH), dtype=np.int64)
    for row, family in zip(tokens, families):
        length = random.randint(LENGTH // 2, LENGTH)
        row[:length] = random.randint(1, 257, length)
        for start in random.randint(0, length // SIGNATURE, 3) * SIGNATURE:
            row[start : start + SIGNATURE] = SIGNATURES[family]
    return torch.from_numpy(tokens), torch.from_numpy(families).long()
