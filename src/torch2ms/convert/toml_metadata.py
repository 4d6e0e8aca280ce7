"""`pyproject.toml` and `Pipfile`, edited with their comments and layout kept."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..diagnostics import files
from .pins import NUMPY, Revision, excludes_numpy_2, is_pytorch, name_of

#: The dotted keys of lists of requirements, and of tables from a name to its versions, as Poetry and Pipenv have them.
_LIST = re.compile(r"(?!tool\.poetry\.).*(?:requires|depend|deps)[\w-]*(?:\.[^.]+)?")
_TABLE = re.compile(r"tool\.poetry\.(?:group\..+\.|dev-)?dependencies|(?:dev-)?packages")
_SHIPPED = re.compile(r"tool\.(?:poetry|pdm\.build|hatch\.build(?:\.targets\.\w+)?)\.(?:packages|includes)")


def rewrite(text: str, revision: Revision) -> str:
    try:
        document = tomlkit.parse(text)
    except (TOMLKitError, RecursionError) as error:
        revision.findings.append((files.UNREADABLE, f"is not valid TOML, so it is copied as it is: {error}", "torch"))
        return text
    for path, table, key in list(_entries(document)):
        value = table.get(key)
        if isinstance(value, dict) and _TABLE.fullmatch(path):
            _revise_table(value, revision)
        elif isinstance(value, list) and _LIST.fullmatch(path):
            _revise_list(value, revision.listed([item if isinstance(item, str) else "" for item in value]))
        elif isinstance(value, list) and path.startswith("tool.poetry.extras."):
            first = next((item for item in value if is_pytorch(str(item))), None)
            _revise_list(
                value, [["mindspore"] if item is first else [item] * (not is_pytorch(str(item))) for item in value]
            )
        elif path == "project.requires-python" and (versions := revision.relaxed("python", [str(value)], str(value))):
            table[key] = versions
        elif path == "requires.python_version" and revision.relaxed("python", [f"=={value}.*"], str(value)):
            del table[key]  # Pipenv takes no range
        elif path == f"tool.uv.sources.{key}" and is_pytorch(key):
            del table[key]
    return tomlkit.dumps(document)


def ship_support(text: str, package: str, names: list[str], beside: str | None) -> str:
    """Setuptools lists every package, and gets `names`. Other tools list top packages, and get one that is new."""
    try:
        document = tomlkit.parse(text)
    except (TOMLKitError, RecursionError):
        return text
    for path, table, key in _entries(document):
        items = table[key]
        if not isinstance(items, list):
            continue
        if path in ("tool.setuptools.packages", "tool.setuptools.packages.find.include"):
            added = [package, *names] if beside else names
            _revise_list(items, [[item, *added] if item == (beside or package) else [item] for item in items])
        elif beside and _SHIPPED.fullmatch(path):  # `{ include = "lib", from = "src" }`, `"src/lib"`
            word = re.compile(rf"(?<=[\"'/]){re.escape(beside)}(?=/?[\"'])")
            for item in [item for item in items if word.search(item.as_string())][:1]:
                items.append(tomlkit.value(word.sub(package, item.as_string())))
    return tomlkit.dumps(document)


def _entries(table: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """The dotted name, the table and the key of every value."""
    for key, value in table.items():
        yield prefix + key, table, key
        if isinstance(value, dict):
            yield from _entries(value, f"{prefix}{key}.")


def _revise_list(items: Any, revised: list[list[str]]) -> None:
    for index, group in reversed(list(enumerate(revised))):
        for item in reversed(group[1:]):
            items.insert(index + 1, item)
        if not group:
            del items[index]
        elif isinstance(items[index], str) and items[index] != group[0]:
            items[index] = group[0]


def _revise_table(table: Any, revision: Revision) -> None:
    dropped = [table.pop(key) for key in list(table) if revision.drops(key)]
    for key, value in list(table.items()):
        variants = [
            {"version": v} if isinstance(v, str) else v for v in (value if isinstance(value, list) else [value])
        ]
        variants = [variant for variant in variants if isinstance(variant, dict)]
        revision.check(name_of(key), [str(extra) for variant in variants for extra in variant.get("extras", ())])
        for variant in variants:
            written = str(variant.get("version", "*"))
            if versions := revision.relaxed(name_of(key), _specifiers(written), written):
                variant["version"] = versions
                if isinstance(value, str):
                    table[key] = versions
    if not dropped:
        return
    if "mindspore" not in map(name_of, table):
        versions = revision.versions["mindspore"]
        is_optional = all(isinstance(value, dict) and value.get("optional") for value in dropped)
        table["mindspore"] = (
            tomlkit.value(f'{{ version = "{versions}", optional = true }}') if is_optional else versions
        )
    numpy = next((key for key in table if name_of(key) == "numpy"), "numpy")
    bound = table.get(numpy, "*")
    written = str(bound.get("version", "*") if isinstance(bound, dict) else bound)
    if not all(excludes_numpy_2(f"numpy{specifier}") for specifier in _specifiers(written)):
        table[numpy] = NUMPY.removeprefix("numpy")


def _specifiers(constraint: str) -> list[str]:
    """Poetry's alternatives, each as a standard specifier."""

    def standard(operator: str, version: str) -> str:
        numbers = [int(number) for number in re.findall(r"\d+", version)[:3]]
        if operator not in ("^", "~") or not numbers:
            return "" if version == "*" else f"{'==' if operator in ('', '=') else operator}{version}"
        first_set = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
        last = first_set if operator == "^" else min(1, len(numbers) - 1)
        return f">={version},<{'.'.join(map(str, [*numbers[:last], numbers[last] + 1]))}"

    parts = (re.findall(r"([<>=!~^]*)\s*([\w.*+!]+)", choice) for choice in re.split(r"\|+", constraint))
    return [",".join(standard(*part) for part in choice) for choice in parts]
