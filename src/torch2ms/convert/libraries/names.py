"""The names by which a project may pick a part of a library at run time, such as that of a pretrained model."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...analysis.syntax import COMMENT_OR_STRING, is_comment
from .. import other_files
from ..sources import Project

_NAME = re.compile(r"[\w./~-]{1,200}")
_MODEL_FILES = ("*config.json", "model_index.json", "modules.json", "*/*config.json")
#: They hold all the words of a language.
_VOCABULARY = re.compile(r"(tokenizer|.*vocab.*|.*merges.*)\.\w+")


def shown_by(project: Project, arguments: Iterable[str]) -> tuple[set[str], set[str]]:
    """The names in its code, its configuration and its models'; and those of them for which no model was found."""
    names = {name for text in (*arguments, *_texts(project)) for name in _NAME.findall(text)}
    pending, unexplained = list(names), set()
    for name in pending:
        files = [file for folder in _folders(project.root, name) for each in _MODEL_FILES for file in folder.glob(each)]
        fresh = {text for file in files for text in _values_in(file) if _NAME.fullmatch(text)} - names
        names |= fresh
        pending += [text for text in fresh if "/" in text]  # the base of an adapter
        unexplained.update([] if files else [name])
    return names, unexplained


def _texts(project: Project) -> Iterator[str]:
    for document in project.documents.values():
        literals = (match[0] for match in COMMENT_OR_STRING.finditer(document.text) if not is_comment(match))
        yield from (literal for literal in literals if " " not in literal)
    for path in (project.root / name for name in project.others):
        if other_files.is_searched(path) and not _VOCABULARY.fullmatch(path.name):
            if path.suffix.lower() == ".json":
                yield from (text for text in _values_in(path) if " " not in text)
            else:
                yield _text_of(path)


def _text_of(path: Path) -> str:
    with suppress(OSError):
        if path.stat().st_size <= other_files.MAX_BYTES:
            return path.read_text("utf-8-sig", "replace")
    return ""


def _values_in(path: Path) -> list[str]:
    with suppress(ValueError, RecursionError):
        return list(_strings(json.loads(_text_of(path))))
    return []


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [member for key, member in value.items() if key not in ("id2label", "added_tokens_decoder")]
    if isinstance(value, str):
        yield value
    for member in value if isinstance(value, list) else ():
        yield from _strings(member)


def _folders(root: Path, name: str) -> list[Path]:
    """Where a model of this name may be: in a folder, or in the cache of the Hugging Face hub."""
    if not name.strip("./~"):
        return []
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    hub = Path(os.path.expanduser(os.environ.get("HF_HUB_CACHE") or Path(os.environ.get("HF_HOME") or cache, "hub")))
    snapshots = (hub / f"models--{name.replace('/', '--')}" / "snapshots").glob("*")
    return [folder for folder in (root / os.path.expanduser(name), *snapshots) if os.path.isdir(folder)]


def suggests(name: str, family: str) -> bool:
    """The name of a model that is not on this machine has a family's in it, as `org/distilgpt2` has `gpt2`."""
    last = re.sub(r"[_.]", "-", name.lower()).rpartition("/")[2]
    family = family.replace("_", "-")
    return f"-{family}-" in f"-{last}-" or ("/" in name and len(family) > 3 and family in last)
