"""Saving, loading and downloading checkpoints. A port keeps PyTorch's file formats."""

import ast
import re

from ..analysis import facts
from ..analysis.values import INT, NONE, STR, TENSOR, UNKNOWN, Kind, dict_of, instance_of
from .model import RUNTIME, Call, Rule

_BUFFER = "import io\nf = io.BytesIO()\n"
_FOLDER = "import tempfile, pathlib\nfolder = tempfile.TemporaryDirectory()\npath = folder.name + '/w.pt'\n"
_SAFETENSORS = _FOLDER + "import safetensors.torch\n"
_OPENED = _SAFETENSORS + (
    "saved = {'w': x(3, 4).detach(), 'z': ints(9, 2), 'a': x(2).detach().bfloat16(), 'n': x().detach().half()}\n"
    "safetensors.torch.save_file({**saved, 'e': torch.zeros(0, 2, dtype=torch.uint8)}, path)\n"
    "f = safetensors.safe_open(path, framework='pt', device='cpu', backend='mmap')\n"
)
_TIED = _SAFETENSORS + (
    "def tied():\n    net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2), nn.Conv1d(1, 2, 2), nn.BatchNorm1d(2))\n"
    "    net[1].weight = net[0].weight\n    return net\n"
    "safetensors.torch.save_model(same(tied()), path, {'a': 'b'})\n"
)
_URL = _FOLDER + "torch.save({'w': x(2, 3).detach()}, path)\nurl = pathlib.Path(path).as_uri()\n"
_MODEL_METHODS = "eval|train|parameters|forward"


def _has_only_tensors(call: Call, node: ast.AST | None, method: str) -> bool:
    """The node calls this method of a module, whose state dict holds nothing but tensors."""
    program = call.program
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == method):
        return False
    own = ("state_dict", "load_state_dict", "_load_from_state_dict", "get_extra_state", "set_extra_state")
    has_hooks = any("state_dict" in name and "hook" in name for name in facts.members_read(program))
    is_plain = not (has_hooks or any(map(program.modules_define, own)) or program.uses("torch.distributed."))
    return is_plain and call.value_of(node.func.value).is_a(Kind.MODULE)


def _goes_into_a_model(call: Call) -> bool:
    """`model.load_state_dict(torch.load(path))`, where the file may hold nothing but weights."""
    holder = call.parent
    is_weights_only = not call["weights_only"].given or call["weights_only"].constant is True
    if not is_weights_only or call["pickle_module"].given or call["pickle_load_args"].given:
        return False
    if call.program.uses("torch.serialization.") or "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD" in facts.strings(call.program):
        return False
    is_assigned = isinstance(holder, ast.Call) and (
        len(holder.args) > 2 or any(keyword.arg in ("assign", None) for keyword in holder.keywords)
    )
    return not is_assigned and _has_only_tensors(call, holder, "load_state_dict")


def _save(call: Call) -> str:
    saved = call["obj"].node
    has_options = any(
        call[name].given for name in ("pickle_module", "pickle_protocol", "_use_new_zipfile_serialization")
    )
    is_plain = isinstance(saved, ast.Call) and not (saved.args or saved.keywords or has_options)
    return (
        "ms_support.save_weights({obj}, {f})" if is_plain and _has_only_tensors(call, saved, "state_dict") else RUNTIME
    )


def _load(call: Call) -> str:
    """Only a program that treats the result as a model gets the code that rebuilds PyTorch's layers."""
    parent = call.parent
    if _goes_into_a_model(call):
        call.consume("map_location", "weights_only", "mmap")
        return "ms_support.load_weights({f})"
    if isinstance(parent, ast.Attribute):
        is_model = bool(re.fullmatch(f"{_MODEL_METHODS}|to|cuda|npu|cpu|module", parent.attr))
    elif isinstance(parent, ast.Assign):
        is_model = facts.is_used_as_a_model(call.program, parent.targets[0])
    else:
        is_model = False
    if not is_model or call["pickle_load_args"].given:
        return RUNTIME
    call.consume("map_location", "pickle_module", "mmap")
    if call["pickle_module"].given and not call["weights_only"].given:  # it turns PyTorch's default off
        return "ms_support.load_model({f}, ms_support.torch_nn_by_name, weights_only={pickle_module} is None)"
    return "ms_support.load_model({f}, ms_support.torch_nn_by_name, weights_only={weights_only})"


RULES = [
    Rule(
        "torch.save",
        "obj, f, pickle_module=None, pickle_protocol=2, _use_new_zipfile_serialization=True",
        _save,
        runtime="save",
        returns=NONE,
        aliases=("torch.serialization.save",),
        trap="`ms.save_checkpoint(net)` leaves out buffers and parameters whose names clash, and adds `.ckpt`.",
        samples=(
            _FOLDER + "torch.save({'w': x(2, 3).detach(), 'n': [1, ints(5, 2)]}, path)\ntorch.load(path)",
            _FOLDER + "torch.save(same(nn.BatchNorm1d(2)).state_dict(), path)\ndict(torch.load(path))",
            _BUFFER + "torch.save(obj=mask(3), f=f, pickle_protocol=2)\nf.seek(0)\ntorch.load(f)",
        ),
    ),
    Rule(
        "torch.load",
        "f, map_location=None, pickle_module=None, *, weights_only=None, mmap=None, **pickle_load_args",
        _load,
        runtime="load",
        returns=UNKNOWN,
        aliases=("torch.serialization.load",),
        trap="`ms.load_checkpoint` cannot read PyTorch's files, and its layers name their parameters differently.",
        samples=(
            _FOLDER + "torch.save(x(2).detach(), path)\ntorch.load(path, 'cpu')",
            _FOLDER + "net = nn.Conv1d(1, 2, 2)\ntorch.save(same(nn.Conv1d(1, 2, 2)).state_dict(), path)\n"
            "net.load_state_dict(torch.load(path, map_location='cpu'))\nnet(x(1, 1, 3))",
            _FOLDER + "torch.save([pos(2).detach()], path)\ntorch.load(f=path, map_location='cpu', weights_only=True)",
            _FOLDER + "torch.save([pos(2).detach()], path)\noptions = opaque({'mmap': True})\n"
            "torch.load(path, map_location=opaque('cpu'), weights_only=opaque(True), **options)",
            _FOLDER + "torch.save(ints(3, 2), path)\ntorch.load(path, lambda storage, _: storage, mmap=opaque(False))",
        ),
    ),
    Rule(
        "torch.serialization.add_safe_globals",
        "safe_globals",
        RUNTIME,
        runtime="add_safe_globals",
        returns=NONE,
        samples=(
            _BUFFER
            + "torch.serialization.add_safe_globals([slice])\ntorch.save(slice(3), f)\nf.seek(0)\ntorch.load(f)",
        ),
    ),
    *(
        Rule(
            f"torch.serialization.{name}_safe_globals",
            "",
            RUNTIME,
            runtime=f"{name}_safe_globals",
            returns=UNKNOWN,
            samples=(
                "from torch.serialization import add_safe_globals, clear_safe_globals, get_safe_globals\n"
                "before = get_safe_globals()\nadd_safe_globals([range])\nadded = range in get_safe_globals()\n"
                "clear_safe_globals()\nleft = get_safe_globals()\nadd_safe_globals(before)\nadded, left",
            ),
        )
        for name in ("get", "clear")
    ),
    Rule(
        "torch.serialization.safe_globals",
        "safe_globals",
        RUNTIME,
        runtime="safe_globals",
        returns=UNKNOWN,
        samples=(
            _BUFFER + "import argparse\ntorch.save(argparse.Namespace(rate=2), f)\nf.seek(0)\n"
            "with torch.serialization.safe_globals([argparse.Namespace]):\n    saved = torch.load(f)\nsaved.rate",
        ),
    ),
    Rule(
        "safetensors.torch.load_file",
        "filename, device='cpu', *, backend='mmap'",
        RUNTIME,
        runtime="load_safetensors",
        returns=dict_of(TENSOR),
        samples=(
            _SAFETENSORS + "safetensors.torch.save_file({'w': x(2, 3).detach()}, path)\n"
            "safetensors.torch.load_file(path, device='cpu')",
        ),
    ),
    Rule(
        "safetensors.torch.save_file",
        "tensors, filename, metadata=None",
        RUNTIME,
        runtime="save_safetensors",
        returns=NONE,
        samples=(
            _SAFETENSORS + "safetensors.torch.save_file({'i': ints(4, 3)}, path, metadata={'a': 'b'})\n"
            "safetensors.torch.load_file(path)",
        ),
    ),
    *(
        Rule(
            f"safetensors.torch.{name}",
            signature,
            RUNTIME,
            runtime=runtime,
            returns=returns,
            samples=(_SAFETENSORS + "safetensors.torch.load(safetensors.torch.save({'m': mask(3)}))",),
        )
        for name, signature, runtime, returns in (
            ("load", "data", "safetensors_from_bytes", dict_of(TENSOR)),
            ("save", "tensors, metadata=None", "safetensors_to_bytes", UNKNOWN),
        )
    ),
    Rule(
        "safetensors.safe_open",
        "filename, framework, device='cpu', *, backend='mmap'",
        RUNTIME,
        runtime="SafetensorsFile",
        returns=instance_of("safetensors.safe_open"),
        aliases=("safetensors.torch.safe_open",),
        samples=(
            _SAFETENSORS + "safetensors.torch.save_file({'i': ints(4, 3)}, path, {'a': 'b'})\n"
            "with safetensors.safe_open(path, framework='pt') as f:\n"
            "    found = [f.get_tensor(key) for key in f.keys()], f.metadata() == {'a': 'b'}\nfound",
            _OPENED + "f.offset_keys(), f.keys(), f.metadata(), [f.get_tensors()[key] for key in f.keys()]",
            _OPENED + "s = opaque(f).get_slice('w')\nf.__exit__(None, None, None)\n"
            "s.get_shape(), s.get_dtype(), s[...], s[:], s[1], s[1:, ::2], s[..., -1], s[0, 1], s[2:2], s[[0, 2]]",
            _OPENED + "[(s.get_shape(), s.get_dtype(), s[...]) for s in map(f.get_slice, f.keys())]",
            _OPENED + "from concurrent.futures import ThreadPoolExecutor\nwith ThreadPoolExecutor(4) as pool:\n"
            "    found = list(pool.map(lambda key: f.get_slice(key)[...].to(torch.float32), f.keys() * 30))\nfound",
            _OPENED
            + "try:\n    found = f.get_tensor('absent')\nexcept safetensors.SafetensorError:\n    found = 1\nfound",
        ),
    ),
    Rule(
        "safetensors.torch.save_model",
        "model, filename, metadata=None, force_contiguous=True",
        RUNTIME,
        runtime="save_safetensors_model",
        returns=NONE,
        samples=(_TIED + "f = safetensors.safe_open(path, 'pt')\nf.keys(), sorted(f.metadata().items())",),
    ),
    Rule(
        "safetensors.torch.load_model",
        "model, filename, strict=True, device='cpu', *, backend='mmap'",
        RUNTIME,
        runtime="load_safetensors_model",
        returns=UNKNOWN,
        samples=(
            _TIED + "net = tied()\nsafetensors.torch.load_model(net, path), net.state_dict()",
            _TIED + "net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))\n"
            "[sorted(names) for names in safetensors.torch.load_model(net, path, strict=False)]",
        ),
    ),
    *(
        Rule(
            f"safetensors.torch.{name}",
            parameter,
            RUNTIME,
            runtime=name.lstrip("_"),
            returns=returns,
            samples=(f"from safetensors.torch import {name}\na = x(4, 2)\n{sample}",),
        )
        for name, parameter, returns, sample in (
            ("storage_ptr", "tensor", INT, "[storage_ptr(t) == storage_ptr(a) for t in (a[1], a + 0)]"),
            ("storage_size", "tensor", INT, "storage_size(a[1]), storage_size(a[1].clone())"),
            (
                "_find_shared_tensors",
                "state_dict",
                UNKNOWN,
                "_find_shared_tensors({'a': a[:2], 'b': a[1], 'c': a[2:], 'd': a * 1, 'e': torch.zeros(0)})",
            ),
        )
    ),
    Rule("safetensors.torch.*", remedy="Use `load_file` or `save_file` with the model's state dict; they convert."),
    Rule(
        "torch.hub.load_state_dict_from_url",
        "url, model_dir=None, map_location=None, progress=True, check_hash=False, file_name=None, weights_only=False",
        RUNTIME,
        runtime="load_state_dict_from_url",
        returns=UNKNOWN,
        aliases=(
            "torch.utils.model_zoo.load_url",
            "torchvision.models.utils.load_state_dict_from_url",
            "torchvision.models.load_state_dict_from_url",
            "torchvision._internally_replaced_utils.load_state_dict_from_url",
        ),
        samples=(
            _URL + "torch.hub.load_state_dict_from_url(url, folder.name + '/cache', progress=False)",
            _URL + "import torch.utils.model_zoo as zoo\nzoo.load_url(url, model_dir=folder.name, file_name='b.pt')",
        ),
    ),
    Rule(
        "torch.hub.download_url_to_file",
        "url, dst, hash_prefix=None, progress=True",
        RUNTIME,
        runtime="download_url_to_file",
        returns=NONE,
        samples=(_URL + "torch.hub.download_url_to_file(url, path + '2', progress=False)\ntorch.load(path + '2')",),
    ),
    Rule("torch.hub.get_dir", "", RUNTIME, runtime="get_hub_dir", returns=STR, samples=("torch.hub.get_dir()",)),
    Rule(
        "torch.hub.set_dir",
        "d",
        RUNTIME,
        runtime="set_hub_dir",
        returns=NONE,
        samples=(
            "old = torch.hub.get_dir()\ntorch.hub.set_dir('cache')\nnew = torch.hub.get_dir()\n"
            "torch.hub.set_dir(old)\nnew",
        ),
    ),
    Rule(
        "torch.hub._get_torch_home",
        "",
        RUNTIME,
        runtime="torch_home",
        returns=STR,
        samples=("torch.hub._get_torch_home()",),
    ),
    Rule(
        "torch.hub.load",
        remedy="It downloads PyTorch code and runs it. Copy the model's source into the project, build the model from "
        "that, load its weights with `load_state_dict_from_url`, and convert again.",
    ),
    Rule(
        "torch.hub.urlparse",
        aliases=("torch.utils.model_zoo.urlparse",),
        remedy="Import it from where PyTorch does: `from urllib.parse import urlparse`.",
    ),
    Rule(
        "torch.hub.tqdm",
        aliases=("torch.utils.model_zoo.tqdm",),
        remedy="Import it from where PyTorch does: `from tqdm import tqdm`.",
    ),
    Rule("torch.hub.*", remedy="Copy the model's source into the project, and convert again."),
    Rule(
        "torch.serialization.*",
        remedy="`torch.load`, `torch.save` and `add_safe_globals` convert, and need no settings.",
    ),
]
