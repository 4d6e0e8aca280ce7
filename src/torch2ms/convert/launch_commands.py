"""A command that starts PyTorch's workers, as the same job under `msrun`."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from pathlib import PurePosixPath

LAUNCHER = re.compile(r"(?<![\w.-])(?:torchrun|torch\.distributed\.(?:launch|run)|accelerate[ \t]+launch)(?![\w.-])")
#: Under `msrun`, a port puts each worker's local rank in the place of this word.
_LOCAL_RANK = "MSRUN_LOCAL_RANK"

_SWITCHES = (
    "standalone", "use_env", "module", "m", "no_python", "run_path", "virtual_local_rank", "multi_gpu", "cpu", "tpu",
    "fp16", "debug", "quiet", "q", "same_network", "use_deepspeed", "use_fsdp", "use_megatron_lm", "use_xpu",
)  # fmt: skip
_OPTIONS = (
    "nnodes", "nproc_per_node", "node_rank", "master_addr", "master_port", "rdzv_endpoint", "rdzv_backend",
    "max_restarts", "log_dir", "num_processes",
)  # fmt: skip
_OF_ACCELERATE = {
    "num_machines": "nnodes", "machine_rank": "node_rank", "main_process_ip": "master_addr",
    "main_process_port": "master_port",
}  # fmt: skip
_CLOSING = {'"': '"', "'": "'", "`": "`", "(": ")", "{": "}"}
_VARIABLE = re.compile(r"\$[({]?(\w+)(?:\[[@*]\])?[)}]?")
#: As a README writes a value that the reader fills in. It is no redirection.
_PLACEHOLDER = re.compile(r"<[\w./-]{1,80}>")
_DEFAULT_PORT = "29500"


def msrun(script: str, workers: str = "2") -> str:
    """The command that starts a distributed port on one machine."""
    return (
        f"msrun --worker_num={workers} --local_worker_num={workers} "
        f"--master_addr=127.0.0.1 --master_port=8118 --join=True {as_word(script)}"
    )


def as_word(path: str) -> str:
    """A file's name as one word of a shell command, which no program takes for an option."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


@dataclass
class _Job:
    options: dict[str, str] = field(default_factory=dict)
    #: The script and its arguments, as they were written.
    program: list[str] = field(default_factory=list)
    #: What `msrun` does otherwise, in sentences.
    remarks: list[str] = field(default_factory=list)


def translate(name: str, text: str, launcher: re.Match[str]) -> str:
    """The remedy for the command at `launcher` in `text`, which is all of the file `name`."""
    before = text[text.rfind("\n", 0, launcher.start()) + 1 : launcher.start()]
    quote = next((mark for mark in "\"'`" if before.count(mark) % 2), "")
    rest = text[launcher.end() :]
    if rest.startswith('",'):  # a list of strings, as in a Dockerfile's CMD
        words = re.findall(r'"([^"]*)"', rest[1:].partition("]")[0])
    else:
        words = _words(rest[: _end_of(rest, 0, quote)].replace("\n", " ").replace("\\ ", " ") if quote else rest)
    job = _read(words, text)
    path = PurePosixPath(name)
    dollar = "$$" if path.suffix == ".mk" or "makefile" in path.name.lower() else "$"
    flags = [*_counts(job, dollar), *_master(job, dollar)]
    flags += [f"--log_dir={job.options['log_dir']}"] if "log_dir" in job.options else []
    script, *arguments = job.program or ["SCRIPT"]
    if launcher[0] == "torch.distributed.launch" and "use_env" not in job.options:
        arguments.insert(0, f"--local-rank={_LOCAL_RANK}")
    if "module" in job.options or "m" in job.options:
        script = f"python -m {script}"
    if "no_python" in job.options:
        job.remarks.append("msrun starts only Python, so name the script that this program runs.")
    if job.options.get("max_restarts", "0") != "0":
        job.remarks.append("msrun does not restart a job that fails.")
    return " ".join([*job.remarks, "Use: msrun", *flags, "--join=True", script, *arguments])


def _end_of(text: str, place: int, closing: str) -> int:
    """Where the quotation or bracket that is open at `place` closes."""
    awaited = [closing]
    while place < len(text):
        mark = text[place]
        if mark == "\\" and awaited[-1] != "'":
            place += 1
        elif mark == awaited[-1]:
            awaited.pop()
            if not awaited:
                break
        elif mark in _CLOSING and (awaited[-1] in ")}" or (awaited[-1] == '"' and text[place - 1 : place + 1] == "$(")):
            awaited.append(_CLOSING[mark])
        place += 1
    return min(place, len(text))


def _words(text: str) -> list[str]:
    """The words of the command that `text` starts with, with their quotes and substitutions."""
    words, place = [""], 0
    while place < len(text):
        mark, end = text[place], place + 1
        if continued := re.match(r"\\[ \t]*\r?\n", text[place : place + 80]):
            end = place + continued.end()
            words.append("")
        elif placeholder := _PLACEHOLDER.match(text, place):
            end = placeholder.end()
            words[-1] += placeholder[0]
        elif mark in "\n;&|)<>" or (mark == "#" and not words[-1]):
            words[-1] = "" if mark in "<>" and words[-1].isdigit() else words[-1]
            break
        elif mark.isspace():
            words.append("")
        else:
            end = _end_of(text, end, _CLOSING[mark]) + 1 if mark in _CLOSING else end + (mark == "\\")
            words[-1] += text[place:end]
        place = end
    return [word for word in words if word]


def _unquoted(word: str) -> str:
    is_quoted = re.fullmatch(r'"[^"\s]*"|\'[^\'\s$]*\'', word)
    return word[1:-1] if is_quoted else word


def _options_in(word: str, text: str) -> list[str] | None:
    """The words of a variable that the file fills with options."""
    variable = _VARIABLE.fullmatch(_unquoted(word))
    words: list[str] = []
    for found in re.finditer(rf"^[ \t]*(?:export +)?{variable[1]} *([:?+]?)= *", text, re.M) if variable else ():
        start, mark = found.end(), text[found.end() : found.end() + 1]
        value = text[start:]
        if mark and mark in "\"'(":
            lines = text[start + 1 : _end_of(text, start + 1, _CLOSING[mark])].split("\n")
            value = " ".join(re.sub(r"(?:^|\s)#.*|\\\s*$", "", line) for line in lines)
        words = [*words * (found[1] == "+"), *_words(value)]
    return words if words and _unquoted(words[0]).startswith("-") else None


def _read(words: list[str], text: str) -> _Job:
    job, expanded = _Job(), set()
    while words:
        if words[0] not in expanded and (inner := _options_in(words[0], text)):
            expanded.add(words[0])
            words[:1] = inner
        if not _unquoted(words[0]).startswith("-"):
            break
        option, is_joined, value = _unquoted(words.pop(0)).lstrip("-").partition("=")
        option = option.replace("-", "_")
        longer = [known for known in (*_OPTIONS, *_SWITCHES) if known.startswith(option)]
        option = longer[0] if len(longer) == 1 and len(option) > 1 else option  # argparse takes any clear beginning
        if not is_joined and option not in _SWITCHES and words:
            value = words.pop(0)
        job.options[_OF_ACCELERATE.get(option, option)] = _unquoted(value)
    if not job.options and len(words) > 1 and _VARIABLE.fullmatch(_unquoted(words[0])) and words[1].endswith(".py"):
        job.remarks.append(f"Carry over the options in {words.pop(0)}, which this file does not show.")
    job.program = words
    return job


def _arithmetic(left: str, operator: str, right: str, dollar: str) -> str:
    if left.isdigit() and right.isdigit() and int(right):
        return str(int(left) * int(right) if operator == "*" else int(left) // int(right))
    if right == "1":
        return left
    left, right = left.replace('"', ""), right.replace('"', "")
    return right if (left, operator) == ("1", "*") else f"{dollar}(({left}{operator}{right}))"


def _counts(job: _Job, dollar: str) -> list[str]:
    options = job.options
    nodes, local = options.get("nnodes", "1"), options.get("nproc_per_node", "1")
    if elastic := re.fullmatch(r"([\w$]+|\$[({]\w+[)}]):(.+)", nodes):
        nodes = elastic[2]
        if elastic[1] != nodes:
            job.remarks.append(f"msrun is not elastic, so the job waits for all {nodes} machines.")
    if local in ("auto", "gpu", "cpu", "xpu"):
        local = f"{dollar}DEVICES"
        job.remarks.append("Set DEVICES to the number of workers on each machine.")
    total = options.get("num_processes") or _arithmetic(local, "*", nodes, dollar)
    if "num_processes" in options:
        local = _arithmetic(total, "/", nodes, dollar)
    flags = [f"--worker_num={total}", f"--local_worker_num={local}"]
    # A rendezvous gives each machine its rank, and so does msrun when it is told none.
    if nodes != "1" and ("node_rank" in options or options.get("rdzv_backend", "static") == "static"):
        flags.append(f"--node_rank={options.get('node_rank', '0')}")
    return flags


def _master(job: _Job, dollar: str) -> list[str]:
    host, port = job.options.get("master_addr", "127.0.0.1"), job.options.get("master_port", _DEFAULT_PORT)
    if endpoint := job.options.get("rdzv_endpoint"):
        host = endpoint
        if parts := re.fullmatch(r"(.+):([\w$]+|\$+[({][^(){}]+[)}])", endpoint):
            host, port = _unquoted(parts[1]), parts[2]
        elif dollar == "$" and (variable := re.fullmatch(r"\$(\w+)|\$\{(\w+)\}", endpoint)):
            host = f"${{{variable[1] or variable[2]}%:*}}"  # it may end in a port; any port serves that all agree on
        elif variable := re.fullmatch(r"\$[({]\w+[)}]", endpoint):
            host = f"$(firstword $(subst :, ,{endpoint}))" if dollar == "$$" else endpoint
    host = "127.0.0.1" if host == "localhost" else host
    return [f"--master_addr={host}", f"--master_port={_DEFAULT_PORT if port == '0' else port}"]
