"""Run `check` on code in which each line that must be flagged ends in `# <- CODE`."""

import re
import textwrap

from torch2ms.check.job import check

HEADER = "import mindspore as ms\nfrom mindspore import nn, ops\n"


def write(folder, code, name="net.py", header=HEADER):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + textwrap.dedent(code), encoding="utf-8")
    return path


def assert_marked(folder, **options):
    marked = [
        (path.name, number, code)
        for path in sorted(folder.rglob("*.py"))
        for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1)
        for code in re.findall(r"<- (TM\d+)", line)
    ]
    found = check([folder], **options).diagnostics
    assert [(one.path.rpartition("/")[2], one.line, one.code) for one in found] == marked
