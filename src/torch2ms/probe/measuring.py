"""The rounds of a probe: the quirks, the usual forms, and then the other forms."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

from .. import quirks, rules
from ..analysis.machine import (
    ABSENT,
    AGREES,
    DIFFERS,
    HELPER,
    MINT,
    PRESENT,
    RAISES,
    SOME_RAISE,
    UNMENDED,
    UNTRIED,
    USUAL,
    Machine,
)
from ..bundle.package import mends_on_import
from ..rewrite.records import Converted
from ..rules.mint.calls import counterparts
from .odd_inputs import ODD_INPUTS, SHARED
from .running import Worker
from .samples import convert_sample, key_of, portable_port

#: How many of an API's samples get odd inputs.
_ODD_SAMPLES = 4


class Trial(NamedTuple):
    sample: str
    converted: Converted
    outcome: str
    cause: str

    @property
    def has_failed(self) -> bool:
        return self.outcome in (RAISES, DIFFERS)


@dataclass
class Measurement:
    worker: Worker
    #: The samples by API, and PyTorch's results by sample.
    samples: dict[str, list[str]]
    wanted: dict[str, Any]
    step: Callable[[], None]
    quirks: dict[str, str] = field(default_factory=dict)
    apis: dict[str, dict[str, str]] = field(default_factory=dict)
    #: For each form that did not agree: its first such sample, and what happened.
    failures: dict[str, dict[str, str]] = field(default_factory=dict)
    usual: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def machine(self) -> Machine:
        """With what is known of the quirks, and the usual form of every API."""
        return Machine(self.worker.mindspore, self.worker.device, self.quirks)

    def measure(self) -> Machine:
        self._try_quirks()
        for api, samples in self.samples.items():
            self.usual[api] = [self._try(sample, self.machine) for sample in samples]
            self.step()
        self.worker.stop()
        for trials in self.usual.values():
            trials[:] = [self._try_again(trial.sample) if trial.has_failed else trial for trial in trials]
        for api, trials in self.usual.items():
            self._note(api, USUAL, [trial for trial in trials if not self._is_anothers_fault(api, trial)])
            if self.apis[api][USUAL] not in (AGREES, UNTRIED) and rules.by_name()[api].runtime:
                self._note(api, HELPER, [self._try(trial.sample, self._with(api, HELPER)) for trial in trials])
            if api in counterparts():
                self._try_mint(api)
                self.step()
        return replace(self.machine, apis=self.apis)

    def _try_quirks(self) -> None:
        """A defect may leave a kernel spoilt, so each part has a new process."""
        for name, quirk in quirks.by_name().items():
            outcome, _ = self.worker.run({"reproducer": quirk.reproducer, "mends": []})
            self.quirks[name] = ABSENT if outcome == AGREES else PRESENT
            self.step()
        self.worker.stop()
        for name, quirk in quirks.by_name().items():
            if quirk.mend and self.quirks[name] == PRESENT:
                outcome, cause = self.worker.run({"reproducer": quirk.reproducer, "mends": [quirk.mend]})
                if outcome != AGREES and "TM601" not in cause:  # a mend that says why it stops is better than none
                    self.quirks[name], self.failures[name] = UNMENDED, {"cause": cause}
        self.worker.stop()

    def _try_again(self, sample: str) -> Trial:
        """A reproducer shows one case of its quirk. If the sample needs the correction all the same, it stays."""
        trial = self._try(sample, self.machine)
        if trial.has_failed:
            for name in self._left_out(trial):
                again = self._try(sample, replace(self.machine, quirks={**self.quirks, name: PRESENT}))
                if again.outcome == AGREES:
                    self.quirks[name] = PRESENT
                    return again
        return trial

    def _left_out(self, trial: Trial) -> list[str]:
        mends = portable_port(trial.sample).support
        shaping = {quirk.name for api in trial.converted.apis for quirk in quirks.of_api(api) if quirk.form}
        names = (name for name, quirk in quirks.by_name().items() if quirk.mend in mends or name in shaping)
        return [name for name in names if self.quirks[name] != PRESENT]

    def _is_anothers_fault(self, api: str, trial: Trial) -> bool:
        """It uses another API that raises the same error without it, or that is wrong in every sample without it."""
        for used in trial.converted.apis.keys() - {api} if trial.has_failed else ():
            others = [other for other in self.usual.get(used, ()) if api not in other.converted.apis]
            if trial.outcome == DIFFERS:
                if {other.outcome for other in others} == {DIFFERS}:
                    return True
            elif any(other.outcome == RAISES and other.cause[:40] == trial.cause[:40] for other in others):
                return True
        return False

    def _with(self, api: str, form: str) -> Machine:
        return replace(self.machine, apis={api: {form: AGREES}})

    def _try_mint(self, api: str) -> None:
        """A layer's attributes count too. Where the usual form raises, `mint` may."""
        pairs = []
        for owner in (api, *(_members().get(api, ()) if rules.by_name()[api].is_class else ())):
            for usual in self.usual.get(owner, ()):
                converted = convert_sample(usual.sample, self._with(api, MINT))
                if converted.text != usual.converted.text:
                    trial = self._run(usual.sample, converted, self.machine)
                    pairs += [(usual, trial)] * (not trial.outcome == usual.outcome == RAISES)
        self._note(api, MINT, [trial for _, trial in pairs])
        if self.apis[api][MINT] == AGREES and self.worker.device != "Ascend":
            self._try_odd_inputs(api, pairs[:_ODD_SAMPLES])

    def _try_odd_inputs(self, api: str, pairs: list[tuple[Trial, Trial]]) -> None:
        """Off Ascend the usual form is the better known, so `mint` must also do as it does where kernels go wrong."""
        for usual, trial in pairs:
            for kind in (*ODD_INPUTS, SHARED):
                mends = _mends(usual.converted, self.machine, *["mend_writes"] * (kind == SHARED))
                task = {"inputs": kind, "usual": usual.converted.text, "text": trial.converted.text, "mends": mends}
                outcome, cause = self.worker.run(task)
                if outcome != AGREES:
                    self._note(api, MINT, [trial, trial._replace(outcome=outcome, cause=f"with {kind}: {cause}")])
                    return

    def _try(self, sample: str, machine: Machine) -> Trial:
        return self._run(sample, convert_sample(sample, machine), machine)

    def _run(self, sample: str, converted: Converted, machine: Machine) -> Trial:
        task = {"text": converted.text, "mends": _mends(converted, machine), "wanted": self.wanted[key_of(sample)]}
        return Trial(sample, converted, *self.worker.run(task))

    def _note(self, api: str, form: str, trials: list[Trial]) -> None:
        self.apis.setdefault(api, {})[form] = outcome = _together(trial.outcome for trial in trials)
        worst = DIFFERS if outcome == DIFFERS else RAISES
        if trial := next((each for each in trials if each.outcome == worst), None):
            self.failures[f"{api} ({form})"] = {"sample": trial.sample, "cause": trial.cause}


def _mends(converted: Converted, machine: Machine, *more: str) -> list[str]:
    names = ({*converted.support, *more} - quirks.spare_mends(machine)) | mends_on_import(converted.support)
    return list(dict.fromkeys(quirk.mend for quirk in quirks.by_name().values() if quirk.mend in names))


def _together(outcomes: Iterable[str]) -> str:
    found = set(outcomes) - {UNTRIED}
    return DIFFERS if DIFFERS in found else SOME_RAISE if len(found) > 1 else next(iter(found), UNTRIED)


@cache
def _members() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for api in rules.by_name():
        found.setdefault(api.rpartition(".")[0], []).append(api)
    return found
