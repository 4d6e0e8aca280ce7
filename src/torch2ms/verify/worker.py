"""The start of a worker process: `python worker.py JOB [MODULE]`.

It is run by its path, so the environment needs a framework and NumPy, but not torch2ms.
"""

from __future__ import annotations

import importlib
import os
import sys
import types


def main() -> None:
    package = types.ModuleType("torch2ms")
    package.__path__ = [os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]
    sys.modules["torch2ms"] = package
    if sys.path and os.path.abspath(sys.path[0]) == os.path.dirname(os.path.abspath(__file__)):
        del sys.path[0]
    importlib.import_module((*sys.argv, "torch2ms.verify.session")[2]).run(sys.argv[1])


if __name__ == "__main__":
    main()
