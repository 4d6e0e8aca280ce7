"""What is special about some libraries. All others need no record."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Record:
    #: The versions that the record was made for.
    versions: str
    #: The package whose children a name picks at run time. A port has only those that the project shows.
    families: str = ""
    #: Packages that are taken whole, since the library searches them by name.
    searched: tuple[str, ...] = ()
    #: New bodies, in the port's terms, for functions that do what no conversion can follow. By dotted name.
    bodies: dict[str, str] = field(default_factory=dict)


RECORDS = {
    "transformers": Record(">=4.51,<4.52 || >=5.27,<6", families="transformers.models"),
    "diffusers": Record(">=0.35,<1", families="diffusers.pipelines", searched=("diffusers.schedulers",)),
}
