"""What holds for every rule, whatever its samples do."""

import ast

import mindspore as ms
import pytest
from rules.harness import agree, load_support

from torch2ms import rules
from torch2ms.bundle import runtime_forms, support_package
from torch2ms.rules import is_layer
from torch2ms.rules.model import Unsupported

SUPPORTED = [rule for family in rules.families().values() for rule in family if rule.form is not None]


def test_every_run_time_form_can_be_imported():
    names = set()
    for rule in SUPPORTED:
        if rule.signature is not None and not rule.api.startswith("torchvision."):
            try:
                names.add(runtime_forms.name_of(rule))
            except Unsupported:
                continue
    assert len(names) > 500
    assert all(ast.parse(text) for text in support_package(names).values())
    package = load_support(names)
    assert [name for name in names if not hasattr(package, name)] == []


def _built_layers():
    """For each layer, an expression of its samples that builds one."""
    for rule in SUPPORTED:
        if rule.api.startswith("torch.nn.") and is_layer(rule.api):
            calls = [
                node for sample in rule.samples for node in ast.walk(ast.parse(sample)) if isinstance(node, ast.Call)
            ]
            for call in calls:
                names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
                if ast.unparse(call.func) == f"nn.{rule.name}" and names <= {"nn", "torch"}:
                    yield pytest.param(rule.name, ast.unparse(call), id=rule.name)
                    break


@pytest.mark.parametrize(("name", "built"), list(_built_layers()))
def test_a_layer_knows_its_class_however_it_is_built(name, built):
    indirect = built.replace(f"nn.{name}(", f"opaque(nn.{name})(", 1)
    agree(f"[(isinstance(m, nn.{name}), type(m).__name__, m.__class__ == nn.{name}) for m in ({built}, {indirect})]")


def test_a_generated_name_outlives_its_rule_getting_a_written_definition():
    support = load_support({"functional_prelu", "tensor_logit"})
    assert support.functional_prelu(ms.Tensor([-2.0]), ms.Tensor([0.5])).item() == -1
    assert support.tensor_logit(ms.Tensor([0.5])).item() == 0
