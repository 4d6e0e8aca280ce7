"""MNIST and CIFAR, in the folders where torchvision keeps them."""

from __future__ import annotations

import gzip
import hashlib
import os
import pickle
import struct
import tarfile
from pathlib import Path
from typing import Any, ClassVar

import mindspore as ms
import numpy as np
from PIL import Image

from ..checkpoint.hub import download_url_to_file
from .folders import VisionDataset


def _is_intact(path: Path, md5: str | None) -> bool:
    return path.is_file() and md5 in (None, hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest())


def _fetch(urls: list[str], path: Path, md5: str | None) -> None:
    """Download from the first address that gives the right file, unless it is there already."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if _is_intact(path, md5):
        return
    faults = []
    for url in urls:
        try:
            download_url_to_file(url, str(path))
        except OSError as error:
            faults.append(f"{url}: {error}")
            continue
        if _is_intact(path, md5):
            return
        path.unlink()
        faults.append(f"{url}: the checksum is wrong")
    raise RuntimeError(f"Could not download {path.name}. " + "; ".join(faults))


def _read_idx(path: Path) -> np.ndarray:
    content = path.read_bytes()
    try:
        shape = struct.unpack_from(f">{content[3]}I", content, 4)
        return np.frombuffer(content, np.uint8, offset=4 + 4 * len(shape)).reshape(shape).copy()
    except (IndexError, ValueError, struct.error):
        raise RuntimeError(f"{path} is cut short or is no idx file. Delete it and use download=True.") from None


def _row(rows: Any, index: Any) -> Any:
    return (rows.asnumpy() if isinstance(rows, ms.Tensor) else rows)[int(index)]


class MNIST(VisionDataset):
    mirrors: ClassVar[list] = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources: ClassVar[list] = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes: ClassVar[list] = [
        "0 - zero", "1 - one", "2 - two", "3 - three", "4 - four",
        "5 - five", "6 - six", "7 - seven", "8 - eight", "9 - nine",
    ]  # fmt: skip

    def __init__(
        self, root: Any, train: bool = True, transform: Any = None, target_transform: Any = None, download: bool = False
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        split = "train" if train else "t10k"
        images, labels = (Path(self.raw_folder, f"{split}-{part}-ubyte") for part in ("images-idx3", "labels-idx1"))
        if not (images.is_file() and labels.is_file()):
            raise RuntimeError(f"Dataset not found in {self.raw_folder}. You can use download=True to download it")
        self.data = ms.from_numpy(_read_idx(images))
        self.targets = ms.from_numpy(_read_idx(labels).astype(np.int64))

    @property
    def raw_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def download(self) -> None:
        for name, md5 in self.resources:
            packed = Path(self.raw_folder, name)
            if not packed.with_suffix("").is_file():
                _fetch([mirror + name for mirror in self.mirrors], packed, md5)
                draft = packed.with_suffix(f".{os.getpid()}.partial")
                draft.write_bytes(gzip.decompress(packed.read_bytes()))
                draft.replace(packed.with_suffix(""))

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._transformed(Image.fromarray(_row(self.data, index)), int(_row(self.targets, index)))

    def __len__(self) -> int:
        return len(self.data)


class FashionMNIST(MNIST):
    mirrors: ClassVar[list] = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources: ClassVar[list] = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes: ClassVar[list] = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]


class KMNIST(MNIST):
    mirrors: ClassVar[list] = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources: ClassVar[list] = [
        ("train-images-idx3-ubyte.gz", "bdb82020997e1d708af4cf47b453dcf7"),
        ("train-labels-idx1-ubyte.gz", "e144d726b3acfaa3e44228e80efcd344"),
        ("t10k-images-idx3-ubyte.gz", "5c965bf0a639b31b8f53240b1b52f4d7"),
        ("t10k-labels-idx1-ubyte.gz", "7320c461ea6c1c855c0b718fb2a4b134"),
    ]
    classes: ClassVar[list] = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]


class CIFAR10(VisionDataset):
    base_folder = "cifar-10-batches-py"
    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    filename = "cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    train_list: ClassVar[list] = [
        ["data_batch_1", "c99cafc152244af753f735de768cd75f"],
        ["data_batch_2", "d4bba439e000b95fd0a9bffe97cbabec"],
        ["data_batch_3", "54ebc095f3ab1f0389bbae665268c751"],
        ["data_batch_4", "634d18415352ddfa80567beed471001a"],
        ["data_batch_5", "482c414d41f54cd18b22e5b47cb7c3cb"],
    ]
    test_list: ClassVar[list] = [["test_batch", "40351d587109b95175f43aff81a1287e"]]
    meta: ClassVar[dict] = {"filename": "batches.meta", "key": "label_names", "md5": "5ff9c542aee3614f3951f8cda6e48888"}

    def __init__(
        self, root: Any, train: bool = True, transform: Any = None, target_transform: Any = None, download: bool = False
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        parts = [self._read(name, md5) for name, md5 in (self.train_list if train else self.test_list)]
        self.data = np.vstack([part["data"] for part in parts]).reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        self.targets = [label for part in parts for label in part["labels" if "labels" in part else "fine_labels"]]
        self.classes = self._read(self.meta["filename"], self.meta["md5"])[self.meta["key"]]
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}

    def _read(self, name: str, md5: str) -> dict[str, Any]:
        """The files are pickles, so one is opened only if it is the published file."""
        path = Path(self.root, self.base_folder, name)
        if not _is_intact(path, md5):
            raise RuntimeError(f"Dataset not found or corrupted: {path}. You can use download=True to download it")
        return pickle.loads(path.read_bytes(), encoding="latin1")

    def download(self) -> None:
        folder = Path(self.root, self.base_folder)
        files = [*self.train_list, *self.test_list, [self.meta["filename"], self.meta["md5"]]]
        if missing := [name for name, md5 in files if not _is_intact(folder / name, md5)]:
            _fetch([self.url], Path(self.root, self.filename), self.tgz_md5)
            folder.mkdir(exist_ok=True)
            with tarfile.open(Path(self.root, self.filename)) as archive:
                for name in missing:
                    member: Any = archive.extractfile(f"{self.base_folder}/{name}")
                    (folder / name).write_bytes(member.read())

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._transformed(Image.fromarray(_row(self.data, index)), self.targets[index])

    def __len__(self) -> int:
        return len(self.data)


class CIFAR100(CIFAR10):
    base_folder = "cifar-100-python"
    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    filename = "cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    train_list: ClassVar[list] = [["train", "16019d7e3df5f24257cddd939b257f8d"]]
    test_list: ClassVar[list] = [["test", "f0ef6b0ae62326f3e7ffdfab6717acfc"]]
    meta: ClassVar[dict] = {"filename": "meta", "key": "fine_label_names", "md5": "7973b15100ade9c7d40fb424638fde48"}
