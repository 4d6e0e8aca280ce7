"""Made-up pictures: noise, with two bright squares that have five dark marks each."""

import numpy as np
import torch

SIZE = 32
MARKS = np.array([[0.3, 0.3], [0.7, 0.3], [0.5, 0.5], [0.3, 0.75], [0.7, 0.75]])


def make_batch(random: np.random.RandomState, size: int) -> tuple[torch.Tensor, ...]:
    """Images, the corners of their faces, and the landmarks of those."""
    images = random.normal(0, 0.3, (size, 3, SIZE, SIZE))
    boxes, points = np.zeros((size, 2, 4)), np.zeros((size, 2, len(MARKS), 2))
    for index, face in np.ndindex(size, 2):
        side = random.uniform(8, 15)
        corner = random.uniform(0, [SIZE / 2 - side, SIZE - side]) + [face * SIZE / 2, 0]
        boxes[index, face], points[index, face] = [*corner, *(corner + side)], corner + side * MARKS
        left, top, right, bottom = boxes[index, face].round().astype(int)
        images[index, :, top:bottom, left:right] += 2
        columns, rows = points[index, face].astype(int).T
        images[index][:, rows, columns] -= 3
    return tuple(torch.from_numpy(array.astype(np.float32)) for array in (images, boxes, points))
