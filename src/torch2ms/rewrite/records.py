"""What goes into the rewriter and what comes out."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from ..diagnostics import Diagnostic


@dataclass(frozen=True)
class Source:
    """One Python file, or the code cells of a notebook joined. Its lines end in LF."""

    #: Relative to the project's root, with forward slashes.
    path: str
    text: str
    #: The statement that binds the name `ms_support` in this file.
    support_import: str = "import ms_support"
    is_notebook: bool = False
    #: The file is packaged for others to import, so its functions have callers out of sight.
    is_shipped: bool = False
    #: When `support_import` needs the plain import to fall back on, since the file may start outside its package.
    starts_alone: Literal["never", "as a script", "always"] = "never"
    #: For a file of a library: the dotted name of its package.
    package: str | None = None

    def needs_fallback(self, is_script: bool) -> bool:
        return self.starts_alone == "always" or (self.starts_alone == "as a script" and is_script)


@dataclass
class Converted:
    path: str
    text: str
    diagnostics: list[Diagnostic] = field(default_factory=list)
    #: The names of `ms_support` that the text uses; `support_package` builds them.
    support: set[str] = field(default_factory=set)
    #: How often each PyTorch API was converted.
    apis: Counter[str] = field(default_factory=Counter)
    #: The quirks that the port does not correct, by name, each with the lines that can meet it.
    differences: dict[str, list[Diagnostic]] = field(default_factory=dict)
    #: The file is run rather than imported.
    is_script: bool = False
    #: With a target: whose names the layers of its program give their weights, "mindspore" or "pytorch".
    weight_names: set[str] = field(default_factory=set)
    #: Set, with the text unchanged, if the file is not valid Python 3 or is nested too deeply.
    error: SyntaxError | RecursionError | None = None
    #: What the converter raised, if it failed on the file. The text then raises, and there is a diagnostic.
    fault: Exception | None = None

    def __getstate__(self) -> dict[str, object]:
        """A worker sends only the words of a fault, since not every exception can be pickled."""
        return {**vars(self), "fault": self.fault and RuntimeError(repr(self.fault))}
