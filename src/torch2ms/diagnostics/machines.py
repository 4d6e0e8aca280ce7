"""Codes for a port that is made for one machine, with `--target`."""

from .model import Code

FAILS_ON_TARGET = Code(
    "TM170",
    "API that fails on the target",
    "On the machine that `probe` tested, the sample calls of this API raised an error or gave wrong values in every "
    "form that could be used for this call.",
    "",
    "Write the line in another way, or use another version of MindSpore. The target file says what failed.",
)
RAISES_ON_TARGET = Code(
    "TM171",
    "API that raises an error for some arguments on the target",
    "On the machine that `probe` tested, some sample calls of this API raised an error. None gave a wrong value.",
    "",
    "Run the port. If this line raises an error, the target file shows the sample and its error.",
    is_note=True,
)
OTHER_MACHINE = Code(
    "TM620",
    "port started on another machine than its target",
    "The port omits the patches that its target does not need, and uses the APIs that `probe` found to work there.",
    "",
    "Run `torch2ms probe` on this machine, and convert again with that target.",
    is_note=True,
)
