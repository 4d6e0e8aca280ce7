"""Habits of libraries, each in a few lines that are converted as a library and compared with PyTorch."""

import json
import subprocess
import sys

import pytest

from torch2ms import api

HEAD = "import sys\nimport torch\nfrom torch import nn\n"
#: Each is a module of the library, and the call that the project makes of it.
CASES = {
    "formatted_name": (
        "def run(kind):\n    return getattr(torch, f'log{kind}')(torch.tensor([2.0, 8.0]))",
        "run(1 + 1)",
    ),
    "optional_torch_npu": (
        "try:\n    import torch_npu\nexcept ImportError:\n    torch_npu = None\n"
        "def run():\n    return torch_npu is None, hasattr(torch, 'npu'), getattr(torch, 'npu', None) is None",
        "run()",
    ),
    "shape_of_unknown_kind": ("def run(*shapes):\n    return [shape.numel() for shape in shapes]", "run(x.shape, x)"),
    "reversed_children": (
        "def run(net):\n    return [int(name) for name, _ in reversed(net._modules.items())]",
        "run(nn.Sequential(nn.ReLU(), nn.Tanh()))",
    ),
    "tensor_as_a_class": (
        "def fits(kind):\n    return issubclass(kind, torch.Tensor)\n"
        "def run():\n    return fits(torch.Tensor), fits(int)",
        "run()",
    ),
    "slice_of_a_comparison": (
        "def run(x):\n    (x * (x > 2)[..., 0, :]).sum().backward()\n    return x.grad",
        "run(x.requires_grad_())",
    ),
    "method_by_name": (
        "class Lazy: ...\ndef run(x: Lazy, name, *args):\n    return getattr(x, name)(*args)",
        "run(x, 'gaid'[::-1]), run(x, 'ezis'[::-1], 0), run('a', 'count', 'a')",
    ),
    "import_found_by_name": (
        "from torch.nn import Tanh\ndef run(name, x):\n    return getattr(sys.modules[__name__], name)()(x)",
        "run('Tanh', x)",
    ),
    "text_that_is_split": (
        "def run(file):\n    return [len(line.split()) for line in file.read().decode().split('\\n')[1:]]",
        "run(io.BytesIO(b'a\\nb c'))",
    ),
    "pair_for_out": (
        "def run(x):\n    least, where = torch.zeros(3), torch.zeros(2, dtype=torch.long)\n"
        "    torch.min(x.flip(1), dim=-1, out=(least[1:], where))\n    return least[1:], where",
        "run(x)",
    ),
    "product_with_one_row": (
        "def run(a, b):\n    (a @ b).sin().sum().backward()\n    return a.grad, b.grad[0]",
        "[grad.flatten() for grad in run(x[:, :1].clone().requires_grad_(), x[None, :1].clone().requires_grad_())]",
    ),
    "shape_of_no_axes": (
        "def run(shape):\n    return torch.ones(shape) * 2, torch.zeros(shape), torch.ones(shape).is_floating_point()",
        "run([]), run((2,))",
    ),
    "pickled_layers": (
        "import pickle\ndef run(x):\n"
        "    net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Tanh(), nn.Linear(2, 2))\n"
        "    net[3].weight = net[0].weight\n    net[3].bias.requires_grad = False\n    net(x)\n"
        "    twin = pickle.loads(pickle.dumps(net.eval()))\n    is_equal = torch.equal(twin(x), net(x))\n"
        "    for each in net, twin:\n        each.train()(x).sum().backward()\n"
        "        torch.optim.SGD(each.parameters(), lr=0.1).step()\n"
        "    pairs = zip(net.state_dict().values(), twin.state_dict().values(), strict=True)\n"
        "    return is_equal, [torch.equal(a, b) for a, b in pairs], [p.requires_grad for p in twin.parameters()]",
        "run(x)",
    ),
    "stale_cache": (
        "def run(x):\n    seen = x._version\n    kept = seen == x._version\n    x[0] += 1\n"
        "    return kept, seen == x._version",
        "run(x)",
    ),
    "initialisers_that_spare_loaded_weights": (
        "NAMES = 'uniform_', 'kaiming_uniform_', 'normal_', 'xavier_uniform_', 'constant_', 'ones_', 'zeros_'\n"
        "def spare(tensor, *args, **kwargs):\n    return tensor\n"
        "def run():\n"
        "    net = nn.ModuleList([nn.Linear(2, 2), nn.Conv1d(1, 1, 2), nn.Embedding(2, 2), nn.BatchNorm1d(2)])\n"
        "    net.extend([nn.PReLU(), nn.GRU(1, 1), nn.MultiheadAttention(2, 1)])\n"
        "    net.load_state_dict({name: value * 0 + 7 for name, value in net.state_dict().items()})\n"
        "    kept = {name: getattr(torch.nn.init, name) for name in NAMES}\n"
        "    for name in NAMES:\n        setattr(torch.nn.init, name, spare)\n"
        "        setattr(sys.modules.get('torch.nn.modules.activation', spare), name, spare)\n"
        "    for layer in net[:-1]:\n        layer.reset_parameters()\n    net[-1]._reset_parameters()\n"
        "    for name in NAMES:\n        setattr(torch.nn.init, name, kept[name])\n"
        "    return [value.float().round() for value in net.state_dict().values()]",
        "run()",
    ),
}
MAIN = """\
import io, json, torch
from torch import nn
def show(name, case):
    try:
        found = case(torch.tensor([[1.0, 3.0], [4.0, 2.0]]))
    except Exception as error:
        found = repr(error)
    print(json.dumps([name, found], default=lambda tensor: tensor.tolist()))
"""


def _flat(value):
    return [each for part in value for each in _flat(part)] if isinstance(value, list) else [value]


def _run(folder):
    done = subprocess.run([sys.executable, "main.py"], cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(json.loads(line) for line in done.stdout.splitlines() if line.startswith('["'))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("idioms")
    library, project = root / "site/habits", root / "project"
    library.mkdir(parents=True)
    project.mkdir()
    (library / "__init__.py").touch()
    main = MAIN
    for name, (source, call) in CASES.items():
        (library / f"{name}.py").write_text(f"{HEAD}{source}\n")
        main += f"from habits import {name}\nshow({name!r}, lambda x: ({call.replace('run(', f'{name}.run(')}))\n"
    (project / "main.py").write_text(main)
    api.convert(project, root / "port", libraries=[str(library)])
    (project / "habits").symlink_to(library)
    return _run(project), _run(root / "port")


@pytest.mark.parametrize("name", CASES)
def test_a_habit(results, name):
    want, got = (result[name] for result in results)
    assert not isinstance(want, str), want
    assert not isinstance(got, str), got
    assert _flat(got) == pytest.approx(_flat(want), rel=1e-5)
