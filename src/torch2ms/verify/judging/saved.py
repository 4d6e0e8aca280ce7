"""Compare what the programs save: checkpoints, arrays and pictures. The port may use other names and formats."""

from __future__ import annotations

import math
import re

from .. import sketch
from ..recording import Record, Recording
from ..stability import MARGIN
from ..statements import Statement
from .flow import Flow
from .results import Results, Trust
from .sides import parts_of

#: A picture's values are cut to integers. A copy of weights that is older than the save holds an update's own error.
_PICTURE, _OLD_COPY = 1e-2, 5e-2
#: The frameworks' generators differ, and so do the files in which Trainer and accelerate keep their states.
_RANDOM_STATE = re.compile(r"(rng|random)_states?[^/]*$")
_ABOUT_THE_RUN = re.compile(
    r"time|elapsed|duration|epoch|step|iter|seed|rng|random|version|scal|args|config|param_groups"
    r"|num_batches_tracked",
    re.I,
)


def _stem(file: Record) -> str:
    return str(
        file["name"].partition(".")[0]
        if file["name"].endswith(".tar")
        else file["name"].rpartition(".")[0] or file["name"]
    )


def _is_idle_save(statement: Statement, flow: Flow) -> bool:
    is_save = any(call.rpartition(".")[2].startswith("save") for call in parts_of(statement).calls)
    return is_save and statement not in flow.ran and statement.guard in flow.ran


class Saved:
    def __init__(
        self, results: Results, trust: Trust, flow: Flow, recording: Recording, shaken: list[list[Record]]
    ) -> None:
        self._results, self._trust, self._recording, self._shaken = results, trust, recording, shaken
        self._flow = flow

    def compare(self, theirs: list[Record], ours: list[Record]) -> None:
        theirs, ours = ([file for file in side if 0 <= file["moment"] <= self._trust.last] for side in (theirs, ours))
        stems, used = {_stem(file) for file in theirs}, set[int]()
        theirs, ours = ([file for file in side if not _RANDOM_STATE.search(file["name"])] for side in (theirs, ours))
        for file in theirs:
            namesakes = [other for other in ours if _stem(other) == _stem(file)]
            namesakes = [other for other in namesakes if other["name"] == file["name"]] or namesakes
            near = [other for other in ours if other["moment"] == file["moment"] and _stem(other) not in stems]
            if not self._trust.is_whole:
                namesakes = [other for other in namesakes if other["moment"] == file["moment"]]
            compared = self._compare(file, namesakes, near)
            used.update(map(id, compared))
            if file["entries"] and not compared and not self._is_skipped(file, bool(ours)):
                self._results.uncompared[f"the file {file['name']}: no file of the port was paired with it"] = None
        self._results.unchecked += [file for file in ours if id(file) not in used]

    def _is_skipped(self, file: Record, has_saved: bool) -> bool:
        """The port has the statement that saves it, and ran to its end without reaching that."""
        theirs = self._flow.alignment.original.at(file["path"], file["line"])
        ours = self._flow.alignment.ours.get(theirs) if theirs else None
        if ours is None and not has_saved:
            ours = next(
                (each for each in self._flow.alignment.port.statements if _is_idle_save(each, self._flow)), None
            )
        guards = self._flow.runs.get(ours.guard) if ours and ours.guard and ours not in self._flow.ran else None
        is_steady = all(any(other["name"] == file["name"] for other in run) for run in self._shaken)
        if not (guards and self._trust.is_whole and self._trust.is_judged(self._trust.last) and is_steady):
            return False
        place = {
            "path": guards[-1].path,
            "line": guards[-1].line,
            "step": guards[-1].step,
            "at": [guards[-1].number, len(self._flow.events)],
        }
        self._results.differ(
            file["name"], "is saved by the original, and not by the port", (file, place), math.inf, 0.0
        )
        return True

    def _compare(self, file: Record, namesakes: list[Record], near: list[Record]) -> list[Record]:
        """Gives the port's files that hold some of it."""
        pool = [(other, entry) for other in (*namesakes, *near) for entry in other["entries"]]
        entries = [entry for entry in file["entries"] if entry["weights"] or not _ABOUT_THE_RUN.search(entry["name"])]
        left, used = [], []
        for entry in entries:
            alike = [pair for pair in pool if sketch.size(pair[1]["sketch"]) == sketch.size(entry["sketch"])]
            alike.sort(key=lambda pair: pair[1]["name"] != entry["name"])
            # Where the port has the name too, a value under another name is another thing.
            alike = (
                alike[:1]
                if alike
                and alike[0][1]["name"] == entry["name"]
                and alike[0][0] in namesakes
                and not entry["name"].isdigit()
                else alike
            )
            if same := next((pair for pair in alike if self._agree(file, entry, *pair)), None):
                used.append(same)
            else:
                left.append((entry, alike))
        self._results.counts["saved"] += len(used)
        taken = {id(entry) for _, entry in used}
        models = {self._model(entry) for entry in entries if all(entry is not other for other, _ in left)}
        files = [other for other, _ in used]
        for entry, alike in left:
            spare = [pair for pair in alike if id(pair[1]) not in taken]
            named = [pair for pair in pool if pair[0] in namesakes and pair[1]["name"] == entry["name"]]
            is_telling = (
                entry["weights"]
                or (sketch.size(entry["sketch"]) > 1 and len(file["entries"]) == 1)
                or self._is_network(entries, left)
            )
            rivals = named or (spare if is_telling else [])
            if rivals:
                self._differ(file, entry, *rivals[0])
                files.append(rivals[0][0])
            elif entry["weights"] and self._is_trained(entry) and self._model(entry) in models and used:
                self._differ(file, entry, used[0][0], None)
        return files

    @staticmethod
    def _is_network(entries: list[Record], left: list[tuple[Record, list]]) -> bool:
        """Nothing agrees, and the port has an array of each size."""
        return len(left) == len(entries) and all(alike for _, alike in left)

    def _model(self, entry: Record) -> int | None:
        layer = self._recording.tensors[entry["weights"][0]]["layer"] if entry["weights"] else None
        return None if layer is None else self._recording.layers[layer]["model"]

    def _is_trained(self, entry: Record) -> bool:
        """A constant need not be saved."""
        keys = {state.get(str(entry["weights"][0])) for state in self._recording.states} - {None}
        return len(keys) > 1

    def _allowed(self, file: Record, theirs: Record, ours: Record) -> float:
        is_copy = (
            not (theirs["weights"] and ours["weights"])
            and sketch.size(theirs["sketch"]) > 1
            and len(file["entries"]) > 1
        )
        return max(self._trust.allowed("saved", file["moment"]), _PICTURE * theirs["is_picture"], _OLD_COPY * is_copy)

    def _agree(self, file: Record, theirs: Record, other: Record, ours: Record) -> bool:
        """Both may hold a model's weight as it was at one moment, and that was compared."""
        if file["moment"] == other["moment"] and set(theirs["weights"]) & set(ours["weights"]):
            return True
        allowed = self._allowed(file, theirs, ours)
        if theirs["is_picture"]:
            return sketch.distance(theirs["sketch"], ours["sketch"]) <= allowed
        return sketch.agree(theirs["sketch"], ours["sketch"], allowed)

    def _noise(self, file: Record, entry: Record) -> float:
        runs = [[other for other in run if other["name"] == file["name"]] for run in self._shaken]
        moved = [
            [other["sketch"] for each in run for other in each["entries"] if other["name"] == entry["name"]]
            for run in runs
        ]
        return max((sketch.distance(entry["sketch"], found[0]) for found in moved if found), default=0.0)

    def _differ(self, file: Record, theirs: Record, other: Record, ours: Record | None) -> None:
        error = sketch.distance(theirs["sketch"], ours["sketch"]) if ours else math.inf
        is_whole_file = not theirs["name"]
        name = (
            self._recording.tensors[theirs["weights"][0]]["name"]
            if theirs["weights"]
            else theirs["name"] or file["name"]
        )
        is_state = len(file["entries"]) > 1 and sketch.size(theirs["sketch"]) > 1 and not theirs["weights"]
        is_live = bool(theirs["weights"]) and file["moment"] == other["moment"]
        if ours and error <= MARGIN * self._noise(file, theirs):
            self._results.unstable[f"the file {file['name']}"] = None
        elif not is_live and (
            not self._trust.is_judged(file["moment"])
            or ((is_state or theirs["weights"]) and not self._trust.is_exact(file["moment"]))
        ):
            self._results.uncompared[f"a part of the file {file['name']}: the port was on its own weights by then"] = (
                None
            )
        else:
            where = "" if is_whole_file else f" in {other['name']}"
            message = f"is saved with other values{where}" if ours else f"is missing from {other['name']}"
            found = self._results.differ(
                name, message, (file, other), error, self._allowed(file, theirs, ours or theirs)
            )
            found["topics"] = ["save"] if theirs["weights"] or is_state else []
            if file["moment"] != other["moment"]:
                found["causes"].append(
                    f"The port last saves it after step {other['moment']}, the original after {file['moment']}."
                )
            elif ours and theirs["weights"] and not ours["weights"]:
                found["causes"].append("The port saves other weights than those that it trained.")
            elif not ours:
                found["causes"].append(
                    "save_checkpoint(net) omits buffers and parameters whose names clash: save net.state_dict()."
                )
