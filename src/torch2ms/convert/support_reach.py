"""The code that may use a port's `ms_support`: what this run writes, and what the owner has written."""

from __future__ import annotations

import re

from ..bundle import Reach
from ..bundle.index import support_sources
from ..bundle.joining import JOINED_FILES
from ..project.documents import read_sources
from ..project.notebook import Notebook
from .draft import Draft
from .imports import RELATIVE, outside_imports
from .kept_helpers import _code_files
from .port import Port

_INNER_MODULE = re.compile(r"\b(?:from|import) [\w.]*ms_support\.\w|\bmend_\w")
_THROUGH_A_MODULE = re.compile(r"\bms_support\.(\w+)\.")


def reach_of(draft: Draft, port: Port | None) -> Reach:
    documents = draft.project.documents
    texts = [_port_text(draft, name) for name in documents]
    # The owner of a notebook adds cells as they go.
    is_open = not draft.scripts.names or draft.project.is_packaged or Notebook in map(type, documents.values())
    if port and port.manifest.support_home is not None:
        known = port.manifest.files
        names = _code_files(port.root, bool(draft.target.lone))
        edited = {name for name in {*names, *known} if name.endswith((".py", ".ipynb")) and _is_kept(draft, port, name)}
        edits_support = not port.force and any("ms_support/" in name and name in known for name in edited)
        own = list(read_sources(port.root, sorted(name for name in edited if "ms_support/" not in name)).values())
        if any(map(_names_a_module, own)) or (edits_support and not any(n.endswith(JOINED_FILES) for n in known)):
            return Reach()  # such code relies on the files as they are
        texts += own
        is_open = is_open or any(name.endswith(".ipynb") for name in edited)
    has_libraries = not is_open and bool(outside_imports(texts, documents) - {"mindspore", "ms_support", RELATIVE})
    return Reach(texts, is_open, may_join=True, has_libraries=has_libraries)


def _names_a_module(text: str) -> bool:
    modules = {name.partition(".")[0] for name in support_sources()}
    return bool(_INNER_MODULE.search(text)) or not modules.isdisjoint(_THROUGH_A_MODULE.findall(text))


def _port_text(draft: Draft, name: str) -> str:
    document, data = draft.project.documents[name], draft.files[draft.target.port_name(name)].data
    return document.text if data is None else data.decode(document.file.encoding, "replace")


def _is_kept(draft: Draft, port: Port, name: str) -> bool:
    """The port's file holds code that this run does not write."""
    if name not in port.manifest.files:
        return True
    if not (port.root / name).exists():
        return False
    is_rewritten = (
        name in draft.files or "ms_support/" in name or not (draft.target.lone or port.manifest.files[name].lone)
    )
    return not is_rewritten or (port.is_edited(name) and not port.force)
