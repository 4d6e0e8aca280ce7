"""Read the numbers and the decoded words in what a program printed, and pass over times, paths and progress bars."""

from __future__ import annotations

import ast
import functools
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

from ...analysis.syntax import callee_name
from ..recording import Record
from .sides import Side, parts_of

_BAR = re.compile(r"%\||[█▏▎▍▌▋▊▉━]|\[[=#>. -]*[=#>]{2}[=#>. -]*\]|\[=?>[. ]+\]|\bit/s\b|\x08")
_NOT_RESULTS = re.compile(
    "|".join(
        [
            r"\x1b\[[\d;?]*[A-Za-z]",
            r"\d{4}[-/.]\d\d?[-/.]\d\d?[-T_ ]?|\b\d+:\d\d:\d\d(?:[.,]\d+)?|\b\d\d:\d\d\b",  # dates and times
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? (?:\w{3} +\d+|\d+ \w{3})(?: +[\d:]{8})? \d{4}",
            r"\b\d+\.\d+\.\d+\S*|\b0x[\da-f]+\b",  # versions and addresses
            r"(?<![\w.])(?:\w+:/|[.~]{0,2})/[^\W\d][^\s,;'\")]*",  # paths from the root, and files
            r"(?<![\w./\\-])[\w./\\-]*\w\.[a-z][a-z\d]{1,10}\b(?![(.])",
            r"\b(?:grad_fn=<\w+>|device='[\w:]+'|dtype=[\w.]+|requires_grad=\w+)",
            r"\bshape=[(\[][\d, ]*[)\]], (?=dtype)|\bsize=\([\d, ]*\)",
            r"\b(?:Parameter containing:|torch\.Size|[Tt]ensor(?=\()|array(?=\()|np\.\w+(?=\()|value=(?=\s))",
        ]
    )
)
#: The text of a model, an optimizer or another object, which each framework words in its own way.
_OBJECT = re.compile(r"\b[A-Z]\w* ?[(<](?:\n|\w+=|\))|<[\w. ]+ (?:object|'[\w.]+')")
_TOKEN = re.compile(
    r"(?P<number>(?<![\w.])(?:[-+](?<!\d[-+]))?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?:nan|inf)\b))"
    r"(?P<unit> ?%| ?(?:[mun]?s|secs?|seconds?|mins?|minutes?|h|hours?"
    r"|[KMG]i?B|bytes|\w+/(?:s|sec|it))\b|m\b| ?[秒分])?"
    r"|(?P<word>[^\W\d](?:[\w']|[-@/](?=\w))*)"
)
_ABOUT_THE_RUN = re.compile(
    r"per.?sec|time|elaps|took|takes|^eta$|duration|speed|throughput|^[fsq]ps$|latency|remain|^mem|^pid$"
    r"|时间|[耗用]时|速度"
)
_COUNTER = re.compile(r"^(global_?)?(epoch|step|iter|iteration|it|ep|episode|batch|round|fold)$")
_DEVICE = re.compile(r"^(torch|pytorch|mindspore|cpu|cuda|gpu|npu|ascend|b?float\d*|u?int\d*|\w*tensor)$")
#: Words for quantities that are not to be taken for one another.
_QUANTITIES = {
    "accuracy": r"acc|correct|right|^top|^hit|^prec|准确|精度",
    "recall": r"recall|召回",
    "loss": r"loss|cost|^nll|objective|损失",
    "rate": r"^lr$|_lr$|^lr_|^learning$|learning_rate|学习率",
    "norm": r"norm",
    "perplexity": r"^ppl|perplex",
}
_OPENS = re.compile(r"[^\])]*[(\[][^\])]*")
_PRINTERS = re.compile(r"print|write|log|info|debug|warn|error|format|add_scalar|description")


@dataclass(eq=False)
class Number:
    value: float
    text: str
    #: How far printing may have moved it.
    rounding: float
    #: The words in front of it, or those of the number before it.
    label: tuple[str, ...]
    is_percent: bool
    #: No word stands between it and the number before, and no list opens there.
    goes_on: bool
    #: How far it moves in the original under rounding.
    noise: float = 0.0
    #: It follows the clock, as a duration or a speed does.
    is_timed: bool = False

    @property
    def is_whole(self) -> bool:
        return self.text.lstrip("+-").isdigit() and not self.is_percent

    @property
    def is_telling(self) -> bool:
        """It hardly comes up twice by chance."""
        return abs(self.value) > 9 or (not self.is_whole and self.value != round(self.value, 1))

    @property
    def quantity(self) -> str:
        return _quantity(self.label)


@dataclass(eq=False)
class Message:
    record: Record
    #: Its fixed words, its numbers that may be results, and its words that come from data.
    template: tuple[str, ...] = ()
    numbers: list[Number] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    #: The original prints other words, or more or fewer numbers, under rounding.
    is_unsteady: bool = False

    @property
    def place(self) -> tuple[str, int]:
        return self.record["path"], self.record["line"]

    @property
    def moment(self) -> int:
        return int(self.record["moment"])

    def name_of(self, number: Number) -> str:
        return " ".join(word for word in number.label if word in self.template) or "a result"


@functools.lru_cache(maxsize=1024)
def _quantity(label: tuple[str, ...]) -> str:
    return next((name for word in reversed(label) for name, words in _QUANTITIES.items() if re.search(words, word)), "")


def _words(text: str) -> list[str]:
    return [match["word"].lower() for match in _TOKEN.finditer(text) if match["word"]]


def fixed_words(sides: list[Side]) -> set[str]:
    """The words that are part of a program's wording. A list of class names that both sides have is data."""
    fixed, literal = set[str](), []
    for side in sides:
        literal.append({word for each in side.statements for text in parts_of(each).texts for word in _words(text)})
        for node in (node for statement in side.statements for node in statement.walk()):
            fixed.update(word for text in _wording(node) for word in _words(text))
    return fixed | (literal[0] ^ literal[1])


def _digits(call: ast.Call) -> int | None:
    """The decimals that a call of `round` leaves, if its text shows them."""
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    last = given[-1] if given else None
    if isinstance(last, ast.Constant) and isinstance(last.value, int):
        return last.value
    return None if len(given) > 1 else 0


def _wording(node: ast.AST) -> list[str]:
    if name := getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None):
        return [name] if len(name) > 1 else []
    parts: list = []
    if isinstance(node, ast.JoinedStr):
        parts = node.values
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        parts = [node.left]
    elif isinstance(node, ast.Dict):
        parts = node.keys
    elif isinstance(node, ast.Call) and _PRINTERS.search(callee_name(node)):
        parts = [getattr(node.func, "value", None), *node.args]
        parts += [inner for part in node.args if isinstance(part, ast.BinOp) for inner in ast.walk(part)]
    return [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]


class Reader:
    def __init__(self, side: Side, fixed: set[str]) -> None:
        self._fixed = fixed
        source = "\n".join(side.sources.values())
        #: The numbers of decimals that the program rounds to. With others, "0.25" is all of the number.
        self._decimals = {int(count) for count in re.findall(r"\.(\d+)[f%e]", source)}
        calls = [node for each in side.statements for node in each.walk() if isinstance(node, ast.Call)]
        digits = [_digits(call) for call in calls if callee_name(call) in ("round", "around")]
        #: What `round` leaves. Printing drops the zeros at the end of those.
        self._digits = {count for count in digits if count}
        self._may_round = None in digits or bool(re.search(r"precision=|\.\d+g|:\d*\.\d+\}", source))

    def read(self, records: list[Record]) -> list[Message]:
        messages = [self._message(record) for record in records]
        _drop_counters(messages)
        return messages

    def _message(self, record: Record) -> Message:
        lines = [line for line in re.split(r"[\r\n]", record["text"]) if not _BAR.search(line)]
        text, message = _NOT_RESULTS.sub(" ", "\n".join(lines)), Message(record)
        if _OBJECT.search(text):
            return message
        template: list[str] = []
        fresh: list[str] = []
        label: tuple[str, ...] = ()
        last = 0
        for match in _TOKEN.finditer(text):
            if word := (match["word"] or "").lower():
                fresh.append(word)
                is_fixed = word in self._fixed or _DEVICE.match(word) or "/" in word
                (template if is_fixed else message.words).append(word)
                continue
            unit = (match["unit"] or "").strip()
            label = tuple(fresh[-2:]) or label
            number = Number(
                float(match["number"]),
                match["number"],
                self._rounding(match["number"], unit),
                label,
                unit == "%",
                not fresh and not _OPENS.fullmatch(text, last, match.start()),
            )
            fresh, last = [], match.end()
            is_counter = number.is_whole and label and _COUNTER.match(label[-1])
            is_about_the_run = any(map(_ABOUT_THE_RUN.search, label)) and not _quantity(label[-1:])
            if unit in ("", "%") and not is_counter and not is_about_the_run:
                message.numbers.append(number)
        message.template = tuple(template)
        return message

    def _rounding(self, text: str, unit: str) -> float:
        digits, _, power = text.lower().partition("e")
        if not math.isfinite(float(text)):
            return 0.0
        decimals = len(digits.partition(".")[2])
        if "." not in digits and not power:
            return 1.0 if unit == "%" else 0.5 * (0 in self._decimals)  # `%d` cuts off
        is_rounded = decimals >= 4 or decimals in self._decimals or (self._may_round and digits[-1] != ".")
        kept = min((count for count in self._digits if count >= decimals), default=4)
        return 0.5 * 10.0 ** (min(int(power or 0), 300) - (decimals if is_rounded else min(kept, 4)))


def _drop_counters(messages: list[Message]) -> None:
    """A first number that counts the messages or the steps may start from 0 on one side and from 1 on the other."""
    by_place = defaultdict(list)
    for message in messages:
        by_place[message.place].append(message)
    for group in by_place.values():
        if not all(each.numbers and each.numbers[0].is_whole and (each.numbers[1:] or each.words) for each in group):
            continue
        if not group[0].template and group[0].record["text"].startswith("["):  # a list
            continue
        values = [each.numbers[0].value for each in group]
        counts = values[0] in (0, 1) and all(now in (before + 1, values[0]) for before, now in zip(values, values[1:]))
        if (counts and (len(set(values)) > 1 or len(values) == 1)) or all(
            abs(value - each.moment) <= 1 for value, each in zip(values, group)
        ):
            for each in group:
                del each.numbers[0]
