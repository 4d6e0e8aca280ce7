"""Codes for a port that is made for one machine, with `--target`."""

from .model import Code

FAILS_ON_TARGET = Code(
    "TM170",
    "API that fails on the target",
    "On the machine that `probe` measured, the samples of this API raised or gave other values in each form that "
    "fits this call.",
    "",
    "Write the line in another way, or use another release of MindSpore. The target file says what failed.",
)
RAISES_ON_TARGET = Code(
    "TM171",
    "API that raises for some arguments on the target",
    "On the machine that `probe` measured, some samples of this API raised. None gave a wrong value.",
    "",
    "Run the port. If this line raises, the target file shows the sample and its error.",
    is_note=True,
)
OTHER_MACHINE = Code(
    "TM620",
    "port started on another machine than its target",
    "The port leaves out the corrections that its target does not need, and uses what was seen to work there.",
    "",
    "Run `torch2ms probe` on this machine, and convert again with that target.",
    is_note=True,
)
