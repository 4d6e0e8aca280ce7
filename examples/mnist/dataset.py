"""Fashion-MNIST, read from its gzipped idx files."""

import gzip
import struct
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

SAMPLE = Path(__file__).parent / "data"
FULL_SET = Path("/usr/share/datasets/fashion-mnist")  # where Debian's dataset-fashion-mnist puts it
MEAN, STD = 0.286, 0.353


def read_idx(path: Path) -> np.ndarray:
    if not path.exists():
        raise SystemExit(f"{path} is missing. README.md says where to get Fashion-MNIST.")
    content = gzip.decompress(path.read_bytes())
    axes = content[3]
    shape = struct.unpack_from(f">{axes}I", content, 4)
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)


class FashionMNIST(Dataset):
    def __init__(self, folder: Path, train: bool) -> None:
        split = "train" if train else "t10k"
        self.images = read_idx(folder / f"{split}-images-idx3-ubyte.gz")
        self.labels = read_idx(folder / f"{split}-labels-idx1-ubyte.gz")

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = (self.images[index].astype(np.float32) / 255 - MEAN) / STD
        return torch.from_numpy(image[None]), int(self.labels[index])
