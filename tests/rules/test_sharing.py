"""Writes reach memory, so a result must share it where PyTorch's does, and its rule must say so."""

import pytest
from rules.harness import sharing_in_a_port_that_writes, sharing_in_pytorch

from torch2ms import quirks, rules
from torch2ms.analysis.inference import analyse
from torch2ms.analysis.ownership import is_given_up
from torch2ms.analysis.program import ModuleInfo, Program
from torch2ms.rewrite.text.parsing import parse

FAMILIES = [name for name in rules.families() if name.startswith(("tensors.", "layers."))]
_HEAD = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\nfrom given import x, pos, ints, mask\n"


def seems_new(sample):
    module = ModuleInfo("sample.py", parse(_HEAD + sample))
    program = Program(rules.CATALOGUE, [module])
    analyse(program)
    return is_given_up(program, module.scope, module.tree.body[-1].value)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_result_shares_memory_as_in_pytorch(family):
    taken_for_new, other_memory = [], []
    for rule in rules.families()[family]:
        is_told = quirks.by_name()["shares-memory-otherwise"] in quirks.of_api(rule.api)
        for sample in (sample for sample in rule.samples if "\n" not in sample and not rule.writes):
            wanted = sharing_in_pytorch(sample)
            is_shared = any(wanted)
            taken_for_new += [sample] * (is_shared and seems_new(sample))
            if (is_shared or family in ("tensors.views", "tensors.casts", "tensors.constructors")) and not is_told:
                other_memory += [sample] * (sharing_in_a_port_that_writes(sample) != wanted)
    assert (taken_for_new, other_memory) == ([], [])
