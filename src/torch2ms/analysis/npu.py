"""Programs written for torch_npu, whose device module repeats `torch.cuda` under other names."""

from __future__ import annotations

import re

from .apis import Catalogue

PACKAGE = "torch_npu"
DEVICE_MODULE = f"{PACKAGE}.npu"
_SAME_AS = [
    (re.compile(pattern), twin)
    for pattern, twin in (
        (r"torch_npu\.npu\.(?:utils\.)?(?=\w)", "torch.cuda."),
        (r"torch_npu\.profiler\.ProfilerActivity\.NPU$", "torch.profiler.ProfilerActivity.CUDA"),
        (r"torch_npu\.profiler\.(?=\w)", "torch.profiler."),
        (r"torch_npu\.(?=__version__$)", "torch."),
        (r"torch_npu\.npu_(?=(?:silu|mish)$)", "torch.nn.functional."),
    )
]


def is_of_npu(api: str) -> bool:
    return api.partition(".")[0] == PACKAGE


def name_in_project(catalogue: Catalogue, api: str) -> str:
    """The name whose record serves `api`: PyTorch's own, where torch_npu only repeats it.

    A converted library is not asked: it finds no torch_npu, and takes its path for other devices.
    """
    if "npu" not in api:
        return api
    api = re.sub(r"^torch\.npu\b", DEVICE_MODULE, api)
    api = re.sub(r"^torch\.(?:ops\.npu\.|(?=npu_))", f"{PACKAGE}.", api)
    for pattern, twin in _SAME_AS if catalogue.find(api) is None else ():
        if (match := pattern.match(api)) and catalogue.find(name := twin + api[match.end() :]):
            return name
    return api
