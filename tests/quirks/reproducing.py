"""Run the reproducers of the register in a process of their own, with or without their mends."""

import json
import sys

from rules.harness import load_support

from torch2ms import quirks
from torch2ms.probe.port_side import is_right
from torch2ms.support.training import tape


def outcome(reproducer):
    tape.start_tape()
    try:
        return "right" if is_right(reproducer) else "silent"
    except Exception as error:
        return f"raises {type(error).__name__}: {str(error)[:200]}"


if __name__ == "__main__":
    found = {name: {"plain": outcome(quirk.reproducer)} for name, quirk in quirks.by_name().items()}
    for name, quirk in quirks.by_name().items():
        if quirk.mend:
            load_support({quirk.mend})
            found[name]["mended"] = outcome(quirk.reproducer)
    with open(sys.argv[1], "w") as file:
        json.dump(found, file)
