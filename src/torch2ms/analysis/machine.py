"""What was measured on the machine that a port is for. The empty record asks for a portable port."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Final

#: Stands for every quirk or API that has no entry.
OTHERS: Final = "*"
#: Of a quirk. An unmended one is present, and its mend does not help.
PRESENT, ABSENT, UNMENDED = STATES = ("present", "absent", "unmended")
#: The forms of an API: that of a portable port, that of `mindspore.mint`, and that of `ms_support`.
USUAL, MINT, HELPER = FORMS = ("usual", "mint", "helper")
#: Of a form's samples. Where some raise, the others agree.
AGREES, SOME_RAISE, RAISES, DIFFERS, UNTRIED = OUTCOMES = ("agrees", "some-raise", "raises", "differs", "untried")


@dataclass(frozen=True)
class Machine:
    mindspore: str = ""
    device: str = ""
    quirks: Mapping[str, str] = field(default_factory=dict)
    apis: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.mindspore)

    def __str__(self) -> str:
        return f"MindSpore {self.mindspore} on {self.device}"

    def state(self, quirk: str) -> str:
        return self.quirks.get(quirk) or self.quirks.get(OTHERS, PRESENT)

    def outcome(self, api: str, form: str) -> str:
        return self.apis.get(api, {}).get(form) or self.apis.get(OTHERS, {}).get(form, UNTRIED)

    def fails(self, api: str) -> bool:
        """The usual form is of no use here."""
        return self.outcome(api, USUAL) in (RAISES, DIFFERS)

    def without_mint(self) -> Machine:
        apis = {api: {form: forms[form] for form in forms.keys() - {MINT}} for api, forms in self.apis.items()}
        return replace(self, apis=apis)


PORTABLE: Final = Machine()
