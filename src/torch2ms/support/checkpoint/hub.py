"""`torch.hub`'s downloads. The cache is PyTorch's own, so weights that it has fetched are not fetched again."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import urllib.parse
import urllib.request
import zipfile
from typing import Any

from .loading import load
from .writing import replacing_file

_settings: dict[str, str] = {}


def torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def get_hub_dir() -> str:
    return _settings.get("folder") or os.path.join(torch_home(), "hub")


def set_hub_dir(d: str | os.PathLike[str]) -> None:
    _settings["folder"] = os.path.expanduser(d)


def download_url_to_file(url: str, dst: str, hash_prefix: str | None = None, progress: bool = True) -> None:
    """Download to `dst`, which appears only when it is whole and its SHA-256 starts with `hash_prefix`."""
    digest, received = hashlib.sha256(), 0
    request = urllib.request.Request(url, headers={"User-Agent": "ms_support"})
    with urllib.request.urlopen(request) as response, replacing_file(os.path.expanduser(dst)) as file:
        size = int(response.headers.get("Content-Length") or 0)
        while block := response.read(1 << 20):
            file.write(block)
            digest.update(block)
            received += len(block)
            if progress and size and sys.stderr.isatty():
                print(f"\r{received / size:4.0%}", end="" if received < size else "\n", file=sys.stderr)
        if received < size:
            raise OSError(f"the download of {url} stopped after {received} of {size} bytes")
        if hash_prefix and not digest.hexdigest().startswith(hash_prefix):
            raise RuntimeError(f"the SHA-256 of {url} is {digest.hexdigest()}, and should start with {hash_prefix}")


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    folder = os.path.join(get_hub_dir(), "checkpoints") if model_dir is None else model_dir
    name = file_name or os.path.basename(urllib.parse.urlparse(url).path)
    path = os.path.join(folder, name)
    if not os.path.exists(path):
        os.makedirs(folder, exist_ok=True)
        print(f'Downloading: "{url}" to {path}', file=sys.stderr)
        digest = re.search(r"-([a-f0-9]*)\.", name) if check_hash else None
        download_url_to_file(url, path, digest[1] if digest else None, progress)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(archive.infolist()) == 1:  # a checkpoint that somebody zipped
                with archive.open(archive.infolist()[0]) as file:
                    return load(file, weights_only=weights_only)
    return load(path, weights_only=weights_only)
