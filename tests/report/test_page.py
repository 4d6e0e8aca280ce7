"""The report, as Chromium shows it."""

import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from torch2ms.diagnostics import Diagnostic
from torch2ms.report.files import write_report
from torch2ms.report.outcomes.verification import Difference, Failure, LayerError, Lines, Verification

MARKUP = "</td></title></svg><script>document.title='ran'</script><img src=x> & {{ 1 + 1 }} 层"
# The page forbids scripts, so a frame around it does the measuring.
PROBE = """<iframe src="report.html" width="1100" onload="
const page = this.contentDocument, box = (name) => page.querySelector(name).getBoundingClientRect();
document.body.textContent = JSON.stringify({
  title: page.title, text: page.body.innerText, foreign: page.querySelectorAll('script, img, link, a').length,
  tops: ['#verdict', '#left', '#errors', '#sources'].map((name) => box(name).top),
  bars: [...page.querySelectorAll('#errors rect')].map((bar) => bar.getBoundingClientRect().height),
  curves: [...page.querySelectorAll('#losses polyline')].map((line) => line.points.length),
  sides: [...page.querySelectorAll('#sources td.blamed')].map((cell) => cell.getBoundingClientRect().left),
  overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth })"></iframe>"""


def differing():
    place = Lines("train.py", 2, 2)
    first = Difference(
        "forward", MARKUP, "net", "TM403", "differs", 1, "training", place, place, [], 0.3, 4e-5, 2e6, [MARKUP]
    )
    return Verification(
        "differs",
        first,
        layers=[
            LayerError("conv", "Conv2d", 0.0, 4e-5),
            LayerError("fc", "Linear", 1e-7, 4e-5),
            LayerError(MARKUP, "", 0.3, 4e-5),
        ],
        losses={"original": [2.0, 1.5, 1.0], "port": [2.0, 1.9, float("nan")]},
        sources={side: {"train.py": f"import {side}\nx = '{MARKUP}{'long' * 200}'\n"} for side in ("original", "port")},
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Debian's chromium")
def test_the_page_in_chromium(tmp_path):
    write_report(tmp_path, differing(), left=[Diagnostic("TM101", "train.py", 2, 1, MARKUP, MARKUP, MARKUP)])
    (tmp_path / "probe.html").write_text(PROBE)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --allow-file-access-from-files"
    command = ["chromium", *options.split(), f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=300
    ).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["title"], seen["foreign"], seen["overflows"]) == ("torch2ms: differs", 0, False)
    assert seen["text"].count(MARKUP) >= 8
    assert seen["tops"] == sorted(seen["tops"])
    assert 0 < seen["bars"][0] < seen["bars"][1] < seen["bars"][2]
    assert seen["curves"] == [3, 2]
    assert seen["sides"][0] + 400 < seen["sides"][1]


def test_a_later_report_replaces_all_of_an_earlier_one(tmp_path):
    write_report(tmp_path, differing(), [np.ones(3)])
    assert (tmp_path / "batch.npz").is_file()
    page = write_report(tmp_path, Verification("failed", failure=Failure("port", "ValueError: <b>", "fc")))
    assert "ValueError: &lt;b&gt;" in page.read_text() and "http:" not in page.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "report.html"]
    assert json.loads((tmp_path / "manifest.json").read_text())["verdict"] == "failed"
