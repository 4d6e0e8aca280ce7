"""Small projects for the tests of `convert`."""

import json
import subprocess
import sys

MODEL = "import torch.nn as nn\n\n\nclass Net(nn.Module):\n\tdef forward(self, 输入):  # 前向传播\n\t\treturn 输入\n"
#: Each needs a different part of ms_support.
EINSUM = 'import torch\n\n\ndef f():\n    return torch.einsum("ii", torch.eye(2))\n'
LOAD = "import torch\n\n\ndef f(path):\n    return torch.load(path)\n"
MAIN = '\n\nif __name__ == "__main__":\n    print(float(f()))\n'

_RUNNER = """
import contextlib, io, json, os, runpy, sys
sys.modules.update(dict.fromkeys(["torch", "torch2ms"]))
import mindspore
base = list(sys.path[1:])
for folder, how, what in json.loads(sys.argv[1]):
    os.chdir(folder)
    sys.path_importer_cache.pop(".", None)
    sys.path[:] = [os.path.abspath(os.path.dirname(what) if how == "script" else "."), *base]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            {"script": runpy.run_path, "module": runpy.run_module}[how](what, run_name="__main__")
        except Exception as error:
            print(repr(error))
    print("=", printed.getvalue().strip())
    for name, module in list(sys.modules.items()):
        if sys.argv[2] in repr(getattr(module, "__spec__", "")):
            del sys.modules[name]
"""


def make(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def codes(conversion):
    return [(found.path, found.code) for found in conversion.diagnostics]


def printed_by(root, starts):
    """What each (folder, "script" or "module", name) under `root` prints. One process, since MindSpore loads slowly."""
    listed = json.dumps([(str(root / folder), how, what) for folder, how, what in starts])
    run = subprocess.run([sys.executable, "-c", _RUNNER, listed, str(root)], capture_output=True, text=True, check=True)
    return [line[2:] for line in run.stdout.splitlines() if line.startswith("= ")]
