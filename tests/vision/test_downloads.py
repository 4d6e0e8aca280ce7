"""Datasets download from a server on this machine, and refuse damaged files. These tests need no torchvision."""

import functools
import gzip
import hashlib
import http.server
import io
import pickle
import tarfile
import threading

import numpy as np
import pytest

from torch2ms.support.vision.archives import CIFAR10, MNIST

IMAGES = bytes([0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 1, 2, 3, 4])
LABELS = bytes([0, 0, 8, 1, 0, 0, 0, 2, 7, 9])


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder, and its address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def digits(served):
    folder, address = served
    files = {"train-images-idx3-ubyte.gz": gzip.compress(IMAGES), "train-labels-idx1-ubyte.gz": gzip.compress(LABELS)}
    for name, content in files.items():
        (folder / name).write_bytes(content)

    class Digits(MNIST):
        mirrors = [address + "gone/", address]
        resources = [(name, md5(content)) for name, content in files.items()]

    return Digits


def test_mnist_downloads_once_from_the_mirror_that_works(digits, served, tmp_path):
    digits(tmp_path, download=True)
    for file in served[0].iterdir():
        file.unlink()
    image, label = digits(tmp_path, download=True)[1]
    assert (np.array(image).tolist(), label) == ([[3, 4]], 9)


def test_a_download_with_the_wrong_checksum_is_not_kept(digits, served, tmp_path):
    (served[0] / "train-images-idx3-ubyte.gz").write_text("<html>Sign in</html>")
    with pytest.raises(RuntimeError, match="checksum is wrong"):
        digits(tmp_path, download=True)
    assert not list((tmp_path / "Digits" / "raw").iterdir())


def test_missing_and_truncated_files_are_named(digits, tmp_path):
    with pytest.raises(RuntimeError, match="download=True"):
        digits(tmp_path)
    digits(tmp_path, download=True)
    (tmp_path / "Digits/raw/train-images-idx3-ubyte").write_bytes(IMAGES[:-1])
    with pytest.raises(RuntimeError, match="train-images-idx3-ubyte is cut short"):
        digits(tmp_path)


def test_cifar_downloads_and_opens_only_the_published_pickles(served, tmp_path):
    folder, address = served
    content = pickle.dumps({"data": np.zeros((2, 3072), np.uint8), "labels": [1, 0], "names": ["cat", "dog"]})
    with tarfile.open(folder / "small.tar.gz", "w:gz") as archive:
        entry = tarfile.TarInfo(f"{CIFAR10.base_folder}/part")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))

    class Small(CIFAR10):
        url, tgz_md5 = address + "small.tar.gz", md5((folder / "small.tar.gz").read_bytes())
        train_list = test_list = [["part", md5(content)]]
        meta = {"filename": "part", "key": "names", "md5": md5(content)}

    images = Small(tmp_path, download=True)
    assert (images.targets, images.classes, images[0][0].size) == ([1, 0], ["cat", "dog"], (32, 32))
    (tmp_path / CIFAR10.base_folder / "part").write_bytes(pickle.dumps("something else"))
    with pytest.raises(RuntimeError, match="corrupted"):
        Small(tmp_path)
