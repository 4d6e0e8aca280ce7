"""What a port looks like: imports, layout, comments, and the lines that must not change."""

import ast
from textwrap import dedent

import mindspore as ms
import pytest
from rules.harness import load_support

from torch2ms.bundle import support_package
from torch2ms.bundle.index import support_index
from torch2ms.rewrite import Source, convert_sources
from torch2ms.rewrite.text.parsing import DEEPEST_TREE


def convert_all(**files):
    sources = [Source(f"{name.replace('lib__', 'lib/')}.py", dedent(text)) for name, text in files.items()]
    return {converted.path: converted for converted in convert_sources(sources)}


def convert(text):
    return convert_all(main=text)["main.py"]


@pytest.mark.parametrize(
    ("imports", "name"),
    [
        ("import torch", "torch.nn.Linear"),
        ("import torch as t", "t.nn.Linear"),
        ("import torch.nn", "torch.nn.Linear"),
        ("import torch.nn as layers", "layers.Linear"),
        ("from torch import nn as n", "n.Linear"),
        ("from torch.nn import Linear as Affine", "Affine"),
        ("from torch.nn import *", "Linear"),
        ("from torch.nn.modules.linear import Linear", "Linear"),
        ("import torch\nlayers = torch.nn", "layers.Linear"),
    ],
)
def test_every_import_style_gives_the_same_port(imports, name):
    assert convert(f"{imports}\n\nfc = {name}(2, 3)\n").text == "from mindspore import nn\n\nfc = nn.Dense(2, 3)\n"


@pytest.mark.parametrize("line", ["from .base import *", "from lib.base import Base, nn", "from . import Base, nn"])
def test_names_and_bases_are_followed_across_files(line):
    ports = convert_all(
        lib__base="from torch import nn\nclass Base(nn.Module):\n    pass\n",
        lib____init__="from .base import *\n",
        lib__net=f"{line}\nclass Net(Base):\n    def forward(self, x):\n        return nn.Tanh()(x.size(0))\n",
    )
    text = ports["lib/net.py"].text
    assert "from mindspore import nn\n" in text
    assert "def construct(self, x):\n        return nn.Tanh()(x.shape[0])" in text


def test_a_name_that_the_file_uses_is_not_taken():
    text = convert("import torch\ndef f(ops, ms):\n    return torch.stack(ops).to(torch.float32)\n").text
    assert "from mindspore import ops as ms_ops" in text
    assert "ms_ops.stack(ops).to(mindspore.float32)" in text


def test_comments_and_line_breaks_stay():
    converted = convert(
        """\
        import os, torch  # the framework
        from torch import nn

        # 卷积层
        名字, layer = "torch.nn 文本", nn.Linear(
            2,  # inputs
            3,
            bias=False,  # the norm has one
        )
        drop = nn.ReLU(
            inplace=False,  # saves nothing
        )
        """
    )
    assert converted.text == dedent(
        """\
        import os  # the framework
        from mindspore import nn
        import ms_support  # noqa: F401 (it corrects MindSpore; see the port's notes)

        # 卷积层
        名字, layer = "torch.nn 文本", nn.Dense(
            2,  # inputs
            3,
            has_bias=False,  # the norm has one
        )
        # saves nothing
        drop = nn.ReLU()
        """
    )


def test_look_alikes_stay_as_they_are():
    text = dedent(
        """\
        import numpy as np
        import pandas as pd
        from PIL import Image

        class Shelf:
            def size(self, kind):
                return len(kind)

            def forward(self):
                return "torch.cat"

        torch_version = "a,b".split(",")
        array = np.zeros((2, 3))
        frame = pd.read_csv("table.csv")
        picture = Image.open("a.png").transpose(0).resize((2, 2))
        array.max(1), array.repeat(2), array.std(0), array.T.squeeze(), array.size, array.sort()
        frame.groupby("kind").size(), frame.std(), frame.eval("a + b"), frame.values, frame.apply(len)
        Shelf().size("abc"), Shelf().forward()
        """
    )
    assert convert(text).text == text


def test_an_emptied_block_keeps_a_statement():
    text = convert(
        "import torch\ndef start(x):\n    import torch.nn\nif start(1): torch.backends.cudnn.benchmark = True\n"
    ).text
    assert text == "def start(x):\n    pass\nif start(1): pass\n"


def test_new_long_lines_are_broken_and_old_ones_are_not():
    own = "note = '" + "long " * 30 + "'"
    call = "nn.Conv2d(number_of_input_channels, number_of_output_channels, kernel_size=3, stride=2, padding=1)"
    lines = convert(f"from torch import nn\n{own}\nlayer = {call}\n").text.splitlines()
    assert [line for line in lines if len(line) > 120] == [own]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("TM101", "y = torch.no_such_function(1)"),
        ("TM102", "y = torch.zeros(1).set_(None)"),
        ("TM103", "y = torch.cat([], out=())"),
        ("TM104", "y = torch.nn.Linear()"),
        ("TM104", "y = torch.randint(3)"),
        ("TM105", "import timm; y = timm.create_model('resnet18')"),
        ("TM105", "from transformers import AutoModel; y = AutoModel.from_pretrained('a')"),
        ("TM105", "import pytorch_lightning as pl; y = type('A', (pl.LightningModule,), {})()"),
        ("TM105", "import correlation_cuda; y = correlation_cuda.forward()"),
        ("TM107", "y = eval('torch.nn.' + 'ReLU')"),
        ("TM108", "torch.nn.Linear.forward = None"),
    ],
)
def test_a_line_left_for_a_person_raises_its_code_when_reached(code, line):
    converted = convert(f"import torch\ndef later():\n    {line}\n")
    assert [(found.code, found.line) for found in converted.diagnostics] == [(code, 3)]
    assert converted.diagnostics[0].remedy
    namespace = {"ms_support": load_support(converted.support)}
    exec(converted.text.replace("import ms_support\n", ""), namespace)
    with pytest.raises(NotImplementedError, match=f"^{code} "):
        namespace["later"]()


def test_an_optional_library_takes_the_fallback():
    converted = convert("try:\n    import apex\nexcept ImportError:\n    apex = None\n")
    namespace = {}
    exec(converted.text, namespace)
    assert namespace["apex"] is None
    assert [(found.code, found.is_note) for found in converted.diagnostics] == [("TM151", True)]


def test_a_guarded_import_of_torch_is_taken_to_succeed():
    guard = "try:\n    import torch\nexcept ImportError:\n    torch = None\n"
    text = convert(f"{guard}def build():\n    return torch.nn.Identity()\n").text
    assert "return nn.Identity()" in text
    assert "ms_support" not in text


def test_deleting_an_import_goes_with_the_import():
    assert (
        convert("import torch\nkind = torch.float32\ndel torch\n").text == "import mindspore as ms\nkind = ms.float32\n"
    )


def test_tensorboardx_gets_arrays():
    logging = "writer.add_scalar('loss', torch.ones(2).sum(), 3)"
    converted = convert(f"import torch\nfrom tensorboardX import SummaryWriter\nwriter = SummaryWriter()\n{logging}\n")
    assert "add_scalar('loss', ms_support.tensors_to_numpy(ops.ones(2).sum()), 3)" in converted.text
    assert load_support(converted.support).tensors_to_numpy({"loss": ms.Tensor(2.0)})["loss"].tolist() == 2.0


def test_a_long_comprehension_breaks_before_its_clause():
    layer = "nn.Conv2d(input_channels, output_channels, kernel_size=size, stride=2, padding=1)"
    text = convert(f"from torch import nn\nlayers = [{layer} for size, output_channels in pairs]\n").text
    assert "\n    for size, output_channels in pairs\n]" in text


def test_a_bad_file_does_not_stop_the_others():
    ports = convert_all(
        old="print 'a'\n", deep="x = " + "1 + " * DEEPEST_TREE + "1\n", good="import torch\ntorch.float32\n"
    )
    assert isinstance(ports["old.py"].error, SyntaxError)
    assert isinstance(ports["deep.py"].error, RecursionError)
    assert "ms.float32" in ports["good.py"].text


def test_only_an_entry_script_tunes_the_cpu():
    ports = convert_all(
        model="from torch import nn\nnet = nn.Tanh()\n",
        train="import model\nif __name__ == '__main__':\n    model.net\n",
    )
    assert "tune_cpu" not in ports["model.py"].text
    assert "__main__':\n    ms_support.tune_cpu()\n" in ports["train.py"].text


def test_support_holds_only_what_is_used():
    files = support_package(["not_converted"])
    assert sorted(files) == ["__init__.py", "errors.py", "release.py"]
    assert "not_converted_on_use" not in files["errors.py"]


def test_support_never_imports_torch():
    files = support_package(support_index())
    nodes = [node for text in files.values() for node in ast.walk(ast.parse(text))]
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert "mindspore" in names
    assert not {name.partition(".")[0] for name in names} & {"torch", "torchvision", "torch2ms"}
