"""torchvision's datasets and image files."""

from __future__ import annotations

from ...analysis.values import (
    BOOL,
    FOREIGN,
    INDICES,
    INT,
    NONE,
    NUMPY,
    STR,
    UNKNOWN,
    Value,
    instance_of,
    sequence_of,
    tuple_of,
)
from ..model import SAME, Call, Rule
from .common import PICTURE, helper

PACKAGE = "torchvision.datasets"
_OPTIONS = "root, train=True, transform=None, target_transform=None, download=False"
_TO_TENSOR = "torchvision.transforms.ToTensor()"

_ROOT = "import os, tempfile\nscratch = tempfile.TemporaryDirectory()\nroot = scratch.name\n"
_FOLDERS = (
    f"{_ROOT}for name in ('b/2.png', 'b/10.PNG', 'b/deep/1.bmp', 'a/x.png', 'a/y.gif'):\n"
    "    os.makedirs(os.path.dirname(f'{root}/{name}'), exist_ok=True)\n"
    f"    {PICTURE}.rotate(len(name)).save(f'{{root}}/{{name}}')\n"
)


def _idx_files(name: str) -> str:
    return (
        f"{_ROOT}os.makedirs(root + '/{name}/raw')\n"
        "for split in ('train', 't10k'):\n"
        f"    with open(f'{{root}}/{name}/raw/{{split}}-images-idx3-ubyte', 'wb') as file:\n"
        "        file.write(bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4]))\n"
        "        file.write((split * 6).encode()[:24])\n"
        f"    with open(f'{{root}}/{name}/raw/{{split}}-labels-idx1-ubyte', 'wb') as file:\n"
        "        file.write(bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, len(split)]))\n"
    )


def _cifar_files(name: str, labels: str) -> str:
    """The published files are too large for a test, so a subclass gives the checksum of a small one."""
    return (
        f"{_ROOT}import hashlib, pickle\n"
        "pixels = np.random.RandomState(0).randint(0, 256, (2, 3072), 'uint8')\n"
        f"content = pickle.dumps({{'data': pixels, {labels!r}: [1, 0], 'names': ['cat', 'dog']}})\n"
        "md5 = hashlib.md5(content).hexdigest()\n"
        f"class Small({PACKAGE}.{name}):\n"
        "    train_list, test_list = [['part', md5]] * 2, [['part', md5]]\n"
        "    meta = {'filename': 'part', 'key': 'names', 'md5': md5}\n"
        "os.mkdir(f'{root}/{Small.base_folder}')\n"
        "with open(f'{root}/{Small.base_folder}/part', 'wb') as file:\n"
        "    file.write(content)\n"
    )


def _dataset(name: str, signature: str, *samples: str) -> Rule:
    def returns(call: Call) -> Value:
        target = UNKNOWN if call["target_transform"].given else INT
        return instance_of(f"{PACKAGE}.{name}", tuple_of(UNKNOWN, target))

    return helper(f"{PACKAGE}.{name}", signature, name, *samples, returns=returns)


def _mnist(name: str) -> list[Rule]:
    made = f"{_idx_files(name)}images = {PACKAGE}.{name}"
    whole = f"{made}(root, False, {_TO_TENSOR})\nlist(images), images.class_to_idx, images.resources"
    return [
        _dataset(name, _OPTIONS, whole),
        *(
            Rule(
                f"{PACKAGE}.{name}.{field}",
                form=SAME,
                returns=INDICES,
                samples=(f"{made}(root)\nimages.{field}.size()",),
            )
            for field in ("data", "targets")
        ),
    ]


def _cifar(name: str, labels: str) -> list[Rule]:
    made = f"{_cifar_files(name, labels)}images = Small(root, transform={_TO_TENSOR})\n"
    facts = f"images.url, images.tgz_md5, {PACKAGE}.{name}.test_list"
    return [
        _dataset(name, _OPTIONS, f"{made}list(images), len(Small(root, train=False)), images.classes, {facts}"),
        Rule(f"{PACKAGE}.{name}.data", form=SAME, returns=NUMPY, samples=(f"{made}images.data.size",)),
    ]


_READ = f"{_FOLDERS}torchvision.io.read_image(root + '/a/x.png'"

RULES = [
    *_mnist("MNIST"),
    *_mnist("FashionMNIST"),
    *_mnist("KMNIST"),
    *_cifar("CIFAR10", "labels"),
    *_cifar("CIFAR100", "fine_labels"),
    _dataset(
        "ImageFolder",
        "root, transform=None, target_transform=None, loader=None, is_valid_file=None, allow_empty=False",
        f"{_FOLDERS}images = {PACKAGE}.ImageFolder(root, {_TO_TENSOR})\nlist(images), images.classes, images.targets",
        f"{_FOLDERS}list({PACKAGE}.ImageFolder(root, loader=os.path.basename, "
        "is_valid_file=lambda path: '.gif' in path, allow_empty=True))",
    ),
    _dataset(
        "DatasetFolder",
        "root, loader, extensions=None, transform=None, target_transform=None, is_valid_file=None, allow_empty=False",
        f"{_FOLDERS}list({PACKAGE}.DatasetFolder(root, os.path.basename, ('.png',), target_transform=str))",
    ),
    _dataset(
        "FakeData",
        "size=1000, image_size=(3, 224, 224), num_classes=10, transform=None, target_transform=None, random_offset=0",
        f"list({PACKAGE}.FakeData(3, (3, 5, 6), transform={_TO_TENSOR}, random_offset=2))",
        f"list({PACKAGE}.FakeData(2, (1, 8, 8), 100, {_TO_TENSOR}))",
    ),
    helper(
        f"{PACKAGE}.VisionDataset",
        "root=None, transforms=None, transform=None, target_transform=None",
        "VisionDataset",
        f"class Mine({PACKAGE}.VisionDataset):\n"
        "    def __getitem__(self, index): return self.transforms(index, self.root)\n"
        "Mine('here', transform=abs)[-2]",
        returns=instance_of(f"{PACKAGE}.VisionDataset", UNKNOWN),
    ),
    helper(
        f"{PACKAGE}.pil_loader",
        "path",
        "pil_loader",
        f"{_FOLDERS}np.array({PACKAGE}.folder.default_loader(root + '/a/y.gif'))",
        returns=FOREIGN,
        aliases=(f"{PACKAGE}.default_loader",),
    ),
    helper(
        f"{PACKAGE}.is_image_file",
        "filename",
        "is_image_file",
        f"{PACKAGE}.folder.is_image_file('A.JPG')",
        returns=BOOL,
    ),
    helper(
        f"{PACKAGE}.has_file_allowed_extension",
        "filename, extensions",
        "has_file_allowed_extension",
        f"{PACKAGE}.folder.has_file_allowed_extension('a.NPY', ['.npy'])",
        returns=BOOL,
    ),
    Rule(
        f"{PACKAGE}.IMG_EXTENSIONS",
        form="ms_support.IMG_EXTENSIONS",
        returns=sequence_of(STR),
        samples=(f"{PACKAGE}.folder.IMG_EXTENSIONS",),
    ),
    helper(
        "torchvision.utils.make_grid",
        "tensor, nrow=8, padding=2, normalize=False, value_range=None, scale_each=False, pad_value=0.0",
        "make_grid",
        "torchvision.utils.make_grid(x(5, 1, 3, 4), 2)",
        "torchvision.utils.make_grid([x(3, 2, 2), x(3, 2, 2)], 8, 1, normalize=True, scale_each=True, pad_value=1)",
        "torchvision.utils.make_grid(x(3, 4), normalize=True, value_range=(-1, 1))",
    ),
    helper(
        "torchvision.utils.save_image",
        "tensor, fp, format=None, **kwargs",
        "save_image",
        "import io\nfile = io.BytesIO()\n"
        "torchvision.utils.save_image(x(5, 3, 6, 7), file, 'png', nrow=3, normalize=True)\n"
        "from PIL import Image\nnp.array(Image.open(file))",
        returns=NONE,
    ),
    helper(
        "torchvision.io.read_image",
        "path, mode='UNCHANGED', apply_exif_orientation=False",
        "read_image",
        f"{_READ})",
        returns=INDICES,
        aliases=("torchvision.io.image.read_image",),
    ),
    helper(
        "torchvision.io.decode_image",
        "input, mode='UNCHANGED', apply_exif_orientation=False",
        "decode_image",
        f"{_FOLDERS}path = root + '/a/x.png'\ndata = torch.from_numpy(np.fromfile(path, 'uint8'))\n"
        "torchvision.io.decode_image(path), torchvision.io.decode_image(data, mode='RGB')",
        returns=INDICES,
        aliases=("torchvision.io.image.decode_image",),
    ),
    helper(
        "torchvision.io.ImageReadMode",
        "value",
        "ImageReadMode",
        "modes = opaque(torchvision.io.ImageReadMode)\nmodes.RGB.value, torchvision.io.ImageReadMode(1).name",
        returns=FOREIGN,
        aliases=("torchvision.io.image.ImageReadMode",),
    ),
    *(
        Rule(
            f"torchvision.io.ImageReadMode.{mode}",
            form=f"ms_support.ImageReadMode.{mode}",
            returns=FOREIGN,
            aliases=(f"torchvision.io.image.ImageReadMode.{mode}",),
            samples=(f"{_READ}, torchvision.io.ImageReadMode.{mode})",),
        )
        for mode in ("UNCHANGED", "GRAY", "RGB", "RGB_ALPHA")
    ),
]
