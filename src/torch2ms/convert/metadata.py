"""Packaging metadata: require MindSpore in place of PyTorch, and ship `ms_support`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator

from .requirements import MINDSPORE, NUMPY, is_pytorch, needs_numpy_2

NAMES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")

_STRING = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[][(){{}}]")
_REQUIREMENT_LIST = re.compile(
    r"(?:requi|depend|deps|reqs|extras)[\w-]{0,30}[\"']?\s*(?::[^=\n]{1,30})?[=:]\s*(?=[\[({])", re.IGNORECASE
)
_LIST_TABLE = re.compile(r"^\[(?:project\.optional-dependencies|dependency-groups)\]\s*?\n(?:(?!\[).*\n?)*", re.M)
_KEY_TABLE = re.compile(r"^\[(?:tool\.poetry\.[\w.-]*dependencies|(?:dev-)?packages)\]\s*?\n(?:(?!\[).*\n?)*", re.M)
_INI_OPTION = re.compile(
    r"^(?:\w*_requires?\s*=.*\n?(?:[ \t]+.*\n?)*|\[options\.extras_require\]\n(?:(?!\[).*\n?)*)", re.M
)


def declares_package(name: str, text: str) -> bool:
    """The file says how to build a distribution, and not only how to run tools."""
    signs = {
        "pyproject.toml": r"^\[(?:project|build-system|tool\.poetry)\]",
        "setup.cfg": r"^\[options\]",
        "setup.py": r"\bsetup\s*\(",
    }
    return name in signs and re.search(signs[name], text, re.MULTILINE) is not None


def rewrite(file_name: str, text: str) -> str:
    if file_name == "setup.cfg":
        return _INI_OPTION.sub(lambda option: _rewrite_ini(option[0]), text)
    if file_name != "setup.py":
        text = _KEY_TABLE.sub(lambda table: _rewrite_keys(table[0]), text)
        text = _LIST_TABLE.sub(lambda table: _in_lists(table[0], re.compile(r"=\s*(?=\[)"), _rewrite_items), text)
    return _in_lists(text, _REQUIREMENT_LIST, _rewrite_items)


def ship_support(file_name: str, text: str, package: str, folders: Iterable[str], beside: str | None = None) -> str:
    """Add the support packages where a build tool is given each by name. A new `package` joins `beside`."""
    names = [f"{package}.{folder.replace('/', '.')}" for folder in folders]
    if beside and file_name == "pyproject.toml" and "[tool.setuptools" not in text:
        # Poetry and Hatch list top packages only: `{ include = "lib", from = "src" }`, `"src/lib"`.
        word = rf"(?<=[\"'/]){re.escape(beside)}(?=[\"'])"
        item = re.compile(rf"\{{[^{{}}]*{word}[^{{}}]*\}}|[\"'][\w/]*{word}[\"']")
        return _in_lists(
            text,
            re.compile(r"\b(?:packages|includes)\s*=\s*(?=\[)"),
            lambda items: item.sub(lambda found: f"{found[0]}, {re.sub(word, package, found[0])}", items, count=1),
        )
    if beside:
        package, names = beside, [package, *names]
    if file_name == "setup.cfg":
        listed = re.compile(rf"^packages\s*=(?:[\s\w.,]*?[\s,])?{re.escape(package)}(?=\s*,|[ \t]*$)", re.MULTILINE)
        return listed.sub(lambda match: match[0] + _ini_separator(match[0]).join(["", *names]), text, count=1)
    if file_name == "pyproject.toml" and "[tool.setuptools" not in text:
        return text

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


def _rewrite_items(text: str) -> str:
    """In each list, the first item that is PyTorch becomes MindSpore and the others go."""
    pieces, at, replaced = [], 0, False
    for token in _TOKEN.finditer(text):
        replaced = replaced and token[0] not in "[("
        after = re.compile(r"[ \t]*,[ \t]*|(?=(?:\s|#[^\n]*)*[])])").match(text, token.end())
        if token[0][0] not in "\"'" or not after:
            continue
        quote, requirement, before = token[0][0], token[0][1:-1], text[at : token.start()]
        if is_pytorch(requirement) and replaced:
            is_alone = re.search(r"\n[ \t]*\Z", before) and text.startswith("\n", after.end())
            pieces.append(before[: before.rfind("\n")] if is_alone else before)
            at = after.end()
        elif is_pytorch(requirement):
            pieces += [before, f"{quote}{MINDSPORE}{quote}, {quote}{NUMPY}{quote}"]
            at, replaced = token.end(), True
        elif needs_numpy_2(requirement) and re.search(r"[\"']torch", text):
            pieces += [before, f"{quote}numpy{quote}"]
            at = token.end()
    return "".join(pieces) + text[at:]


def _rewrite_keys(table: str) -> str:
    """A table of `name = "version"`, as Poetry and Pipenv have them."""
    entries = re.findall(r"[^\n]*=[ \t]*\[[^\n]*\n(?:[ \t]+[^\n]*\n)+\][^\n]*\n?|[^\n]*\n|[^\n]+", table)
    keys = [entry.partition("=")[0].strip(" \t\"'") if "=" in entry else "" for entry in entries]
    first = next((index for index, key in enumerate(keys) if is_pytorch(key)), None)
    if first is None:
        return table
    entries[first] = "".join(re.sub(r"\w+", r'\g<0> = "', pin, count=1) + '"\n' for pin in (MINDSPORE, NUMPY))
    keys[first] = ""
    return "".join(entry for entry, key in zip(entries, keys) if key != "numpy" and not is_pytorch(key))


def _rewrite_ini(options: str) -> str:
    lines, replaced = [], False
    for line in options.splitlines(keepends=True):
        key = re.match(r"\w[\w-]*\s*=[ \t]*", line)
        start = key.end() if key else len(line) - len(line.lstrip(" \t"))
        lead, replaced = line[:start], replaced and not key
        items = [item.strip() for item in line[start:].split(";")] if key else [line[start:].strip()]
        if not any(map(is_pytorch, items)):
            lines.append(line)
            continue
        items = [*(() if replaced else (MINDSPORE, NUMPY)), *(item for item in items if not is_pytorch(item))]
        lines += [lead + f"\n{'    ' if key else lead}".join(items) + "\n"] if items else []
        replaced = True
    return "".join(lines)


def _ini_separator(option: str) -> str:
    return option[option.rfind("\n") :].rstrip("\n").replace(option.split()[-1], "") if "\n" in option else ", "
