"""Made-up portraits: a pattern for each person, under noise and changing light."""

import numpy as np
import torch

PEOPLE = 12
PATTERNS = np.random.RandomState(0).normal(size=(PEOPLE, 3, 4, 4)).repeat(4, axis=2).repeat(4, axis=3)


def portraits(random: np.random.RandomState, people: np.ndarray) -> torch.Tensor:
    light = random.uniform(0.5, 1.5, (len(people), 1, 1, 1))
    return torch.from_numpy(PATTERNS[people] * light + random.normal(size=PATTERNS[people].shape)).float()
