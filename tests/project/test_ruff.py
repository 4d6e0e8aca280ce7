"""With ruff's default rules, a port has no finding that its source lacks."""

import runpy
from pathlib import Path
from textwrap import dedent

import pytest
from project.projects import make, printed_by

from torch2ms.convert.job import convert

ROOT = Path(__file__).parents[2]
_TOOL = runpy.run_path(str(ROOT / "benchmarks/ruff_findings.py"))

PROJECT = {
    "train.py": '''\
        """Train."""

        from __future__ import annotations

        import copy
        import random
        from collections import OrderedDict

        import numpy as np
        import timm
        import torch

        # layers
        from torch import nn
        from tqdm import tqdm

        from common import seed
        from zoo.net import Net

        try:
            import apex
            from apex import amp
        except ImportError:
            pass

        torch.backends.cudnn.benchmark = True


        def fit(loader, device: str | torch.device, gpu: bool) -> OrderedDict[str, torch.Tensor]:
            np.random.seed(random.randrange(seed()))
            model = Net()
            if not torch.cuda.is_available():
                print(apex, amp, timm, np.random.rand(), device)
            if gpu:
                if torch.cuda.device_count() > 1:
                    model = nn.DataParallel(model)
                model = model.cuda()
            for images, labels in tqdm(loader):
                place = images.device
                images, labels = images.float(), labels.to(place)
                labels = labels.cuda() if gpu else labels
                model.counts.index_add_(0, labels, images)
            return copy.deepcopy(model).state_dict()
        ''',
    "common.py": """\
        import copy

        import torch


        def seed(model: "torch.nn.Module | None" = None):
            return copy.deepcopy(model) or torch.initial_seed()
        """,
    "user.py": "from common import copy\n\nprint(copy.copy(3))\n",
    "zoo/__init__.py": "",
    "zoo/sizes.py": "WIDTH, TWICE = 2, [2, 1]\n",
    "zoo/net.py": """\
        import torch
        from torch import nn

        from . import sizes


        class Net(nn.Module):
            def __init__(self, ops=2, device: torch.device = None):
                super().__init__()
                self.register_parameter("bias", None)
                self.layers = nn.ModuleList(nn.Linear(2, sizes.WIDTH) for _ in range(ops))

            def forward(self, x):
                rows, device = len(x), x.device
                assert x.shape != torch.Size() and x.repeat(tuple(sizes.TWICE)) is not None
                return torch.cat([x.repeat([2, 1]), torch.ones(rows, 2, device=device)])
        """,
}
_PACKAGING = {"pyproject.toml": '[project]\nname = "zoo"\nversion = "1"\n'}


def _in_converted_files(source, port):
    found = _TOOL["new_findings"](source, port)
    return [message for messages in found.values() for message in messages]


@pytest.mark.parametrize("packaging", [{}, _PACKAGING], ids=["program", "library"])
def test_a_clean_project_gives_a_clean_port(tmp_path, packaging):
    source, port = tmp_path / "source", tmp_path / "port"
    make(source, {name: dedent(text) for name, text in PROJECT.items()} | packaging)
    assert _TOOL["findings"](source) == {}
    convert(source, port)
    assert _in_converted_files(source, port) == []
    text = (port / "train.py").read_text()
    assert "# layers\n" in text and "noqa" not in text and "import copy" not in text
    assert printed_by(port, [(".", "script", "user.py")]) == ["3"]


def test_the_examples_get_no_new_finding(tmp_path):
    for source in sorted((ROOT / "examples").iterdir()):
        convert(source, tmp_path / source.name)
        assert _in_converted_files(source, tmp_path / source.name) == []
