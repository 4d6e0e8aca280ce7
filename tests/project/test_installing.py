"""A port's requirements can be installed, and do not bring PyTorch back."""

import configparser
from importlib import metadata as installed

import pytest
import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from project.projects import MODEL, codes, make

from torch2ms.convert import pins

BASE = "mindspore>=2.9,<2.11\n"


def test_our_table_has_all_that_mindspore_requires():
    python = Requirement(f"python{installed.metadata('mindspore')['Requires-Python']}")
    for required in (python, *map(Requirement, installed.requires("mindspore"))):
        assert SpecifierSet(pins.VERSIONS[required.name]).is_subset(required.specifier), required


@pytest.mark.parametrize(
    "before, after",
    [
        ("numpy==1.23.5", "numpy<2"),
        ("NumPy ~= 1.21.0  # old", "NumPy<2  # old"),
        ("numpy>=1.16, <1.24 ; python_version >= '3.8'", "numpy<2 ; python_version >= '3.8'"),
        ("numpy (==2.1.*)", "numpy<2"),
        ("protobuf<=3.20.1", "protobuf>=7.34.1"),
        ("Pillow==5.4.1", "Pillow>=6.2.0"),
        ("safetensors[numpy]==0.3.1", "safetensors[numpy]>=0.4.0"),
        ("scipy==1.7.3", "scipy>=1.9.2"),
        ("opencv_python==4.12.0.88", "opencv_python<4.12"),
        ("mindspore==2.2.0", "mindspore>=2.9,<2.11"),
        ("numpy==1.26.*", None),
        ("numpy>=1.20", None),
        ("protobuf", None),
        ("tqdm==4.0", None),
    ],
)
def test_a_pin_that_excludes_mindspore_is_relaxed_with_a_note(run, port, before, after):
    conversion = run({"a.py": MODEL, "requirements.txt": f"# pins\n{before}\ntorch\n"})
    assert (port / "requirements.txt").read_text().split("\n")[1] == (after or before)
    assert [(found.code, found.line) for found in conversion.diagnostics] == [("TM254", 2)] * bool(after)
    assert not after or conversion.diagnostics[0].message in (port / "PORT_NOTES.md").read_text()
    listed = [
        Requirement(line.partition("  #")[0]) for line in (port / "requirements.txt").read_text().splitlines()[1:]
    ]
    assert any(one.name.lower() == "numpy" and not one.marker and "2.1" not in one.specifier for one in listed)


def test_included_files_are_relaxed_and_hashes_go(run, port):
    hashed = "six==1.16.0 \\\n    --hash=sha256:ab \\\n    --hash=sha256:cd\n    # via x\n-r deps/base.txt\n"
    files = {"requirements.txt": hashed, "deps/base.txt": "-c ../pins\n", "pins": "numpy==1.19.5\n"}
    assert codes(run({"a.py": MODEL, **files})) == [("pins", "TM254"), ("requirements.txt", "TM254")]
    assert (port / "requirements.txt").read_text().startswith("six==1.16.0\n    # via x\n-r deps/base.txt\n")
    assert (port / "pins").read_text() == "numpy<2\n"


def test_a_project_without_pytorch_keeps_its_pins(run, port):
    assert codes(run({"a.py": "print(1)\n", "requirements.txt": "numpy==1.19.5\n"})) == []
    assert (port / "requirements.txt").read_text() == "numpy==1.19.5\n"


@pytest.mark.parametrize(
    "line, needs",
    [
        ("accelerate>=0.20", True),
        ("sentence_transformers", True),
        ("pytorch-lightning==2.0  # trainer", True),
        ("transformers[torch]", True),
        ("git+https://github.com/openai/CLIP.git", True),
        ("-e git+https://example.com/a/b.git@main#egg=timm", True),
        ("transformers==4.40", False),
        ("einops", False),
        ("huggingface_hub", False),
        ("# timm", False),
    ],
)
def test_a_package_that_needs_pytorch_is_left_to_do(run, line, needs):
    left = run({"a.py": MODEL, "requirements.txt": f"torch\n{line}\n"}).left
    assert [(found.code, found.line, found.source_line) for found in left] == [("TM210", 2, line)] * needs


def test_an_installed_package_is_judged_by_its_metadata(run, port, tmp_path, monkeypatch):
    for name, needs in (("outer", "inner>=1"), ("inner", "torch")):
        make(tmp_path, {f"site/{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\nRequires-Dist: {needs}\n"})
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert codes(run({"a.py": MODEL, "requirements.txt": "outer\n"})) == [("requirements.txt", "TM210")]
    make(port, {"requirements.txt": BASE})
    assert not run().left


POETRY = """\
[tool.poetry.dependencies]
python = "^3.13"
torch = [
{version = "^2.0", platform = "linux", source = "cuda"},
{version = "^2.0", platform = "darwin"}
]
# pinned for the old pickles
numpy = "~1.23"
protobuf = { version = "^3.20 || ^4", optional = true }
pillow = "^10"
timm = "*"

[tool.poetry.dependencies.torchvision]
version = "^0.15"

[tool.poetry.group.dev.dependencies]
torchaudio = { version = "*", optional = true, extras = [
    "a",
] }
pytest = "^8"

[tool.poetry.extras]
audio = ["torchaudio", "protobuf"]
"""


def test_poetry(run, port):
    conversion = run({"a.py": MODEL, "pyproject.toml": POETRY})
    text = (port / "pyproject.toml").read_text()
    assert tomlkit.parse(text).unwrap()["tool"]["poetry"] == {
        "dependencies": {
            "python": ">=3.9,<3.13", "numpy": "<2", "protobuf": {"version": ">=7.34.1", "optional": True},
            "pillow": "^10", "timm": "*", "mindspore": ">=2.9,<2.11",
        },
        "group": {"dev": {"dependencies": {
            "pytest": "^8", "mindspore": {"version": ">=2.9,<2.11", "optional": True}, "numpy": "<2",
        }}},
        "extras": {"audio": ["mindspore", "protobuf"]},
    }  # fmt: skip
    assert "# pinned for the old pickles\nnumpy" in text
    found = [(one.line, one.code) for one in conversion.diagnostics]
    assert found == [(2, "TM254"), (8, "TM254"), (9, "TM254"), (11, "TM210")]


@pytest.mark.parametrize(
    "text",
    [
        '[tool.poetry.dependencies]\nsix = "*"\n[tool.black]\na = 1\n[tool.poetry.dependencies.torch]\nversion = "2"\n',
        '[tool.poetry.dependencies.torch]\nversion = "2"\n[tool.poetry.dependencies.six]\nversion = "*"\n',
        '[[tool.poetry.dependencies.torch]]\nversion = "2"\n[tool.poetry.dependencies]\nsix = "*"\n',
        '[tool.poetry.dependencies]\ntorch.version = "2"\ntorch.source = "cpu"\nsix = "*"',
        '[tool.poetry]\ndependencies = { "Torch" = "2", six = "*" }\n',
        '[tool.poetry]\ndependencies.torch = "2"\ndependencies.six = "*"\nname = "a"\n',
        '[tool.poetry.dependencies]\r\nsix = "*"\r\ntorch = [\r\n  { version = "2" }, # ]\r\n  ]',
    ],
)
def test_poetrys_table_however_it_is_spelled(run, port, text):
    run({"a.py": MODEL, "pyproject.toml": text})
    found = tomlkit.parse((port / "pyproject.toml").read_text()).unwrap()["tool"]["poetry"]["dependencies"]
    assert found.pop("six") and found == {"mindspore": ">=2.9,<2.11", "numpy": "<2"}


def install_requires(text):
    options = configparser.ConfigParser()
    options.read_string(text)
    return options["options"]["install_requires"].split()


WANTED = ["mindspore>=2.9,<2.11", "numpy<2", "accelerate"]


@pytest.mark.parametrize(
    "name, text, read",
    [
        (
            "pyproject.toml",
            '[project]\nrequires-python = "<3.9"\n'
            'dependencies = ["""torch>=2""", # ]\n \'numpy==1.23.5\', "accelerate"]\n'
            '[tool.uv.sources]\ntorch = [\n{ index = "cpu" },\n]\n',
            lambda text: tomlkit.parse(text)["project"]["dependencies"],
        ),
        (
            "Pipfile",
            '[packages]\ntorch = {version = "*"}\nnumpy = "==1.23.5"\naccelerate = "*"\n'
            '[requires]\npython_version = "3.8"',
            lambda text: [name + version.strip("*") for name, version in tomlkit.parse(text)["packages"].items()],
        ),
        (
            "setup.py",
            'found = dict(python_requires=">=3.13", install_requires=["torch", "numpy==1.23.5", "accelerate"])',
            lambda text: eval(text.partition("=")[2])["install_requires"],
        ),
        (
            "setup.cfg",
            "[options]\npython_requires = ==3.7.*\ninstall_requires = torch; numpy==1.23.5\n    accelerate\n",
            install_requires,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)  # fmt: skip
def test_every_kind_of_metadata_is_treated_alike(run, port, name, text, read):
    conversion = run({"a.py": MODEL, name: text})
    revised = (port / name).read_text()
    assert sorted(read(revised)) == sorted(WANTED) and "torch" not in revised
    assert sorted(found.code for found in conversion.diagnostics) == ["TM210", "TM254", "TM254"]


def test_toml_that_is_not_valid_is_named_and_left(run, port):
    text = '[project]\ndependencies = ["torch"\n'
    assert codes(run({"a.py": MODEL, "pyproject.toml": text})) == [("pyproject.toml", "TM203")]
    assert (port / "pyproject.toml").read_text() == text
