"""The base of the image datasets, folders of images, and made-up images."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from PIL import Image

from ..data.datasets import JoinableDataset
from ..data.draws import Draws, normal_draws
from .images import to_pil_image

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


class _BothTransforms:
    def __init__(self, transform: Any, target_transform: Any) -> None:
        self.transform, self.target_transform = transform, target_transform

    def __call__(self, sample: Any, target: Any) -> tuple[Any, Any]:
        return (
            sample if self.transform is None else self.transform(sample),
            target if self.target_transform is None else self.target_transform(target),
        )


class VisionDataset(JoinableDataset):
    def __init__(
        self, root: Any = None, transforms: Any = None, transform: Any = None, target_transform: Any = None
    ) -> None:
        if transform is not None or target_transform is not None:
            if transforms is not None:
                raise ValueError("give transforms, or else transform and target_transform")
            transforms = _BothTransforms(transform, target_transform)
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transforms, self.transform, self.target_transform = transforms, transform, target_transform

    def _transformed(self, sample: Any, target: Any) -> tuple[Any, Any]:
        return _BothTransforms(self.transform, self.target_transform)(sample, target)

    def __len__(self) -> int:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Dataset {type(self).__name__}\n    Number of datapoints: {len(self)}\n    Root location: {self.root}"


def pil_loader(path: Any) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")


def has_file_allowed_extension(filename: str, extensions: Any) -> bool:
    return filename.lower().endswith(extensions if isinstance(extensions, str) else tuple(extensions))


def is_image_file(filename: str) -> bool:
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


class DatasetFolder(VisionDataset):
    """Each folder in `root` is a class. Classes and files are in the order of their names."""

    def __init__(
        self,
        root: Any,
        loader: Callable[[str], Any],
        extensions: Any = None,
        transform: Any = None,
        target_transform: Any = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(self.root, self.class_to_idx, extensions, is_valid_file, allow_empty)
        self.targets = [target for _, target in self.samples]

    def find_classes(self, directory: Any) -> tuple[list[str], dict[str, int]]:
        names = sorted(entry.name for entry in os.scandir(directory) if entry.is_dir())
        if not names:
            raise FileNotFoundError(f"{directory} has no folder for any class")
        return names, {name: number for number, name in enumerate(names)}

    @staticmethod
    def make_dataset(
        directory: Any,
        class_to_idx: dict[str, int],
        extensions: Any = None,
        is_valid_file: Any = None,
        allow_empty: bool = False,
    ) -> list[tuple[str, int]]:
        if (extensions is None) == (is_valid_file is None):
            raise ValueError("give either extensions or is_valid_file")
        accepts = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions))
        samples = []
        for name, number in sorted(class_to_idx.items()):
            tree = sorted(os.walk(os.path.join(os.path.expanduser(directory), name), followlinks=True))
            paths = [os.path.join(folder, file) for folder, _, files in tree for file in sorted(files)]
            found = [(path, number) for path in paths if accepts(path)]
            if not found and not allow_empty:
                raise FileNotFoundError(f"{directory} has no usable file for the class {name}")
            samples += found
        return samples

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    def __init__(
        self,
        root: Any,
        transform: Any = None,
        target_transform: Any = None,
        loader: Callable[[str], Any] = pil_loader,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(root, loader, extensions, transform, target_transform, is_valid_file, allow_empty)
        self.imgs = self.samples


class FakeData(VisionDataset):
    """Noise with random labels. A sample depends only on its index."""

    def __init__(
        self,
        size: int = 1000,
        image_size: tuple[int, ...] = (3, 224, 224),
        num_classes: int = 10,
        transform: Any = None,
        target_transform: Any = None,
        random_offset: int = 0,
    ) -> None:
        super().__init__(transform=transform, target_transform=target_transform)
        self.size, self.image_size, self.num_classes, self.random_offset = size, image_size, num_classes, random_offset

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if index >= self.size:
            raise IndexError(f"FakeData has no sample {index}")
        draws = Draws(index + self.random_offset)
        noise = normal_draws(draws, self.image_size)
        image = to_pil_image(noise.transpose(1, 2, 0) if noise.ndim == 3 else noise)
        return self._transformed(image, draws.integer(0, self.num_classes))

    def __len__(self) -> int:
        return self.size
