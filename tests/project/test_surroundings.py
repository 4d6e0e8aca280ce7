"""Requirements, packaging metadata, configuration files, shell scripts and the port's notes."""

import pytest
from project.projects import MODEL, codes, contents

from torch2ms.convert import metadata, requirements
from torch2ms.convert.other_files import in_file

PINS = '"mindspore>=2.9,<2.11", "numpy<2"'


@pytest.mark.parametrize(
    "before, after",
    [
        ("# deps\ntqdm\nTorch >= 1.8  # gpu\ntorchvision\ntorchinfo\n", "# deps\ntqdm\n{}torchinfo\n"),
        ("--extra-index-url https://download.pytorch.org/whl/cu118\ntorch==2.1+cu118 \\\n  --hash=x\nsix", "{}six"),
        ("tqdm", "tqdm\n{}"),
        ("torch\nnumpy==1.26.4\n", "mindspore>=2.9,<2.11\nnumpy==1.26.4\n"),
        ("numpy>=2.1\ntorch\n", "numpy<2\nmindspore>=2.9,<2.11\n"),
    ],
)
def test_requirements(before, after):
    assert requirements.rewrite(before, ()) == after.format("mindspore>=2.9,<2.11\nnumpy<2\n")


def test_a_port_gets_requirements_in_the_form_that_the_source_has(run, port):
    run({"a.py": MODEL, "requirements.txt": "torch\r\nsix\r\n".encode("utf-16"), "docs/requirements.txt": "sphinx"})
    assert (port / "requirements.txt").read_bytes() == "mindspore>=2.9,<2.11\r\nnumpy<2\r\nsix\r\n".encode("utf-16")
    assert (port / "docs/requirements.txt").read_text() == "sphinx"


def test_requirements_are_made_from_the_imports_where_there_are_none(run, port):
    run({"a.py": MODEL + "import yaml, os, mine\n"})
    assert (port / "requirements.txt").read_text() == "mindspore>=2.9,<2.11\nnumpy<2\nPyYAML\n"


def test_a_project_without_pytorch_gets_no_files_of_ours(run, port):
    run({"a.py": "print(1)\n"})
    assert set(contents(port)) == {"a.py", ".torch2ms.json", ".torch2ms.base.json"}


@pytest.mark.parametrize(
    "name, before, after",
    [
        (
            "setup.py",
            'setup(keywords=["torch"], install_requires=["six", "torch", "torchvision"], extras={"torch": []})',
            f'setup(keywords=["torch"], install_requires=["six", {PINS}, ], extras={{"torch": []}})',
        ),
        (
            "pyproject.toml",
            '[project]\ndependencies = [\n  "torch[a]>=2",\n  "torchvision",\n  "six",\n]\n'
            '[project.optional-dependencies]\ngpu = ["torch"]\n[tool.x]\nknown = ["torch"]\n',
            '[project]\ndependencies = [\n  "mindspore>=2.9,<2.11",\n  "numpy<2",\n  "six",\n]\n'
            f'[project.optional-dependencies]\ngpu = [{PINS}]\n[tool.x]\nknown = ["torch"]\n',
        ),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\npython = "^3.9"\ntorch = { version = "^2" }\nnumpy = "^2"\n',
            '[tool.poetry.dependencies]\npython = "^3.9"\nnumpy = "<2"\nmindspore = ">=2.9,<2.11"\n',
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n    torch>=1\n    torchvision\n    six\nzip_safe = no\n",
            "[options]\ninstall_requires =\n    mindspore>=2.9,<2.11\n    numpy<2\n    six\nzip_safe = no\n",
        ),
    ],
)
def test_packaging_metadata_requires_mindspore(name, before, after):
    assert metadata.rewrite(name, before) == after


@pytest.mark.parametrize(
    "name, before, after",
    [
        ("setup.cfg", "[options]\npackages = lib, other\n", "[options]\npackages = lib, lib.ms_support, other\n"),
        (
            "setup.cfg",
            "[options]\npackages =\n  lib\n  lib.a\n",
            "[options]\npackages =\n  lib\n  lib.ms_support\n  lib.a\n",
        ),
        (
            "pyproject.toml",
            '[tool.setuptools]\npackages = ["lib"]',
            '[tool.setuptools]\npackages = ["lib", "lib.ms_support"]',
        ),
        ("setup.py", "setup(name='lib', packages=find_packages())", "setup(name='lib', packages=find_packages())"),
    ],
)
def test_listed_packages_gain_support(name, before, after):
    assert metadata.ship_support(name, before, "lib", ["ms_support"]) == after


@pytest.mark.parametrize(
    "before, added",
    [
        ('[tool.poetry]\npackages = [{ include = "a", from = "src" }]', '{ include = "a_port", from = "src" }'),
        ('[tool.hatch.build.targets.wheel]\npackages = ["src/b", "src/a"]', '"src/a_port"'),
        ('[tool.setuptools.packages.find]\ninclude = ["b", "a"]', '"a_port", "a_port.ms_support"'),
    ],
)
def test_a_package_made_for_support_is_shipped(before, added):
    assert metadata.ship_support("pyproject.toml", before, "a_port", ["ms_support"], "a") == f"{before[:-1]}, {added}]"


@pytest.mark.parametrize(
    "name, text, found",
    [
        ("a.yaml", "a: 1\n_target_: torch.optim.Adam\n# torch.nn.ReLU\nact: nn.GELU", [(2, "TM204"), (4, "TM204")]),
        ("a.json", '{"url": "pytorch.org", "file": "runs/torch.cuda", "w": "torch.pth", "torch_dtype": "a"}', []),
        ("env.yml", "channels:\n  - pytorch\ndependencies:\n  - pytorch=2.1\n", [(4, "TM206")]),
        ("a.sh", "python -m torch.distributed.launch a.py\n# torchrun\ntorchrun a.py", [(1, "TM205"), (3, "TM205")]),
        ("a.sh", "pip3 install -U \\\n  torch==2.1\npip install torchinfo torch2ms\necho torch", [(2, "TM206")]),
        ("Dockerfile", 'FROM pytorch/pytorch:2\nRUN python -c "import torch"', [(1, "TM206"), (2, "TM209")]),
    ],
)
def test_mentions(name, text, found):
    assert [(one.line, one.code) for one in in_file(name, text)] == found


def test_a_launch_command_gets_its_msrun(run):
    conversion = run({"a.py": MODEL, "go.sh": "torchrun --nproc_per_node=4 a.py\n", "README.md": "torchrun a.py"})
    assert codes(conversion) == [("go.sh", "TM205")] and "--worker_num=4" in conversion.left[0].remedy


def test_names_in_configuration_files_reach_the_port(run, port):
    run({"a.py": "from torch import nn\ndef build(name):\n    return getattr(nn, name)()\n", "a.yaml": "act: Softsign"})
    assert any(b"Softsign" in text for name, text in contents(port / "ms_support").items())


def test_notes_give_the_tape_and_the_launch_command(run, port):
    code = """import torch
import torch.distributed as dist
if __name__ == "__main__":
    dist.init_process_group("gloo")
    x = torch.ones(2, requires_grad=True)
    x.sum().backward()
    print(x.grad)
"""
    conversion = run({"my train.py": code})
    notes = (port / "PORT_NOTES.md").read_text()
    assert conversion.uses_tape and "private API" in notes
    assert conversion.launch_command.endswith(" 'my train.py'") and conversion.launch_command in notes
