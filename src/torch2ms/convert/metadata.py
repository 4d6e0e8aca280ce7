"""Packaging metadata: require MindSpore in place of PyTorch, and ship `ms_support`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from . import toml_metadata
from .pins import Revision

NAMES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[][(){{}}]")
_ITEM_END = re.compile(r"[ \t]*,[ \t]*|(?=(?:\s|#[^\n]*)*[])])")
_REQUIREMENT_LIST = re.compile(
    r"(?:requi|depend|deps|reqs|extras)[\w-]{0,30}[\"']?\s*(?::[^=\n]{1,30})?[=:]\s*(?=[\[({])", re.IGNORECASE
)
_PYTHON_VERSIONS = re.compile(r"(\bpython_requires\s*=\s*[\"']?)([<>=~!][\w.*,<>=~! ]*\w(?:\.\*)?)")
_INI_OPTION = re.compile(
    r"^(?:(?!python_)\w*_requires?\s*=.*\n?(?:[ \t]+.*\n?)*|\[options\.extras_require\]\n(?:(?!\[).*\n?)*)", re.M
)


def declares_package(name: str, text: str) -> bool:
    """The file says how to build a distribution, and not only how to run tools."""
    signs = {
        "pyproject.toml": r"^\[(?:project|build-system|tool\.poetry)\]",
        "setup.cfg": r"^\[options\]",
        "setup.py": r"\bsetup\s*\(",
    }
    return name in signs and re.search(signs[name], text, re.MULTILINE) is not None


def rewrite(file_name: str, text: str, revision: Revision | None = None) -> str:
    revision = revision or Revision()
    if not file_name.startswith("setup."):
        return toml_metadata.rewrite(text, revision)
    text = _PYTHON_VERSIONS.sub(lambda m: m[1] + (revision.relaxed("python", [m[2]], m[2]) or m[2]), text)
    if file_name == "setup.cfg":
        return _INI_OPTION.sub(lambda option: _rewrite_ini(option[0], revision), text)
    return _in_lists(text, _REQUIREMENT_LIST, lambda items: _rewrite_items(items, revision))


def ship_support(file_name: str, text: str, package: str, folders: Iterable[str], beside: str | None = None) -> str:
    """Add the support packages where a build tool is given each by name. A new `package` joins `beside`."""
    names = [f"{package}.{folder.replace('/', '.')}" for folder in folders]
    if not file_name.startswith("setup."):
        return toml_metadata.ship_support(text, package, names, beside)
    if beside:
        package, names = beside, [package, *names]
    if file_name == "setup.cfg":
        listed = re.compile(rf"^packages\s*=(?:[\s\w.,]*?[\s,])?{re.escape(package)}(?=\s*,|[ \t]*$)", re.MULTILINE)
        return listed.sub(lambda match: match[0] + _ini_separator(match[0]).join(["", *names]), text, count=1)

    def add(items: str) -> str:
        own = re.compile(rf"([\"']){re.escape(package)}\1")
        return own.sub(
            lambda match: ", ".join(match[1] + name + match[1] for name in (package, *names)), items, count=1
        )

    return _in_lists(text, re.compile(r"\b(?:packages|include)\s*=\s*(?=[\[(])"), add)


def _in_lists(text: str, opening: re.Pattern[str], change: Callable[[str], str]) -> str:
    pieces, at = [], 0
    for start, end in _brackets(text, opening):
        pieces += [text[at:start], change(text[start:end])]
        at = end
    return "".join(pieces) + text[at:]


def _brackets(text: str, opening: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The span of the bracket after each match of `opening`."""
    at = 0
    while match := opening.search(text, at):
        depth, at = 0, len(text)
        for token in _TOKEN.finditer(text, match.end()):
            depth += (token[0] in "[({") - (token[0] in "])}")
            if depth == 0:
                at = token.end()
                yield match.end(), at
                break


def _rewrite_items(text: str, revision: Revision) -> str:
    """Revise each list of strings within a bracket of Python."""
    lists: list[list[tuple[re.Match[str], int]]] = []
    for token in _TOKEN.finditer(text):
        if token[0] in "[({":
            lists.append([])
        elif token[0][0] in "\"'" and (after := _ITEM_END.match(text, token.end())):
            lists[-1].append((token, after.end()))
    pieces, at = [], 0
    for items in lists:
        for (token, end), revised in zip(items, revision.listed([token[0][1:-1] for token, _ in items])):
            quote, before = token[0][0], text[at : token.start()]
            if revised:
                pieces += [before, ", ".join(f"{quote}{item}{quote}" for item in revised)]
                at = token.end()
            else:
                is_alone = re.search(r"\n[ \t]*\Z", before) and text.startswith("\n", end)
                pieces.append(before[: before.rfind("\n")] if is_alone else before)
                at = end
    return "".join(pieces) + text[at:]


def _rewrite_ini(options: str, revision: Revision) -> str:
    """An option's list is on its own line, with semicolons, or on the indented lines below."""

    def revise(option: re.Match[str]) -> str:
        first = [item.strip() for item in option["first"].split(";") if item.strip()]
        rest = option["rest"].splitlines()[1:]
        items = [*first, *(line.strip() for line in rest)]
        revised = revision.listed(items)
        if revised == [[item] for item in items]:
            return option[0]
        indent = next((line[: len(line) - len(line.lstrip())] for line in rest if line.strip()), "    ")
        lines = [item for group in revised for item in group]
        head = option["key"] + lines.pop(0) if first and lines else option["key"].rstrip()
        return "".join([head, *(f"\n{indent}{line}".rstrip(" \t") for line in lines)])

    return re.sub(r"^(?P<key>\w[\w-]*\s*=[ \t]*)(?P<first>.*)(?P<rest>(?:\n[ \t]+.*)*)", revise, options, flags=re.M)


def _ini_separator(option: str) -> str:
    return option[option.rfind("\n") :].rstrip("\n").replace(option.split()[-1], "") if "\n" in option else ", "
