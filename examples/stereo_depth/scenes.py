"""Made-up scenes: a textured wall, seen by three cameras in a row."""

import numpy as np
import torch

SIZE, FOCAL = 16, 16.0
BASELINES = (0.0, -0.4, 0.4)
PLANES = np.linspace(1.5, 5.0, 8)


def make_batch(random: np.random.RandomState, size: int) -> tuple[torch.Tensor, ...]:
    """Views, projections, candidate depths, and the true depth map, which is 0 where it is unknown."""
    distance = random.uniform(2.0, 4.5, (size, 1, 1, 1))
    waves = random.uniform(0.3, 1.2, (2, size, 3, 1, 1))
    rows, columns = np.mgrid[:SIZE, :SIZE]
    views = [np.sin(waves[0] * (columns - FOCAL * shift / distance) + waves[1] * rows) for shift in BASELINES]
    projections = np.tile(np.eye(3, 4), (size, len(BASELINES), 1, 1))
    projections[:, :, 0, 3] = FOCAL * np.array(BASELINES)
    truth = distance[:, 0] * (random.rand(size, SIZE, SIZE) > 0.2)
    arrays = np.stack(views, axis=1), projections, np.tile(PLANES, (size, 1)), truth
    return tuple(torch.from_numpy(array.astype(np.float32)) for array in arrays)
