"""TM2xx: files of a project that need a person's attention."""

from .model import Code

NOT_PYTHON_3 = Code(
    "TM201",
    "file that is not valid Python 3",
    "The file cannot be parsed, so it is copied as it is. In a notebook this applies only to the affected cell.",
    'print "loss", loss',
    "Make it valid for the Python that runs torch2ms, and run the command again.",
)
PAST_LIMIT = Code(
    "TM202",
    "file that exceeds a size or nesting limit",
    "The file is larger, or nested more deeply, than torch2ms reads. It is copied as it is.",
    "",
    "Split the file or the expression, and run the command again.",
)
UNREADABLE = Code(
    "TM203",
    "file that cannot be read",
    "The system refuses to open the file, or it is not text in the encoding that it declares, or not a notebook.",
    "",
    "Fix the file or its permissions, and run the command again.",
)
CONFIGURATION = Code(
    "TM204",
    "PyTorch name in a configuration file",
    "Code that imports this name at run time would need PyTorch. Configuration files are copied, not rewritten.",
    "_target_: torch.optim.Adam",
    "Name the MindSpore class instead; `torch2ms explain` gives it, with the arguments that differ.",
)
LAUNCH = Code(
    "TM205",
    "PyTorch launch command",
    "A port's workers are started by `msrun`, which ships with MindSpore.",
    "torchrun --nproc_per_node=2 train.py",
    "Use: msrun --worker_num=N --local_worker_num=N --join=True SCRIPT",
)
INSTALL = Code(
    "TM206",
    "command or environment that installs PyTorch",
    "A port needs MindSpore, and not PyTorch.",
    "pip install torch torchvision",
    "Install the port's requirements file instead.",
)
OUTSIDE_LINK = Code(
    "TM207",
    "link to a folder outside the project",
    "The folder is not copied or linked automatically, because the port may write to it.",
    "data -> /mnt/datasets",
    "Name the link with --data, or replace it by a copy.",
)
COMPARE = "With both --diff and --force, convert writes nothing and shows how the new conversion differs."
EDIT_CONFLICT = Code(
    "TM208",
    "file edited in the port, whose conversion has changed too",
    "The two changes touch the same or neighbouring lines, or the file cannot be merged. The port's file is left "
    "unchanged, so it lacks the later changes in the source or in torch2ms.",
    "",
    "Take the new lines and convert again. Or keep or adapt yours, and convert once with --keep-mine FILE. "
    "--force drops all edits.",
)
EMBEDDED_CODE = Code(
    "TM209",
    "PyTorch code inside a magic or a shell command",
    "Code that a notebook or shell script hands to another interpreter, or writes to a file, is not converted.",
    'python -c "import torch"',
    "Move the code to a .py file or a plain cell, and convert again.",
)
NEEDS_PYTORCH = Code(
    "TM210",
    "requirement that needs PyTorch",
    "The package is built on PyTorch, so installing the port's requirements would bring PyTorch back.",
    "accelerate>=0.20",
    "Remove it from the port's requirements, once no code of the port imports it.",
)
BROKEN_MERGE = Code(
    "TM211",
    "merge that would break the file",
    "The edits and the new conversion change different lines, but together they do not parse, use a name that is no "
    "longer defined, or define one twice. The port's file is left unchanged.",
    "",
    f"{COMPARE} Change the port's file so that the two fit together, and convert again.",
)
EDIT_KEPT = Code(
    "TM250",
    "edited file kept",
    "The port's file was edited since it was written, and is left as it is. --force writes it again, unless it is "
    "a checkpoint or other data.",
    is_note=True,
)
NOT_COPIED = Code(
    "TM251",
    "broken link or special file left out",
    "Broken links, pipes, sockets and devices have no content to copy.",
    is_note=True,
)
UNDECLARED_ENCODING = Code(
    "TM252",
    "encoding that Python will refuse",
    "The file is not UTF-8 and does not say what it is. The port keeps its encoding; add a `# coding:` line to run it.",
    is_note=True,
)
LFS_POINTER = Code(
    "TM253",
    "Git LFS pointer",
    "The file only points to its content. Run `git lfs pull` in the source, and convert again.",
    is_note=True,
)
RELAXED_PIN = Code(
    "TM254",
    "requirement relaxed",
    "No version that the source allows is compatible with MindSpore, so the port requires one that is.",
    "numpy==1.23.5",
    is_note=True,
)
DATA_KEPT = Code(
    "TM255",
    "checkpoint or other data kept",
    "The port's file may be the only copy: the port has trained it, or it was removed from the source. Not even "
    "--force overwrites or removes it.",
    "",
    "If you do not need it, delete it from the port and convert again.",
    is_note=True,
)
SUPPORT_OUTSIDE = Code(
    "TM256",
    "ms_support outside the library's packages",
    "The project has become a library since its port was made. `ms_support` never moves, because edited files import "
    "it.",
    "",
    "Ship it as a package of its own, or convert into a new folder, where it goes inside the library.",
    is_note=True,
)
SOURCE_GONE = Code(
    "TM257",
    "edited file whose source is gone",
    "The source has removed or renamed the file. The port's file has edits, so it is not removed.",
    "",
    "Delete it from the port if you no longer need it.",
    is_note=True,
)
CHANGE_LEFT_OUT = Code(
    "TM258",
    "change left out with --keep-mine",
    "Where the port's lines were in conflict with the new conversion, they are kept. Later runs do not offer this "
    "change again.",
    is_note=True,
)
BASES_DAMAGED = Code(
    "TM259",
    "damaged record of the last conversion",
    "`.torch2ms.base.json` is needed to merge. A file that is edited, and whose conversion has changed too, gets "
    "TM208 without it.",
    "",
    "If a file gets TM208, restore this one from version control and convert again.",
    is_note=True,
)

#: Their paths and lines are the port's. Those of all other codes of `convert` are the source's.
IN_PORT = frozenset(
    code.code
    for code in (EDIT_CONFLICT, BROKEN_MERGE, EDIT_KEPT, DATA_KEPT, SOURCE_GONE, CHANGE_LEFT_OUT, BASES_DAMAGED)
)
