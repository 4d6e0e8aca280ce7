"""The manual's links work, and each Chinese page has the structure of its English version."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
FENCE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def prose(page: Path) -> str:
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def headings(page: Path) -> list[tuple[str, str]]:
    return re.findall(r"^(#+) (.+)", prose(page), re.MULTILINE)


def links(page: Path) -> list[str]:
    return re.findall(r"\]\((?!https?:)([^) ]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def structure(page: Path) -> dict[str, object]:
    commands = re.findall(r"^    (\S.*?)(?: +# .*)?$", prose(page), re.MULTILINE)
    return {
        "headings": [level for level, _ in headings(page)],
        "code": [*FENCE.findall(page.read_text(encoding="utf-8")), *commands],
        "links": [re.sub(r"(?<=guide\.md)#.*", "", link.replace(".zh-CN", "")) for link in links(page)],
        "rows and items": re.findall(r"^[|-]", prose(page), re.MULTILINE),
    }


@pytest.mark.parametrize("english", ["README.md", "docs/guide.md"])
def test_a_chinese_page_is_in_step_with_the_english_one(english):
    assert structure((ROOT / english).with_suffix(".zh-CN.md")) == structure(ROOT / english)


def test_each_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in links(page):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            titles = [title for _, title in headings(target)] if anchor and target.exists() else []
            anchors = ["", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)]
            if not target.exists() or anchor not in anchors:
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
